"""Distances between the points of a sample, in float32. The points are transposed: D rows hold a set of them."""

import numpy as np

from ..runtime.compiling import helper, vector_loop
from ..runtime.pointers import Address

STRETCH = 512  # points whose distances stay in the nearest cache


@vector_loop
def _add_squares(distances: Address, column: Address, centre: np.float32, n: int, is_first: bool) -> None:
    for t in range(n):
        square = (column[t] - centre) * (column[t] - centre)
        square = square if square == square else np.float32(0.0)  # a gap is near everything
        distances[t] = square if is_first else distances[t] + square


@helper
def squared_distances(points: Address, d: int, n: int, centre: int, first: int, count: int, distances: Address) -> None:
    """From one of `n` points to `count` of them."""
    for j in range(d):
        value = points[j * n + centre]
        _add_squares(distances, points + (j * n + first), value if value == value else np.float32(0.0), count, j == 0)
