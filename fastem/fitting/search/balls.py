"""The ball whose rows most exceed what a standard Gaussian puts there, as in Kulldorff's scan statistic.

It finds a narrow peak on a broad component, and a small cluster in its tail.
"""

import math

import numpy as np

from .. import constants

_MOST_WORK = 1 << 22  # centres times points times columns
_N_RADII = 64
_SQUARED_RADII = 2.0 ** (np.arange(_N_RADII) + 1 - _N_RADII // 2)
_MEAN_IN_SHELL = 0.72  # the mean squared distance of the points between two radii, over the outer one's


def best_ball(white: np.ndarray, shares: np.ndarray, generator: np.random.Generator) -> tuple[float, np.ndarray]:
    """The gain from giving the ball a component, and which points are in it. They are the columns of `white`."""
    d, n = white.shape
    # The farthest rows are always among the points and the centres. The others stand for those left out.
    order, n_far = generator.permutation(n), min(n // 4, constants.BALL_POINTS // 16)
    n_near = constants.BALL_POINTS * max(8 // d**2, 1)  # in few columns a peak stands out least, and takes most to see
    is_far = np.zeros(n, bool)
    is_far[np.argpartition(_squared_norms(white), n - n_far)[n - n_far :]] = True
    far, near = order[is_far[order]], order[~is_far[order]][:n_near]
    points = white[:, np.concatenate([far, near])]
    weights = np.concatenate([shares[far], shares[near] * (shares[~is_far].sum() / shares[near].sum())])
    n_centres = max(min(constants.BALL_CENTRES, n // 8, _MOST_WORK // points.size), 2)
    centres = white[:, np.concatenate([far[: n_centres // 8 + 1], near[:n_centres]])]
    gains = _gains(centres, points, weights)
    centre, radius = np.unravel_index(gains.argmax(), gains.shape)
    return float(gains[centre, radius]), _squared_norms(white - centres[:, centre, None]) < _SQUARED_RADII[radius]


def _squared_norms(points: np.ndarray) -> np.ndarray:
    return np.einsum("jn,jn->n", points, points)


def _gains(centres: np.ndarray, points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each centre and radius."""
    d, n_centres = centres.shape
    norms, centre_norms = _squared_norms(points), _squared_norms(centres)[:, None]
    squares = centre_norms + norms - 2 * np.einsum("jc,jn->cn", centres, points)
    # The float's exponent is the shell. Rounding hides any distance under a thousandth of the centre's norm.
    shells = np.clip((squares.view(np.int32) >> 23) - (127 - _N_RADII // 2), 0, _N_RADII - 1)
    shells[squares < 1e-6 * centre_norms] = 0
    shells += _N_RADII * np.arange(n_centres, dtype=np.int32)[:, None]

    def by_shell(values: np.ndarray | None) -> np.ndarray:
        each = None if values is None else np.tile(values, n_centres)
        return np.bincount(shells.ravel(), each, _N_RADII * n_centres).reshape(-1, _N_RADII)

    counts, masses = by_shell(None).cumsum(axis=1), by_shell(weights)
    inside = masses.cumsum(axis=1)
    # A wild row gains less than its density suggests, since it has widened its component.
    remoteness = by_shell(weights * np.minimum(norms, 10.0 * d + 50)).cumsum(axis=1) / inside
    variance = (masses * _SQUARED_RADII * _MEAN_IN_SHELL).cumsum(axis=1) / (inside * d)
    variance += (masses[:, :1] / inside) ** 2 / constants.FLAT_GAIN**2  # repeats of the centre are flat, not narrow
    variance += (constants.BORROWED_WIDTH / counts) ** 2 / d
    # The log density of a uniform ball with that variance, over the Gaussian's.
    excess = np.log(inside) + math.lgamma(d / 2 + 1) - 0.5 * d * np.log((d / 2 + 1) * variance) + 0.5 * remoteness
    excess = np.maximum(excess, 0.0)
    luck = (d + np.log(_N_RADII * constants.BALL_CENTRES)) / counts  # of the best ball, for each of its points
    gains = np.where((inside < 0.5) & (counts > 2), inside * (excess + np.expm1(-excess) - luck), -np.inf)
    return np.where(gains > -np.inf, gains.round(7), -np.inf)
