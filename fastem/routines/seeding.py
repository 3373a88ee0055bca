"""Greedy k-means++ seeding (Arthur and Vassilvitskii, 2007) on a sample."""

import numpy as np

from ..runtime.compiling import INTEGER_TABLE, TABLE, routine, subroutine
from ..runtime.pointers import Address, row_of
from .dense import copy


@subroutine
def _squared_distances(columns: np.ndarray, candidates: Address, n_candidates: int, distances: Address) -> None:
    """From each candidate row to every row. All candidates share one trip through each column."""
    n = columns.shape[1]
    for t in range(n_candidates * n):
        distances[t] = 0.0
    for j in range(columns.shape[0]):
        column = row_of(columns, j)
        for trial in range(n_candidates):
            centre, out = column[int(candidates[trial])], distances + trial * n
            centre = centre if centre == centre else 0.0
            for t in range(n):
                square = (column[t] - centre) * (column[t] - centre)
                out[t] += square if square == square else 0.0  # a gap is near everything


@subroutine
def _closer(distances: Address, weights: Address, nearest: Address, n: int) -> float:
    """Turn distances to a candidate into weighted ones to the nearest seed, if it were one too. Returns their sum."""
    total = 0.0
    for t in range(n):
        distance = distances[t] * weights[t]
        distances[t] = distance if distance < nearest[t] else nearest[t]
        total += distances[t]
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
    """Fill each row of `seeds` with row numbers. `uniforms` has a row of trials for each seed, and is used up.

    `columns` is the sample, transposed and centred. The first row of `work` holds weights that sum to one. It has
    one more row, and then one for each trial.
    """
    n, k = columns.shape[1], seeds.shape[1]
    weights, nearest, distances = row_of(work, 0), row_of(work, 1), row_of(work, 2)
    for m in range(seeds.shape[0]):
        total = 1.0
        for t in range(n):
            nearest[t] = np.inf
        for c in range(k):
            candidates, n_candidates = row_of(uniforms, m * k + c), uniforms.shape[1] if c else 1
            for trial in range(n_candidates):
                candidates[trial] = _draw(nearest if c else weights, n, candidates[trial] * total)
            _squared_distances(columns, candidates, n_candidates, distances)
            best = 0
            for trial in range(n_candidates):
                cost = _closer(distances + trial * n, weights, nearest, n)
                if trial == 0 or cost < total * (1.0 - 1e-9):  # ties must not turn on rounding
                    best, total = trial, cost
            row_of(seeds, m)[c] = int(candidates[best])
            copy(nearest, distances + best * n, n)
