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
    NOISE,
    SETTINGS,
    STATE,
    TOLERANCE,
    advance_runs,
    places_in_state,
)
from ..mstep import MStep
from ..problem import Problem
from .textbook import Steps


@dataclass(frozen=True, eq=False)
class QuasiNewtonSteps(Steps):
    """They use the curvature to know when to stop, and to move faster if they `accelerate`."""

    accelerate: bool = True

    @lazy
    def state_size(self) -> int:
        return STATE.length(self.problem.shape)

    @lazy
    def _settings(self) -> np.ndarray:
        shape, spread, regulariser = self.problem.shape, self.problem.scales.spread, self.regulariser
        settings, blocks = np.zeros(SETTINGS.length(shape)), SETTINGS.blocks(shape)
        settings[ESTIMATES], settings[ACCELERATES] = self.tol is None, self.accelerate
        settings[blocks["floors"]] = regulariser.floors[0] + regulariser.added
        settings[blocks["spread"]] = spread
        settings[blocks["units"]] = Batch.from_values(shape, 1.0, spread[None, None], outer(shape, spread)).table[0]
        settings[blocks["least"]] = regulariser.limits(shape)[1:].ravel()
        return settings[None]

    @lazy
    def _places(self) -> np.ndarray:
        return places_in_state(self.problem.shape.storage)

    def advance(
        self, moments: BatchMoments, trial: Parameters, best: Parameters, state: np.ndarray, tolerance: float
    ) -> None:
        settings = self._settings
        settings[0, TOLERANCE] = tolerance
        settings[0, NOISE] = (1e-7 if moments.used_float32 else 1e-13) * moments.shape.n_features
        stepped, scored = self.step(moments, trial)
        tables = scored.table, stepped.table, trial.table, best.table
        advance_runs.run(trial.shape.fields, self._places, settings, *tables, state)


def default_steps(problem: Problem) -> QuasiNewtonSteps:
    return QuasiNewtonSteps(problem, MStep(problem.regulariser))
