"""Shrinking the correlations of a covariance that has too few rows."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..model.batch import Batch
from ..model.shape import Shape
from . import constants


def rows_of_covariances(shape: Shape, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From each component's rows: each covariance's rows, and what is left of them once the means are fitted."""
    spare = np.maximum(rows - 1, 0.0)
    if shape.is_tied:
        return rows.sum(axis=-1, keepdims=True), spare.sum(axis=-1, keepdims=True)
    return rows, spare


def freedom_of_correlations(shape: Shape, rows: np.ndarray) -> np.ndarray:
    """The spare rows that keep each covariance from being singular. Shared axes or shapes lend it those of others."""
    covariance, freedom = shape.covariance, rows_of_covariances(shape, rows)[1]
    if covariance.has_free_correlations:
        return freedom
    return (freedom.sum if covariance.orientation == "E" else freedom.max)(axis=-1, keepdims=True)


def rows_enough(row_length: int) -> float:
    """For one covariance to be left to maximum likelihood."""
    return constants.ROWS_ENOUGH * (row_length + 1)


def shortage(row_length: int, degrees_of_freedom: np.ndarray) -> np.ndarray:
    """Zero for a covariance with rows enough, rising smoothly to one where maximum likelihood is of no use."""
    slope = 1 / ((constants.ROWS_ENOUGH - constants.ROWS_TOO_FEW) * (row_length + 1))
    return np.minimum(np.maximum((rows_enough(row_length) - 1 - degrees_of_freedom) * slope, 0.0), 1.0)


@dataclass(frozen=True, eq=False)
class Shrinkage:
    """Pulls correlations towards zero, as far as rows are short. Variances stay, so units do not matter."""

    rows_per_share: np.ndarray  # groups x (K or 1): a component's rows over its weight
    strengths: np.ndarray | None = None  # groups x covariances; None or NaN is that of D more rows without correlation

    def strengths_for(self, moments: Batch) -> np.ndarray | None:
        """The share of its correlations that each covariance loses, or None if all have rows enough."""
        d, per_share = moments.shape.row_length, self.rows_per_share
        if d == 1:
            return None
        rows = moments.weights * (per_share[moments.groups] if len(per_share) > 1 else per_share)
        if np.minimum.reduce(rows, axis=None) >= rows_enough(d):
            return None
        freedom = freedom_of_correlations(moments.shape, rows)
        if np.minimum.reduce(freedom, axis=None) >= rows_enough(d):
            return None
        strengths = d / (d + freedom)
        if self.strengths is not None:
            strengths = np.where(np.isnan(chosen := self.strengths[moments.groups]), strengths, chosen)
        return shortage(d, freedom) * strengths

    def apply(self, moments: Batch) -> Batch:
        if (strengths := self.strengths_for(moments)) is None:
            return moments
        shrunk = moments.copy()
        shrunk.covariances[:] *= 1 - strengths[..., None, None] * _off_diagonal(moments.shape.row_length)
        return shrunk


@lru_cache(maxsize=4)
def _off_diagonal(d: int) -> np.ndarray:
    return ~np.eye(d, dtype=bool)
