"""What parameters and moments share: a table with one row for each model of a batch."""

from typing import Self

import numpy as np

from ..kernels.shape import Shape
from .covariance import diagonal_of


class Batch:
    """Every array below is a view whose first axis runs over the models."""

    def __init__(self, shape: Shape, table: np.ndarray) -> None:
        self.shape, self.table = shape, table

    def __len__(self) -> int:
        return len(self.table)

    @property
    def weights(self) -> np.ndarray:
        return self.table[:, : self.shape.n_components]

    @property
    def means(self) -> np.ndarray:
        k, d = self.shape.n_components, self.shape.n_features
        return self.table[:, k : k + k * d].reshape(-1, k, d)

    @property
    def covariances(self) -> np.ndarray:
        end = self.shape.n_values
        return self.table[:, end - self.shape.n_covariance_values : end].reshape(-1, *self.shape.covariance_shape)

    @property
    def variances(self) -> np.ndarray:
        return diagonal_of(self.covariances)

    def reordered(self, order: np.ndarray) -> Self:
        """Component `order[k]` becomes component `k`."""
        result = type(self)(self.shape, self.table.copy())
        result.weights[:], result.means[:] = self.weights[:, order], self.means[:, order]
        if not self.shape.is_shared:
            result.covariances[:] = self.covariances[:, order]
        return result


def value_table(
    shape: Shape, weights: np.ndarray | float, means: np.ndarray, covariances: np.ndarray, spare: int
) -> np.ndarray:
    """Rows of these values, broadcast along the batch of `means`, with `spare` zeros after each."""
    batch = Batch(shape, np.zeros((len(means), shape.n_values + spare)))
    batch.weights[:], batch.means[:], batch.covariances[:] = weights, means, covariances
    return batch.table
