"""Greedy k-means++ seeding on a sample."""

import numpy as np

from .compiler import INTEGER_TABLE, TABLE, routine, subroutine
from .simd.values import row_of
from .tile import Address


@subroutine
def _closer(columns: np.ndarray, seed: int, weights: Address, nearest: Address, out: Address) -> float:
    """Each row's weighted squared distance to the nearest seed, if row `seed` were one too. Returns their sum."""
    n, total = columns.shape[1], 0.0
    for t in range(n):
        out[t] = 0.0
    for j in range(columns.shape[0]):
        column = row_of(columns, j)
        centre = column[seed] if column[seed] == column[seed] else 0.0
        for t in range(n):
            square = (column[t] - centre) * (column[t] - centre)
            out[t] += square if square == square else 0.0  # a gap is near everything
    for t in range(n):
        distance = out[t] * weights[t]
        out[t] = distance if distance < nearest[t] else nearest[t]
        total += out[t]
    return total


@subroutine
def _draw(chances: Address, n: int, point: float) -> int:
    t = 0
    while t < n - 1 and point >= chances[t]:
        point -= chances[t]
        t += 1
    return t


@routine(TABLE, TABLE, TABLE, INTEGER_TABLE)
def choose_seeds(columns: np.ndarray, uniforms: np.ndarray, work: np.ndarray, seeds: np.ndarray) -> None:
    """Fill each row of `seeds` with row numbers. `uniforms` has a row of trials for each seed.

    `columns` is the sample, transposed and centred. `work` has four rows, and the first holds weights that sum to one.
    """
    n, k = columns.shape[1], seeds.shape[1]
    weights, nearest, best, spare = row_of(work, 0), row_of(work, 1), row_of(work, 2), row_of(work, 3)
    for m in range(seeds.shape[0]):
        total = 1.0
        for t in range(n):
            nearest[t] = np.inf
        for c in range(k):
            trials, lowest = row_of(uniforms, m * k + c), np.inf
            for trial in range(uniforms.shape[1] if c else 1):
                seed = _draw(nearest if c else weights, n, trials[trial] * total)
                cost = _closer(columns, seed, weights, nearest, spare)
                if trial == 0 or cost < lowest * (1.0 - 1e-9):  # ties must not turn on rounding
                    row_of(seeds, m)[c], lowest, best, spare = seed, cost, spare, best
            nearest, best, total = best, nearest, lowest
