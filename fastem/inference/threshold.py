"""The score under which a given share of fresh normal rows fall."""

import numpy as np

from ..model.parameters import Parameters
from .training_rows import TrainingRows

_FOLDS = 10
_AMPLE_ROWS = 200  # for each parameter; a fit then favours its own rows too little to matter
_TAIL = 0.05  # the share of the rows that shows how their tail falls
_SLOWEST_FALL = 0.8


def threshold(
    rows: TrainingRows,
    is_normal: np.ndarray,
    model: Parameters,
    false_alarm: float,
    contamination: float,
    generator: np.random.Generator,
) -> float:
    """By the rows' own scores, so that it holds however badly the model fits.

    A fit favours its own rows, so each is scored by a refit without it. Refits start from the model, and stay like it.
    """
    kept, scores = generator.permutation(np.flatnonzero(is_normal)), rows.log_chances(model, rows.values)
    if 1 < len(kept) < _AMPLE_ROWS * model.shape.n_parameters:
        for held_out in np.array_split(kept, min(_FOLDS, len(kept))):
            refit = rows.fit(np.setdiff1d(kept, held_out), start=model).state.parameters
            scores[held_out] = rows.log_chances(refit, rows.values[held_out])
    # Some rows that were set aside may be the normal rows' own extremes, and any beyond the contamination must be.
    aside, weights = rows.share(~is_normal), rows.weights.copy()
    if aside:
        extremes = max(false_alarm / 3, _share_of_tail(scores, weights, aside), aside - contamination)
        # They are those that are the least unusual.
        order = np.flatnonzero(~is_normal)[np.argsort(-scores[~is_normal])]
        left = extremes * weights.sum() - weights[order].cumsum() + weights[order]
        weights[order] = left.clip(0.0, weights[order])
    return _quantile(scores[weights > 0], weights[weights > 0], false_alarm)


def _share_of_tail(scores: np.ndarray, weights: np.ndarray, aside: float) -> float:
    """How much of the lowest-scoring share `aside` merely goes on with the tail of the rows before it.

    A tail is taken to fall at least as a power. Shells of equal width in the log of the distance then hold shares that
    fall by one ratio, which limits the share beyond any distance.
    """
    order = scores.argsort()
    shares, distances = weights[order] / weights.sum(), np.log(-scores[order])
    ranks = shares.cumsum()
    first, last = ranks.searchsorted([aside * (1 + 1e-9), aside + _TAIL], side="right")
    if last - first < 2 or not 0 < (width := (distances[first] - distances[last - 1]) / 2) < np.inf:
        return 0.0
    middle = first + np.count_nonzero(distances[first:last] > distances[first] - width)
    outer = shares[first:middle].sum() * (1 + 2 / np.sqrt(middle - first))  # two standard errors more
    ratio = min(outer / shares[middle:last].sum(), _SLOWEST_FALL)
    most_beyond = outer * ratio / (1 - ratio) * ratio ** ((distances[:first] - distances[first]) / width)
    return aside - (ranks[:first] - most_beyond).max(initial=0.0)


def _quantile(scores: np.ndarray, weights: np.ndarray, chance: float) -> float:
    """A fresh row falls under the i-th of n scores with a chance of i / (n + 1).

    Under the least score there is only the model's word for it: that each nat makes a row e times rarer.
    """
    order = scores.argsort()
    ranks = weights[order].cumsum() / (weights.sum() + weights.mean())
    return float(np.interp(chance, ranks, scores[order]) + min(np.log(chance / ranks[0]), 0.0))
