"""The search for covariance matrices in many columns. They are costly and overfit, so cheaper models start them."""

from dataclasses import replace

import numpy as np

from ...core.tasks import Task
from ...model.batch import stacked
from ...model.parameters import Parameters
from .. import constants
from ..problem import Problem
from ..runs import Runs, leaders
from ..steps.quasi_newton import default_steps
from ..steps.textbook import Steps
from .budget import Budget
from .leader import Leader, is_hopeless, lag_of
from .mergers import Mergers
from .partitions import partitioned_by
from .race import Race
from .starts import VARIED, Starts
from .trials import Trials, lack_of_rows


def diagonal_steps(problem: Problem) -> Steps:
    return default_steps(problem.reshaped(problem.shape.with_covariance("diag")))


def _diagonal_race(race: Race) -> Race:
    """The same race with diagonal covariances, under which EM still moves rows when they are few."""
    assert race.large.sample is not None
    steps = diagonal_steps(race.large.problem)
    large = Trials(steps, replace(race.large.sample, is_whole=False))  # it only makes a start, so it need not be exact
    small = large if race.small is race.large else Trials(steps, race.small.sample)
    return Race(small, large, race.kinds, Budget(steps.problem, race.budget.most_passes), race.pilot)


def wide_winners(race: Race, leader: Leader | None) -> Runs:
    """Each group's best run."""
    large, diagonal = race.large, _diagonal_race(race)
    racers = diagonal.first_racers(large.problem.groups)
    if leader is None or large.is_starved:
        return _searched(race, diagonal, racers)
    glance = diagonal.small.best_of(racers, 1)
    runs = race.budget.run(large, partitioned_by(large, glance.best), constants.SHORT_RUN)
    is_given_up = is_hopeless(lag_of(runs, large, leader), runs, leader)
    if (hopeful := np.flatnonzero(~is_given_up)).size:
        runs[hopeful] = _searched(race, diagonal, racers[np.flatnonzero(~is_given_up[racers.groups])])
    race.large = large.outrun(is_given_up)
    return runs


def _searched(race: Race, diagonal: Race, racers: Runs) -> Runs:
    large, mixtures = race.large, diagonal.winners(racers)
    runs = partitioned_by(large, mixtures.best)
    is_plain, is_misled = _judged(large, runs)
    if not (hard := np.flatnonzero(~is_plain)).size:
        return runs
    entrants = runs[hard]
    if race.kinds is VARIED and lack_of_rows(runs.shape, large.n_rows).any():
        entrants = partitioned_by(large, _with_kmeans(diagonal, mixtures[hard]))
    runs[hard] = (
        _best_as_they_are(large, entrants) if large.is_starved else _raced(race, runs.groups[hard], entrants, is_misled)
    )
    return runs


def _judged(trials: Trials, runs: Runs) -> tuple[np.ndarray, np.ndarray]:
    """Which runs from diagonal mixtures have plainly found their clusters, and which groups such a mixture misled.

    It spends components on correlations, and those are cheap to merge once covariances are matrices.
    """
    mergers, is_misled = Mergers(trials.assess(runs).widened), np.zeros(trials.problem.n_groups, bool)
    is_misled[runs.groups] = mergers.is_idle.any(axis=1) | (mergers.losses.min(axis=1) < trials.clear_gain[runs.groups])
    return mergers.have_distinct_means(trials.n_rows[runs.groups]).min(axis=1), is_misled


def _with_kmeans(diagonal: Race, mixtures: Runs) -> Parameters:
    """The best diagonal mixtures, and then k-means run to its end in two metrics."""
    starts, large, budget, fits = Starts(diagonal.small, mixtures.groups), diagonal.large, diagonal.budget, []
    counts = budget.affordable(diagonal.small, constants.FEWEST_KMEANS, constants.MOST_STARTS // constants.CULL)
    for number, metric in enumerate(("extent", "standard"), 1):
        seeds = starts.seeds([("kmeans", metric)], number * constants.MOST_STARTS, counts[mixtures.groups])
        borrowed = seeds[seeds.groups.searchsorted(mixtures.groups)]
        borrowed.means[:] = mixtures.best.means  # k-means has no moves, so it borrows the mixture's repairs
        fits.append(starts.best_kmeans(stacked([seeds, borrowed])))
    runs = large.started(large.estep.moments(stacked(fits), Task.HARD_MOMENTS))
    return stacked([budget.narrow(large, mixtures + runs, constants.SHORT_RUN, 1).best, *fits])


def _best_as_they_are(trials: Trials, runs: Runs) -> Runs:
    """For runs that are too starved for EM to move them. Each group's first comes from its diagonal mixture."""
    groups, shape = np.unique(runs.groups), runs.shape
    if len(runs) == len(groups):
        return runs
    scores = trials.scores(runs).copy()
    scores[: len(groups)] -= shape.n_components * shape.n_features / trials.n_rows[groups]  # tuned to as many variances
    return runs[leaders(runs.groups, scores, 1)]


def _raced(race: Race, groups: np.ndarray, entrants: Runs, is_misled: np.ndarray) -> Runs:
    """The entrants stand in for the first few kinds of start. The next ones find what diagonal models cannot."""
    few = np.full(len(is_misled), constants.FIRST_STARTS)
    counts = race.budget.affordable(race.small, 1 + 2 * is_misled, np.where(is_misled, constants.MOST_STARTS, few))
    racers = race.small.best_of(race.racers(groups, few, counts), np.maximum(counts // constants.CULL, 1))
    return race.finals(racers, np.ones_like(is_misled), ~is_misled, None, entrants)
