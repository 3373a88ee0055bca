"""Directions along which rows may fall into groups.

Each function takes a batch of sets of points, as sets x D x points, and shares that sum to one in each set.
"""

import numpy as np

from ...model.matrices import diagonal_of
from ...runtime.interrupts import interruptibly
from .. import constants

_POINTS_FOR_A_PAIR, _MOST_POINTS = 64, 1 << 13  # of columns, and in all: more add time, and little accuracy


def centred(points: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return points - np.einsum("sjn,sn->sj", points, shares)[..., None]


def _second_moments(points: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return interruptibly(np.einsum, "sin,sjn->sij", points * shares[:, None], points)


def principal_axes(points: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variances of centred points along their principal axes, least first, and those axes as columns."""
    return interruptibly(np.linalg.eigh, _second_moments(points, shares))


def longest_axis(points: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Of centred points, by power iteration from the farthest one."""
    farthest = (np.einsum("sjn,sjn->sn", points, points) * (shares > 0)).argmax(axis=1)
    axis, tiny = points[np.arange(len(points)), :, farthest], np.finfo(points.dtype).tiny
    for _ in range(constants.PURSUIT_STEPS if points.shape[1] > 1 else 0):
        along = np.einsum("sjn,sj->sn", points, axis / (abs(axis).max(axis=1, keepdims=True) + tiny))
        axis = np.einsum("sjn,sn->sj", points, along * shares)
    return axis / (abs(axis).max(axis=1, keepdims=True) + tiny)


def _thinned(points: np.ndarray, shares: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced points of each set, whose padding comes last."""
    if shares.shape[1] <= most:
        return points, shares
    places = np.arange(most) * np.maximum(np.count_nonzero(shares, axis=1, keepdims=True), most) // most
    shares = np.take_along_axis(shares, places, 1)
    return np.take_along_axis(points, places[:, None], 2), shares / shares.sum(axis=1, keepdims=True)


def least_gaussian_column(points: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The number of the column in which centred points are most like two groups.

    Kurtosis less squared skewness is 3 for a Gaussian, and 1 for two point masses of any sizes.
    """
    variances = np.einsum("sjn,sjn,sn->sj", points, points, shares)
    standard = points / np.sqrt(variances)[..., None]
    squares = standard * standard
    weighted = squares * shares[:, None]
    excess = np.einsum("sjn,sjn->sj", weighted, squares) - np.einsum("sjn,sjn->sj", weighted, standard) ** 2
    return np.where(excess > 1.01, excess, np.inf).round(4).argmin(axis=1)  # a column of flags is no sign of groups


def least_gaussian_axis(points: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The direction of least kurtosis, scaled so that the points have unit variance along it.

    Groups that lie side by side have a low kurtosis across them, however long they are (Pena and Prieto). The search
    is FastICA's fixed-point step (Hyvarinen), from the axes of the fourth moments (Cardoso's FOBI).
    """
    d = points.shape[1]
    points, shares = _thinned(points, shares, min(max(_POINTS_FOR_A_PAIR * d * d, 512), _MOST_POINTS))
    points = centred(points.astype(np.float64), shares)
    variances, axes = principal_axes(points, shares)
    has_shape = variances > 1e-12 * variances[:, -1:]  # rounding error has none
    whitener = axes * np.where(has_shape, variances**-0.5, 0.0)[:, None]
    white = interruptibly(np.einsum, "sji,sjn->sin", whitener, points)
    fourth = _second_moments(white, shares * np.einsum("sjn,sjn->sn", white, white))
    diagonal_of(fourth)[:] += 1e3 * d * ~has_shape
    guesses = interruptibly(np.linalg.eigh, fourth)[1][..., :4].swapaxes(1, 2)
    for _ in range(constants.PURSUIT_STEPS):
        along = np.einsum("sgj,sjn->sgn", guesses, white)
        cubes = along * along * along * shares[:, None]
        guesses = 3 * guesses - np.einsum("sjn,sgn->sgj", white, cubes)
        guesses /= np.sqrt(np.einsum("sgj,sgj->sg", guesses, guesses))[..., None] + 1e-300
    kurtoses = np.einsum("sgn,sgn->sg", cubes, along).round(6)
    best = np.where(kurtoses > 0.5, kurtoses, np.inf).argmin(axis=1)  # no direction with a shape has less than one
    return np.einsum("sji,si->sj", whitener, guesses[np.arange(len(best)), best])
