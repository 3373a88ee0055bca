"""Models of some columns, alone or given the others."""

import numpy as np

from .batch import Batch
from .parameters import Parameters, factored


def marginal(model: Batch, columns: list[int]) -> Parameters:
    """The model of these columns, in this order. What coupled covariances share does not survive that."""
    shape, covariances = model.shape, model.covariances[:, :, columns]
    covariances = covariances[..., columns] if shape.is_matrix else covariances
    kind = (shape.unconstrained if shape.covariance.is_coupled else shape).covariance.name
    values = Batch.from_values(shape.with_covariance(kind, len(columns)), 0.0, model.means[..., columns], covariances)
    values.all_weights[:], values.tails[:] = model.all_weights, model.tails
    if shape.has_noise:
        values.boxes[:] = model.boxes[..., columns]
    return factored(values)


def conditional(
    model: Parameters, known: list[int], values: np.ndarray, others: list[int], weights: np.ndarray
) -> Parameters:
    """The model of the `others`, given the values of the `known` columns and the components' probabilities."""
    n, joint, rest = len(known), marginal(model, known + others), marginal(model, others)
    offsets, floors = (values - joint.means[0, :, :n])[..., None], None
    rest.all_weights[:] = weights
    if model.shape.is_matrix:
        # In the Cholesky factor of (known, others), one block regresses and the next is what remains.
        whitener = joint.whiteners[0, :, :n, :n]
        regression, white = joint.covariances[0, :, n:, :n] @ whitener.swapaxes(1, 2), whitener @ offsets
        rest.means[:] += (regression @ white)[..., 0]
        rest.covariances[:] -= regression @ regression.swapaxes(1, 2)
        floors = 1e-9 * joint.pivots[0, :, n:].min(axis=0)
    else:
        white = joint.whiteners[0, :, :n] * offsets
    return factored(_with_known_distances(rest, (white * white).sum(axis=(1, 2)), n), floors)


def _with_known_distances(model: Parameters, squares: np.ndarray, n_known: int) -> Batch:
    """Each known column gives a t component one more degree of freedom, and far values widen it."""
    shape = model.shape
    if not shape.is_student:
        return model
    freedom = 1 / model.tails
    scales = model.covariances * ((freedom + squares) / (freedom + n_known))[..., None, None]
    values = Batch.from_values(shape.untied, 0.0, model.means, scales)
    values.all_weights[:], values.boxes[:], values.tails[:] = model.all_weights, model.boxes, 1 / (freedom + n_known)
    return values
