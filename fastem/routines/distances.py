"""Distances between the points of a sample, for seeding and for the scan for peaks."""

import numpy as np

from ..runtime.compiling import FLOAT32_TABLE, INTEGER, INTEGERS, TABLE, routine, vector_loop
from ..runtime.pointers import Address, exponent, row_of
from ..runtime.sharing import pieces, shared

DISTANCE_NANOSECONDS = 0.2  # for each column
_STRETCH = 1024  # rows whose distances stay in the nearest cache


@vector_loop
def _add_squares(distances: Address, column: Address, centre: np.float32, n: int) -> None:
    for t in range(n):
        square = (column[t] - centre) * (column[t] - centre)
        distances[t] += square if square == square else np.float32(0.0)  # a gap is near everything


@routine(FLOAT32_TABLE, INTEGER, INTEGERS, INTEGERS, INTEGER, INTEGER, FLOAT32_TABLE)
def _add_distances(
    columns: np.ndarray, d: int, views: np.ndarray, centres: np.ndarray, first: int, last: int, distances: np.ndarray
) -> None:
    """Add the squared distances of points `first` to `last` from each of the `centres`, which are points too.

    `columns` holds views of some points, `d` rows each. `views` says in which one each centre is measured.
    """
    for start in range(first, last, _STRETCH):
        n = _STRETCH if start + _STRETCH < last else last - start
        for m in range(len(centres)):
            for j in range(d):
                column = row_of(columns, views[m] * d + j)
                centre = column[centres[m]]
                _add_squares(
                    row_of(distances, m) + start, column + start, centre if centre == centre else np.float32(0.0), n
                )


@routine(FLOAT32_TABLE, INTEGER, TABLE, TABLE, TABLE)
def count_shells(
    distances: np.ndarray, n_centres: int, weights: np.ndarray, marks: np.ndarray, shells: np.ndarray
) -> None:
    """Sort squared distances into shells by their powers of two, with 1 at the start of the middle shell.

    Each set of points has `n_centres` rows of `distances`, and one each of `weights` and `marks`. `shells` has all
    the centres' counts, then their sums of weights, and then those of marks.
    """
    n_shells, size = shells.shape[1], distances.shape[0] * shells.shape[1]
    for m in range(distances.shape[0]):
        weight, mark, counts = row_of(weights, m // n_centres), row_of(marks, m // n_centres), row_of(shells, m)
        for t in range(distances.shape[1]):
            shell = exponent(row_of(distances, m)[t]) + n_shells // 2
            sums = counts + (0 if shell < 0 else shell if shell < n_shells else n_shells - 1)
            sums[0] += weight[t] > 0.0
            sums[size] += weight[t]
            sums[2 * size] += mark[t]


def squared_distances(columns: np.ndarray, views: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Sets x centres x points. `columns` is views x D x points, and each set has a view and a row of `centres`."""
    _, d, n = columns.shape
    distances = np.zeros((centres.size, n), np.float32)
    arguments = columns.reshape(-1, n), d, views.repeat(centres.shape[1]), centres.ravel()
    parts = pieces(n, DISTANCE_NANOSECONDS * d * centres.size)
    shared(lambda some: _add_distances.run(*arguments, *some.indices(n)[:2], distances), parts)
    return distances.reshape(*centres.shape, n)
