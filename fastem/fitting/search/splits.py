"""Ways to take some rows out of a component and give them one of their own."""

from typing import NamedTuple

import numpy as np

from ...model.parameters import Parameters
from .. import constants
from .directions import least_gaussian_axis, longest_axis

_BALL_POINTS, _BALL_VALUES = 2048, 1 << 22  # the most points that centres are measured against, and the most work
_GAUSSIAN_CUT = -0.5 * np.log(1 - 2 / np.pi) / np.log(2)  # the narrowing of a halved Gaussian, over its entropy
_N_RADII = 64  # each holds twice the squared distance of the last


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
    shares, own = shares / total, 0 if shape.is_shared else component
    # Widths are measured in those of the usual component, so that one that covers two clusters looks long.
    points = np.clip(
        np.ascontiguousarray(offsets.T) / np.sqrt(np.median(model.variances[0], axis=0))[:, None], -1e30, 1e30
    )
    axes = [(longest_axis(points, shares), 1)]  # each with the number of dimensions searched for a good cut
    has_rows = n >= constants.ROWS_ENOUGH * (shape.covariance_shape[2] + 1)
    if shape.is_matrix and d > 1 and has_rows:
        axes.append((least_gaussian_axis(points, shares), d))
    found = [_best_cut(np.einsum("j,jn->n", axis, points), shares, n_searched) for axis, n_searched in axes]
    if not shape.is_shared:
        whitener = model.whiteners[0, own]
        white = np.einsum("ij,nj->in", whitener, offsets) if shape.is_matrix else whitener * offsets.T
        white = np.clip(white, -1e9, 1e9).astype(np.float32, order="C")
        found = [(gain + _gain_from_widths(white, shares, leaves), leaves) for gain, leaves in found]
        if has_rows:
            found.append(_best_ball(white, shares, generator))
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


def _crowded(values: np.ndarray) -> np.ndarray:
    """The few values whose neighbours are closest, for standard Gaussian ones. Random centres can miss a small peak."""
    order, reach = np.argsort(values), len(values) // 200 + 1
    below, middle, above = order[: -2 * reach], order[reach:-reach], order[2 * reach :]
    spans = np.log(values[above] - values[below] + 1e-30) - 0.5 * values[middle] ** 2
    return middle[np.argsort(spans, kind="stable")[: 8 * reach : reach]]


def _best_ball(white: np.ndarray, shares: np.ndarray, generator: np.random.Generator) -> tuple[float, np.ndarray]:
    """The ball whose rows most exceed what a standard Gaussian puts there, as in Kulldorff's scan statistic.

    It finds a narrow peak on a broad component, and a small cluster in its tail.
    """
    d, n = white.shape
    radii = np.einsum("jn,jn->n", white, white)
    # The farthest rows are always among the points and the centres. The others stand for those left out.
    order, n_far = generator.permutation(n), min(n // 4, _BALL_POINTS // 16)
    n_near = _BALL_POINTS * max(4 // d, 1)  # in few columns a peak stands out least, so it takes more points to see
    is_far = np.zeros(n, bool)
    is_far[np.argpartition(radii, n - n_far)[n - n_far :]] = True
    far, near = order[is_far[order]], order[~is_far[order]][:n_near]
    points = np.concatenate([far, near])
    weights = np.concatenate([shares[far], shares[near] * (shares[~is_far].sum() / shares[near].sum())])
    n_centres = max(min(constants.BALL_CENTRES, n // 8, _BALL_VALUES // (d * len(points))), 2)
    centres = np.concatenate([far[: n_centres // 8 + 1], near[:n_centres], near[_crowded(white[0, near])]])
    squares = radii[centres, None] + radii[points] - 2 * np.einsum("jc,jn->cn", white[:, centres], white[:, points])
    # The float's exponent is the bin. Rounding hides any distance under a thousandth of the centre's radius.
    bins = np.clip((squares.view(np.int32) >> 23) - (127 - _N_RADII // 2), 0, _N_RADII - 1)
    bins[squares < 1e-6 * radii[centres, None]] = 0
    bins += _N_RADII * np.arange(len(centres), dtype=np.int32)[:, None]
    size = _N_RADII * len(centres)
    counts = np.bincount(bins.ravel(), minlength=size).reshape(-1, _N_RADII).cumsum(axis=1)
    masses = np.bincount(bins.ravel(), np.tile(weights, len(centres)), size).reshape(-1, _N_RADII)
    # A wild row gains less than its density suggests, since it has widened its component.
    remoteness = weights * np.minimum(radii[points], 10.0 * d + 50)
    remoteness = np.bincount(bins.ravel(), np.tile(remoteness, len(centres)), size).reshape(-1, _N_RADII).cumsum(axis=1)
    limits = 2.0 ** (np.arange(_N_RADII) + 1 - _N_RADII // 2)
    inside, on_centre = masses.cumsum(axis=1), masses[:, :1]
    variance = (masses * limits * 0.72).cumsum(axis=1) / (inside * d)
    variance += (on_centre / inside) ** 2 / constants.FLAT_GAIN**2  # repeats of the centre are flat, not narrow
    variance += (constants.BORROWED_WIDTH / counts) ** 2 / d
    excess = np.log(inside) - 0.5 * d * (np.log(variance) + 1) + 0.5 * remoteness / inside
    excess = np.maximum(excess, 0.0)
    luck = (d + np.log(size)) / counts  # of the best among this many balls, for each of its points
    gains = np.where((inside < 0.5) & (counts > 2), inside * (excess + np.expm1(-excess) - luck), -np.inf)
    centre, radius = np.unravel_index(np.nan_to_num(gains, nan=-np.inf).round(7).argmax(), gains.shape)
    apart = white - white[:, centres[centre], None]
    return float(gains[centre, radius]), np.einsum("jn,jn->n", apart, apart) < limits[radius]
