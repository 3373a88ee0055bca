"""A sample of a forgetful stream's latest rows."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.rows import Rows
from ...model.parameters import Parameters, Regulariser
from ...model.row_count import is_observed
from ..problem import small_size

# A column that comes to life is measured in the window where it does, and again in the first that it fills.
_MEASUREMENTS = 2


@dataclass(frozen=True, eq=False)
class Window:
    """About `size` of the rows since the model was last checked."""

    size: int
    measurements_due: np.ndarray  # for each column: one that has been flat or missing has no true scale yet
    parts: tuple[np.ndarray, ...] = ()  # of rows, with their weights as a last column
    n_rows: int = 0
    total_weight: float = 0.0

    @classmethod
    def opening(cls, model: Parameters, regulariser: Regulariser) -> "Window":
        is_flat = (model.variances[0] <= 2 * (regulariser.floors + regulariser.added)).all(axis=0)
        return cls(small_size(model.shape), _MEASUREMENTS * is_flat)

    def with_rows(self, rows: Rows, scale: float, half_life: float, seed: int) -> "Window":
        weights = scale * is_observed(rows) * (1.0 if rows.weights is None else rows.weights)
        # Each row's chance follows its weight, so the sample fills over one half-life, or over `size` rows if longer.
        stands_for = np.maximum(weights, max(half_life, weights.sum() * min(1.0, self.size / len(rows))) / self.size)
        kept = np.flatnonzero(np.random.default_rng(seed).random(len(rows)) * stands_for < weights)
        parts = (*self.parts, np.column_stack([rows[kept].matrix(), stands_for[kept]])) if kept.size else self.parts
        n_rows = self.n_rows + int(np.count_nonzero(weights))
        return replace(self, parts=parts, n_rows=n_rows, total_weight=self.total_weight + weights.sum())

    def is_full(self, half_life: float) -> bool:
        return self.n_rows >= self.size and self.total_weight >= half_life and bool(self.parts)
