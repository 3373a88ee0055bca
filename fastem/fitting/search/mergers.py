"""What it would cost to free each component, by merging it into another."""

import numpy as np

from ...model.matrices import outer
from ...model.parameters import Parameters, assemble
from ...runtime.sharing import shared
from .. import constants
from .splits import entropy
from .taming import tamed

_BATCH_VALUES = 1 << 18


class Mergers:
    """For each model and component: its best partner, and the log-likelihood per row that merging them loses."""

    def __init__(self, models: Parameters) -> None:
        self._shape = shape = models.shape.of_plain_gaussians(models.shape.n_components)
        weights, means, each = models.weights + 1e-300, models.means, np.arange(len(models))[:, None]
        own = np.broadcast_to(np.log(models.pivots).sum(axis=2), weights.shape)
        self._own_weights, self._peaks = weights, np.log(weights) - 0.5 * own
        self.partners = _partners(weights, means, np.broadcast_to(models.variances, means.shape))
        others = each, self.partners
        self._weights, self._means = weights + weights[others], means
        self._shares = share = weights / self._weights
        covariances = np.broadcast_to(models.covariances, (len(models), *shape.covariance_shape))
        self._within = share[..., None, None] * covariances + (1 - share)[..., None, None] * covariances[others]
        between = outer(shape, (means - means[others]) * np.sqrt(share * (1 - share))[..., None])
        self._merged = self._log_determinants(self._within + between)
        widening = 0.5 * (self._merged - share * own - (1 - share) * own[others])
        self.losses = self._weights * _loss(widening, share)
        if models.shape.is_student:
            self.losses = np.fmin(self.losses, weights * _loss_in_tail(models, self._peaks, others))
        self.is_idle = (widening <= constants.TWINS * 4 * share * (1 - share) + 1e-9) & (share <= 0.5)

    def let_noise_take_rows(self, log_densities: np.ndarray) -> None:
        """The last component stands for noise. Unlike a Gaussian it takes in any row without widening."""
        noise = np.log(self._own_weights[:, -1:]) + log_densities[:, None]
        own = self._peaks - 0.5 * self._shape.n_features * np.log(2 * np.pi * np.e)
        losses = self._own_weights * np.logaddexp(0.0, own - noise)
        self.partners = np.where(losses < self.losses, self._shape.n_components - 1, self.partners)
        self.losses = np.fmin(self.losses, losses)

    def _log_determinants(self, covariances: np.ndarray) -> np.ndarray:
        return np.log(assemble(self._shape, self._weights, self._means, covariances).pivots).sum(axis=2)

    def have_distinct_means(self, n_rows: np.ndarray) -> np.ndarray:
        """Whether each merger would lose more than a mean gains by chance, even if both had the same covariance."""
        losses = self._weights * (0.5 * (self._merged - self._log_determinants(self._within)) - entropy(self._shares))
        return losses * n_rows[:, None] >= self._shape.n_features + np.log(n_rows[:, None])


def _loss(widening: np.ndarray, share: np.ndarray) -> np.ndarray:
    """What each row of a pair loses by its merger, in nats.

    The pair paid for its narrowness with what a row's label tells, which is at most the labels' entropy. A smooth
    minimum of the two follows that mutual information closely, for equal covariances.
    """
    widening = np.maximum(widening, 1e-12)
    return widening - widening / np.sqrt(
        np.sqrt(1 + np.square(np.square(widening / np.maximum(entropy(share), 1e-12))))
    )


def _loss_in_tail(models: Parameters, peaks: np.ndarray, partners: tuple[np.ndarray, ...]) -> np.ndarray:
    """What each row of a t component loses if its partner takes it in, which it can do without widening."""
    d, variances = models.shape.n_features, np.broadcast_to(models.variances, models.means.shape)
    squares = ((variances + (models.means - models.means[partners]) ** 2) / variances[partners]).sum(axis=2)
    return np.logaddexp(0.0, peaks - 0.5 * d - peaks[partners] + 0.5 * tamed(squares, models.tails[partners], d))


def _partners(weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """By the loss under diagonal covariances, whose widening is Runnalls's bound."""
    (n_models, k), size = weights.shape, max(_BATCH_VALUES // means.size, 1)
    if k == 2:
        return np.tile([1, 0], (n_models, 1))
    volumes = np.log(variances).sum(axis=2)

    def of_some(first: int) -> np.ndarray:
        some = np.arange(first, min(first + size, k))
        both = weights[:, some, None] + weights[:, None]
        share = weights[:, some, None] / both
        own, apart = share[..., None], means[:, None] - means[:, some, None]
        mixed = own * variances[:, some, None] + (1 - own) * (variances[:, None] + own * apart * apart)
        widening = 0.5 * (np.log(mixed).sum(axis=3) - share * volumes[:, some, None] - (1 - share) * volumes[:, None])
        losses = np.fmin(both * (_loss(widening, share) + 1e-3 * widening), 1e300)  # ties go to the nearest
        losses[:, some - first, some] = np.inf
        return losses.argmin(axis=2)

    return np.concatenate(shared(of_some, range(0, k, size)), axis=1)
