"""Stepwise EM: the parameters are the running moments, and each batch pulls them a step its way."""

import numpy as np

from ..kernels.passes import Policy
from ..kernels.shape import Shape
from ..model.covariance import diagonal_of, n_free_parameters
from ..model.moments import Moments
from ..model.parameters import Parameters, Regulariser
from ..sources.source import InMemory, Source
from .estep import EStep

# Row n of N ends up with a weight in proportion to (n / N)**2, so the early, misjudged rows fade.
_FADING = 3
_SMALLEST_STEP = 64  # rows


def warm_up_rows(shape: Shape) -> int:
    """Until a stream has this many rows they are kept, and refitted whole, since a bad start never heals."""
    return int(np.clip(100 * n_free_parameters(shape), 4096, max(4096, 2**20 // shape.n_features)))


def step_size(seen: float, arriving: float, half_life: float | None) -> float:
    settling = -np.expm1(-_FADING * np.log1p(arriving / seen))
    return float(settling if half_life is None else max(settling, 1 - 0.5 ** (arriving / half_life)))


def absorb(
    model: Parameters, regulariser: Regulariser, seen: float, source: Source, policy: Policy, half_life: float | None
) -> tuple[Parameters, Moments]:
    """The model after the source's rows, which follow `seen` earlier ones, and the rows' score and weight."""
    parts = [source]
    if isinstance(source, InMemory):  # several short steps adapt better than one long one
        step = int(max(min(seen / 4, (half_life or np.inf) / 2), _SMALLEST_STEP, len(source.rows) / 256))
        parts = [
            InMemory(source.rows[first : first + step], source.names) for first in range(0, len(source.rows), step)
        ]
    total: Moments | None = None
    for part in parts:
        batch = EStep(part, policy).moments(model)
        total = batch if total is None else total + batch
        if batch.total_weight:
            history = Moments.of(model, 1.0)
            diagonal_of(history.covariances)[:] -= regulariser.added
            size = step_size(seen, batch.total_weight, half_life)
            model = regulariser.maximize(history.scaled(1 - size) + batch.scaled(size / batch.total_weight))
            seen += batch.total_weight
    assert total is not None
    return model, total
