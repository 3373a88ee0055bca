"""Each column's least and greatest value, which the noise is spread between."""

from collections.abc import Iterable

import numpy as np

from ..core.bad_values import refuse_bad_values
from ..core.rows import GRID, Rows
from ..sources.source import Source


def widest(corners: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Both are 2 x D. NaN stands for a column that has had no value."""
    return np.array([np.fmin(corners[0], others[0]), np.fmax(corners[1], others[1])])


def _corners(chunks: Iterable[Rows]) -> np.ndarray:
    corners = np.full((2, 1), np.nan)
    for chunk in chunks:
        for first in range(0, len(chunk), GRID):
            rows = chunk[first : first + GRID]
            columns = np.array(rows.values.T if isinstance(rows.values, np.ndarray) else rows.values, float, order="C")
            if rows.weights is not None:
                columns[:, rows.weights == 0] = np.nan
            corners = widest(corners, np.array([np.fmin.reduce(columns, axis=1), np.fmax.reduce(columns, axis=1)]))
            if np.isinf(corners).any():
                refuse_bad_values(rows, takes_gaps=True)
    return corners


def corners_of_rows(source: Source) -> np.ndarray:
    """Of those that have weight. It takes a pass."""
    return source.reduce(_corners, widest)
