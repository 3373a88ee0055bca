"""What it would cost to free each component, by merging it into another."""

import numpy as np

from ...model.matrices import outer
from ...model.parameters import Parameters, assemble
from .. import constants
from .splits import entropy

_BATCH_VALUES = 1 << 18


class Mergers:
    """Each component's best partner, what the two would be as one, and the log-likelihood per row that this loses."""

    def __init__(self, model: Parameters) -> None:
        self._shape = shape = model.shape.unconstrained
        weights, means = model.weights[0] + 1e-300, model.means[0]
        own = np.broadcast_to(np.log(model.pivots[0]).sum(axis=1), weights.shape)
        self.partners = partners = _partners(weights, means, np.broadcast_to(model.variances[0], means.shape))
        self._weights, self._means = weights + weights[partners], means[None]
        self._shares = share = weights / self._weights
        covariances = np.broadcast_to(model.covariances[0], shape.covariance_shape)
        self._within = share[:, None, None] * covariances + (1 - share)[:, None, None] * covariances[partners]
        between = outer(shape, (means - means[partners]) * np.sqrt(share * (1 - share))[:, None])
        self._merged = self._log_determinants(self._within + between)
        widening = 0.5 * (self._merged - share * own - (1 - share) * own[partners])
        self.losses = self._weights * _loss(widening, share)
        self.is_idle = (widening <= constants.TWINS * 4 * share * (1 - share) + 1e-9) & (share <= 0.5)

    def _log_determinants(self, covariances: np.ndarray) -> np.ndarray:
        return np.log(assemble(self._shape, self._weights, self._means, covariances).pivots[0]).sum(axis=1)

    @property
    def losses_between_means(self) -> np.ndarray:
        """The least that each merger would lose if the two components had the same covariance."""
        return self._weights * (0.5 * (self._merged - self._log_determinants(self._within)) - entropy(self._shares))


def _loss(widening: np.ndarray, share: np.ndarray) -> np.ndarray:
    """What each row of a pair loses by its merger, in nats.

    The pair paid for its narrowness with what a row's label tells, which is at most the labels' entropy. A smooth
    minimum of the two follows that mutual information closely, for equal covariances.
    """
    widening = np.maximum(widening, 1e-12)
    return widening - (widening**-4 + np.maximum(entropy(share), 1e-12) ** -4) ** -0.25


def _partners(weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """By the loss under diagonal covariances, whose widening is Runnalls's bound."""
    k, volumes = len(weights), np.log(variances).sum(axis=1)
    partners, size = np.empty(k, np.int64), max(_BATCH_VALUES // means.size, 1)
    for first in range(0, k, size):
        some = np.arange(first, min(first + size, k))
        both = weights[some, None] + weights
        share = weights[some, None] / both
        own, apart = share[..., None], means - means[some, None]
        mixed = own * variances[some, None] + (1 - own) * (variances + own * apart**2)
        widening = 0.5 * (np.log(mixed).sum(axis=2) - share * volumes[some, None] - (1 - share) * volumes)
        losses = np.nan_to_num(both * (_loss(widening, share) + 1e-3 * widening), nan=1e300)  # ties go to the nearest
        losses[some - first, some] = np.inf
        partners[some] = losses.argmin(axis=1)
    return partners
