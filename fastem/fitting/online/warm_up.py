"""The start of a stream. EM never leaves a bad start, so the first rows are kept, and fitted whole as they double."""

from dataclasses import replace

import numpy as np

from ...core.rows import WEIGHT, Rows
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
    earlier = np.empty((0, shape.n_features + 1)) if old is None else _earlier_rows(old)
    kept = np.vstack([earlier, np.c_[batch.values, batch.weights * count.scale]])
    has_doubled = len(earlier).bit_length() != len(kept).bit_length()
    if old is not None and not has_doubled and _ALWAYS_REFITTED < len(kept) < enough:
        new = absorb(old, source, options.backend, options.reg_covar, half_life)
    else:
        rows = InMemory(Rows(kept[:, :-1], {WEIGHT: kept[:, -1]}), source.names if old is None else old.names)
        new = fit(rows, options, on_pass, provisional=True).state
        if old is not None and shape == old.parameters.shape:
            order = matching_order(EStep(rows, options.backend), old.parameters, new.parameters)[0]
            new = replace(new, parameters=new.parameters.reordered(order), degenerate=new.degenerate[order])
    return replace(new, n_young_rows=len(kept), kept_rows=kept) if len(kept) < enough else new


def _earlier_rows(old: Fitted) -> np.ndarray:
    """A model that was saved has lost them."""
    return _stand_ins(old.parameters, old.n_young_rows or 1, old.seen) if old.kept_rows is None else old.kept_rows


def _stand_ins(model: Parameters, n_rows: int, total_weight: float) -> np.ndarray:
    """Rows in place of a young stream's own, with each component's moments, and their weights as a last column."""
    shape, n_rows = model.shape, min(n_rows, warm_up_rows(model.shape))
    counts = np.diff(np.round(n_rows * np.cumsum([0, *model.weights[0]]))).astype(int)
    generator, parts = np.random.default_rng(n_rows), []
    for k in np.flatnonzero(counts):
        white = generator.standard_normal((counts[k], shape.n_features))
        white -= white.mean(axis=0)
        if counts[k] < FEWEST_ROWS:  # their widths were borrowed, and would scatter them
            white[:] = 0.0
        elif counts[k] > shape.n_features:
            white = np.sqrt(counts[k]) * np.linalg.qr(white)[0]
        whitener = model.whiteners[0, 0 if shape.is_tied else k]
        offsets = np.linalg.solve(whitener, white.T).T if shape.is_matrix else white / whitener.T
        parts.append(np.c_[model.means[0, k] + offsets, np.full(counts[k], max(total_weight / n_rows, 1.0))])
    return np.vstack(parts)
