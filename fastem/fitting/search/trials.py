"""Running and scoring models on one set of rows."""

from dataclasses import replace

import numpy as np

from ...core.lazy import lazy
from ...core.rows import Rows
from ...core.run import MOST_PASSES, TOLERANCE
from ...core.tasks import Task
from ...model.moments import BatchMoments
from ...model.parameters import Parameters
from ...model.shape import Shape
from ...routines.quasi_newton import step_nanoseconds
from ...sources.source import InMemory
from .. import constants
from ..em import Watch, run_em
from ..estep import EStep
from ..problem import Problem, negligible_gain, row_work
from ..runs import Runs, leaders
from ..sampling import Sample
from ..shrinkage import Shrinkage, freedom_of_correlations, rows_enough, shortage
from ..steps.textbook import Steps
from .score import Assessment, classification_likelihood

_BATCH_VALUES = 1 << 20  # bounds the memory of runs that are scored together


def is_wide(shape: Shape) -> bool:
    """Whether the model has so many correlations that a search in it is slow, and easily misled."""
    return shape.is_matrix and shape.n_features >= constants.WIDE and shape.n_components > 1


def lack_of_rows(shape: Shape, n_rows: np.ndarray) -> np.ndarray:
    """The shortage of a wide model's covariances, if the components shared each group's rows evenly."""
    if not is_wide(shape):
        return np.zeros(len(n_rows))
    even_rows = np.repeat(n_rows[:, None] / shape.n_components, shape.n_components, axis=1)
    return shortage(shape.row_length, freedom_of_correlations(shape, even_rows))[:, 0]


def is_worth_accelerating(shape: Shape, n_rows: np.ndarray) -> np.ndarray:
    """In a wide model, a quasi-Newton step can cost more than the pass, and its history more than all else."""
    if not is_wide(shape):
        return np.ones(len(n_rows), bool)
    is_cheap = step_nanoseconds(shape) < n_rows * row_work(shape)
    return is_cheap & (lack_of_rows(shape, n_rows) == 0) & (shape.n_values <= _BATCH_VALUES)


def branches_of_trials(problem: Problem) -> list[np.ndarray]:
    """The conditions that `Trials` branch on, for each group. Groups that share trials must agree on them."""
    shape, has_counts = problem.shape, problem.sample.has_counts
    n_rows = np.where(has_counts, problem.count.total_weight, problem.count.n_rows)
    lack = lack_of_rows(shape, n_rows)
    return [has_counts, is_worth_accelerating(shape, n_rows), lack > 0, lack == 1]


def likelihoods(runs: Runs, assessment: Assessment) -> np.ndarray:
    """Each run's mean log-likelihood. Runs that have had no pass go by their first assignment."""
    if runs.n_passes.all():
        return runs.bounds
    return np.where(runs.n_passes > 0, runs.bounds, classification_likelihood(assessment.models, assessment.moments))


