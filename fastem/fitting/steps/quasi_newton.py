"""Steps that learn the likelihood's curvature. `routines/quasi_newton.py` has the method."""

from dataclasses import dataclass

import numpy as np

from ...core.lazy import lazy
from ...model.batch import Batch
from ...model.matrices import outer
from ...model.moments import BatchMoments
from ...model.parameters import Parameters
from ...routines.quasi_newton import (
    ACCELERATES,
    ESTIMATES,
    SETTINGS,
    STATE,
    advance_runs,
    places_in_state,
    step_nanoseconds,
)
from ...runtime.sharing import pieces, shared
from ..mstep import MStep
from ..problem import Problem
from ..runs import Runs
from .textbook import Steps


@dataclass(frozen=True, eq=False)
class QuasiNewtonSteps(Steps):
    """They use the curvature to know when to stop, and to move faster if they `accelerate`."""

    accelerate: bool = True

    @lazy
    def run_length(self) -> int:
        return STATE.length(self.problem.shape)

    @lazy
    def _settings(self) -> np.ndarray:
        shape, spread, regulariser = self.problem.shape, self.problem.scales.spread, self.regulariser
        settings, blocks = np.zeros((len(spread), SETTINGS.length(shape))), SETTINGS.blocks(shape)
        settings[:, ESTIMATES], settings[:, ACCELERATES] = self.tol is None, self.accelerate
        limits = regulariser.limits(shape)
        limits[:, 0] += regulariser.added
        settings[:, blocks["limits"]], settings[:, blocks["spread"]] = limits.reshape(len(spread), -1), spread[:, 0]
        settings[:, blocks["units"]] = Batch.from_values(shape, 1.0, spread, outer(shape, spread)).table
        return settings

    @lazy
    def _places(self) -> np.ndarray:
        return places_in_state(self.problem.shape.storage)

    @lazy
    def _nanoseconds(self) -> float:
        return step_nanoseconds(self.problem.shape)

    def advance(
        self, runs: Runs, which: np.ndarray, trial: Parameters, moments: BatchMoments, stops: np.ndarray
    ) -> bool:
        stepped, scored = self.step(moments, trial)
        noise = (1e-7 if moments.used_float32 else 1e-13) * trial.shape.n_features
        common = trial.shape.fields, self._places, self._settings, noise, stops
        each = which, trial.groups, moments.table, scored.table, stepped.table
        if len(parts := pieces(len(which), self._nanoseconds)) == 1:
            return advance_runs.run(*common, *each, runs.table, runs.histories)

        def advance_some(some: slice) -> bool:
            return advance_runs.run(*common, *(array[some] for array in each), runs.table, runs.histories)

        return any(shared(advance_some, parts))


def default_steps(problem: Problem) -> QuasiNewtonSteps:
    return QuasiNewtonSteps(problem, MStep(problem.regulariser))
