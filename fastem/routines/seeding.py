"""Greedy k-means++ seeding (Arthur and Vassilvitskii, 2007) on a sample."""

import numpy as np

from ..runtime.compiling import FLOAT32_TABLE, INTEGER_TABLE, INTEGERS, TABLE, helper, routine, vector_loop
from ..runtime.pointers import Address, row_of
from .dense import copy
from .distances import STRETCH, squared_distances

_SKIP = 64  # points that a draw passes over at once


@vector_loop
def _closer(distances: Address, cap: np.float32, weights: Address, nearest: Address, n: int) -> float:
    """Turn distances to a candidate into weighted ones to the nearest seed, if it were one too. Returns their sum."""
    total = np.float32(0.0)
    for t in range(n):
        distance = (distances[t] if distances[t] < cap else cap) * weights[t]
        distances[t] = distance if distance < nearest[t] else nearest[t]
        total += distances[t]
    return np.float64(total)


@vector_loop
def _sum(values: Address, n: int) -> float:
    total = np.float32(0.0)
    for t in range(n):
        total += values[t]
    return np.float64(total)


@helper
def _draw(chances: Address, n: int, point: float) -> int:
    """The first whose chances so far exceed the `point`. Rounding cannot lead it to one without a chance."""
    first, drawn = 0, 0
    for _ in range((n - 1) // _SKIP):
        skipped = _sum(chances + first, _SKIP)
        if point < skipped:
            break
        first, point = first + _SKIP, point - skipped
    for t in range(first, n):
        drawn, point = t if chances[t] > 0.0 else drawn, point - chances[t]
        if point < 0.0:
            break
    return drawn


@routine(FLOAT32_TABLE, INTEGERS, FLOAT32_TABLE, INTEGERS, TABLE, FLOAT32_TABLE, INTEGER_TABLE)
def choose_seeds(
    sets: np.ndarray,
    which_set: np.ndarray,
    weights: np.ndarray,
    n_trials: np.ndarray,
    uniforms: np.ndarray,
    work: np.ndarray,
    seeds: np.ndarray,
) -> None:
    """Fill each row of `seeds` with the numbers of points. A row of `sets` holds a set of points, transposed.

    Each start has its set, weights that sum to one, a number of candidates for each seed, and `uniforms` for them,
    which are used up. With one candidate, seeds are merely distinct. `work` has one more row than there are candidates.
    """
    n, k, most_trials = weights.shape[1], seeds.shape[1], work.shape[0] - 1
    d, nearest = sets.shape[1] // n, row_of(work, most_trials)
    for m in range(len(which_set)):
        total, cap = 1.0, np.float32(1e35 if n_trials[m] > 1 else 1e-20)
        for t in range(n):
            nearest[t] = np.inf
        for c in range(k):
            candidates, count = row_of(uniforms, m) + c * most_trials, n_trials[m] if c else 1
            for trial in range(count):
                candidates[trial] = _draw(nearest if c else row_of(weights, m), n, candidates[trial] * total)
            for first in range(0, n, STRETCH):
                for trial in range(count):
                    centre, length = int(candidates[trial]), STRETCH if first + STRETCH < n else n - first
                    squared_distances(
                        row_of(sets, which_set[m]), d, n, centre, first, length, row_of(work, trial) + first
                    )
            best = 0
            for trial in range(count):
                cost = _closer(row_of(work, trial), cap, row_of(weights, m), nearest, n)
                if trial == 0 or cost < total * 0.9999:  # ties must not turn on rounding
                    best, total = trial, cost
            row_of(seeds, m)[c] = int(candidates[best])
            copy(nearest, row_of(work, best), n)
