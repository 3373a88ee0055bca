"""When numbers of components are compared, a fit that is far behind a smaller one need not be searched for long."""

from typing import NamedTuple

import numpy as np

from .. import constants
from ..runs import Runs
from .trials import Trials


class Leader(NamedTuple):
    """For each group: the size and score of the best smaller model so far, and the score that would beat it."""

    n_components: np.ndarray
    scores: np.ndarray
    to_beat: np.ndarray


def lag_of(runs: Runs, trials: Trials, leader: Leader | None) -> np.ndarray:
    """How far each group's run is behind, in units of what BIC asks of one more component.

    More components can always fit as well as fewer. A run that does not is stuck, so it shows nothing.
    """
    lag, groups = np.full(trials.problem.n_groups, -np.inf), runs.groups
    if leader is not None:
        is_stuck = runs.bounds < (leader.scores - trials.chance_gain)[groups]
        lag[groups] = np.where(
            is_stuck, -np.inf, (leader.to_beat[groups] - trials.scores(runs)) / trials.clear_gain[groups]
        )
    return lag


def is_hopeless(lag: np.ndarray, runs: Runs, leader: Leader | None) -> np.ndarray:
    """The model that comes next after the leader never is: one move may show a cluster that all its starts missed."""
    is_far = leader is not None and runs.shape.n_components > leader.n_components + 1
    return (lag > constants.HOPELESS) & is_far


def is_outrun(lag: np.ndarray) -> np.ndarray:
    """Whether each run is so far behind that it may stop as those on a sample do."""
    return lag > constants.HOPELESS / 3
