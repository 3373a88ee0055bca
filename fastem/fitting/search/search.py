"""The way into the search: its samples, and which kind of race to hold on them."""

import numpy as np

from ...model.parameters import Parameters
from .. import constants
from ..runs import Runs
from ..sampling import Sample
from ..steps.textbook import Steps
from . import samples
from .budget import Budget
from .leader import Leader
from .race import Race
from .starts import VARIED, Starts
from .trials import Trials, is_wide
from .wide import diagonal_steps, wide_winners


def new_race(steps: Steps, init_params: str | None, most_passes: int, is_scikit_learns: bool) -> Race:
    """Draw the samples, and set the budget."""
    problem = steps.problem
    most = np.full(1, np.inf) if is_scikit_learns else samples.heaviest_rows(problem)
    kinds = VARIED if init_params is None else [(init_params, "raw" if is_scikit_learns else "standard")]

    def on(small: Sample, large: Sample, pilot: Parameters | None = None) -> Race:
        final = Trials(steps, samples.capped(large, most))
        first = final if small is large else Trials(steps, samples.capped(small, most))
        return Race(first, final, kinds, Budget(problem, most_passes), pilot)

    small, large = samples.plain_samples(problem)
    is_all_seen = small is large and problem.sample.is_whole
    if is_all_seen or (is_scikit_learns and init_params) or problem.shape.n_weights == 1:
        return on(small, large)
    pilot = _pilot(steps, samples.capped(small, most), most_passes)
    return on(*samples.with_rare_rows(problem, small, large, pilot), pilot if init_params is None else None)


def _pilot(steps: Steps, sample: Sample, most_passes: int) -> Parameters:
    """A rough model of the bulk of the rows."""
    trials = Trials(diagonal_steps(steps.problem) if is_wide(steps.problem.shape) else steps, sample)
    run = trials.started(Starts(trials, steps.problem.groups).make(VARIED, 0, 1, runs_kmeans=False))
    trials.run_em(run, min(constants.SHORT_RUN // 2, max(most_passes, 1)))
    return trials.assess(run).widened


def best_runs(race: Race, leader: Leader | None) -> Runs:
    """Each group's best run on the large sample. A `leader` is scored on all rows, so a sample cannot be held to it."""
    large, problem = race.large, race.large.problem
    assert large.sample is not None
    if problem.shape.n_weights == 1:
        return large.started(large.moments_of(np.zeros(large.sample.shares.shape, int), problem.groups))
    leader = leader if race.small is large and large.is_all else None
    if is_wide(problem.shape):
        return wide_winners(race, leader)
    return race.winners(race.first_racers(problem.groups, leader is not None), leader)
