"""What parameters and moments share: a table with one row for each model of a batch."""

from typing import Any, Self

import numpy as np

from .matrices import diagonal_of
from .shape import Shape


class Batch:
    """Every array below is a view whose first axis runs over the models."""

    def __init__(self, shape: Shape, table: np.ndarray) -> None:
        self.shape, self.table = shape, table

    def __len__(self) -> int:
        return len(self.table)

    @property
    def weights(self) -> np.ndarray:
        return self.table[:, self.shape.blocks["weights"]]

    @property
    def means(self) -> np.ndarray:
        return self.table[:, self.shape.blocks["means"]].reshape(-1, self.shape.n_components, self.shape.n_features)

    @property
    def covariances(self) -> np.ndarray:
        return self.table[:, self.shape.blocks["covariances"]].reshape(-1, *self.shape.covariance_shape)

    @property
    def variances(self) -> np.ndarray:
        return diagonal_of(self.covariances)

    def reordered(self, order: np.ndarray) -> Self:
        """Component `order[k]` becomes component `k`."""
        result = type(self)(self.shape, self.table.copy())
        result.weights[:], result.means[:] = self.weights[:, order], self.means[:, order]
        if not self.shape.is_tied:
            result.covariances[:] = self.covariances[:, order]
        return result

    def constrained(self, previous: "Batch | None" = None) -> "Batch":
        """With the nearest covariances that the covariance model allows."""
        if (constrain := self.shape.covariance.constrain) is None:
            return self
        result = Batch(self.shape, self.table.copy())
        constrain(result, previous)
        return result

    @classmethod
    def _table_width(cls, shape: Shape) -> int:
        return shape.n_values

    @classmethod
    def from_values(cls, shape: Shape, weights: Any, means: np.ndarray, covariances: np.ndarray) -> Self:
        """These values, broadcast along the batch of `means`. Any other block is zero."""
        batch = cls(shape, np.zeros((len(means), cls._table_width(shape))))
        batch.weights[:], batch.means[:], batch.covariances[:] = weights, means, covariances
        return batch
