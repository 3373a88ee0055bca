"""What all kinds of step share, and the textbook one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...core.lazy import lazy
from ...core.run import MOST_PASSES, RUN, TOLERANCE
from ...model.moments import BatchMoments
from ...model.parameters import Parameters, Regulariser
from ...routines.textbook import places_in_run, take_plain_steps
from ..mstep import MStep
from ..problem import Problem
from ..runs import Runs
from ..sampling import Sample
from ..shrinkage import Shrinkage


@dataclass(frozen=True, eq=False)
class Steps(ABC):
    """What EM does with a pass's moments."""

    problem: Problem
    m_step: MStep
    tol: float | None = None  # the user's
    least_tolerance: np.ndarray | float = 0.0  # for when the user gave none
    bound_unit: float = 1.0  # what a run's bounds are multiplied by, for the user
    is_outrun: np.ndarray | None = None  # the groups for which another model is clearly better, so rough fits will do

    @lazy
    def run_length(self) -> int:
        return RUN.length(self.problem.shape)

    @property
    def regulariser(self) -> Regulariser:
        return self.m_step.regulariser

    def regularised(self, regulariser: Regulariser, shrinkage: Shrinkage | None) -> Self:
        """The same kind of step, with other limits on the covariances."""
        return replace(self, m_step=replace(self.m_step, regulariser=regulariser, shrinkage=shrinkage))

    def unaccelerated(self, tolerance: np.ndarray) -> "Steps":
        """Textbook steps. They stop by `tolerance`, if the user gave none."""
        return TextbookSteps(self.problem, self.m_step, self.tol, tolerance, is_outrun=self.is_outrun)

    def start(self, moments: BatchMoments) -> Parameters:
        """The first parameters of runs, from the moments of their first assignment."""
        return self.m_step(moments)

    def step(self, moments: BatchMoments, trial: Parameters) -> tuple[Parameters, BatchMoments]:
        """The plain step from the moments under `trial`, and those moments with the bound as their score."""
        return self.m_step(moments, trial), moments

    def stops(self, sample: Sample | None, most_passes: int) -> np.ndarray:
        if self.tol is None:
            stops = self.problem.stops(sample, self.is_outrun)
            stops[:, TOLERANCE] = np.maximum(stops[:, TOLERANCE], self.least_tolerance)
        else:
            stops = np.full((self.problem.n_groups, 3), self.tol)
        stops[:, MOST_PASSES] = most_passes
        return stops

    @abstractmethod
    def advance(
        self, runs: Runs, which: np.ndarray, trial: Parameters, moments: BatchMoments, stops: np.ndarray
    ) -> bool:
        """Move the listed runs on, given the moments under their `trial`. Returns whether any of them is over."""


class TextbookSteps(Steps):
    """One M-step for each pass, until the bound changes by less than the tolerance."""

    def advance(
        self, runs: Runs, which: np.ndarray, trial: Parameters, moments: BatchMoments, stops: np.ndarray
    ) -> bool:
        (stepped, scored), storage = self.step(moments, trial), trial.shape.storage
        tables = moments.table, scored.table, stepped.table, runs.table, runs.histories
        return take_plain_steps.run(storage.fields, places_in_run(storage), stops, which, trial.groups, *tables)
