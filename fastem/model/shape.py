"""The shape of a mixture: its sizes and its covariance model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from ..core.lazy import lazy
from ..core.storage import Storage
from .covariance import COVARIANCE_MODELS, CovarianceModel


@dataclass(frozen=True)
class Shape(Storage):
    """Make one with `shape_for`."""

    covariance: CovarianceModel

    def __reduce__(self) -> tuple[Callable[..., "Shape"], tuple[str, int, int, bool, bool]]:
        return shape_for, (self.covariance.name, self.n_components, self.n_features, self.has_noise, self.is_student)

    @lazy
    def storage(self) -> Storage:
        sizes = self.n_components, self.n_features, self.is_matrix, self.is_tied
        return Storage(*sizes, has_noise=self.has_noise, is_student=self.is_student)

    @property
    def is_isotropic(self) -> bool:
        return self.covariance.is_isotropic

    @lazy
    def n_covariance_parameters(self) -> int:
        return self.covariance.n_parameters(self.n_components, self.n_features)

    @lazy
    def n_parameters(self) -> int:
        """Before any are fixed. As in mclust, noise counts for its weight and its density."""
        others = self.n_covariance_parameters + self.n_tails + 2 * self.has_noise
        return self.n_components * (self.n_features + 1) - 1 + others

    def with_covariance(self, covariance_type: str, n_features: int | None = None) -> "Shape":
        d = n_features or self.n_features
        return shape_for(covariance_type, self.n_components, d, self.has_noise, self.is_student)

    @property
    def unconstrained(self) -> "Shape":
        """With a free covariance for each component, in the same form of matrix or diagonal."""
        return self.with_covariance("full" if self.is_matrix else "diag")

    @property
    def untied(self) -> "Shape":
        """In which each component can have its own multiple of a tied covariance."""
        return (
            self if not self.is_tied else self.with_covariance("spherical") if self.is_isotropic else self.unconstrained
        )

    def of_plain_gaussians(self, n_components: int) -> "Shape":
        """Unconstrained, and with neither noise nor tails."""
        return shape_for(self.unconstrained.covariance.name, n_components, self.n_features)

    @property
    def of_one_covariance(self) -> "Shape":
        """That of a Bayesian prior's covariance."""
        return replace(self.unconstrained if self.is_tied else self, n_components=1)


@lru_cache(maxsize=1024)
def shape_for(
    covariance_type: str, n_components: int, n_features: int, has_noise: bool = False, is_student: bool = False
) -> Shape:
    covariance = COVARIANCE_MODELS[covariance_type]
    sizes = int(n_components), int(n_features), covariance.is_matrix, covariance.is_tied
    return Shape(*sizes, covariance, has_noise=has_noise, is_student=is_student)


def public_shape(shape: Shape) -> tuple[int, ...]:
    """The shape of scikit-learn's `covariances_`."""
    columns = (shape.n_features,) * (2 if shape.is_matrix else 0 if shape.is_isotropic else 1)
    return columns if shape.is_tied else (shape.n_components, *columns)


def to_public(shape: Shape, covariances: np.ndarray) -> np.ndarray:
    return (covariances[:, 0] if shape.is_isotropic else covariances).reshape(public_shape(shape))


def from_public(shape: Shape, covariances: np.ndarray) -> np.ndarray:
    return np.broadcast_to(covariances.reshape(shape.n_covariances, -1, shape.row_length), shape.covariance_shape)
