"""Variational steps: the same loop, with a posterior in place of maximum likelihood."""

import numpy as np

from ...model.moments import BatchMoments
from ...model.parameters import Parameters
from ...model.variational import Prior, assignment_entropy
from ..mstep import MStep
from ..problem import Problem
from .quasi_newton import QuasiNewtonSteps
from .textbook import Steps, TextbookSteps


class VariationalSteps(Steps):
    """Their M-step has a prior, and their bound is that on the evidence. Subclasses say how to step."""

    def unaccelerated(self, tolerance: np.ndarray) -> Steps:
        return self  # the prior does the shrinking, and the bound allows for it

    def start(self, moments: BatchMoments) -> Parameters:
        """The heaviest components go first, where the stick-breaking prior expects them."""
        return self.m_step(moments.reordered(np.argsort(-moments.weights, axis=1, kind="stable")))

    def step(self, moments: BatchMoments, trial: Parameters) -> tuple[Parameters, BatchMoments]:
        stepped, scored = self.m_step(moments, trial), moments.scaled(self.m_step.rows_per_weight)
        scored.scores[:] = (
            self.m_step.posterior(moments).bound(assignment_entropy(scored, trial), stepped) / self.bound_unit
        )
        scored.covariances[:] = stepped.covariances  # the bound allows for the prior, so this is no shrinkage to guard
        return stepped, scored


class TextbookVariationalSteps(VariationalSteps, TextbookSteps):
    """scikit-learn's steps, whose `tol` is on the total bound."""


class QuasiNewtonVariationalSteps(VariationalSteps, QuasiNewtonSteps):
    """Quasi-Newton steps on the bound per row."""

    def step(self, moments: BatchMoments, trial: Parameters) -> tuple[Parameters, BatchMoments]:
        stepped, scored = super().step(moments, trial)
        stepped.weights[:] /= stepped.weights.sum(axis=1, keepdims=True)  # as those of a quasi-Newton leap do
        return stepped, scored


def variational_steps(problem: Problem, prior: Prior, tol: float | None, size: float, total_weight: float) -> Steps:
    """For rows of this `total_weight`, which count as `size` rows."""
    m_step = MStep(problem.regulariser, prior=prior, rows_per_weight=size / total_weight)
    if tol is None:
        return QuasiNewtonVariationalSteps(problem, m_step, bound_unit=size)
    return TextbookVariationalSteps(problem, m_step, tol)
