"""How many rows some weighted rows are worth."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.rows import Rows


@dataclass(frozen=True)
class RowCount:
    """Counts of the rows that have weight. Those of different rows add. For groups, each is an array."""

    n_rows: Any = 0
    total_weight: Any = 0.0
    typical_weight: Any = 0.0  # sum(w * w) / sum(w), which unlike a sum of squares cannot overflow

    @classmethod
    def unweighted(cls, n_rows: int) -> "RowCount":
        return cls(n_rows, float(n_rows), 1.0)

    @classmethod
    def of(cls, weights: np.ndarray) -> "RowCount":
        if not (total := float(weights.sum())):
            return cls()
        if (weights == 1).all():  # exactly, with no rounding
            return cls.unweighted(len(weights))
        return cls(int(np.count_nonzero(weights)), total, float((weights / total * weights).sum()))

    @classmethod
    def of_groups(cls, weights: np.ndarray) -> "RowCount":
        """From a row of weights for each group."""
        totals = weights.sum(axis=1)
        typical = (weights / totals[:, None] * weights).sum(axis=1)
        is_unweighted = ((weights == 0) | (weights == 1)).all(axis=1)
        return cls(np.count_nonzero(weights, axis=1), totals, np.where(is_unweighted, 1.0, typical))

    def as_one_group(self) -> "RowCount":
        return RowCount(np.array([self.n_rows]), np.array([self.total_weight]), np.array([self.typical_weight]))

    def __add__(self, other: "RowCount") -> "RowCount":
        if not (total := self.total_weight + other.total_weight):
            return self
        typical = self.typical_weight + other.total_weight / total * (other.typical_weight - self.typical_weight)
        return RowCount(self.n_rows + other.n_rows, total, typical)

    @property
    def scale(self) -> Any:
        """What to multiply the weights by before they count as rows.

        Weights that total less than Kish's effective number of rows, sum(w)**2 / sum(w * w), are relative. They are
        scaled to that total.
        """
        return 1 / (np.minimum(self.typical_weight, 1.0) + (self.typical_weight == 0))

    @property
    def size(self) -> Any:
        """The sample size N of the criteria."""
        return self.total_weight * self.scale


def is_observed(rows: Rows) -> np.ndarray:
    """Which rows have a value in any column."""
    observed = np.zeros(len(rows), bool)
    for j in range(rows.n_features):
        column = rows.column(j)
        observed |= column == column
        if observed.all():
            break
    return observed


def count_rows(chunks: Iterable[Rows]) -> RowCount:
    """Of the rows that have something observed."""
    count = RowCount()
    for rows in chunks:
        count += RowCount.of(is_observed(rows) * (1.0 if rows.weights is None else rows.weights))
    return count
