"""Ways to take some rows out of a component and give them one of their own.

Many components are split at once. Their rows are padded to one length, with shares of zero.
"""

import numpy as np

from ...model.shape import Shape
from .. import constants
from ..shrinkage import rows_enough
from .balls import best_balls
from .directions import centred, least_gaussian_axis, least_gaussian_column, longest_axis
from .trials import is_wide

N_KINDS = 3  # a cut across the longest axis, one across the least Gaussian axis or column, and a ball
_GAUSSIAN_CUT = -0.5 * np.log(1 - 2 / np.pi) / np.log(2)  # the narrowing of a halved Gaussian, over its entropy


def entropy(share: np.ndarray) -> np.ndarray:
    """Of a choice between two."""
    return np.fmax(-share * np.log(share) - (1 - share) * np.log(1 - share), 0.0)


def splits_of(
    shape: Shape, offsets: np.ndarray, shares: np.ndarray, sizes: np.ndarray, widths: np.ndarray, whiteners: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The best split of each kind: the log-likelihood that it promises for each row, and the rows that leave.

    `offsets` is components x D x rows, each less its component's mean. They are measured in `widths`, those of the
    usual component, so that one that covers two clusters looks long.
    """
    n_sets, d, n = offsets.shape
    gains, leaves = np.full((n_sets, N_KINDS), -np.inf), np.zeros((n_sets, N_KINDS, n), bool)
    rough_shares = shares.astype(np.float32)
    points = centred((offsets / widths[..., None]).clip(-1e15, 1e15).astype(np.float32), rough_shares)
    along = [np.einsum("sj,sjn->sn", longest_axis(points, rough_shares), points)]
    # The other kinds look in every direction, and for a matrix that takes as many rows as it has values.
    has_rows = sizes >= max(rows_enough(shape.row_length), shape.row_length**2)
    is_turned = has_rows & shape.is_matrix
    if d > 1:
        along.append(
            points[np.arange(n_sets), least_gaussian_column(points, rough_shares)]
            if not is_turned.all()
            else along[0].copy()
        )
        if is_turned.any():
            exact = offsets[is_turned] / widths[is_turned, :, None]
            along[1][is_turned] = np.einsum("sj,sjn->sn", least_gaussian_axis(exact, shares[is_turned]), exact)
    cuts, n_searched = slice(len(along)), np.c_[np.ones(n_sets), np.where(is_turned, d, 1 + np.log(d))]
    along_axes = np.stack(along, axis=1, dtype=np.float64)
    gains[:, cuts], leaves[:, cuts] = _best_cuts(along_axes, shares, sizes, n_searched[:, cuts])
    is_whitened = has_rows | (not is_wide(shape))
    if not shape.is_tied and is_whitened.any():
        white = np.einsum("sij,sjn->sin", whiteners, offsets) if shape.is_matrix else whiteners * offsets
        white = white.clip(-1e9, 1e9).astype(np.float32)
        if d > 1:
            gains[:, cuts] += is_whitened[:, None] * _gains_from_widths(white, rough_shares, sizes, leaves[:, cuts])
        if has_rows.any():
            gains[has_rows, 2], leaves[has_rows, 2] = best_balls(white[has_rows], shares[has_rows], sizes[has_rows])
    return gains, leaves


def _gains_from_widths(white: np.ndarray, shares: np.ndarray, sizes: np.ndarray, leaves: np.ndarray) -> np.ndarray:
    """What two sides gain by having their own variance in each column. In many columns, that is most of the gain."""
    n_leaving = leaves.sum(axis=2)
    counts = np.stack([n_leaving, sizes[:, None] - n_leaving])[..., None]  # sides x components x cuts x 1
    weights = np.stack([leaves, ~leaves]) * shares[:, None]
    totals = weights.sum(axis=3, keepdims=True)
    means, squares = (np.einsum("tscn,sjn->tscj", weights, each) / totals for each in (white, white * white))
    variances = np.maximum(squares - means**2, 0.0) + 1e-3 + (constants.BORROWED_WIDTH / counts) ** 2
    gains = 0.5 * (np.log((totals * variances).sum(axis=0)) - (totals * np.log(variances)).sum(axis=0))
    gains = gains.sum(axis=2) - gains.max(axis=2) - white.shape[1] / sizes[:, None]  # the cut counts its own direction
    return np.where(counts.min(axis=(0, 3)) < 2, 0.0, np.fmax(gains, 0.0))


def _best_cuts(
    along: np.ndarray, shares: np.ndarray, sizes: np.ndarray, n_searched: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The gain from cutting values in two, and those on the lighter side. `along` is components x axes x rows.

    `n_searched` is the number of dimensions in which each axis was looked for.
    """
    n_sets, n_axes, n = along.shape
    sizes, n_below, sets = sizes[:, None, None], np.arange(1.0, n), np.arange(n_sets)[:, None, None]
    is_real = np.arange(n) < sizes
    along = along - np.einsum("san,sn->sa", along, shares)[..., None]
    along /= np.sqrt(np.einsum("san,san,sn->sa", along, along, shares))[..., None]
    order = np.where(is_real, along, np.inf).argsort(axis=2)
    values, shares = np.take_along_axis(along, order, 2), shares[sets, order]
    below = np.cumsum([shares, shares * values, shares * values * values], axis=3)
    narrowing = np.zeros((n_sets, n_axes, n - 1))
    for (share, first, second), size in (
        (below[..., :-1], n_below),
        (below[..., -1:] - below[..., :-1], sizes - n_below),
    ):
        # A side that is flat, or has few rows, is credited with no more than the score would give it.
        variance = second / share - (first / share) ** 2 + (1e-4 + (constants.BORROWED_WIDTH / size) ** 2)
        narrowing -= 0.5 * share * np.log(variance)
    # Halves of a Gaussian are narrower too, and gain nothing. Sides that lie far apart gain all but the entropy.
    cost = entropy(below[0, ..., :-1])
    excess = (
        narrowing - (_GAUSSIAN_CUT + np.sqrt(0.5 * n_searched[..., None] / sizes)) * cost
    )  # the root allows for luck
    gains = np.where(excess > 0, excess * excess / (excess + (1 - _GAUSSIAN_CUT) * cost), 1e-3 * excess)
    gains[~((gains > -np.inf) & (values[..., 1:] - values[..., :-1] > 1e-6) & is_real[..., 1:])] = -np.inf
    best = sets[..., 0], np.arange(n_axes), gains.round(7).argmax(axis=2)
    is_above = along > values[best][..., None]
    return gains[best], (is_above == (below[0][best] > 0.5)[..., None]) & is_real
