"""The ball whose rows most exceed what a standard Gaussian puts there, as in Kulldorff's scan statistic.

It finds a narrow peak on a broad component, and a small cluster in its tail.
"""

import math

import numpy as np

from ...routines.distances import STRETCH
from ...routines.shells import N_SHELLS, count_shells
from .. import constants

_MOST_WORK = 1 << 21  # centres times points times columns
_SQUARED_RADII = 2.0 ** (np.arange(N_SHELLS) + 1 - N_SHELLS // 2)
_MEAN_IN_SHELL = 0.72  # the mean squared distance of the points between two radii, over the outer one's


def best_balls(white: np.ndarray, shares: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For sets x D x points: the gain from giving each set's best ball a component, and which points are in it."""
    (n_sets, d, n), sizes = white.shape, sizes[:, None]
    sets, is_real = np.arange(n_sets)[:, None], np.arange(n) < sizes
    norms = np.einsum("sjn,sjn->sn", white, white)
    farthest_first = np.where(is_real, -norms, np.inf).argsort(axis=1)
    # The farthest rows are always among the points and the centres. The others stand for those left out.
    n_far = np.minimum(sizes // 4, constants.BALL_POINTS // 16)
    most = constants.BALL_POINTS * max(8 // d**2, 1)  # in few columns a peak stands out least, and takes most to see
    n_points = np.minimum(sizes, most)
    ranks, is_far = _spread(n_far, n_far, n_points, sizes)
    chosen = farthest_first[sets, ranks]
    weights = shares[sets, chosen] * (np.arange(ranks.shape[1]) < n_points)
    far_share, taken = (weights * is_far).sum(axis=1, keepdims=True), weights.sum(axis=1, keepdims=True)
    weights *= np.where(is_far, 1.0, (1 - far_share) / (taken - far_share))
    n_centres = np.maximum(np.minimum(np.minimum(sizes // 8, _MOST_WORK // (n_points * d)), constants.BALL_CENTRES), 2)
    centres = _spread(n_centres // 8 + 1, n_far, n_centres + n_centres // 8 + 1, n_points)[0]
    points = np.ascontiguousarray(np.take_along_axis(white, chosen[:, None], 2))
    gains = _gains(points, centres, weights, norms[sets, chosen]).reshape(n_sets, -1)
    centre, radius = np.divmod(gains.argmax(axis=1), N_SHELLS)
    offsets = white - points[sets[:, 0], :, centres[sets[:, 0], centre], None]
    distances = np.einsum("sjn,sjn->sn", offsets, offsets)
    return gains.max(axis=1), (distances < _SQUARED_RADII[radius, None]) & is_real


def _spread(
    n_first: np.ndarray, border: np.ndarray, count: np.ndarray, end: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each set, `n_first` even steps from zero to the `border`, and the rest of the `count` from there to `end`.

    Padding repeats the last. Also returns which are before the border.
    """
    turns = np.minimum(np.arange(count.max()), count - 1)
    later = border + (turns - n_first) * (end - border) // np.maximum(count - n_first, 1)
    return np.where(turns < n_first, turns * border // n_first, later), turns < n_first


def _gains(points: np.ndarray, centres: np.ndarray, weights: np.ndarray, norms: np.ndarray) -> np.ndarray:
    """For each set, centre and radius."""
    (n_sets, d, _), n_centres = points.shape, centres.shape[1]
    # A wild row gains less than its density suggests, since it has widened its component.
    marks, work = weights * np.minimum(norms, 10.0 * d + 50), np.empty((n_centres, STRETCH + 16), np.float32)
    shells = np.zeros((n_sets * n_centres, N_SHELLS, 3))
    count_shells.run(points.reshape(n_sets, -1), centres, weights, marks, work, shells.reshape(n_sets, -1))
    used = np.flatnonzero(shells[..., 0].any(axis=0))
    sums = shells.take(used, axis=1).transpose(2, 0, 1)
    (counts, inside, remoteness), masses = sums.cumsum(axis=2), sums[1]
    variance = (masses * _SQUARED_RADII[used] * _MEAN_IN_SHELL).cumsum(axis=1)
    is_tried = (inside < 0.5) & (counts > 2) & (masses > 0)
    centre, radius = np.nonzero(is_tried)
    counts, inside, remoteness, variance = (each[is_tried] for each in (counts, inside, remoteness, variance))
    variance /= inside * d
    variance += (
        shells[centre, 0, 1] / inside
    ) ** 2 / constants.FLAT_GAIN**2  # repeats of the centre are flat, not narrow
    variance += (constants.BORROWED_WIDTH / counts) ** 2 / d
    # The log density of a uniform ball with that variance, over the Gaussian's.
    excess = np.log(inside) + math.lgamma(d / 2 + 1) - 0.5 * d * np.log((d / 2 + 1) * variance)
    excess = np.maximum(excess + 0.5 * remoteness / inside, 0.0)
    luck = (d + np.log(N_SHELLS * constants.BALL_CENTRES)) / counts  # of the best ball, for each of its points
    gains = np.full((n_sets * n_centres, N_SHELLS), -np.inf)
    gains[centre, used[radius]] = np.fmax((inside * (excess + np.expm1(-excess) - luck)).round(7), -np.inf)
    return gains
