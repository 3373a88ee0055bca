"""Stepwise EM (Cappe and Moulines): the parameters are running moments, and each batch pulls them a step."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from ...backends.backend import Backend
from ...core.rows import Rows
from ...model.matrices import diagonal_of
from ...model.moments import BatchMoments
from ...model.noise import box_between, corners_of, with_density
from ...model.parameters import Parameters
from ...model.shape import Shape
from ...sources.labels import count_unlabelled
from ...sources.source import InMemory, Source
from ..estep import EStep
from ..extremes import corners_of_rows, widest
from ..fitted import Fitted
from ..known import Known
from ..mstep import MStep
from ..problem import weight_scale
from ..sampling import draw
from .healing import heal
from .window import Window

# Row n of N ends up with a weight in proportion to (n / N)**(fading - 1), so that early, misjudged rows fade.
# That wastes rows, so where none is misjudged the fading is 1, and the moments are plain averages.
_MOST_FADING = 3.0
_APART, _MIXED = 3.0, 1.5  # standard deviations from two components' means to the border between them
_MOST_COMPARED = 1 << 20  # values; a larger model is taken to overlap
_SMALLEST_STEP = 64  # rows


def warm_up_rows(shape: Shape) -> int:
    """Until a stream has this many rows they are kept, and refitted whole, since EM never leaves a bad start."""
    return int(np.clip(100 * shape.n_parameters, 4096, max(4096, 2**20 // shape.n_features)))


def known_rows(shape: Shape) -> float:
    """What parameters count as if no rows stand behind them: little enough to fade within a warm-up."""
    return min(10.0 * shape.n_parameters, warm_up_rows(shape) / 10)


def _fading_for_overlap(model: Parameters) -> float:
    """It follows the model alone: a step that depended on its own rows would bias the moments."""
    shape, means, whiteners = model.shape, model.means[0], model.whiteners[0]
    if shape.n_components * means.size > _MOST_COMPARED:
        return _MOST_FADING
    apart = means.T - means[..., None]
    whitened = whiteners @ apart if shape.is_matrix else whiteners * apart
    widths = (whitened * whitened).sum(axis=1) ** -0.5  # of each component, in units of its distance to each other
    np.fill_diagonal(widths, 0.0)
    border = 1 / (widths + widths.T).max()
    return 1 + (_MOST_FADING - 1) * float(min(1.0, max(0.0, (_APART - border) / (_APART - _MIXED))))


def step_size(seen: float, arriving: float, fading: float, half_life: float | None) -> float:
    settling = -np.expm1(-fading * np.log1p(arriving / seen))
    return float(settling if half_life is None else max(settling, 1 - 0.5 ** (arriving / half_life)))


def _box_for(source: Source, box: np.ndarray, density: float | None) -> np.ndarray:
    """The noise's box grows with the stream, unless its density is stated."""
    if density is not None:
        return with_density(box, density)
    wider = widest(corners := corners_of(box), corners_of_rows(source))
    return np.where((wider != corners).any(axis=0), box_between(wider), box)


def absorb(
    state: Fitted, source: Source, backend: Backend, reg_covar: float | None, half_life: float | None, known: Known
) -> Fitted:
    """The model after the source's rows."""
    shape, is_warming_up, scale = state.parameters.shape, state.n_young_rows is not None, weight_scale(source)
    # A short history may rest on a guess, unless a warm-up has fitted it to the stream's own rows.
    doubted_rows = 0 if is_warming_up else warm_up_rows(shape)
    regulariser, now = state.regulariser_for(reg_covar), replace(state, seen=state.seen or known_rows(shape))

    def step(part: Source) -> BatchMoments:
        nonlocal now, regulariser
        model, seen = known.revived(now.parameters, 0.1 / (now.seen + shape.n_components)), now.seen
        regulariser.mark_flats(model)
        if shape.has_noise:
            model.boxes[:] = _box_for(part, model.boxes[0], known.noise_density)
        batch = EStep(part, backend, known.has_labels).moments(model)
        if not (arriving := scale * batch.total_weight):
            return batch
        history = BatchMoments.of(model, 1.0)
        diagonal_of(history.covariances)[:] -= now.regulariser.added
        fading = _MOST_FADING if seen < doubted_rows else _fading_for_overlap(model)
        if known.has_labels:  # those rows cannot be misjudged
            n_unlabelled, n_rows = part.reduce(count_unlabelled)
            fading = 1 + (fading - 1) * n_unlabelled / n_rows
        size = step_size(seen, arriving, fading, half_life)
        stepped = MStep(regulariser, fixed=known.fixed)(
            history.scaled(1 - size) + batch.scaled(size / batch.total_weight), model
        )
        window = None
        if half_life is not None and not (is_warming_up or known.has_labels):  # a window keeps no labels
            window = now.window or Window.opening(model, now.regulariser)
            rows = part.rows if isinstance(part, InMemory) else draw(part, window.size, 0, True)[0].source.rows
            window = window.with_rows(rows, scale, half_life, seed=int(seen))
            if window.is_full(half_life):
                stepped, regulariser, window = heal(stepped, regulariser, window, backend, known, seed=int(seen))
        now = Fitted(stepped, regulariser, now.degenerate, seen=seen + arriving, window=window)
        return batch

    def short_steps(chunks: Iterable[Rows]) -> Iterator[BatchMoments]:
        """Several short steps adapt better than one long one."""
        for rows in chunks:
            length = int(max(min(now.seen / 4, (half_life or np.inf) / 2), _SMALLEST_STEP, len(rows) / 256))
            for first in range(0, len(rows), length):
                yield step(InMemory(rows[first : first + length], source.names))

    with np.errstate(all="ignore"):
        total = source.reduce(lambda chunks: reduce(add, short_steps(chunks))) if source.is_sequential else step(source)
        if not total.total_weight:
            return state
        return replace(
            state.stepped_to(now.parameters, now.regulariser, now.seen, (total.score,), known), window=now.window
        )
