"""The covariance models. A new one is one entry of COVARIANCE_MODELS."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

# From the scatter matrices as they are stored (models x count x D x (D or 1)), the components' weights (models x K) and
# the covariances before this step, if there were any: the most likely covariances that obey the constraint.
Constraint = Callable[[np.ndarray, np.ndarray, np.ndarray | None], np.ndarray]


@dataclass(frozen=True, eq=False)
class CovarianceModel:
    """What the components' covariances may be."""

    name: str
    n_parameters: Callable[[int, int], int]  # of all the covariances, from K and D
    is_matrix: bool = False  # these two choose the storage, which is all that a back end sees
    is_tied: bool = False
    constrain: Constraint | None = None  # for what the storage does not enforce by itself
    is_isotropic: bool = False  # a covariance is one number, so columns cannot have limits or units of their own
    marginal: str | None = None  # the model that some of the columns obey, if it is not this one

    def __repr__(self) -> str:
        return self.name


def _mean_variance(scatter: np.ndarray, weights: np.ndarray, previous: np.ndarray | None) -> np.ndarray:
    first = scatter[:, :, :1]  # taken about it, variances that are equal already stay as they are
    return first + np.add.reduce(scatter - first, axis=2, keepdims=True) / scatter.shape[2]


COVARIANCE_MODELS = {
    model.name: model
    for model in (
        CovarianceModel("full", lambda k, d: k * d * (d + 1) // 2, is_matrix=True),
        CovarianceModel("tied", lambda k, d: d * (d + 1) // 2, is_matrix=True, is_tied=True),
        CovarianceModel("diag", lambda k, d: k * d),
        CovarianceModel("spherical", lambda k, d: k, constrain=_mean_variance, is_isotropic=True),
        CovarianceModel("EEI", lambda k, d: d, is_tied=True),  # mclust's name for one diagonal that all share
    )
}
CLASSIC_TYPES = "full", "tied", "diag", "spherical"  # scikit-learn's
