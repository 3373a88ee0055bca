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
from .starts import VARIED, Kinds, Starts
from .trials import Trials


@dataclass
class Race:
    """Finds each group's best run on the `large` sample, which may be the `small` one too."""

    small: Trials
    large: Trials
    kinds: Kinds
    budget: Budget
    pilot: Parameters | None = None  # start number zero, if it has been made already

    def winners(self, groups: np.ndarray, to_beat: np.ndarray | None = None) -> Runs:
        """A group that is far from the score that it has `to_beat` is given up early."""
        small, budget, few = self.small, self.budget, constants.FIRST_STARTS
        to_beat = np.full(small.problem.n_groups, -np.inf) if to_beat is None else to_beat
        counts = budget.affordable(small, 1, np.where(to_beat > -np.inf, 2 * few, few))
        racers = self.racers(groups, np.zeros_like(counts), counts)
        agree, best = small.agree(racers, 0.6), small.best_of(racers, 1)
        lag, is_open = self._lag(best, to_beat), np.zeros_like(agree)
        is_open[groups] = (lag < constants.HOPELESS)[groups]
        if (agree & is_open).any():
            is_open[groups] &= ~(agree[groups] & small.are_apart(best))
        if not is_open.any():
            return self.finals(best, is_open, agree, to_beat)

        agree |= lag > 0
        fewest = 2 * few - counts if small.problem.shape.row_length > 1 else 0  # these look for tilted clusters
        more = is_open * budget.affordable(small, fewest, np.where(agree, 2 * few, constants.MOST_STARTS) - counts)
        if more.any():
            racers += self.racers(np.flatnonzero(more), counts, more)
            agree &= (lag > 0) | small.agree(racers, 0.5)
        n_kept = np.where(agree, 1, np.maximum((counts + more) // constants.CULL, 2))
        return self.finals(small.best_of(racers, n_kept), is_open, agree, to_beat)

    def racers(self, groups: np.ndarray, first: np.ndarray, counts: np.ndarray) -> Runs:
        """For each of these groups, its count of starts from number `first` on, after a short run."""
        small, made = self.small, []
        if self.pilot is not None and not first[0]:
            made, first, counts = [Runs.new(self.pilot, small.steps)], first + 1, counts - 1
        if counts.any():
            starts = Starts(small, groups).make(self.kinds, first[groups], counts[groups], self.kinds is not VARIED)
            made.append(small.started(starts))
        return self.budget.run(small, reduce(add, made), constants.SHORT_RUN)

    def _lag(self, runs: Runs, to_beat: np.ndarray) -> np.ndarray:
        """How far each group's run is behind, in units of what BIC asks of one more component."""
        lag = np.full(len(to_beat), -np.inf)
        if (to_beat > -np.inf).any():
            lag[runs.groups] = (to_beat[runs.groups] - self.small.scores(runs)) / self.small.clear_gain[runs.groups]
        return lag

    def finals(
        self, runs: Runs, is_open: np.ndarray, agree: np.ndarray, to_beat: np.ndarray, entrants: Runs | None = None
    ) -> Runs:
        """The best of the runs and of any `entrants` on the large sample, after moves where its group `is_open`."""
        small, large, budget, short = self.small, self.large, self.budget, constants.SHORT_RUN
        if small is not large:
            agree = agree | small.agree(budget.race(small, runs, 2 * short), 1.0)
            runs = small.best_of(runs, np.where(agree, 1, budget.affordable(large, 1, constants.MOST_STARTS)))
            runs = runs.moved(small.n_rows, large.steps)
        runs = runs if entrants is None else runs + entrants
        agree = agree | large.agree(budget.race(large, runs, constants.LONG_RUN if small is large else short), 1.0)
        runs = large.best_of(runs, np.where(agree, 1, budget.affordable(large, 1, 2)))
        if (to_beat > -np.inf).any():
            lag = self._lag(large.best_of(runs, 1), to_beat)
            large.problem.is_outrun = lag > constants.HOPELESS / 3
            large.stops = large.steps.stops(large.sample, 0)
        else:
            lag = to_beat
        runs = budget.narrow(large, runs, budget.last_passes(large), 1)
        if (unsettled := np.flatnonzero(is_open[runs.groups])).size:
            # Moves that promise a loss are worth a try only where the starts have shown many optima.
            least = np.where(lag > 0, lag * large.clear_gain / 2, np.where(agree, -large.chance_gain / 2, -np.inf))
            improve(large, budget, some := runs[unsettled], least)
            runs[unsettled] = some
        return runs
