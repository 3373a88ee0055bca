"""The posterior of a Bayesian mixture, in scikit-learn's conventions."""

from dataclasses import dataclass

import numpy as np

from ..kernels.shape import SCORE, WEIGHT, Shape
from .covariance import diagonal_of, outer
from .moments import Moments
from .parameters import Parameters, Regulariser, assemble

PRIOR_TYPES = ("dirichlet_process", "dirichlet_distribution")


@dataclass(frozen=True, eq=False)
class Prior:
    is_process: bool  # stick-breaking weights, or else a Dirichlet distribution
    concentration: float
    mean_precision: float
    mean: np.ndarray
    degrees_of_freedom: float
    covariance: np.ndarray  # D x (D or 1)


class Posterior:
    """The conjugate distributions' counts, which follow from each model's component counts alone."""

    def __init__(self, prior: Prior, shape: Shape, counts: np.ndarray) -> None:
        self.prior, self.shape, self.counts = prior, shape, counts
        self.mean_precision = prior.mean_precision + counts
        self.covariance_counts = counts.mean(axis=1, keepdims=True) if shape.is_shared else counts
        self.degrees_of_freedom = prior.degrees_of_freedom + self.covariance_counts
        self._halves = 0.5 * (self.degrees_of_freedom[..., None] - np.arange(shape.n_features))
        later = np.zeros_like(counts)
        later[:, :-1] = np.cumsum(counts[:, :0:-1], axis=1)[:, ::-1]
        self.concentration: tuple[np.ndarray, ...] = (
            (1 + counts, prior.concentration + later) if prior.is_process else (prior.concentration + counts,)
        )

    @property
    def weights(self) -> np.ndarray:
        weights = self.concentration[0]
        if self.prior.is_process:
            both = weights + self.concentration[1]
            weights = weights / both
            weights[:, 1:] *= np.cumprod(self.concentration[1] / both, axis=1)[:, :-1]
        return weights / weights.sum(axis=1, keepdims=True)

    def _expected_log_weights(self) -> np.ndarray:
        from scipy.special import digamma

        own = self.concentration[0]
        if not self.prior.is_process:
            return digamma(own) - digamma(own.sum(axis=1, keepdims=True))
        both = digamma(own + self.concentration[1])
        logs = digamma(own) - both
        logs[:, 1:] += np.cumsum(digamma(self.concentration[1]) - both, axis=1)[:, :-1]
        return logs

    def parameters(self, moments: Moments, regulariser: Regulariser) -> Parameters:
        """Gaussians with the posterior's responsibilities. Its uncertainty makes their weights sum to under one."""
        from scipy.special import digamma

        prior, shape, d = self.prior, self.shape, self.shape.n_features
        apart, pull = moments.means - prior.mean, self.counts / self.mean_precision
        between = outer(shape, apart) * (prior.mean_precision * pull)[..., None, None]
        scatter = moments.covariances.copy()
        diagonal_of(scatter)[:] += regulariser.added
        scatter *= (self.covariance_counts / self.degrees_of_freedom)[..., None, None]
        between = between.mean(axis=1, keepdims=True) if shape.is_shared else between
        scatter += (prior.covariance + between) / self.degrees_of_freedom[..., None, None]
        spread = d * np.log(2 / self.degrees_of_freedom) + digamma(self._halves).sum(axis=2) - d / self.mean_precision
        weights = np.exp(np.maximum(self._expected_log_weights() + 0.5 * spread, -690.0))
        means = moments.means - (prior.mean_precision / self.mean_precision)[..., None] * apart
        return assemble(shape, weights, means, scatter, regulariser.floors[0])

    def bound(self, entropy: np.ndarray, parameters: Parameters) -> np.ndarray:
        """The evidence's lower bound, without its constant terms."""
        from scipy.special import betaln, gammaln

        d, freedom, own = self.shape.n_features, self.degrees_of_freedom, self.concentration[0]
        log_root = np.log(diagonal_of(parameters.whiteners)).sum(axis=2) + 0.5 * d * np.log(2 / freedom)
        wishart = freedom * log_root + gammaln(self._halves).sum(axis=2)
        if self.prior.is_process:
            weights = betaln(*self.concentration).sum(axis=1)
        else:
            weights = gammaln(own).sum(axis=1) - gammaln(own.sum(axis=1))
        return entropy + weights + (wishart - 0.5 * d * np.log(self.mean_precision)).sum(axis=1)


def entropy(moments: Moments, parameters: Parameters) -> np.ndarray:
    """The responsibilities' total entropy: the log-likelihood less its expectation under them."""
    shape, precisions = moments.shape, parameters.precisions
    squares = ((moments.covariances + outer(shape, moments.means - parameters.means)) * precisions).sum(axis=(2, 3))
    log_root = np.log(diagonal_of(parameters.whiteners)).sum(axis=2) - 0.5 * shape.n_features * np.log(2 * np.pi)
    expected = (moments.weights * (np.log(parameters.weights) + log_root - 0.5 * squares)).sum(axis=1)
    return moments.table[:, WEIGHT] * (moments.table[:, SCORE] - expected)
