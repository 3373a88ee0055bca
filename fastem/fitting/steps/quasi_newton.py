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
        units = Batch.from_values(shape, 1.0, spread, outer(shape, spread)).table
        units[:, : shape.blocks["means"].start] = 1.0
        settings[:, blocks["units"]] = units
        return settings

    @lazy
    def _places(self) -> np.ndarray:
        return places_in_state(self.problem.shape.storage)

    @lazy
    def _nanoseconds(self) -> float:
        return step_nanoseconds(self.problem.shape)

    @lazy
    def _leaps_stray(self) -> bool:
        """A leap is a sum of EM steps, so it keeps only linear constraints, and those only to rounding."""
        return self.problem.shape.covariance.is_coupled or self.m_step.fixed.values is not None

    def advance(
        self, runs: Runs, which: np.ndarray, trial: Parameters, moments: BatchMoments, stops: np.ndarray
    ) -> bool:
        stepped, scored = self.step(moments, trial)
        if not self._leaps_stray:
            return self._advance(runs, which, trial, moments, scored, stepped, stops)
        is_any_over = self._advance(runs, which, trial, moments, self._as_if_plain(scored, stepped), stepped, stops)
        runs.table[which, runs.blocks["trial"]] = self.m_step.constrain(runs.parameters("trial", which), stepped).table
        return is_any_over

    def _as_if_plain(self, scored: BatchMoments, stepped: Parameters) -> BatchMoments:
        """Where a step differs from the scatter, `advance_runs` takes it for shrunk, and makes no leap."""
        plain, shrinkage = scored.copy(), self.m_step.shrinkage
        strengths = None if shrinkage is None else shrinkage.strengths_for(scored)
        np.copyto(plain.covariances, stepped.covariances, where=strengths is None or (strengths == 0)[..., None, None])
        return plain

    def _advance(
        self,
        runs: Runs,
        which: np.ndarray,
        trial: Parameters,
        moments: BatchMoments,
        scored: BatchMoments,
        stepped: Parameters,
        stops: np.ndarray,
    ) -> bool:
        noise = (1e-7 if moments.used_float32 else 1e-13) * trial.shape.n_features
        common = trial.shape.fields, self._places, self._settings, noise, stops
        each = which, trial.groups, moments.table, scored.table, stepped.table
        if len(parts := pieces(len(which), self._nanoseconds)) == 1:
            return advance_runs.run(*common, *each, runs.table, runs.histories)

        def advance_some(some: slice) -> bool:
            return advance_runs.run(*common, *(array[some] for array in each), runs.table, runs.histories)

        return any(shared(advance_some, parts))


def default_steps(problem: Problem) -> QuasiNewtonSteps:
    return QuasiNewtonSteps(problem, problem.m_step)
