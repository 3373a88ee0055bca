"""The order of components."""

import numpy as np

from ..model.parameters import Parameters
from .survey import Survey


def canonical_order(model: Parameters, survey: Survey) -> np.ndarray:
    """By position along one fixed, oblique direction, which in one dimension is by mean.

    Weights or single columns would tie whenever clusters are equal in size or lie on a grid.
    """
    direction = (1 + np.arange(model.shape.n_features) * (np.sqrt(5) - 1) / 2) ** -1.5 * ~survey.is_constant
    places = (model.means[0] - survey.centre + 0.1 * np.sqrt(model.variances[0])) / survey.spread
    return np.argsort((places * direction).sum(axis=1), kind="stable")


def matching_order(old_labels: np.ndarray, new_labels: np.ndarray, n_components: int) -> np.ndarray:
    """The order of a new model's components in which most rows keep their old label."""
    from scipy.optimize import linear_sum_assignment

    shared = np.bincount(old_labels * n_components + new_labels, minlength=n_components**2)
    return linear_sum_assignment(shared.reshape(n_components, n_components), maximize=True)[1]
