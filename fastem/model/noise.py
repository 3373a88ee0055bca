"""The uniform background. Its density is the same outside its box, so that a far row is noise and not impossible."""

import numpy as np

from ..routines.student import LIGHTEST_TAIL
from .matrices import from_diagonal
from .parameters import Parameters, assemble
from .shape import shape_for


def box_between(corners: np.ndarray) -> np.ndarray:
    """From the least and the greatest values, on the last axis but one, to a centre and sides."""
    low, high = corners[..., :1, :], corners[..., 1:, :]
    return np.concatenate([low / 2 + high / 2, high - low], axis=-2)


def corners_of(box: np.ndarray) -> np.ndarray:
    return box[..., :1, :] + np.array([[-0.5], [0.5]]) * box[..., 1:, :]


def log_densities(boxes: np.ndarray) -> np.ndarray:
    return -np.log(boxes[..., 1, :]).sum(axis=-1)


def with_density(boxes: np.ndarray, density: float) -> np.ndarray:
    """Boxes with the same centres and proportions, so that rows with gaps and draws have a distribution too."""
    scaled = boxes.copy()
    scaled[..., 1, :] *= np.exp((log_densities(boxes) - np.log(density)) / boxes.shape[-1])[..., None]
    return scaled


def noise_as_component(models: Parameters) -> Parameters:
    """With free covariances, and one more component, which has the mean and variances of the noise."""
    n_models, shape = len(models), models.shape.unconstrained
    shape = shape_for(shape.covariance.name, shape.n_weights, shape.n_features, is_student=shape.is_student)
    own = np.broadcast_to(models.covariances, (n_models, *models.shape.unconstrained.covariance_shape))
    covariances = np.concatenate([own, from_diagonal(shape, models.boxes[:, 1:] ** 2 / 12)], axis=1)
    plain = assemble(
        shape, models.all_weights, np.concatenate([models.means, models.boxes[:, :1]], axis=1), covariances
    )
    if shape.is_student:
        plain.tails[:] = np.c_[models.tails, np.full(n_models, LIGHTEST_TAIL)]
    return Parameters(shape, plain.table, models.groups)
