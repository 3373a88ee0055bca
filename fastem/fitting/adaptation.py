"""MAP adaptation (Reynolds, Quatieri and Dunn, 2000): one EM step, in which each component has some rows already."""

import numpy as np

from ..model.fixed import Fixed
from ..model.moments import BatchMoments
from ..model.parameters import Parameters, Regulariser
from .mstep import MStep


def adapted(model: Parameters, rows: BatchMoments, relevance: float, fixed: Fixed, floors: np.ndarray) -> Parameters:
    """Each component counts as `relevance` rows that follow it exactly, beside these `rows`."""
    k, relevance = model.shape.n_components, max(relevance, 1e-100)  # so that one without rows stays as it is
    prior = BatchMoments.of(model, relevance * k)
    prior.weights[:], prior.noise_weights[:] = 1 / k, 0.0
    if fixed.covariances is not None and fixed.covariances.all():  # as is usual, so spare the factoring
        result = model.copy()
        result.means[:] = (prior + rows).means
    else:
        result = MStep(Regulariser(0.0, floors), fixed=fixed)(prior + rows, model)
        result.flats[:] = 0.0
    counts = rows.all_weights * rows.total_weight
    weights = (counts * rows.all_weights + relevance * model.all_weights) / (counts + relevance)
    result.all_weights[:] = weights / weights.sum()
    fixed.restore(result)
    return result
