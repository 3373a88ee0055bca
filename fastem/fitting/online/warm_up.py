"""The start of a stream. EM never leaves a bad start, so the first rows are kept, and fitted whole as they double."""

from dataclasses import replace

import numpy as np

from ...core.rows import LABEL, WEIGHT, Rows
from ...model.drawing import draw_rows
from ...model.parameters import Parameters
from ...sources.source import InMemory, Source
from ..estep import EStep
from ..fit import fit
from ..fitted import Fitted
from ..memory import require_memory_to_fit
from ..options import FitOptions, OnPass
from ..ordering import matching_order
from ..sampling import draw
from ..tailoring import FEWEST_ROWS
from .stepwise import absorb, warm_up_rows

_ALWAYS_REFITTED = 32  # rows


def warm_up(
    old: Fitted | None, source: Source, options: FitOptions, half_life: float | None, on_pass: OnPass
) -> Fitted:
    """The model after the source's rows, for a stream that has had none or few."""
    shape, enough = options.shape, warm_up_rows(options.shape)
    if old is None:
        require_memory_to_fit(options, source.n_rows)
    with np.errstate(all="ignore"):
        batch, count = draw(source, 2 * enough, 0, options.backend.takes_gaps)
    if old is not None and not len(batch):
        return old
    if old is None and not batch.is_whole:
        return fit(source, options, on_pass).state
    earlier, labels = (
        (np.empty((0, shape.n_features + 1)), np.empty(0, int)) if old is None else _earlier_rows(old, options)
    )
    kept = np.vstack([earlier, np.c_[batch.values, batch.weights * count.scale]])
    labels = np.r_[labels, batch.extras.get(LABEL, np.full(len(batch), -1))]
    has_doubled = len(earlier).bit_length() != len(kept).bit_length()
    if old is not None and not has_doubled and _ALWAYS_REFITTED < len(kept) < enough:
        new = absorb(old, source, options.backend, options.reg_covar, half_life, options.known)
    else:
        known = replace(options.known, has_labels=bool((labels >= 0).any()))
        extras = {WEIGHT: kept[:, -1]} | ({LABEL: labels} if known.has_labels else {})
        rows = InMemory(Rows(kept[:, :-1], extras), source.names if old is None else old.names)
        new = fit(rows, replace(options, known=known), on_pass, provisional=True).state
        if old is not None and shape == old.parameters.shape and not known.tells_components_apart:
            order = matching_order(EStep(rows, options.backend), old.parameters, new.parameters)[0]
            new = replace(new, parameters=new.parameters.reordered(order), degenerate=new.degenerate[order])
    return replace(new, n_young_rows=len(kept), kept_rows=kept, kept_labels=labels) if len(kept) < enough else new


def _earlier_rows(old: Fitted, options: FitOptions) -> tuple[np.ndarray, np.ndarray]:
    """With their weights as a last column, and their labels. A model that was saved has lost them."""
    if old.kept_rows is not None:
        return old.kept_rows, np.full(len(old.kept_rows), -1) if old.kept_labels is None else old.kept_labels
    model, n_rows = old.parameters, min(old.n_young_rows or 1, warm_up_rows(old.parameters.shape))
    generator = np.random.default_rng(n_rows)
    if model.shape.has_noise or model.shape.is_student:
        rows, labels = draw_rows(model, model.weights[0], n_rows, generator, n_threads=1)
    else:
        rows, labels = _stand_ins(model, n_rows, generator)
    is_held = options.known.has_labels and options.shape == model.shape
    return np.c_[rows, np.full(len(rows), max(old.seen / n_rows, 1.0))], labels if is_held else np.full(len(rows), -1)


def _stand_ins(model: Parameters, n_rows: int, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Rows in place of a young stream's own, with each component's moments, and their components."""
    shape, parts = model.shape, []
    counts = np.diff(np.round(n_rows * np.cumsum([0, *model.weights[0]]))).astype(int)
    for k in np.flatnonzero(counts):
        white = generator.standard_normal((counts[k], shape.n_features))
        white -= white.mean(axis=0)
        if counts[k] < FEWEST_ROWS:  # their widths were borrowed, and would scatter them
            white[:] = 0.0
        elif counts[k] > shape.n_features:
            white = np.sqrt(counts[k]) * np.linalg.qr(white)[0]
        whitener = model.whiteners[0, 0 if shape.is_tied else k]
        offsets = np.linalg.solve(whitener, white.T).T if shape.is_matrix else white / whitener.T
        parts.append(model.means[0, k] + offsets)
    return np.vstack(parts), np.arange(len(counts)).repeat(counts)
