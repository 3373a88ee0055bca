"""The posterior of a Bayesian mixture, in scikit-learn's conventions."""

from dataclasses import dataclass

import numpy as np

from .batch import Batch
from .matrices import diagonal_of, outer
from .moments import BatchMoments
from .parameters import Parameters
from .shape import Shape

PRIOR_TYPES = ("dirichlet_process", "dirichlet_distribution")


@dataclass(frozen=True, eq=False)
class Prior:
    """The conjugate prior: stick-breaking or Dirichlet weights, and a normal-Wishart for each component."""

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
        self.covariance_counts = counts.mean(axis=1, keepdims=True) if shape.is_tied else counts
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

    @property
    def predictive_weights(self) -> np.ndarray:
        """The weights under which plain Gaussians give the posterior's responsibilities. They sum to under one."""
        from scipy.special import digamma

        d = self.shape.n_features
        spread = d * np.log(2 / self.degrees_of_freedom) + digamma(self._halves).sum(axis=2) - d / self.mean_precision
        return np.exp(np.maximum(self._expected_log_weights() + 0.5 * spread, -690.0))

    def values(self, moments: BatchMoments, added_variance: float) -> Batch:
        """The posterior's means and covariances, from the moments that its counts come from."""
        prior, shape = self.prior, self.shape
        apart, pull = moments.means - prior.mean, self.counts / self.mean_precision
        between = outer(shape, apart) * (prior.mean_precision * pull)[..., None, None]
        scatter = moments.covariances.copy()
        diagonal_of(scatter)[:] += added_variance
        scatter *= (self.covariance_counts / self.degrees_of_freedom)[..., None, None]
        between = between.mean(axis=1, keepdims=True) if shape.is_tied else between
        scatter += (prior.covariance + between) / self.degrees_of_freedom[..., None, None]
        means = moments.means - (prior.mean_precision / self.mean_precision)[..., None] * apart
        return Batch.from_values(shape, self.predictive_weights, means, scatter, moments.groups)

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


def assignment_entropy(moments: BatchMoments, parameters: Parameters) -> np.ndarray:
    """The responsibilities' total entropy: the log-likelihood less its expectation under them."""
    shape, precisions = moments.shape, parameters.precisions
    squares = ((moments.covariances + outer(shape, moments.means - parameters.means)) * precisions).sum(axis=(2, 3))
    log_root = np.log(diagonal_of(parameters.whiteners)).sum(axis=2) - 0.5 * shape.n_features * np.log(2 * np.pi)
    expected = (moments.weights * (np.log(parameters.weights) + log_root - 0.5 * squares)).sum(axis=1)
    return moments.total_weights * (moments.scores - expected)
