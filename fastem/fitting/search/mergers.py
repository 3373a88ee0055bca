"""What it would cost to free each component, by merging it into another."""

from dataclasses import replace

import numpy as np

from ...model.covariance import outer
from ...model.parameters import Parameters, assemble
from .. import constants
from .splits import entropy

_BATCH_VALUES = 1 << 18


class Mergers:
    """Each component's best partner, and the log-likelihood per row of the data that their merger loses."""

    def __init__(self, model: Parameters) -> None:
        shape = replace(model.shape, is_shared=False, is_pooled=False)
        weights, means = model.weights[0] + 1e-300, model.means[0]
        own = np.broadcast_to(np.log(model.pivots[0]).sum(axis=1), weights.shape)
        self.partners = partners = _partners(weights, means, np.broadcast_to(model.variances[0], means.shape))
        both = weights + weights[partners]
        share, covariances = weights / both, np.broadcast_to(model.covariances[0], shape.covariance_shape)
        between = outer(shape, (means - means[partners]) * np.sqrt(share * (1 - share))[:, None])
        mixed = share[:, None, None] * covariances + (1 - share)[:, None, None] * covariances[partners] + between
        merged = np.log(assemble(shape, both, means[None], mixed).pivots[0]).sum(axis=1)
        widening = 0.5 * (merged - share * own - (1 - share) * own[partners])
        # The pair paid for its narrowness with what a row's label tells, which is at most the labels' entropy.
        # This smooth minimum of the two follows that mutual information closely, for equal covariances.
        widening = np.maximum(widening, 1e-12)
        information = (widening**-4 + np.maximum(entropy(share), 1e-12) ** -4) ** -0.25
        self.losses = both * (widening - information)
        self.is_idle = (widening <= constants.TWINS * 4 * share * (1 - share) + 1e-9) & (share <= 0.5)


def _partners(weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """By Runnalls's bound on the loss, for diagonal covariances."""
    k, volumes = len(weights), weights * np.log(variances).sum(axis=1)
    partners, size = np.empty(k, np.int64), max(_BATCH_VALUES // means.size, 1)
    for first in range(0, k, size):
        some = np.arange(first, min(first + size, k))
        both = weights[some, None] + weights
        share = (weights[some, None] / both)[..., None]
        mixed = share * variances[some, None] + (1 - share) * (variances + share * (means - means[some, None]) ** 2)
        losses = np.nan_to_num(both * np.log(mixed).sum(axis=2) - volumes[some, None] - volumes, nan=1e300)
        losses[some - first, some] = np.inf
        partners[some] = losses.argmin(axis=1)
    return partners
