"""Variational steps: the same loop, with a posterior in place of the M-step."""

from dataclasses import replace

import numpy as np

from ..model.covariance import diagonal_of
from ..model.moments import Moments
from ..model.parameters import Parameters, assemble
from ..model.variational import Posterior, Prior, entropy
from .problem import Problem
from .steps import TextbookSteps


def overall_moments(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The mean and unbiased covariance of all rows."""
    shape, broad = replace(problem.shape, n_components=1), problem.broad_models(1)
    moments = problem.all_rows.moments(assemble(shape, 1.0, broad.means[:, :1], broad.covariances[:, :1]))
    covariance = moments.covariances[0, 0] * problem.n_effective / max(problem.n_effective - 1, 1)
    if shape.is_pooled:
        diagonal_of(covariance)[:] = covariance.mean()
    return moments.means[0, 0], covariance


class VariationalSteps(TextbookSteps):
    can_collapse = False  # the prior keeps every covariance wide

    def __init__(self, problem: Problem, tol: float, prior: Prior) -> None:
        super().__init__(problem, tol)
        self.prior = prior

    def _posterior(self, moments: Moments) -> Posterior:
        return Posterior(self.prior, moments.shape, moments.counts)

    def maximize(self, moments: Moments) -> Parameters:
        return self._posterior(moments).parameters(moments, self.problem.regulariser)

    def start(self, moments: Moments) -> Parameters:
        """The heaviest components go first, where the stick-breaking prior expects them."""
        order = np.argsort(-moments.weights, axis=1, kind="stable")
        models = np.arange(len(moments))[:, None]
        moments.weights[:], moments.means[:] = moments.weights[models, order], moments.means[models, order]
        if not moments.shape.is_shared:
            moments.covariances[:] = moments.covariances[models, order]
        return self.maximize(moments)

    def step(self, moments: Moments, trial: Parameters) -> tuple[Parameters, np.ndarray]:
        posterior = self._posterior(moments)
        stepped = posterior.parameters(moments, self.problem.regulariser)
        return stepped, posterior.bound(entropy(moments, trial), stepped)
