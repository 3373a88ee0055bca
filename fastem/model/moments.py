"""All that EM needs to know about some rows."""

import numpy as np

from ..kernels.shape import SCORE, WEIGHT, Shape
from .batch import Batch, value_table
from .covariance import outer


class Moments(Batch):
    """Each component's share of some rows, and their mean and covariance by responsibility.

    `a + b` gives the moments of both sets of rows. Moments from `GaussianMixture.moments` carry a digest
    of the parameters that they were taken under, and only those with the same digest add.
    """

    used_float32 = False
    saw_gaps = False

    def __init__(self, shape: Shape, table: np.ndarray, digest: str = "") -> None:
        self.shape, self.table, self.digest = shape, table, digest

    @classmethod
    def of(cls, values: Batch, total_weight: float) -> "Moments":
        """The moments of rows that follow these parameters exactly."""
        table = value_table(values.shape, values.weights, values.means, values.covariances, 2)
        table[:, WEIGHT] = total_weight
        return cls(values.shape, table)

    @property
    def total_weight(self) -> float:
        """The number of rows, or the sum of their weights."""
        return float(self.table[0, WEIGHT])

    @property
    def score(self) -> float:
        """The rows' mean log-likelihood."""
        return float(self.table[0, SCORE])

    @property
    def counts(self) -> np.ndarray:
        return self.weights * self.table[:, WEIGHT, None]

    def __repr__(self) -> str:
        return f"Moments(total_weight={self.total_weight:g}, score={self.score:g})"

    def __getitem__(self, model: int) -> "Moments":
        one = Moments(self.shape, self.table[model, None])
        one.saw_gaps = self.saw_gaps
        return one

    def scaled(self, factor: float) -> "Moments":
        """As if every row weighed `factor` times as much."""
        table = self.table.copy()
        table[:, WEIGHT] *= factor
        return Moments(self.shape, table, self.digest)

    def __radd__(self, other: object) -> "Moments":
        return self if isinstance(other, int) and other == 0 else NotImplemented  # so that `sum` works

    def __add__(self, other: "Moments") -> "Moments":
        if not isinstance(other, Moments):
            return NotImplemented
        if self.digest != other.digest or self.shape != other.shape:
            raise ValueError("These moments were taken under different parameters, so they cannot be added.")
        if not self.total_weight or not other.total_weight:
            return self if self.total_weight else other
        with np.errstate(all="ignore"):
            return self._merged(other)

    def _merged(self, other: "Moments") -> "Moments":
        total = self.total_weight + other.total_weight
        later = other.total_weight / total
        counts = self.counts + other.counts
        theirs = np.nan_to_num(other.counts / counts)[..., None]
        ours = np.nan_to_num(self.counts / counts, nan=1.0)[..., None]
        apart = other.means - self.means
        means = np.where(theirs < 0.5, self.means + theirs * apart, other.means - ours * apart)
        between = outer(self.shape, apart * np.sqrt(ours * theirs))
        if self.shape.is_shared:
            between = np.einsum("mk,mkij->mij", counts / total, between)[:, None]
            covariances = (1 - later) * self.covariances + later * other.covariances + between
        else:
            covariances = ours[..., None] * self.covariances + theirs[..., None] * other.covariances + between
        table = value_table(self.shape, counts / total, means, covariances, 2)
        table[:, SCORE] = (1 - later) * self.table[:, SCORE] + later * other.table[:, SCORE]
        table[:, WEIGHT] = total
        merged = Moments(self.shape, table, self.digest)
        merged.used_float32, merged.saw_gaps = self.used_float32 or other.used_float32, self.saw_gaps or other.saw_gaps
        return merged
