"""The search: many short runs on a small sample, fewer on a large one, and then moves for as long as they pay."""

from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from ...core.run import TOLERANCE
from ...core.tasks import Task
from ...model.batch import stacked
from ...model.moments import BatchMoments
from ...model.parameters import Parameters
from .. import constants
from ..problem import row_work
from ..runs import Runs, leaders
from ..sampling import Sample
from ..steps.quasi_newton import default_steps
from ..steps.textbook import Steps
from . import samples
from .mergers import Mergers
from .moves import Moves
from .starts import VARIED, Kinds, Starts
from .trials import Trials, is_wide

_STEP_WORK = 150  # for each value of a model


def new_search(steps: Steps, init_params: str | None, most_passes: int, is_scikit_learns: bool) -> "Search":
    """Draw the samples, and set the budget. A literal search makes scikit-learn's starts."""
    problem = steps.problem
    most = np.full(1, np.inf) if is_scikit_learns else samples.heaviest_rows(problem)
    budget = constants.LEAST_BUDGET + constants.BUDGET_PASSES * problem.count.n_rows * row_work(problem.shape)
    kinds = VARIED if init_params is None else [(init_params, "raw" if is_scikit_learns else "standard")]

    def on(small: Sample, large: Sample) -> Search:
        lighter = samples.capped(large, most)
        small = lighter if small is large else samples.capped(small, most)
        return Search(steps, small, lighter, kinds, most_passes, budget.copy())

    small, large = samples.plain_samples(problem)
    is_all_seen = small is large and problem.sample.is_whole
    if is_all_seen or (is_scikit_learns and init_params) or problem.shape.n_components == 1:
        return on(small, large)
    pilot = on(small, large).pilot()
    search = on(*samples.with_rare_rows(problem, small, large, pilot))
    search.first_start = pilot if init_params is None else None
    return search


