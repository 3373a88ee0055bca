"""Covariances as fastem stores them: count x D x D, or count x D x 1 for diagonals."""

import numpy as np

from ..core.storage import Storage


def diagonal_of(covariances: np.ndarray) -> np.ndarray:
    """A view, which can be written through."""
    return covariances[..., 0] if covariances.shape[-1] == 1 else np.einsum("...ii->...i", covariances)


def from_diagonal(shape: Storage, variances: np.ndarray) -> np.ndarray:
    return variances[..., None] * np.eye(shape.n_features) if shape.is_matrix else variances[..., None]


def outer(shape: Storage, vectors: np.ndarray) -> np.ndarray:
    """Each vector's outer product with itself, laid out like a covariance."""
    return vectors[..., None] * (vectors[..., None, :] if shape.is_matrix else vectors[..., None])
