"""The order of components."""

import numpy as np

from ..core.tasks import Task
from ..model.parameters import Parameters
from ..sources.source import InMemory
from .estep import EStep
from .scales import ColumnScales


def canonical_order(model: Parameters, scales: ColumnScales) -> np.ndarray:
    """By position along one fixed, oblique direction, which in one dimension is by mean.

    Weights or single columns would tie whenever clusters are equal in size or lie on a grid.
    """
    direction = (1 + np.arange(model.shape.n_features) * (np.sqrt(5) - 1) / 2) ** -1.5 * ~scales.is_constant
    places = (model.means - scales.centre + 0.1 * np.sqrt(model.variances)) / scales.spread
    return np.argsort((places * direction).sum(axis=2), axis=1, kind="stable")


def inherited_order(earlier: Parameters, model: Parameters) -> np.ndarray:
    """The order in which components that stayed where they were keep their labels, however far the others moved."""
    widths, k = np.broadcast_to(np.sqrt(earlier.variances), earlier.means.shape), model.shape.n_components
    distances = [(((model.means - earlier.means[:, [c]]) / widths[:, [c]]) ** 2).sum(axis=2) for c in range(k)]
    costs, orders = np.log1p(np.fmin(np.stack(distances, axis=1), 1e300)), np.tile(np.arange(k), (len(model), 1))
    if (has_moved := (costs.diagonal(axis1=1, axis2=2) > costs.min(axis=2)).any(axis=1)).any():
        orders[has_moved] = [_cheapest_order(each) for each in costs[has_moved]]
    return orders


def matching_order(estep: EStep, earlier: Parameters, model: Parameters) -> np.ndarray:
    """For each model, the order of components in which most rows keep the label that the `earlier` one gave them."""
    assert isinstance(estep.source, InMemory)
    k = model.shape.n_components + 1  # noise comes first, and is left out
    before, after = (estep.per_row(each, Task.LABELS) + 1 for each in (earlier, model))
    pairs, sizes = list(before * k + after), estep.source.rows.group_sizes
    if sizes is not None:
        pairs = [each[:size] for each, size in zip(pairs, sizes[model.groups], strict=True)]
    return np.array([_cheapest_order(-np.bincount(each, minlength=k * k).reshape(k, k)[1:, 1:]) for each in pairs])


def keeping_labels(estep: EStep, earlier: Parameters, model: Parameters) -> Parameters:
    return model.reordered(matching_order(estep, earlier, model))


def cheapest_orders(costs: np.ndarray) -> np.ndarray:
    """For each model, from the cost of each place and component. Where it makes no difference, they stay."""
    costs = np.fmin(costs, 1e100) + 1e-12 * ~np.eye(costs.shape[1], dtype=bool)
    return np.array([_cheapest_order(each) for each in costs])


def _cheapest_order(costs: np.ndarray) -> np.ndarray:
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    return linear_sum_assignment(costs)[1]
