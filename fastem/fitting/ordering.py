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


def inherited_order(earlier: Parameters, model: Parameters) -> np.ndarray:
    """The order in which components that stayed where they were keep their labels, however far the others moved."""
    variances = np.broadcast_to(earlier.variances[0], earlier.means[0].shape)
    distances = [((model.means[0] - m) ** 2 / v).sum(axis=1) for m, v in zip(earlier.means[0], variances, strict=True)]
    costs = np.log1p(np.fmin(distances, 1e300))
    if (costs.diagonal() <= costs.min(axis=1)).all():
        return np.arange(len(costs))
    return _cheapest_order(costs)


def matching_order(old_labels: np.ndarray, new_labels: np.ndarray, n_components: int) -> np.ndarray:
    """The order of a new model's components in which most rows keep their old label."""
    shared = np.bincount(old_labels * n_components + new_labels, minlength=n_components**2)
    return _cheapest_order(-shared.reshape(n_components, n_components))


def _cheapest_order(costs: np.ndarray) -> np.ndarray:
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    return linear_sum_assignment(costs)[1]
