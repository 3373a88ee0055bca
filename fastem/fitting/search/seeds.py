"""Choosing the rows that components start from, by greedy k-means++ (Arthur and Vassilvitskii)."""

import numpy as np

from ...routines.distances import DISTANCE_NANOSECONDS, squared_distances
from ...runtime.sharing import pieces, shared

_TINY = np.float32(1e-36)  # gives rows a chance when all of them are seeds already


def n_trials(n_components: int) -> int:
    """The candidates that are drawn for each seed."""
    return 2 + int(np.log(n_components))


def far_seeds(
    columns: np.ndarray, views: np.ndarray, weights: np.ndarray, is_random: np.ndarray, uniforms: np.ndarray
) -> np.ndarray:
    """Each start's K row numbers. Those of a start that `is_random` are merely distinct.

    `columns` is views x D x rows, in float32. Each start has one of the `views`, a row of `weights`, and K x trials
    `uniforms`.
    """

    def of_some(some: slice) -> np.ndarray:
        return _seeds(columns, views[some], weights[some], is_random[some], uniforms[some])

    nanoseconds = uniforms[0].size * columns.shape[2] * (2 + DISTANCE_NANOSECONDS * columns.shape[1])
    return np.concatenate(shared(of_some, pieces(len(views), nanoseconds)))


def _seeds(
    columns: np.ndarray, views: np.ndarray, weights: np.ndarray, is_random: np.ndarray, uniforms: np.ndarray
) -> np.ndarray:
    (n_starts, k, _), n = uniforms.shape, weights.shape[1]
    seeds, each, rough_weights = np.empty((n_starts, k), np.int64), np.arange(n_starts), weights.astype(np.float32)
    chances, nearest, has_random = weights, np.full((n_starts, n), np.inf, np.float32), is_random.any()
    for c in range(k):
        # All starts draw from one rising sequence, in which each has a stretch of length one.
        below = chances.cumsum(axis=1)
        below = below / below[:, -1:] + each[:, None]
        points = uniforms[:, c, : None if c else 1] * (1 - 1e-9) + each[:, None]
        candidates = below.ravel().searchsorted(points, "right") - n * each[:, None]
        distances = squared_distances(columns, views, candidates)
        np.minimum(distances, nearest[:, None], out=distances)
        costs = np.einsum("stn,sn->st", distances, rough_weights)
        best = (costs <= 1.0001 * costs.min(axis=1, keepdims=True)).argmax(axis=1) * ~is_random  # not by rounding
        seeds[:, c], nearest = candidates[each, best], distances[each, best]
        chances = weights * ((np.where(is_random[:, None], nearest > 0, nearest) if has_random else nearest) + _TINY)
    return seeds
