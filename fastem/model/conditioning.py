"""Models of some columns, alone or given the others."""

import numpy as np

from .batch import Batch
from .parameters import Parameters, assemble
from .shape import shape_for


def marginal(model: Batch, columns: list[int]) -> Parameters:
    """The model of these columns, in this order."""
    covariances = model.covariances[:, :, columns]
    covariances = covariances[..., columns] if model.shape.is_matrix else covariances
    covariance = model.shape.covariance
    shape = shape_for(covariance.marginal or covariance.name, model.shape.n_components, len(columns))
    return assemble(shape, model.weights, model.means[..., columns], covariances)


def conditional(
    model: Parameters, known: list[int], values: np.ndarray, others: list[int], weights: np.ndarray
) -> Parameters:
    """The model of the `others`, given the values of the `known` columns and the components' probabilities."""
    rest = marginal(model, others)
    if not model.shape.is_matrix:
        return assemble(rest.shape, weights, rest.means, rest.covariances)
    # In the Cholesky factor of (known, others), one block regresses and the next is what remains.
    n, joint = len(known), marginal(model, known + others)
    whitener = joint.whiteners[0, :, :n, :n]
    regression = joint.covariances[0, :, n:, :n] @ whitener.swapaxes(1, 2)
    white = whitener @ (values - joint.means[0, :, :n])[..., None]
    covariances = rest.covariances - regression @ regression.swapaxes(1, 2)
    return assemble(
        rest.shape,
        weights,
        rest.means + (regression @ white)[..., 0],
        covariances,
        1e-9 * joint.pivots[0, :, n:].min(axis=0),
    )
