"""Variational steps: the same loop, with a posterior in place of the M-step."""

from dataclasses import replace

import numpy as np

from ..kernels.shape import SCORE
from ..model.covariance import diagonal_of
from ..model.moments import Moments
from ..model.parameters import Parameters, assemble
from ..model.variational import Posterior, Prior, entropy
from .problem import Problem
from .steps import GuidedSteps, Steps, TextbookSteps


def overall_moments(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The mean and unbiased covariance of all rows."""
    shape, broad = replace(problem.shape, n_components=1), problem.broad_models(1)
    moments = problem.all_rows.moments(assemble(shape, 1.0, broad.means[:, :1], broad.covariances[:, :1]))
    covariance = moments.covariances[0, 0] * problem.count.size / max(problem.count.size - 1, 1)
    if shape.is_pooled:
        diagonal_of(covariance)[:] = covariance.mean()
    return moments.means[0, 0], covariance


class VariationalSteps(Steps):
    """The posterior of rows whose weights are multiplied by `scale`. Subclasses say how to step towards it."""

    prior: Prior
    scale: float

    def unaccelerated(self, tolerance: float) -> Steps:
        return self  # the prior does the shrinking, and the bound allows for it

    def posterior(self, moments: Moments) -> Posterior:
        return Posterior(self.prior, moments.shape, moments.counts * self.scale)

    def maximize(self, moments: Moments) -> Parameters:
        return self.posterior(moments).parameters(moments, self.regulariser)

    def start(self, moments: Moments) -> Parameters:
        """The heaviest components go first, where the stick-breaking prior expects them."""
        ordered = [moments[m].reordered(np.argsort(-shares, kind="stable")) for m, shares in enumerate(moments.weights)]
        return self.maximize(Moments(moments.shape, np.concatenate([each.table for each in ordered])))

    def step(self, moments: Moments, trial: Parameters) -> tuple[Parameters, Moments]:
        posterior, scored = self.posterior(moments), moments.scaled(self.scale)
        stepped = posterior.parameters(moments, self.regulariser)
        scored.table[:, SCORE] = posterior.bound(entropy(scored, trial), stepped) / self.bound_unit
        scored.covariances[:] = stepped.covariances  # the bound allows for the prior, so this is no shrinkage to guard
        return stepped, scored


class TextbookVariationalSteps(VariationalSteps, TextbookSteps):
    """scikit-learn's steps, whose `tol` is on the total bound."""

    def __init__(self, problem: Problem, tol: float, prior: Prior) -> None:
        super().__init__(problem, tol)
        self.prior, self.scale = prior, problem.count.scale


class GuidedVariationalSteps(VariationalSteps, GuidedSteps):
    """Quasi-Newton steps on the bound per row, for a posterior that has seen `size` rows."""

    def __init__(self, problem: Problem, prior: Prior, size: float, total_weight: float) -> None:
        super().__init__(problem, None, accelerate=True)
        self.prior, self.scale, self.bound_unit = prior, size / total_weight, size

    def step(self, moments: Moments, trial: Parameters) -> tuple[Parameters, Moments]:
        stepped, scored = super().step(moments, trial)
        stepped.weights[:] /= stepped.weights.sum(axis=1, keepdims=True)  # as those of a quasi-Newton leap do
        return stepped, scored
