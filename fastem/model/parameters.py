"""Mixture parameters, and the limits that keep their covariances usable."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.lazy import lazy
from ..routines.factoring import PIVOT_GUARD, factor_models, factoring_nanoseconds, work_size
from ..runtime.sharing import pieces, shared
from .batch import Batch
from .shape import Shape


class Parameters(Batch):
    """Weights, means and covariances, with the whiteners that a pass needs."""

    is_final = False  # the table will never change, so a back end may keep what it has made of it

    @classmethod
    def _table_width(cls, shape: Shape) -> int:
        return shape.n_parameter_values

    @property
    def whiteners(self) -> np.ndarray:
        """The inverses of the covariances' lower Cholesky factors."""
        return self.table[:, self.shape.blocks["whiteners"]].reshape(-1, *self.shape.covariance_shape)

    @property
    def flats(self) -> np.ndarray:
        return self.table[:, self.shape.blocks["flats"]]

    @property
    def pivots(self) -> np.ndarray:
        """Each column's variance given the columns before it."""
        return 1 / np.square(self._diagonals("whiteners"))

    @property
    def precisions(self) -> np.ndarray:
        whiteners = self.whiteners
        return whiteners.swapaxes(2, 3) @ whiteners if self.shape.is_matrix else whiteners**2

    @property
    def _like_covariances(self) -> tuple[np.ndarray, ...]:
        return self.covariances, self.whiteners

    @property
    def _like_tails(self) -> tuple[np.ndarray, ...]:
        return self.tails, self.flats


@dataclass(frozen=True, eq=False)
class Regulariser:
    """What keeps a covariance usable: a number added to its diagonal, and lower limits on its widths."""

    added: float
    floors: np.ndarray  # groups x D: no direction has less variance than these give it
    least: np.ndarray | float = 0.0  # broadcasts to groups x covariances x D: no column has less variance

    def limits(self, shape: Shape) -> np.ndarray:
        """For each group: the floors, and then each covariance's least variances."""
        table = np.empty((len(self.floors), 1 + shape.n_covariances, shape.n_features))
        table[:, 0], table[:, 1:] = self.floors, self.least
        return table

    @lazy
    def _kept_limits(self) -> dict[int, np.ndarray]:
        return {}

    def factor(self, values: Batch) -> Parameters:
        """Parameters with these values, within the limits."""
        shape, kept, n_models = values.shape, self._kept_limits, len(values.table)
        if (limits := kept.get(shape.n_covariances)) is None:
            limits = kept[shape.n_covariances] = self.limits(shape).reshape(len(self.floors), -1)
        table, count = np.empty((n_models, shape.n_parameter_values)), n_models * shape.n_covariances

        def factor_some(which: slice) -> None:
            room, (first, last, _) = np.empty((1, work_size(shape))), which.indices(count)
            factor_models.run(shape.fields, values.table, values.groups, first, last, self.added, limits, room, table)

        shared(factor_some, pieces(count, factoring_nanoseconds(shape)))
        if shape.is_student:
            table[:, shape.blocks["flats"]] = 0.0
        return Parameters(shape, table, values.groups)

    def mark_flats(self, models: Parameters) -> None:
        """Count the directions in which every component owes its width to these limits."""
        if models.shape.is_student:
            least = self.limits(models.shape)[models.groups, 1:]
            is_flat = self.is_binding(models) | (models.variances <= (1 + 1e-9) * least)
            models.flats[:] = np.minimum(is_flat.sum(axis=2).min(axis=1, keepdims=True), models.shape.n_features - 1)

    def is_binding(self, models: Parameters) -> np.ndarray:
        """Where a covariance's width in a column, given the columns before it, is mostly `added` or the floors."""
        least = self.added + self.floors[models.groups, None] + PIVOT_GUARD * models.variances
        widths = np.sqrt(least)[..., None, :] if models.shape.is_matrix else np.sqrt(least)[..., None]
        return ((models.whiteners * widths) ** 2).sum(axis=3) >= 0.5


def factored(values: Batch, floors: np.ndarray | None = None) -> Parameters:
    """Parameters with these values, and pivots of at least `floors`."""
    floors = np.zeros(values.shape.n_features) if floors is None else floors
    parameters = Regulariser(0.0, np.array(floors, np.float64).reshape(1, -1)).factor(Batch(values.shape, values.table))
    return Parameters(values.shape, parameters.table, values.groups)


def assemble(
    shape: Shape, weights: Any, means: np.ndarray, covariances: np.ndarray, floors: np.ndarray | None = None
) -> Parameters:
    """As `factored`, from the separate arrays. `means` has the batch's axis."""
    return factored(Batch.from_values(shape, weights, means, covariances), floors)
