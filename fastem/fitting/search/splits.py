"""Ways to take some rows out of a component and give them one of their own."""

from typing import NamedTuple

import numpy as np

from ...model.parameters import Parameters
from .. import constants
from ..shrinkage import rows_enough
from .balls import best_ball
from .directions import least_gaussian_axis, longest_axis

_GAUSSIAN_CUT = -0.5 * np.log(1 - 2 / np.pi) / np.log(2)  # the narrowing of a halved Gaussian, over its entropy


class Split(NamedTuple):
    """The log-likelihood per row of the data that a split promises, and the rows that leave."""

    gain: float
    rows: np.ndarray


def entropy(share: np.ndarray) -> np.ndarray:
    """Of a choice between two."""
    return np.nan_to_num(-share * np.log(share) - (1 - share) * np.log1p(-share))


def splits_of(
    model: Parameters,
    component: int,
    offsets: np.ndarray,
    shares: np.ndarray,
    generator: np.random.Generator,
) -> list[Split]:
    """The best split of each kind. `offsets` are the component's rows less its mean, and `shares` their weights."""
    shape, (n, d), total = model.shape, offsets.shape, shares.sum()
    if n < 2:
        return []
    shares, own = shares / total, 0 if shape.is_tied else component
    # Widths are measured in those of the usual component, so that one that covers two clusters looks long.
    points = np.clip(
        np.ascontiguousarray(offsets.T) / np.sqrt(np.median(model.variances[0], axis=0))[:, None], -1e30, 1e30
    )
    axes = [(longest_axis(points, shares), 1)]  # each with the number of dimensions searched for a good cut
    has_rows = n >= rows_enough(shape)
    if shape.is_matrix and d > 1 and has_rows:
        axes.append((least_gaussian_axis(points, shares), d))
    found = [_best_cut(np.einsum("j,jn->n", axis, points), shares, n_searched) for axis, n_searched in axes]
    if not shape.is_tied:
        whitener = model.whiteners[0, own]
        white = np.einsum("ij,nj->in", whitener, offsets) if shape.is_matrix else whitener * offsets.T
        white = np.clip(white, -1e9, 1e9).astype(np.float32, order="C")
        found = [(gain + _gain_from_widths(white, shares, leaves), leaves) for gain, leaves in found]
        if has_rows:
            found.append(best_ball(white, shares, generator))
    return [Split(total * gain, np.flatnonzero(leaves)) for gain, leaves in found if gain > -np.inf]


def _gain_from_widths(white: np.ndarray, shares: np.ndarray, leaves: np.ndarray) -> float:
    """What two sides gain by having their own variance in each column. In many columns, that is most of the gain."""
    d, n = white.shape
    sides, sizes = np.array([leaves, ~leaves]), np.array([[leaves.sum()], [n - leaves.sum()]])
    if d == 1 or sizes.min() < 2:
        return 0.0
    totals = (sides * shares).sum(axis=1, keepdims=True)
    weights = (sides * shares / totals).astype(np.float32)
    variances = np.einsum("sn,jn->sj", weights, white * white) - np.einsum("sn,jn->sj", weights, white) ** 2
    variances = np.maximum(variances, 0.0) + 1e-3 + (constants.BORROWED_WIDTH / sizes) ** 2
    gains = 0.5 * (np.log((totals * variances).sum(axis=0)) - (totals * np.log(variances)).sum(axis=0))
    return max(float(gains.sum() - gains.max()) - d / n, 0.0)  # the cut has counted its own direction


def _best_cut(along: np.ndarray, shares: np.ndarray, n_searched: int) -> tuple[float, np.ndarray]:
    """The gain from cutting values in two, and those on the lighter side."""
    order = np.argsort(along)
    values, n = along[order] - (along * shares).sum(), len(along)
    values /= np.sqrt((shares[order] * values * values).sum())
    below = np.cumsum(shares[order] * [np.ones(n), values, values * values], axis=1)
    narrowing = np.zeros(n - 1)
    sizes = np.arange(1.0, n)
    for (share, first, second), size in (below[:, :-1], sizes), (below[:, -1:] - below[:, :-1], sizes[::-1]):
        # A side that is flat, or has few rows, is credited with no more than the score would give it.
        variance = second / share - (first / share) ** 2 + 1e-4 + (constants.BORROWED_WIDTH / size) ** 2
        narrowing -= 0.5 * share * np.log(variance)
    # Halves of a Gaussian are narrower too, and gain nothing. Sides that lie far apart gain all but the entropy.
    cost = entropy(below[0, :-1])
    excess = narrowing - (_GAUSSIAN_CUT + np.sqrt(0.5 * n_searched / n)) * cost  # the root allows for luck
    gains = np.where(excess > 0, excess * excess / (excess + (1 - _GAUSSIAN_CUT) * cost), 1e-3 * excess)
    gains[~(gains > -np.inf) | (values[1:] - values[:-1] < 1e-9)] = -np.inf
    best = int(gains.round(9).argmax())
    is_above = along > along[order[best]]
    return float(gains[best]), is_above if below[0, best] > 0.5 else ~is_above
