"""The score under which a given share of fresh normal rows fall."""

import numpy as np

from ..model.parameters import Parameters
from .training_rows import TrainingRows

_FOLDS = 10
_AMPLE_ROWS = 200  # for each parameter; a fit then favours its own rows too little to matter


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
    aside = rows.share(~is_normal)
    anomalous = min(max(aside - false_alarm / 3, 0.0), contamination)
    weights = rows.weights * np.where(is_normal, 1.0, 1 - anomalous / (aside or 1.0))
    return _quantile(scores[weights > 0], weights[weights > 0], false_alarm)


def _quantile(scores: np.ndarray, weights: np.ndarray, chance: float) -> float:
    """A fresh row falls under the i-th of n scores with a chance of i / (n + 1).

    Under the least score there is only the model's word for it: that each nat makes a row e times rarer.
    """
    order = scores.argsort()
    ranks = weights[order].cumsum() / (weights.sum() + weights.mean())
    return float(np.interp(chance, ranks, scores[order]) + min(np.log(chance / ranks[0]), 0.0))
