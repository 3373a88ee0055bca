"""Directions along which rows may fall into groups. Points are columns here, and shares sum to one."""

import numpy as np

from ...runtime.interrupts import interruptibly
from .. import constants

_MOST_POINTS = 4096  # more add time, and little accuracy


def thinned(points: np.ndarray, shares: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced points, centred, and their shares."""
    every = -(-len(shares) // most)
    points, shares = points[:, ::every], shares[::every] / shares[::every].sum()
    return points - np.einsum("jn,n->j", points, shares)[:, None], shares


def principal_axes(points: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variances of centred points along their principal axes, least first, and those axes as columns."""
    return interruptibly(np.linalg.eigh, interruptibly(np.einsum, "in,jn->ij", points * shares, points))


def longest_axis(points: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """By power iteration from the farthest point."""
    points = points - np.einsum("jn,n->j", points, shares)[:, None]
    axis = points[:, np.einsum("jn,jn->n", points, points).argmax()]
    for _ in range(constants.PURSUIT_STEPS):
        along = np.einsum("jn,j->n", points, axis / (abs(axis).max() + 1e-300))
        axis = np.einsum("jn,n->j", points, along * shares)
    return axis / (abs(axis).max() + 1e-300)


def least_gaussian_axis(points: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The direction of least kurtosis, scaled so that the points have unit variance along it.

    Groups that lie side by side have a low kurtosis across them, however long they are (Pena and Prieto). The search
    is FastICA's fixed-point step (Hyvarinen), from the axes of the fourth moments (Cardoso's FOBI).
    """
    points, shares = thinned(points, shares, _MOST_POINTS)
    variances, axes = principal_axes(points, shares)
    whitener = axes / np.sqrt(np.maximum(variances, 1e-12 * variances[-1] + 1e-300))
    whitener = whitener[:, variances >= 1e-12 * variances[-1]]  # rounding error has no shape
    white = interruptibly(np.einsum, "ji,jn->in", whitener, points)
    guesses = principal_axes(white, shares * np.einsum("jn,jn->n", white, white))[1][:, :4]
    for _ in range(constants.PURSUIT_STEPS):
        along = np.einsum("jg,jn->gn", guesses, white)
        squares = along * along
        kurtoses = np.einsum("gn,gn,n->g", squares, squares, shares)
        guesses = 3 * guesses - np.einsum("jn,gn->jg", white, squares * along * shares)
        guesses /= np.sqrt((guesses * guesses).sum(axis=0)) + 1e-300
    return np.einsum("ji,i->j", whitener, guesses[:, kurtoses.round(6).argmin()])
