"""What EM does with a pass's moments: the textbook step, or the accelerated one."""

from abc import ABC, abstractmethod

import numpy as np

from ..kernels import quasi_newton
from ..kernels.compiler import lazy
from ..kernels.quasi_newton import BOUND, CONVERGED, N_PAIRS
from ..kernels.shape import SCORE
from ..model.batch import value_table
from ..model.covariance import outer
from ..model.moments import Moments
from ..model.parameters import Parameters
from .problem import Problem
from .sampling import Sample


class Steps(ABC):
    """Each run has a row of state, which starts with its BOUND and whether it has CONVERGED."""

    can_collapse = True
    state_size = N_PAIRS + 1

    def __init__(self, problem: Problem, tol: float | None) -> None:
        self.problem, self.tol = problem, tol

    def maximize(self, moments: Moments) -> Parameters:
        return self.problem.regulariser.maximize(moments)

    def start(self, moments: Moments) -> Parameters:
        """The first parameters of runs, from the moments of their first assignment."""
        return self.maximize(moments)

    def tolerance(self, sample: Sample | None) -> float:
        return self.problem.tolerance(sample) if self.tol is None else self.tol

    @abstractmethod
    def advance(
        self, moments: Moments, trial: Parameters, best: Parameters, state: np.ndarray, tolerance: float
    ) -> None:
        """Given the moments under `trial`, update it, the `best` parameters so far, and the state."""


class TextbookSteps(Steps):
    """One M-step for each pass, until the bound changes by less than the tolerance."""

    def step(self, moments: Moments, trial: Parameters) -> tuple[Parameters, np.ndarray]:
        return self.maximize(moments), moments.table[:, SCORE]

    def advance(
        self, moments: Moments, trial: Parameters, best: Parameters, state: np.ndarray, tolerance: float
    ) -> None:
        stepped, bounds = self.step(moments, trial)
        trial.table[:] = best.table[:] = stepped.table
        for run, bound in enumerate(bounds.tolist()):
            state[run, CONVERGED], state[run, BOUND] = abs(bound - state[run, BOUND]) < tolerance, bound


class GuidedSteps(Steps):
    """Steps that learn the likelihood's curvature, to move faster, to know when to stop, or both."""

    def __init__(self, problem: Problem, tol: float | None, accelerate: bool) -> None:
        super().__init__(problem, tol)
        self.accelerate, self.state_size = accelerate, quasi_newton.state_size(problem.shape)

    @lazy
    def _settings(self) -> np.ndarray:
        shape, spread, regulariser = self.problem.shape, self.problem.survey.spread, self.problem.regulariser
        units = value_table(shape, np.ones(1), np.broadcast_to(spread, (1, 1, len(spread))), outer(shape, spread), 0)[0]
        head = 0.0, self.tol is None, self.accelerate, 0.0, quasi_newton.memory_for(shape)
        return np.concatenate([head, regulariser.floors[0] + regulariser.added, spread, units])[None]

    def advance(
        self, moments: Moments, trial: Parameters, best: Parameters, state: np.ndarray, tolerance: float
    ) -> None:
        settings = self._settings
        settings[0, quasi_newton.TOLERANCE] = tolerance
        settings[0, quasi_newton.NOISE] = (1e-7 if moments.used_float32 else 1e-13) * moments.shape.n_features
        stepped = self.maximize(moments)
        quasi_newton.advance.run(
            trial.shape.sizes, settings, moments.table, stepped.table, trial.table, best.table, state
        )
