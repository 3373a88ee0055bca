"""Making moves for as long as they pay."""

import numpy as np

from ...core.run import TOLERANCE
from .. import constants
from ..runs import Runs
from .budget import Budget
from .moves import Moves
from .trials import Trials


def improve(
    trials: Trials,
    budget: Budget,
    runs: Runs,
    least_promise: np.ndarray | float = -np.inf,
    margin: np.ndarray | float = 0.0,
    only_idle: bool = False,
) -> np.ndarray:
    """Make moves that raise a run's score by more than the `margin`, until none that is left promises much.

    There is at most one run for each group, in order, and the limits may differ by group. Returns which runs changed.
    """
    problem, k, has_moved = trials.problem, runs.shape.n_weights, np.zeros(len(runs), bool)
    margin = np.maximum(margin, 2 * problem.stops(trials.sample, trials.steps.is_outrun)[:, TOLERANCE])[runs.groups]
    worthwhile = np.maximum(margin, trials.chance_gain[runs.groups])  # no promise is more exact than chance
    least_promise, turns_left = np.full(problem.n_groups, least_promise)[runs.groups], np.full(len(runs), 2 + k)
    going, moves = np.arange(len(runs) if k > 1 else 0), None
    while going.size:
        moves, groups = Moves(trials, runs[going], only_idle, moves), runs.groups[going]
        is_trying, goes_on = np.ones(len(going), bool), np.zeros(len(going), bool)
        while is_trying.any():
            has_time, counts = budget.left[groups] > 0, budget.affordable(trials, 1, constants.MOST_MOVES)[groups]
            least = np.maximum(least_promise[going], np.where(has_time, -np.inf, -worthwhile[going]))
            if (rivals := moves.take(counts * is_trying, least, worthwhile[going] / 4)) is None:
                break
            rivals, gains = _best_rivals(trials, budget, rivals, runs), np.full(len(going), -np.inf)
            tried = groups.searchsorted(rivals.groups)
            gains[tried] = rivals.scores - runs.scores[going[tried]]
            is_won = gains > margin[going]
            runs[going[is_won]], has_moved[going[is_won]] = rivals[np.flatnonzero(is_won[tried])], True
            turns_left[going] -= is_trying * np.where(is_won | has_time, 1, 1 + k // 3)
            is_worthwhile = np.maximum(gains, moves.best_promises) > worthwhile[going]
            least_promise[going] = np.where(is_worthwhile | ~is_trying, least_promise[going], worthwhile[going])
            goes_on |= is_won
            is_trying &= np.isin(groups, rivals.groups) & ~is_won & is_worthwhile & (turns_left[going] > 0)
        going = going[goes_on & (turns_left[going] > 0)]
    return has_moved


def _best_rivals(trials: Trials, budget: Budget, rivals: Runs, runs: Runs) -> Runs:
    """Race them, and score each group's best. One that beats its group's run is finished."""
    counts = np.bincount(rivals.groups, minlength=trials.problem.n_groups)
    rivals = budget.narrow(trials, rivals, constants.SHORT_RUN, np.maximum(counts // constants.CULL, 1))
    rivals = budget.narrow(trials, rivals, constants.LONG_RUN, 1)
    is_better = trials.scores(rivals) > trials.scores(runs)[runs.groups.searchsorted(rivals.groups)]
    if is_better.any():
        n_passes = budget.last_passes(trials) * np.bincount(rivals.groups, is_better, len(counts))
        trials.scores(budget.run(trials, rivals, n_passes))
    return rivals
