"""The covariance models. A new one is one entry of COVARIANCE_MODELS."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..core.storage import Storage
from ..routines.constraints import average_variances


class Values(Protocol):
    """A batch of weights, means and covariances, as `Batch` has them."""

    table: np.ndarray

    @property
    def shape(self) -> Storage: ...
    @property
    def weights(self) -> np.ndarray: ...
    @property
    def covariances(self) -> np.ndarray: ...


# Replaces the scatter in `covariances` by the likeliest covariances that obey a constraint. It also gets the parameters
# before this step, if there were any, for constraints that have no closed form.
Constraint = Callable[[Values, Values | None], None]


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


def _mean_variance(values: Values, previous: Values | None) -> None:
    average_variances.run(values.shape.fields, values.table)  # in NumPy, this would be a third of a small iteration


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
