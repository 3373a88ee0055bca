"""Stepwise EM: the parameters are the running moments, and each batch pulls them a step its way."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from ..kernels.passes import Policy
from ..kernels.rows import Rows
from ..kernels.shape import Shape
from ..model.covariance import diagonal_of, n_free_parameters
from ..model.moments import Moments
from ..model.parameters import Parameters, Regulariser
from ..sources.source import InMemory, Source
from .estep import EStep
from .healing import Window, heal
from .problem import weight_scale
from .sampling import draw
from .tailoring import FEWEST_ROWS

# Row n of N ends up with a weight in proportion to (n / N)**(fading - 1), so that early, misjudged rows fade.
# That wastes rows, so where none is misjudged the fading is 1, and the moments are plain averages.
_MOST_FADING = 3.0
_APART, _MIXED = 3.0, 1.5  # standard deviations from two components' means to the border between them
_MOST_COMPARED = 1 << 20  # values; a larger model is taken to overlap
_SMALLEST_STEP = 64  # rows


def warm_up_rows(shape: Shape) -> int:
    """Until a stream has this many rows they are kept, and refitted whole, since EM never leaves a bad start."""
    return int(np.clip(100 * n_free_parameters(shape), 4096, max(4096, 2**20 // shape.n_features)))


def known_rows(shape: Shape) -> float:
    """What parameters count as if no rows stand behind them: little enough to fade within a warm-up."""
    return min(10.0 * n_free_parameters(shape), warm_up_rows(shape) / 10)


def stand_ins(model: Parameters, n_rows: int, total_weight: float) -> np.ndarray:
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
        whitener = model.whiteners[0, 0 if shape.is_shared else k]
        offsets = np.linalg.solve(whitener, white.T).T if shape.is_matrix else white / whitener.T
        parts.append(np.c_[model.means[0, k] + offsets, np.full(counts[k], max(total_weight / n_rows, 1.0))])
    return np.vstack(parts)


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


@dataclass(frozen=True, eq=False)
class Progress:
    """Where a stream has got to."""

    model: Parameters
    regulariser: Regulariser  # that the model was made with
    seen: float  # the total weight of its rows
    window: Window | None


def absorb(
    progress: Progress,
    regulariser: Regulariser,
    source: Source,
    policy: Policy,
    half_life: float | None,
    is_warming_up: bool,
) -> tuple[Progress, Moments]:
    """The stream after the source's rows, and the rows' score and weight."""
    # A short history may rest on a guess, unless a warm-up has fitted it to the stream's own rows.
    doubted_rows, scale = 0 if is_warming_up else warm_up_rows(progress.model.shape), weight_scale(source)

    def step(part: Source) -> Moments:
        nonlocal progress, regulariser
        model, seen = progress.model, progress.seen
        batch = EStep(part, policy).moments(model)
        if not (arriving := scale * batch.total_weight):
            return batch
        history = Moments.of(model, 1.0)
        diagonal_of(history.covariances)[:] -= progress.regulariser.added
        fading = _MOST_FADING if seen < doubted_rows else _fading_for_overlap(model)
        size = step_size(seen, arriving, fading, half_life)
        stepped = regulariser.maximize(history.scaled(1 - size) + batch.scaled(size / batch.total_weight))
        window = None
        if half_life is not None and not is_warming_up:
            window = progress.window or Window.opening(model, progress.regulariser)
            rows = part.rows if isinstance(part, InMemory) else draw(part, window.size, 0, policy)[0].source.rows
            window = window.with_rows(rows, scale, half_life, seed=int(seen))
            if window.is_full(half_life):
                stepped, regulariser, window = heal(stepped, regulariser, window, policy, seed=int(seen))
        progress = Progress(stepped, regulariser, seen + arriving, window)
        return batch

    def short_steps(chunks: Iterable[Rows]) -> Iterator[Moments]:
        """Several short steps adapt better than one long one."""
        for rows in chunks:
            length = int(max(min(progress.seen / 4, (half_life or np.inf) / 2), _SMALLEST_STEP, len(rows) / 256))
            for first in range(0, len(rows), length):
                yield step(InMemory(rows[first : first + length], source.names))

    total = source.reduce(lambda chunks: reduce(add, short_steps(chunks))) if source.is_sequential else step(source)
    return progress, total
