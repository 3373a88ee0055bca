"""The race: many short runs on a small sample, fewer on a large one, and then moves.

A group gets as much of this as it turns out to need. Where its first starts agree, that is very little.
"""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from ...model.parameters import Parameters
from .. import constants
from ..runs import Runs
from .budget import Budget
from .improving import improve
from .leader import Leader, is_hopeless, is_outrun, lag_of
from .starts import VARIED, Kinds, Starts
from .trials import Trials

_HALF, _MOST, _ALL = 0.5, 0.6, 1.0  # shares of the runs that must agree


@dataclass
class Race:
    """Finds each group's best run on the `large` sample, which may be the `small` one too."""

    small: Trials
    large: Trials
    kinds: Kinds
    budget: Budget
    pilot: Parameters | None = None  # start number zero, if it has been made already

    def first_racers(self, groups: np.ndarray, has_leader: bool = False) -> Runs:
        """The few that show whether a problem is easy, or hopeless."""
        counts = self.budget.affordable(self.small, 1, constants.FIRST_STARTS * (1 + has_leader))
        return self.racers(groups, np.zeros_like(counts), counts)

    def winners(self, racers: Runs, leader: Leader | None = None) -> Runs:
        """For the groups of these first racers. One that is far behind its `leader` is given up early."""
        small, budget, few = self.small, self.budget, constants.FIRST_STARTS
        counts = np.bincount(racers.groups, minlength=small.problem.n_groups)
        groups = np.flatnonzero(counts)
        agree, best = small.agree(racers, _MOST), small.best_of(racers, 1)
        lag, is_open = lag_of(best, small, leader), np.zeros_like(agree)
        is_open[groups] = True
        if agree.any():
            is_open[groups] = ~(agree[groups] & small.are_apart(best))
        if not (needs_starts := is_open & ~is_hopeless(lag, best, leader)).any():
            return self.finals(best, is_open, agree | (lag > 0), leader)

        agree |= lag > 0
        fewest = 2 * few - counts if small.problem.shape.row_length > 1 else 0  # these look for tilted clusters
        more = needs_starts * budget.affordable(small, fewest, np.where(agree, 2 * few, constants.MOST_STARTS) - counts)
        if more.any():
            racers += self.racers(np.flatnonzero(more), counts, more)
            agree &= (lag > 0) | small.agree(racers, _HALF)
        n_kept = np.where(agree, 1, np.maximum((counts + more) // constants.CULL, 2))
        return self.finals(small.best_of(racers, n_kept), is_open, agree, leader)

    def racers(self, groups: np.ndarray, first: np.ndarray, counts: np.ndarray) -> Runs:
        """For each of these groups, its count of starts from number `first` on, after a short run."""
        small, made = self.small, []
        if self.pilot is not None and not first[0]:
            made, first, counts = [Runs.new(self.pilot, small.steps)], first + 1, counts - 1
        if counts.any():
            starts = Starts(small, groups).make(self.kinds, first[groups], counts[groups], self.kinds is not VARIED)
            made.append(small.started(starts))
        return self.budget.run(small, reduce(add, made), constants.SHORT_RUN)

    def finals(
        self, runs: Runs, is_open: np.ndarray, agree: np.ndarray, leader: Leader | None, entrants: Runs | None = None
    ) -> Runs:
        """The best of the runs and of any `entrants` on the large sample, after moves where its group `is_open`."""
        small, large, budget, short = self.small, self.large, self.budget, constants.SHORT_RUN
        if small is not large:
            agree = agree | small.agree(budget.race(small, runs, 2 * short), _ALL)
            runs = small.best_of(runs, np.where(agree, 1, budget.affordable(large, 1, constants.MOST_STARTS)))
            runs = runs.moved(small.n_rows, large.steps)
        runs = runs if entrants is None else runs + entrants
        agree = agree | large.agree(budget.race(large, runs, constants.LONG_RUN if small is large else short), _ALL)
        runs = large.best_of(runs, np.where(agree, 1, budget.affordable(large, 1, 2)))
        lag = lag_of(runs if leader is None else large.best_of(runs, 1), large, leader)
        if leader is not None:
            self.large = large = large.outrun(is_outrun(lag))
        runs = budget.narrow(large, runs, budget.last_passes(large), 1)
        if (unsettled := np.flatnonzero((is_open & ~is_hopeless(lag, runs, leader))[runs.groups])).size:
            # Moves that promise a loss are worth a try only where the starts have shown many optima.
            least = np.where(lag > 0, lag * large.clear_gain / 2, np.where(agree, -large.chance_gain / 2, -np.inf))
            improve(large, budget, some := runs[unsettled], least)
            runs[unsettled] = some
        return runs
