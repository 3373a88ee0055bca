"""A batch of models as the kernels need them. In bits, a row's cost is `base + |whitener @ (row - mean)|**2`."""

import math
from dataclasses import dataclass

import numpy as np

from ...core.lazy import lazy
from ...core.storage import TO_BITS
from ...model.matrices import diagonal_of
from ...model.noise import log_densities
from ...model.parameters import Parameters


@dataclass(frozen=True)
class Terms:
    """Each array starts with an axis for the models, and one for the components.

    Tied covariances are spelt out. Noise is one more component, whose whitener is zero, so no kernel knows of it.
    """

    bases: np.ndarray  # the least is zero, and a component without weight has infinity
    means: np.ndarray
    whiteners: np.ndarray
    anchors: np.ndarray  # the points to take sums about
    constants: np.ndarray  # for each model: the log density of a row that costs nothing

    @classmethod
    def of(cls, models: Parameters, anchors: np.ndarray | None) -> "Terms":
        """`anchors` is a table of moments, or None for the models' own means."""
        shape = models.shape
        k, d = shape.n_components, shape.n_features
        means, points = np.empty((2, len(models), shape.n_weights, d))
        means[:, :k], means[:, k:] = models.means, models.means[:, :1]
        points[:] = means
        if anchors is not None:
            points[:, :k] = anchors[:, shape.blocks["means"]].reshape(-1, k, d)
        whiteners = np.zeros((*means.shape, shape.row_length))
        whiteners[:, :k] = TO_BITS * models.whiteners
        peaks = np.log(models.all_weights)
        peaks[:, :k] += np.log(diagonal_of(models.whiteners)).sum(axis=2) - 0.5 * d * math.log(2 * math.pi)
        if shape.has_noise:  # a seed's noise has neither weight nor a box
            peaks[:, k] += np.where(models.noise_weights[:, 0] > 0, log_densities(models.boxes), 0.0)
        constants = peaks.max(axis=1)
        return cls((constants[:, None] - peaks) / math.log(2), means, whiteners, points, constants)

    @property
    def is_matrix(self) -> bool:
        return self.whiteners.shape[3] > 1

    @lazy
    def centres(self) -> np.ndarray:
        """Models x 1 x D: the point among the means that is nearest zero, as in `routines/drift.py`."""
        return np.clip(0.0, self.means.min(axis=1, keepdims=True), self.means.max(axis=1, keepdims=True))

    def shifts(self, points: np.ndarray) -> np.ndarray:
        """What to add to `whitener @ (row - point)`, so that it is as if the point were the mean."""
        if not (apart := points - self.means).any():
            return apart
        return np.einsum("mkji,mki->mkj", self.whiteners, apart) if self.is_matrix else self.whiteners[..., 0] * apart


def rounded(values: np.ndarray, dtype: type) -> np.ndarray:
    """As the lanes would hold them."""
    return values.astype(dtype).astype(np.float64)


def padded(array: np.ndarray, sizes: tuple[int, ...], fill: float = 0.0) -> np.ndarray:
    """With its last axes widened to these sizes."""
    wide = np.full((*array.shape[: -len(sizes)], *sizes), fill)
    wide[tuple(map(slice, array.shape))] = array
    return wide