class Trials:
    """Runs on a sample, or on all rows if that is None."""

    def __init__(self, steps: Steps, sample: Sample | None) -> None:
        self.problem, self.sample = steps.problem, sample
        problem, shape = self.problem, self.problem.shape
        self.estep = problem.all_rows if sample is None else problem.estep(sample)
        self.is_all = sample is None or sample.is_whole
        self._weights_are_rows = self.is_all and problem.sample.has_counts.all()
        if sample is not None and not sample.is_whole:
            self.n_rows = sample.sizes
        else:
            self.n_rows = problem.count.total_weight if self._weights_are_rows else problem.count.n_rows
        if problem.reg_covar is None and (steps.m_step.shrinkage is None or sample is not None):
            steps = steps.regularised(steps.regulariser, Shrinkage(self.n_rows[:, None]))
        lack = lack_of_rows(shape, self.n_rows)
        # Starved rows shape their own covariance so much that EM would hardly move them.
        self.is_starved = bool(lack.min() == 1)
        if steps.m_step.shrinkage is not None and not is_worth_accelerating(shape, self.n_rows).all():
            steps = steps.unaccelerated(lack * negligible_gain(shape, self.n_rows))
        self.steps, self.stops = steps, steps.stops(sample, 0)

    def outrun(self, is_outrun: np.ndarray) -> "Trials":
        """The same trials, with rough fits for these groups."""
        if self.steps.is_outrun is None and not is_outrun.any():
            return self
        return Trials(replace(self.steps, is_outrun=is_outrun), self.sample)

    def started(self, moments: BatchMoments) -> Runs:
        """Runs from the moments of hard assignments."""
        runs = Runs.new(self.steps.m_step(moments), self.steps)
        runs.table[:, runs.blocks["moments"]] = moments.table
        return runs

    def moments_of(self, labels: np.ndarray, groups: np.ndarray) -> BatchMoments:
        """`labels` has a row for each model, and `groups` a number."""
        return self.estep.moments(self.problem.broad_models(groups), Task.MOMENTS_OF_LABELS, labels)

    def run_em(self, runs: Runs, most_passes: np.ndarray | int, watch: Watch = None) -> None:
        """The most passes may be given for each group."""
        self.stops[:, MOST_PASSES] = most_passes
        run_em(runs, self.estep, self.steps, self.stops, watch)

    @lazy
    def _counting(self) -> EStep:
        """A pass in which a row counts for the rows that it stands for, whatever its weight."""
        sample = self.problem.sample if self.sample is None else self.sample
        stands_for = sample.weights / sample.own_weights if self.is_all else None
        if isinstance(source := self.estep.source, InMemory) and source.rows.is_float32 and stands_for is None:
            return self.problem.estep_over(InMemory(Rows(source.rows.values, sample.unweighted_extras)))
        return self.problem.estep_over(sample.weighted_by(stands_for))

    def component_rows(self, models: Parameters, moments: BatchMoments) -> np.ndarray:
        """How many rows each component rests on. Whole-number weights are repeats; others do not make rows."""
        if self._weights_are_rows:
            return moments.counts
        if self.sample is not None and self.sample.is_evenly_weighted:
            return moments.weights * self.n_rows[models.groups, None]
        if self.sample is not None and not self.is_all:
            # No row weighs more than the heaviest, which usually shows that there are plenty.
            fewest = moments.weights / self.sample.shares.max(axis=1, keepdims=True)[models.groups]
            if (unsure := np.flatnonzero(fewest.min(axis=1) < rows_enough(models.shape.row_length))).size:
                fewest[unsure] = self._counting.moments(models[unsure]).counts
            return fewest
        return self._counting.moments(models).counts

    def assess(self, runs: Runs) -> Assessment:
        fixed = self.steps.m_step.fixed
        models, moments = runs.best, fixed.imposed_on(runs.moments)
        rows = self.component_rows(models, moments)
        if fixed.covariances is not None:  # they need no rows
            rows = np.where(fixed.covariances, np.maximum(rows, rows_enough(models.shape.row_length)), rows)
        return Assessment(self.problem, models, moments, rows, self.n_rows[models.groups], not self.is_all)

    @lazy
    def _fits_exactly(self) -> np.ndarray:
        """With a component for each distinct row, point masses are the fit that was asked for.

        That ranks the runs of one fit. Against other numbers of components, the winner still pays for them.
        """
        k = self.problem.shape.n_components
        return self.problem.sample.n_distinct(k + 1) <= k

    def scores(self, runs: Runs) -> np.ndarray:
        """How well each run would predict unseen rows, as a mean log-likelihood."""
        size, unscored = max(_BATCH_VALUES // self.problem.shape.n_values, 1), np.flatnonzero(np.isnan(runs.scores))
        for first in range(0, len(unscored), size):
            some = runs.without_curvature()[which := unscored[first : first + size]]
            assessment = self.assess(some)
            scores = likelihoods(some, assessment)
            if assessment.overfit.any():
                scores = scores - np.where(self._fits_exactly[some.groups], 0.0, assessment.overfit)
            runs.scores[which] = np.where(np.isfinite(scores), scores, -np.inf)
        return runs.scores

    def best_of(self, runs: Runs, n_kept: np.ndarray | int) -> Runs:
        """Each group's best few, in the order of the groups. Runs that have met count once."""
        if len(runs) == 1 or (runs.groups[1:] > runs.groups[:-1]).all():
            return runs
        return runs[leaders(runs.groups, self.scores(runs), n_kept)]

    def agree(self, runs: Runs, share: float) -> np.ndarray:
        """For each group, whether this share of its runs have met at the best score, and not one alone."""
        n_groups = self.problem.n_groups
        if len(runs) == 1:
            return np.zeros(n_groups, bool)
        scores, best = self.scores(runs), np.full(n_groups, -np.inf)
        np.maximum.at(best, runs.groups, scores)
        least = best - np.maximum(constants.AGREEMENT / self.n_rows, 2 * self.stops[:, TOLERANCE])
        n_agreeing = np.bincount(runs.groups, scores >= least[runs.groups], n_groups)
        return (n_agreeing > 1) & (n_agreeing >= share * np.bincount(runs.groups, minlength=n_groups))

    @lazy
    def chance_gain(self) -> np.ndarray:
        """About what one more component gains by chance, for each of a group's rows."""
        return self.problem.shape.n_parameters / self.problem.shape.n_components / self.problem.n_effective

    @lazy
    def clear_gain(self) -> np.ndarray:
        """What BIC asks of one more component, for each row."""
        shape = self.problem.shape
        return 0.5 * shape.n_parameters / shape.n_components * np.log(self.n_rows) / self.n_rows

    def are_apart(self, runs: Runs) -> np.ndarray:
        """Whether each run's components are all worth keeping: sound, of some size, and with rows of their own."""
        assessment = self.assess(runs)
        shares, pivots = assessment.models.weights, assessment.models.pivots
        own_densities = np.log(shares) - 0.5 * np.log(2 * np.pi * np.e * pivots).sum(axis=2)
        entropy = runs.bounds - (shares * own_densities).sum(axis=1)  # of a row's label, given the row
        least = shares.min(axis=1)
        return (
            assessment.is_sound
            & (abs(entropy) < constants.APART * least)
            & (least > constants.APART * shares.max(axis=1))
        )
