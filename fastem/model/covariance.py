"""The covariance types. Inside fastem, covariances are always count x D x (D or 1)."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..kernels.shape import Shape


@dataclass(frozen=True)
class CovarianceType:
    is_matrix: bool
    is_shared: bool = False
    is_pooled: bool = False


COVARIANCE_TYPES = {
    "full": CovarianceType(is_matrix=True),
    "tied": CovarianceType(is_matrix=True, is_shared=True),
    "diag": CovarianceType(is_matrix=False),
    "spherical": CovarianceType(is_matrix=False, is_pooled=True),
}


@lru_cache(maxsize=256)
def shape_for(covariance_type: str, n_components: int, n_features: int) -> Shape:
    kind = COVARIANCE_TYPES[covariance_type]
    return Shape(int(n_components), int(n_features), kind.is_matrix, kind.is_shared, kind.is_pooled)


def type_name(shape: Shape) -> str:
    kind = CovarianceType(shape.is_matrix, shape.is_shared, shape.is_pooled)
    return next(name for name, other in COVARIANCE_TYPES.items() if other == kind)


def public_shape(shape: Shape) -> tuple[int, ...]:
    """The shape of scikit-learn's `covariances_`."""
    columns = (shape.n_features,) * (2 if shape.is_matrix else 0 if shape.is_pooled else 1)
    return columns if shape.is_shared else (shape.n_components, *columns)


def to_public(shape: Shape, covariances: np.ndarray) -> np.ndarray:
    return (covariances[:, 0] if shape.is_pooled else covariances).reshape(public_shape(shape))


def from_public(shape: Shape, covariances: np.ndarray) -> np.ndarray:
    count, _, width = shape.covariance_shape
    return np.broadcast_to(covariances.reshape(count, -1, width), shape.covariance_shape)


def diagonal_of(covariances: np.ndarray) -> np.ndarray:
    """A view, which can be written through."""
    return covariances[..., 0] if covariances.shape[-1] == 1 else np.einsum("...ii->...i", covariances)


def from_diagonal(shape: Shape, variances: np.ndarray) -> np.ndarray:
    return variances[..., None] * np.eye(shape.n_features) if shape.is_matrix else variances[..., None]


def outer(shape: Shape, vectors: np.ndarray) -> np.ndarray:
    """Each vector's outer product with itself, laid out like a covariance."""
    return vectors[..., None] * (vectors[..., None, :] if shape.is_matrix else vectors[..., None])


def n_free_parameters(shape: Shape) -> int:
    count, d, _ = shape.covariance_shape
    each = d * (d + 1) // 2 if shape.is_matrix else 1 if shape.is_pooled else d
    return shape.n_components * (d + 1) - 1 + count * each
