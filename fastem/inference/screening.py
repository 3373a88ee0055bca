"""Setting aside the anomalies among a detector's training rows, before they can get a component.

Trimming the least dense rows would not do. A tight cluster of anomalies is dense, and where there are fewer anomalies
than the user allowed for, it would take normal rows. So rows are set aside only on evidence, of two kinds.
"""

from dataclasses import replace

import numpy as np

from ..backends.backend import PerRow
from ..core.rows import Rows
from ..core.tasks import Task
from ..fitting.initial import InitialValues
from ..fitting.known import NOTHING_KNOWN
from ..fitting.options import FitOptions
from ..model.parameters import Parameters
from ..model.shape import shape_for
from .training_rows import TrainingRows

_FAR = 1e-4  # the tail probability of a far row
_EXTREMES = 0.02  # real normal rows may have this share of far ones too
_MOST_ROUNDS = 4
_SPARE_COMPONENTS = 3  # for clusters of anomalies
# Two components are of one cluster if they have this share of the smaller one's rows in common, or if no column has
# their means this many widths apart. The thin sheets that rounded readings form touch only in the second way.
_COMMON_ROWS, _NEAR = 0.01, 3.0
_LARGER = 1.5  # than all the anomalies, for a small cluster to count as normal


def normal_rows(rows: TrainingRows, contamination: float) -> np.ndarray:
    """Which rows to keep."""
    is_normal, most = np.ones(len(rows.values), bool), contamination + _EXTREMES
    if not contamination:
        return is_normal
    if rows.share(is_far := _far_rows(rows, contamination)) <= most:  # or else they are a cluster of normal rows
        is_normal = ~is_far
    is_normal[is_normal] = ~_isolated_rows(rows, is_normal, (most - rows.share(~is_normal)) / rows.share(is_normal))
    return is_normal


def _options(rows: TrainingRows, n_components: int, has_noise: bool = False, is_student: bool = False) -> FitOptions:
    own = rows.options.shape
    shape = shape_for(own.unconstrained.covariance.name, n_components, own.n_features, has_noise, is_student)
    return replace(rows.options, shape=shape, initial=InitialValues(), known=NOTHING_KNOWN)


def _far_rows(rows: TrainingRows, contamination: float) -> np.ndarray:
    """Those beyond the tails of all the normal rows together.

    Rousseeuw's concentration steps find a core that is free of anomalies. Rows then return for as long as one t
    distribution, which follows the tails that they show, finds them likely.
    """
    is_kept, trimmed = np.ones(len(rows.values), bool), min(2 * contamination + _EXTREMES, 0.5)
    for _ in range(_MOST_ROUNDS):
        chances = rows.log_chances(rows.fit(is_kept, _options(rows, 1)).state.parameters, rows.blurred)
        order = chances.argsort()
        is_kept[order] = rows.weights[order].cumsum() > trimmed * rows.weights.sum()
    for _ in range(_MOST_ROUNDS):
        model = rows.fit(is_kept, _options(rows, 1, is_student=True)).state.parameters
        is_kept = rows.log_chances(model, rows.blurred) > np.log(_FAR)
    return ~is_kept


def _touching(model: Parameters, chances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    shares, means, variances = model.weights[0], model.means[0], model.variances[0]
    common = np.einsum("ni,nj->ij", chances * (weights / weights.sum())[:, None], chances)
    is_near = [
        ((means - mean) ** 2 < _NEAR**2 * (variances + own)).all(axis=1)
        for mean, own in zip(means, variances, strict=True)
    ]
    return (common > _COMMON_ROWS * np.minimum(shares, shares[:, None])) | is_near


def _smallest(shares: np.ndarray, most: float) -> np.ndarray:
    """The clusters that total at most `most`, and stand out by their size: normal rows may have small clusters too."""
    rising = np.sort(shares)
    totals, nexts = rising.cumsum()[:-1], rising[1:]
    may_end = (totals <= most) & ((nexts > most) | (nexts > _LARGER * totals))
    return shares <= rising[:-1][may_end].max(initial=-1.0)


def _isolated_rows(rows: TrainingRows, which: np.ndarray, most: float) -> np.ndarray:
    """Those that are most likely uniform noise, or in a small cluster that touches no other, up to `most` in all."""
    from scipy.sparse.csgraph import connected_components

    options = _options(rows, rows.options.shape.n_components + _SPARE_COMPONENTS, has_noise=True)
    survey, weights = rows.fit(which, options).state.parameters, rows.weights[which]
    chances = PerRow(survey, Task.PROBABILITIES, options.backend)(Rows(rows.blurred[which]))
    clusters = connected_components(_touching(survey, chances[:, :-1], weights), directed=False)[1]
    is_aside = np.append(_smallest(np.bincount(clusters, survey.weights[0]), most)[clusters], False)
    # Where noise is too common to be anomalies, the normal rows are uniform themselves.
    is_aside[-1] = survey.all_weights[0, is_aside].sum() + survey.noise_weights[0, 0] <= most
    return chances[:, is_aside].sum(axis=1) > 0.5