class Search:
    """Finds each group's best run on the `large` sample. Each has a budget, in the units of `row_work`."""

    def __init__(
        self, steps: Steps, small: Sample, large: Sample, kinds: Kinds, most_passes: int, budget: np.ndarray
    ) -> None:
        self.problem, self.kinds, self.most_passes, self._budget = steps.problem, kinds, most_passes, budget
        self.small_sample, self.large_sample = small, large
        self.first_start: Parameters | None = None  # a pilot, which saves making start number zero again
        self.large = Trials(steps, large)
        self.small = self.large if small is large else Trials(steps, small)

    def _diagonal(self) -> "Search":
        """The same search with diagonal covariances, under which EM still moves rows when they are few."""
        problem = self.problem.reshaped(self.problem.shape.with_covariance("diag"))
        budget = constants.LEAST_BUDGET + constants.BUDGET_PASSES * problem.count.n_rows * row_work(problem.shape)
        large = replace(self.large_sample, is_whole=False)  # it only makes a start, so it need not be exact
        small = large if self.small is self.large else self.small_sample
        search = Search(default_steps(problem), small, large, self.kinds, self.most_passes, budget)
        search.first_start = self.first_start
        return search

    def pilot(self) -> Parameters:
        """A rough model of the bulk of the rows."""
        search = self._diagonal() if is_wide(self.problem.shape) else self
        trials, groups = search.small, self.problem.groups
        run = trials.started(Starts(trials, groups).make(VARIED, 0, 1, runs_kmeans=False))
        trials.run_em(run, min(constants.SHORT_RUN // 2, max(self.most_passes, 1)))
        return trials.assess(run).widened

    def starts(self, first: int, count: int) -> BatchMoments:
        """For runs that the user has counted."""
        return Starts(self.large, self.problem.groups).make(self.kinds, first, count)

    def _pass_work(self, trials: Trials) -> np.ndarray:
        assert trials.sample is not None
        reading = trials.sample.sizes * row_work(self.problem.shape) * (1.0 if trials.sample.is_whole else 0.5)
        return reading + _STEP_WORK * self.problem.shape.n_values

    def _affordable(self, trials: Trials, fewest: np.ndarray | int, most: np.ndarray | int) -> np.ndarray:
        """How many runs the rest of each group's budget pays for."""
        count = self._budget / (constants.PRICE_OF_A_RUN * self._pass_work(trials))
        return np.maximum(np.minimum(count, most), fewest).astype(int)

    def _run(self, trials: Trials, runs: Runs, n_passes: np.ndarray | int) -> Runs:
        before = runs.n_passes.copy()
        trials.run_em(runs, np.minimum(n_passes, self.most_passes))
        self._budget -= np.bincount(runs.groups, runs.n_passes - before, len(self._budget)) * self._pass_work(trials)
        return runs

    def _narrow(self, trials: Trials, runs: Runs, n_passes: np.ndarray | int, n_kept: np.ndarray | int) -> Runs:
        """Each group's best few after `n_passes`, with runs that have met counted once."""
        if len(runs) == 1 or (runs.groups[1:] > runs.groups[:-1]).all():
            return self._run(trials, runs, n_passes)
        # Without the budget for them all, the first few passes must tell them apart.
        price = 2 * np.bincount(runs.groups, minlength=len(self._budget)) * self._pass_work(trials)
        self._run(trials, runs, np.minimum(n_passes, np.maximum(self._budget // price, constants.SHORT_RUN // 2)))
        return runs[leaders(runs.groups, trials.scores(runs), n_kept)]

    def best(self, to_beat: np.ndarray | None = None) -> Runs:
        """A group that is far from the score that it has `to_beat` is given up early."""
        shape, large, groups = self.problem.shape, self.large, self.problem.groups
        if shape.n_components == 1:
            return large.started(large.moments_of(np.zeros(self.large_sample.shares.shape, int), groups))
        if not is_wide(shape):
            return self._race(groups, to_beat=to_beat if self.small_sample.is_whole else None)
        diagonal = self._diagonal()
        mixtures = diagonal._race(groups)
        runs = self._partitioned_by(mixtures.best)
        is_plain = Mergers(large.assess(runs).widened).have_distinct_means(large.n_rows).all(axis=1)
        if (hard := np.flatnonzero(~is_plain)).size:
            runs[hard] = self._race_wide(hard, diagonal._cheap_models(mixtures[hard]))
        return runs

    def _partitioned_by(self, models: Parameters) -> Runs:
        """Runs from the labels of models that may have another covariance type. Equal labellings count once."""
        labels, k = self.large.estep.per_row(models, Task.LABELS), models.shape.n_components
        marks = np.arange(labels.shape[1]) ** 1.5 * (self.large_sample.shares[models.groups] > 0)
        sums = np.bincount((labels + k * np.arange(len(labels))[:, None]).ravel(), marks.ravel(), k * len(labels))
        keys = np.c_[models.groups, np.sort(sums.reshape(-1, k), axis=1)]  # they ignore the order of the components
        new = np.sort(np.unique(keys, axis=0, return_index=True)[1])
        return self.large.started(self.large.moments_of(labels[new], models.groups[new]))

    def _cheap_models(self, mixtures: Runs) -> Parameters:
        """The best diagonal mixtures, and then k-means run to its end in two metrics."""
        if self.kinds is not VARIED:
            return mixtures.best
        starts, large, fits = Starts(self.small, mixtures.groups), self.large, []
        counts = self._affordable(self.small, constants.FEWEST_KMEANS, constants.MOST_STARTS // constants.CULL)
        for number, metric in enumerate(("extent", "standard"), 1):
            seeds = starts.seeds([("kmeans", metric)], number * constants.MOST_STARTS, counts[mixtures.groups])
            borrowed = seeds[seeds.groups.searchsorted(mixtures.groups)]
            borrowed.means[:] = mixtures.best.means  # k-means has no moves, so it borrows the mixture's repairs
            fits.append(starts.best_kmeans(stacked([seeds, borrowed])))
        runs = large.started(large.estep.moments(stacked(fits), Task.HARD_MOMENTS))
        return stacked([self._narrow(large, mixtures + runs, constants.SHORT_RUN, 1).best, *fits])

    def _race_wide(self, groups: np.ndarray, cheap_models: Parameters) -> Runs:
        shape, large, runs = self.problem.shape, self.large, self._partitioned_by(cheap_models)
        if not large.is_starved:
            return self._race(groups, runs)
        if len(runs) == len(groups):
            return runs
        scores = large.scores(runs).copy()
        # The mixtures' labels were tuned to as many variances.
        scores[: len(groups)] -= shape.n_components * shape.n_features / large.n_rows[groups]
        return runs[leaders(runs.groups, scores, 1)]

    def _racers(self, groups: np.ndarray, first: np.ndarray, counts: np.ndarray) -> Runs:
        """New starts, after a short run on the small sample."""
        small, made = self.small, []
        if self.first_start is not None and not first[0]:
            made, first, counts = [Runs.new(self.first_start, small.steps)], first + 1, counts - 1
        if counts.any():
            starts = Starts(small, groups).make(self.kinds, first[groups], counts[groups], self.kinds is not VARIED)
            made.append(small.started(starts))
        return self._run(small, reduce(add, made), constants.SHORT_RUN)

    def _agree(self, runs: Runs) -> np.ndarray:
        """For each group, whether most of its runs have met at the best score, and not one alone."""
        scores, n_groups = self.small.scores(runs), self.problem.n_groups
        best = np.full(n_groups, -np.inf)
        np.maximum.at(best, runs.groups, scores)
        least = best - np.maximum(constants.AGREEMENT / self.small.n_rows, 2 * self.small.stops[:, TOLERANCE])
        n_agreeing = np.bincount(runs.groups, scores >= least[runs.groups], n_groups)
        return (n_agreeing > 1) & (2 * n_agreeing > np.bincount(runs.groups, minlength=n_groups))

    def _lag(self, runs: Runs, to_beat: np.ndarray) -> np.ndarray:
        """How far each run is behind, in units of what BIC asks of one more component."""
        return (to_beat[runs.groups] - self.small.scores(runs)) / self.clear_gain[runs.groups]

    def _race(self, groups: np.ndarray, entrants: Runs | None = None, to_beat: np.ndarray | None = None) -> Runs:
        """New starts race on the small sample, and the best of them join any `entrants` on the large one.

        A group gets as many starts as it turns out to need.
        """
        small, large, short, n_groups = self.small, self.large, constants.SHORT_RUN, self.problem.n_groups
        is_open, agree = np.zeros((2, n_groups), bool)
        is_open[groups] = True
        # Entrants stand in for the first few kinds of start.
        first = np.full(n_groups, 0 if entrants is None else constants.FIRST_STARTS)
        to_beat = np.full(n_groups, -np.inf) if to_beat is None else to_beat
        counts = self._affordable(small, 1, constants.FIRST_STARTS * np.where(to_beat > -np.inf, 2, 1))
        racers, lag = self._racers(groups, first, counts), np.zeros(n_groups)
        if entrants is None:
            agree = self._agree(racers)
            best = racers[leaders(racers.groups, racers.scores, 1)]
            lag[groups] = self._lag(best, to_beat)
            is_open &= lag < constants.HOPELESS
            if (agree & is_open).any():
                is_open[groups] &= ~(agree[groups] & small.are_apart(best))
            agree |= lag > 0
            racers = racers if is_open.any() else best
        fewest = constants.FIRST_STARTS * (entrants is None and self.problem.shape.row_length > 1)
        most = np.where(agree, 2 * constants.FIRST_STARTS, constants.MOST_STARTS)
        more = is_open * self._affordable(small, np.maximum(2 * fewest - counts, 0), most - counts)
        if more.any():
            racers += self._racers(np.flatnonzero(more), first + counts, more)
            agree = np.where(more > 0, self._agree(racers), agree)
        runs = self._narrow(small, racers, short, np.where(agree, 1, np.maximum((counts + more) // constants.CULL, 2)))
        if small is not large:
            runs = self._narrow(small, runs, 2 * short, self._affordable(large, 1, constants.MOST_STARTS))
            runs = runs.moved(small.n_rows, large.steps)
        runs = runs if entrants is None else runs + entrants
        runs = self._narrow(large, runs, constants.LONG_RUN if small is large else short, self._affordable(large, 1, 2))
        if lag.max() > 0:
            lag[groups] = self._lag(runs := self._narrow(large, runs, 0, 1), to_beat)
            self.problem.is_outrun = lag > constants.HOPELESS / 3
            large.stops = large.steps.stops(large.sample, 0)
        runs = self._narrow(large, runs, self._last_passes, 1)
        if (unsettled := np.flatnonzero(is_open[groups])).size:
            # Moves that promise a loss are worth a try only where the starts have shown many optima.
            least = np.where(lag > 0, lag * self.clear_gain / 2, -self._chance_gain)
            self.improve(some := runs[unsettled], np.where(agree | is_wide(self.problem.shape), least, -np.inf))
            runs[unsettled] = some
        return runs

    @property
    def _last_passes(self) -> int:
        """A run on all the rows may as well be finished."""
        return self.most_passes if self.large_sample.is_whole else constants.LONG_RUN

    @property
    def clear_gain(self) -> np.ndarray:
        """What BIC asks of one more component, for each row."""
        shape, n_rows = self.problem.shape, self.large.n_rows
        return 0.5 * shape.n_parameters / shape.n_components * np.log(n_rows) / n_rows

    @property
    def _chance_gain(self) -> np.ndarray:
        """About what one more component gains by chance, for each row. No promise is more exact than this."""
        return self.problem.shape.n_parameters / self.problem.shape.n_components / self.problem.n_effective

    def improve(
        self,
        runs: Runs,
        least_promise: np.ndarray | float = -np.inf,
        margin: np.ndarray | float = 0.0,
        only_idle: bool = False,
    ) -> np.ndarray:
        """Make moves that raise a run's score by more than the `margin`, until none that is left promises much.

        There is at most one run for each group, in order. Returns which of them have changed.
        """
        trials, shape, has_moved = self.large, self.problem.shape, np.zeros(len(runs), bool)
        margin = np.maximum(margin, 2 * self.problem.stops(self.large_sample)[:, TOLERANCE])
        worthwhile = np.maximum(margin, self._chance_gain)
        least_promise = np.full(self.problem.n_groups, least_promise)
        turns_left = np.full(self.problem.n_groups, 2 + shape.n_components)
        going, moves = np.arange(len(runs) if shape.n_components > 1 else 0), None
        while going.size:
            moves, groups = Moves(trials, runs[going], only_idle, moves), runs.groups[going]
            is_trying, goes_on = np.ones(len(going), bool), np.zeros(len(going), bool)
            while is_trying.any():
                has_time = self._budget > 0
                counts = self._affordable(trials, 1, constants.MOST_MOVES)
                least = np.where(
                    has_time, least_promise, np.maximum(least_promise, -worthwhile)
                )  # no long shots without time
                if (rivals := moves.take(counts[groups] * is_trying, least[groups], worthwhile[groups] / 4)) is None:
                    break
                gains, rivals = np.zeros(len(going)), self._best_rivals(rivals, runs)
                tried = groups.searchsorted(rivals.groups)
                gains[tried] = rivals.scores - runs.scores[going[tried]]
                is_won = gains > margin[groups]
                runs[going[is_won]], has_moved[going[is_won]] = rivals[np.flatnonzero(is_won[tried])], True
                turns_left[groups] -= is_trying * np.where(is_won | has_time[groups], 1, 1 + shape.n_components // 3)
                is_worthwhile = (np.maximum(gains, moves.best_promises) > worthwhile[groups]) & (turns_left[groups] > 0)
                goes_on |= is_won & (turns_left[groups] > 0)
                least_promise[groups] = np.where(is_worthwhile, least_promise[groups], worthwhile[groups])
                is_trying &= np.isin(groups, rivals.groups) & ~is_won & is_worthwhile
            going = going[goes_on]
        return has_moved

    def _best_rivals(self, rivals: Runs, runs: Runs) -> Runs:
        """Race them, and score each group's best. One that beats its group's run is finished."""
        trials, counts = self.large, np.bincount(rivals.groups, minlength=self.problem.n_groups)
        rivals = self._narrow(trials, rivals, constants.SHORT_RUN, np.maximum(counts // constants.CULL, 1))
        rivals = self._narrow(trials, rivals, constants.LONG_RUN, 1)
        is_better = trials.scores(rivals) > trials.scores(runs)[runs.groups.searchsorted(rivals.groups)]
        trials.scores(self._run(trials, rivals, self._last_passes * np.bincount(rivals.groups, is_better, len(counts))))
        return rivals
