"""What all kinds of step share, and the textbook one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...core.lazy import lazy
from ...model.moments import BatchMoments
from ...model.parameters import Parameters, Regulariser
from ...routines.quasi_newton import BOUND, CONVERGED, N_PAIRS
from ..mstep import MStep
from ..problem import Problem
from ..sampling import Sample
from ..shrinkage import Shrinkage


@dataclass(frozen=True, eq=False)
class Steps(ABC):
    """Each run has a row of state, which starts with its BOUND and whether it has CONVERGED."""

    problem: Problem
    m_step: MStep
    tol: float | None = None  # the user's
    least_tolerance: float = 0.0  # for when the user gave none
    bound_unit: float = 1.0  # what a run's bounds are multiplied by, for the user

    @lazy
    def state_size(self) -> int:
        return N_PAIRS + 1

    @property
    def regulariser(self) -> Regulariser:
        return self.m_step.regulariser

    def regularised(self, regulariser: Regulariser, shrinkage: Shrinkage | None) -> Self:
        """The same kind of step, with other limits on the covariances."""
        return replace(self, m_step=replace(self.m_step, regulariser=regulariser, shrinkage=shrinkage))

    def unaccelerated(self, tolerance: float) -> "Steps":
        """Textbook steps, for covariances that are all shrunk. They stop by `tolerance`, if the user gave none."""
        return TextbookSteps(self.problem, self.m_step, self.tol, tolerance)

    def start(self, moments: BatchMoments) -> Parameters:
        """The first parameters of runs, from the moments of their first assignment."""
        return self.m_step(moments)

    def step(self, moments: BatchMoments, trial: Parameters) -> tuple[Parameters, BatchMoments]:
        """The plain step from the moments under `trial`, and those moments with the bound as their score."""
        return self.m_step(moments, trial), moments

    def tolerance(self, sample: Sample | None) -> float:
        return max(self.problem.tolerance(sample), self.least_tolerance) if self.tol is None else self.tol

    @abstractmethod
    def advance(
        self, moments: BatchMoments, trial: Parameters, best: Parameters, state: np.ndarray, tolerance: float
    ) -> None:
        """Given the moments under `trial`, update it, the `best` parameters so far, and the state."""


class TextbookSteps(Steps):
    """One M-step for each pass, until the bound changes by less than the tolerance."""

    def advance(
        self, moments: BatchMoments, trial: Parameters, best: Parameters, state: np.ndarray, tolerance: float
    ) -> None:
        stepped, scored = self.step(moments, trial)
        trial.table[:] = best.table[:] = stepped.table
        for run, bound in enumerate(scored.scores.tolist()):
            state[run, CONVERGED], state[run, BOUND] = abs(bound - state[run, BOUND]) < tolerance, bound
