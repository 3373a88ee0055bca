"""What EM does with a pass's moments: the textbook step, or the accelerated one."""

import copy
from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from ..kernels import quasi_newton
from ..kernels.compiler import lazy
from ..kernels.quasi_newton import BOUND, CONVERGED, N_PAIRS
from ..kernels.shape import SCORE
from ..model.batch import value_table
from ..model.covariance import outer
from ..model.moments import Moments
from ..model.parameters import Parameters, Regulariser
from .problem import Problem
from .sampling import Sample
from .shrinkage import Shrinkage


class Steps(ABC):
    """Each run has a row of state, which starts with its BOUND and whether it has CONVERGED."""

    state_size = N_PAIRS + 1
    shrinkage: Shrinkage | None = None
    least_tolerance = 0.0
    bound_unit = 1.0  # what a run's bounds are multiplied by, for the user

    def __init__(self, problem: Problem, tol: float | None) -> None:
        self.problem, self.tol = problem, tol

    @lazy
    def regulariser(self) -> Regulariser:
        return self.problem.regulariser

    def regularised(self, regulariser: Regulariser, shrinkage: Shrinkage | None) -> Self:
        """The same kind of step, with other limits on the covariances."""
        other = copy.copy(self)
        vars(other).pop("_settings", None)
        vars(other).update(regulariser=regulariser, shrinkage=shrinkage)
        return other

    def unaccelerated(self, tolerance: float) -> "Steps":
        """Textbook steps, for covariances that are all shrunk. They stop by `tolerance`, if the user gave none."""
        plain = TextbookSteps(self.problem, self.tol).regularised(self.regulariser, self.shrinkage)
        plain.least_tolerance = tolerance
        return plain

    def maximize(self, moments: Moments) -> Parameters:
        return self.regulariser.maximize(moments if self.shrinkage is None else self.shrinkage.apply(moments))

    def start(self, moments: Moments) -> Parameters:
        """The first parameters of runs, from the moments of their first assignment."""
        return self.maximize(moments)

    def step(self, moments: Moments, trial: Parameters) -> tuple[Parameters, Moments]:
        """The plain step from the moments under `trial`, and those moments with the bound as their score."""
        return self.maximize(moments), moments

    def tolerance(self, sample: Sample | None) -> float:
        return max(self.problem.tolerance(sample), self.least_tolerance) if self.tol is None else self.tol

    @abstractmethod
    def advance(
        self, moments: Moments, trial: Parameters, best: Parameters, state: np.ndarray, tolerance: float
    ) -> None:
        """Given the moments under `trial`, update it, the `best` parameters so far, and the state."""


class TextbookSteps(Steps):
    """One M-step for each pass, until the bound changes by less than the tolerance."""

    def advance(
        self, moments: Moments, trial: Parameters, best: Parameters, state: np.ndarray, tolerance: float
    ) -> None:
        stepped, scored = self.step(moments, trial)
        trial.table[:] = best.table[:] = stepped.table
        for run, bound in enumerate(scored.table[:, SCORE].tolist()):
            state[run, CONVERGED], state[run, BOUND] = abs(bound - state[run, BOUND]) < tolerance, bound


class GuidedSteps(Steps):
    """Steps that learn the likelihood's curvature, to move faster, to know when to stop, or both."""

    def __init__(self, problem: Problem, tol: float | None, accelerate: bool) -> None:
        super().__init__(problem, tol)
        self.accelerate, self.state_size = accelerate, quasi_newton.state_size(problem.shape)

    @lazy
    def _settings(self) -> np.ndarray:
        shape, spread, regulariser = self.problem.shape, self.problem.survey.spread, self.regulariser
        units = value_table(shape, np.ones(1), np.broadcast_to(spread, (1, 1, len(spread))), outer(shape, spread), 0)[0]
        head = 0.0, self.tol is None, self.accelerate, 0.0, quasi_newton.memory_for(shape)
        least = regulariser.limits(shape)[1:].ravel()
        return np.concatenate([head, regulariser.floors[0] + regulariser.added, spread, units, least])[None]

    def advance(
        self, moments: Moments, trial: Parameters, best: Parameters, state: np.ndarray, tolerance: float
    ) -> None:
        settings = self._settings
        settings[0, quasi_newton.TOLERANCE] = tolerance
        settings[0, quasi_newton.NOISE] = (1e-7 if moments.used_float32 else 1e-13) * moments.shape.n_features
        stepped, scored = self.step(moments, trial)
        quasi_newton.advance.run(
            trial.shape.sizes, settings, scored.table, stepped.table, trial.table, best.table, state
        )
