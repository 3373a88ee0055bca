"""The search when some rows have labels.

A few labels say which cluster is which, but little about where clusters lie. So the ordinary search finds those, and
its fit is one start. Labels that contradict it win through the others.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ...core.rows import LABEL, Rows
from ...core.tasks import Task
from ...model.batch import stacked
from ...model.moments import BatchMoments
from ...model.parameters import Parameters
from ...sources.source import InMemory
from .. import constants
from ..ordering import cheapest_orders
from ..problem import Problem
from ..runs import Runs
from ..sampling import Sample
from ..steps.textbook import Steps
from .budget import Budget
from .improving import improve
from .starts import Starts
from .trials import Trials


def labelled_runs(steps: Steps, most_passes: int, fit_without_labels: Callable[[], Parameters]) -> Runs:
    """Each group's run to finish on all rows."""
    problem = steps.problem
    classes = problem.all_rows.moments(problem.broad_models(problem.groups), Task.MOMENTS_OF_LABELS)
    if (classes.weights.sum(axis=1) > 1 - 1e-12).all():
        return Runs.new(steps.m_step(classes), steps)
    trials, budget = Trials(steps, _with_labelled_rows(problem, classes)), Budget(problem, most_passes)
    starts = _starts(trials, classes, _matched(problem, fit_without_labels(), classes))
    runs = budget.run(trials, Runs.new(starts, trials.steps), constants.LONG_RUN)
    runs = budget.run(
        trials, trials.best_of(runs, 1) if most_passes else runs[problem.groups], budget.last_passes(trials)
    )
    if most_passes:
        improve(trials, budget, runs, least_promise=0.0)
    return runs if trials.is_all else runs.moved(trials.n_rows, steps)


def _scarcity(shares: np.ndarray, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    which = np.flatnonzero(rows.extras[LABEL] >= 0)
    return which, 1 / np.maximum(shares[rows.extras[LABEL][which]], 1e-15)


def _with_labelled_rows(problem: Problem, classes: BatchMoments) -> Sample:
    """A uniform sample may miss a label altogether."""
    if problem.sample.is_whole:
        return problem.sample
    scarcity, takes_gaps = partial(_scarcity, classes.weights[0]), problem.backend.takes_gaps
    return problem.sample.with_stratum(problem.source, constants.STRATUM_ROWS, problem.new_seed(), takes_gaps, scarcity)


def _matched(problem: Problem, models: Parameters, classes: BatchMoments) -> Parameters:
    """In the order under which the labelled rows' means are likeliest."""
    n_groups, k, d = models.means.shape
    centres = InMemory(Rows(classes.means.reshape(-1, d), group_sizes=np.full(n_groups, k)))
    scores = problem.estep_over(centres).per_row(models, Task.COMPONENT_SCORES)[..., :k]
    surprise = np.log1p(np.fmin(scores.max(axis=2, keepdims=True) - scores, 1e100))  # no wild row may decide alone
    costs = surprise * classes.weights[..., None] / (classes.weights.sum(axis=1)[:, None, None] + 1e-300)
    return models.reordered(cheapest_orders(costs))


def _starts(trials: Trials, classes: BatchMoments, matched: Parameters) -> Parameters:
    """The matched fit; the rows nearest each label's mean; and each label's own rows."""
    m_step, has_rows = trials.steps.m_step, classes.weights > 0
    means = np.where(has_rows[..., None], classes.means, matched.means)
    nearest, own = Starts(trials, trials.problem.groups).nearest(means), trials.estep.moments(matched)
    own.means[:] = means
    is_replaced = has_rows.any(axis=1, keepdims=True) if own.shape.is_tied else has_rows
    own.covariances[is_replaced] = classes.covariances[is_replaced]
    for moments in nearest, own:  # every component must be able to take its rows
        moments.weights[:] += 0.1 / moments.shape.n_components
        moments.all_weights[:] /= moments.all_weights.sum(axis=1, keepdims=True)
    return stacked([m_step.constrain(matched), m_step(nearest), m_step(own)])
