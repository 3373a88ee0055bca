"""What parameters and moments share: a table with one row for each model of a batch."""

from functools import lru_cache
from typing import Any, Self, TypeVar

import numpy as np

from ..routines.averaging import average_variances
from ..routines.student import FIRST_TAIL
from .shape import Shape

Kind = TypeVar("Kind", bound="Batch")


@lru_cache(maxsize=64)
def _of_one_group(n_models: int) -> np.ndarray:
    return np.zeros(n_models, np.int64)


class Batch:
    """Every array below is a view whose first axis runs over the models.

    `groups` says which group of rows each model belongs to. An ordinary fit has only one.
    """

    def __init__(self, shape: Shape, table: np.ndarray, groups: np.ndarray | None = None) -> None:
        self.shape, self.table, self.groups = shape, table, _of_one_group(len(table)) if groups is None else groups

    def __getitem__(self, models: Any) -> Self:
        """A view for a number or a slice, and a copy for a list."""
        models = slice(models, models + 1) if isinstance(models, int) else models
        return type(self)(self.shape, self.table[models], self.groups[models])

    def copy(self) -> Self:
        return type(self)(self.shape, self.table.copy(), self.groups)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def weights(self) -> np.ndarray:
        return self.table[:, self.shape.blocks["weights"]]

    @property
    def all_weights(self) -> np.ndarray:
        """The components' weights, and then any noise's."""
        return self.table[:, : self.shape.n_weights]

    @property
    def noise_weights(self) -> np.ndarray:
        """Models x 1, or x 0 without noise."""
        return self.table[:, self.shape.blocks["noise"]]

    @property
    def boxes(self) -> np.ndarray:
        """Models x 2 x D: the centre and the sides of the box that the noise is uniform over."""
        return self.table[:, self.shape.blocks["box"]].reshape(len(self.table), 2, -1)

    @property
    def tails(self) -> np.ndarray:
        """Models x K, or x 0 for Gaussians."""
        return self.table[:, self.shape.blocks["tails"]]

    @property
    def means(self) -> np.ndarray:
        return self.table[:, self.shape.blocks["means"]].reshape(-1, self.shape.n_components, self.shape.n_features)

    @property
    def covariances(self) -> np.ndarray:
        return self.table[:, self.shape.blocks["covariances"]].reshape(-1, *self.shape.covariance_shape)

    @property
    def variances(self) -> np.ndarray:
        return self._diagonals("covariances")

    def _diagonals(self, block: str) -> np.ndarray:
        shape = self.shape
        values = self.table[:, shape.blocks[block]].reshape(len(self.table), shape.n_covariances, -1)
        return values[..., :: shape.n_features + 1] if shape.is_matrix else values

    def reordered(self, order: np.ndarray) -> Self:
        """Component `order[k]` becomes component `k`. The order may have a row for each model."""
        result, picks = self.copy(), (np.arange(len(self))[:, None], order)
        result.weights[:], result.means[:] = self.weights[picks], self.means[picks]
        if self.shape.is_student:
            for new, old in zip(result._like_tails, self._like_tails, strict=True):
                new[:] = old[picks]
        if not self.shape.is_tied:
            for new, old in zip(result._like_covariances, self._like_covariances, strict=True):
                new[:] = old[picks]
        return result

    @property
    def _like_covariances(self) -> tuple[np.ndarray, ...]:
        return (self.covariances,)

    @property
    def _like_tails(self) -> tuple[np.ndarray, ...]:
        return (self.tails,)

    def averaged(self) -> "Batch":
        """With each isotropic covariance's variances replaced by their mean."""
        if not self.shape.is_isotropic:
            return self
        result = self.copy()
        average_variances.run(self.shape.fields, result.table)  # in NumPy, this would be a third of a small iteration
        return result

    @classmethod
    def _table_width(cls, shape: Shape) -> int:
        return shape.n_values

    @classmethod
    def from_values(
        cls, shape: Shape, weights: Any, means: np.ndarray, covariances: Any, groups: np.ndarray | None = None
    ) -> Self:
        """These values, broadcast along the batch of `means`. There is no noise yet, and tails are a first guess."""
        batch = cls(shape, np.zeros((len(means), cls._table_width(shape))), groups)
        batch.weights[:], batch.means[:], batch.covariances[:] = weights, means, covariances
        if shape.is_student:
            batch._set_first_tails()
        return batch

    def _set_first_tails(self) -> None:
        self.tails[:] = FIRST_TAIL


def stacked(batches: list[Kind]) -> Kind:
    table, groups = (np.concatenate([getattr(each, name) for each in batches]) for name in ("table", "groups"))
    return type(batches[0])(batches[0].shape, table, groups)
