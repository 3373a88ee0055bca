"""Running and scoring models on one set of rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...core.lazy import lazy
from ...core.rows import ASSIGNMENT
from ...core.tasks import Task
from ...model.moments import BatchMoments
from ...model.parameters import Parameters
from ...model.shape import Shape
from ...sources.source import InMemory
from .. import constants
from ..em import Run, new_runs, run_em, stacked
from ..estep import EStep
from ..problem import negligible_gain
from ..sampling import Sample
from ..shrinkage import Shrinkage, rows_of_covariances, shortage
from ..steps.textbook import Steps
from .score import Assessment, classification_likelihood

_BATCH_VALUES = 1 << 20  # bounds the memory of runs that are scored together


def is_wide(shape: Shape) -> bool:
    """Whether the model has so many correlations that a search in it is slow, and easily misled."""
    return shape.is_matrix and shape.n_features >= constants.WIDE and shape.n_components > 1


def likelihoods(runs: list[Run], assessment: Assessment) -> np.ndarray:
    """Each run's mean log-likelihood. Runs that have had no pass go by their first assignment."""
    if all(run.bounds for run in runs):
        return np.array([run.bounds[-1] for run in runs])
    return classification_likelihood(assessment.models, assessment.moments)


class Trials:
    """Runs on a sample, or on all rows if that is None."""

    def __init__(self, steps: Steps, sample: Sample | None) -> None:
        self.problem, self.sample = steps.problem, sample
        problem = self.problem
        self.estep = problem.all_rows if sample is None else problem.estep(sample)
        self._is_all = sample is None or sample.is_whole
        self._weights_are_rows = self._is_all and problem.sample.has_counts
        if sample is not None and not sample.is_whole:
            self.n_rows = float(len(sample))
        else:
            self.n_rows = problem.count.total_weight if self._weights_are_rows else problem.count.n_rows
        if problem.reg_covar is None and (steps.m_step.shrinkage is None or sample is not None):
            steps = steps.regularised(steps.regulariser, Shrinkage(self.n_rows))
        shape = problem.shape
        even_rows = np.full(shape.n_components, self.n_rows / shape.n_components)
        lack = float(shortage(shape, rows_of_covariances(shape, even_rows)[1]).min()) * is_wide(shape)
        # Starved rows shape their own covariance so much that EM would hardly move them.
        self.is_starved = lack == 1
        if lack and steps.m_step.shrinkage is not None:
            steps = steps.unaccelerated(lack * negligible_gain(shape, self.n_rows))
        self.steps = steps

    def started(self, moments: BatchMoments) -> list[Run]:
        """Runs from the moments of hard assignments."""
        runs = new_runs(self.steps.m_step(moments), self.steps)
        for m, run in enumerate(runs):
            run.moments = moments[m]
        return runs

    def moments_of(self, labels: np.ndarray) -> BatchMoments:
        """`labels` has a row for each model."""
        assert isinstance(self.estep.source, InMemory)
        labelled = replace(self.estep, source=InMemory(self.estep.source.rows.with_extras({ASSIGNMENT: labels.T})))
        return labelled.moments(self.problem.broad_models(len(labels)), Task.MOMENTS_OF_LABELS)

    def run_em(self, runs: list[Run], most_passes: int, watch: Callable[[Run], None] | None = None) -> None:
        run_em(runs, self.estep, self.steps, self.steps.tolerance(self.sample), most_passes, watch)

    @lazy
    def _counting(self) -> EStep:
        """A pass in which a row counts for the rows that it stands for, whatever its weight."""
        sample = self.problem.sample if self.sample is None else self.sample
        stands_for = sample.weights / sample.own_weights if self._is_all else None
        return EStep(sample.weighted_by(stands_for), self.problem.backend)

    def component_rows(self, models: Parameters, moments: BatchMoments) -> np.ndarray:
        """How many rows each component rests on. Whole-number weights are repeats; others do not make rows."""
        if self._weights_are_rows:
            return moments.counts
        if self.sample is not None and np.ptp(self.sample.weights) == 0:
            return moments.weights * self.n_rows
        return self._counting.moments(models).counts

    def assess(self, runs: list[Run]) -> Assessment:
        models = stacked([run.best for run in runs])
        moments = BatchMoments(models.shape, np.concatenate([run.moments.table for run in runs if run.moments]))
        return Assessment(self.problem, models, moments, self.component_rows(models, moments), not self._is_all)

    @lazy
    def _fits_exactly(self) -> bool:
        """With a component for each distinct row, point masses are the fit that was asked for.

        That ranks the runs of one fit. Against other numbers of components, the winner still pays for them.
        """
        k = self.problem.shape.n_components
        return self.problem.sample.n_distinct(k + 1) <= k

    def scores(self, runs: list[Run]) -> np.ndarray:
        """How well each run would predict unseen rows, as a mean log-likelihood."""
        size = max(_BATCH_VALUES // self.problem.shape.n_values, 1)
        while batch := [run for run in runs if run.score is None][:size]:
            assessment = self.assess(batch)
            scores = likelihoods(batch, assessment) - (0.0 if self._fits_exactly else assessment.overfit)
            for run, score in zip(batch, scores.tolist(), strict=True):
                run.score = score if np.isfinite(score) else -np.inf
        return np.array([run.score for run in runs])
