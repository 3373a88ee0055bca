"""Finding the value that a pass or a sample cannot take."""

import numpy as np

from .rows import GRID, Rows


class BadValue(Exception):
    """A value that no code can take. Its arguments are the row in the source, the column and the value."""


def is_refused(values: np.ndarray, takes_gaps: bool) -> np.ndarray:
    return np.isinf(values) if takes_gaps else ~np.isfinite(values)


def refuse_bad_values(rows: Rows, takes_gaps: bool) -> None:
    """Raise for the first value that is refused, if there is one."""
    for first in range(0, len(rows), GRID):
        values = rows[first : first + GRID].matrix()
        if len(places := np.argwhere(is_refused(values, takes_gaps))):
            row, column = places[0].tolist()
            raise BadValue(rows.start + first + row, column, values[row, column])
