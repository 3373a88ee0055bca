"""The search: many short runs on a small sample, fewer on a large one, and then moves for as long as they pay."""

from dataclasses import replace

import numpy as np

from ...core.tasks import Task
from ...model.moments import BatchMoments
from ...model.parameters import Parameters
from .. import constants
from ..em import Run, stacked
from ..problem import row_work
from ..sampling import Sample
from ..steps.quasi_newton import default_steps
from ..steps.textbook import Steps
from . import samples
from .moves import Moves
from .starts import VARIED, Starts, varied
from .trials import Trials, is_wide

_STEP_WORK = 150  # for each value of a model


def new_search(steps: Steps, init_params: str | None, most_passes: int, is_scikit_learns: bool) -> "Search":
    """Draw the samples, and set the budget. A literal search makes scikit-learn's starts."""
    problem = steps.problem
    most = np.inf if is_scikit_learns else samples.heaviest_row(problem)
    budget = max(constants.LEAST_BUDGET, constants.BUDGET_PASSES * problem.count.n_rows * row_work(problem.shape))
    kinds = VARIED if init_params is None else [(init_params, "raw" if is_scikit_learns else "standard")]

    def on(small: Sample, large: Sample) -> Search:
        lighter = samples.capped(large, most)
        small = lighter if small is large else samples.capped(small, most)
        return Search(steps, small, lighter, kinds, most_passes, budget)

    small, large = samples.plain_samples(problem)
    if small.is_whole or (is_scikit_learns and init_params) or problem.shape.n_components == 1:
        return on(small, large)
    return on(*samples.with_rare_rows(problem, small, large, on(small, large).pilot()))


class Search:
    """Spends a budget, in the units of `row_work`, on finding the best run on the `large` sample."""

    def __init__(
        self, steps: Steps, small: Sample, large: Sample, kinds: list[tuple[str, str]], most_passes: int, budget: float
    ) -> None:
        self.problem, self.kinds, self.most_passes, self._budget = steps.problem, kinds, most_passes, budget
        self.small_sample, self.large_sample = small, large
        self.large = Trials(steps, large)
        self.small = self.large if small is large else Trials(steps, small)

    def _diagonal(self) -> "Search":
        """The same search with diagonal covariances, under which EM still moves rows when they are few."""
        problem = self.problem.reshaped(self.problem.shape.with_covariance("diag"))
        budget = max(constants.LEAST_BUDGET, self._budget / problem.shape.n_features)  # as its passes cost less
        large = replace(self.large_sample, is_whole=False)  # it only makes a start, so it need not be exact
        small = large if self.small is self.large else self.small_sample
        return Search(default_steps(problem), small, large, self.kinds, self.most_passes, budget)

    def pilot(self) -> Parameters:
        """A rough model of the bulk of the rows."""
        search = self._diagonal() if is_wide(self.problem.shape) else self
        trials = search.small
        runs = trials.started(Starts(trials).make(varied(2), runs_kmeans=False))
        return trials.assess(search._narrow(trials, runs, constants.SHORT_RUN // 2, 1)).widened

    def starts(self, count: int, n_made: int) -> BatchMoments:
        """For runs that the user has counted."""
        return Starts(self.large).make(varied(count, n_made, self.kinds))

    def _pass_work(self, trials: Trials) -> float:
        assert trials.sample is not None
        reading = len(trials.sample) * row_work(self.problem.shape) * (1.0 if trials.sample.is_whole else 0.5)
        return reading + _STEP_WORK * self.problem.shape.n_values

    def _affordable(self, trials: Trials, fewest: int, most: int) -> int:
        """How many runs the rest of the budget pays for."""
        return int(np.clip(self._budget / (constants.PRICE_OF_A_RUN * self._pass_work(trials)), fewest, most))

    def _narrow(self, trials: Trials, runs: list[Run], n_passes: int, n_kept: int) -> list[Run]:
        """The best few after `n_passes`, with runs that have met counted once."""
        before = sum(len(run.bounds) for run in runs)
        trials.run_em(runs, min(n_passes, self.most_passes))
        self._budget -= (sum(len(run.bounds) for run in runs) - before) * self._pass_work(trials)
        if len(runs) == 1:
            return runs
        scores = trials.scores(runs)
        order = np.argsort(-np.round(scores - scores.max(), 9), kind="stable")
        is_new = np.r_[True, ~(-np.diff(scores[order]) < 1e-7)]
        return [runs[m] for m in order[is_new][:n_kept]]

    def _cheap_models(self) -> list[Parameters]:
        """The best diagonal mixture, and then k-means run to its end in two metrics."""
        diagonal = self._diagonal()
        if self.kinds is not VARIED:
            return [diagonal._race([]).best]
        starts, large = Starts(diagonal.small), diagonal.large
        count = diagonal._affordable(
            diagonal.small, constants.FEWEST_STARTS // 2, constants.MOST_STARTS // constants.CULL
        )
        fits = [starts.best_kmeans(starts.seeds([("kmeans", metric)] * count)) for metric in ("extent", "standard")]
        mixture = diagonal._race(large.started(large.estep.moments(stacked(fits), Task.HARD_MOMENTS))).best
        pairs = [fit[[0, 0]] for fit in fits]
        for pair in pairs:
            pair.means[1] = mixture.means[0]  # k-means has no moves, so it borrows the mixture's repairs
        return [mixture, *map(starts.best_kmeans, pairs)]

    def best(self) -> Run:
        shape, large = self.problem.shape, self.large
        if not is_wide(shape):
            return self._race([])
        partitions = {}  # by a key that ignores the order of the components
        for model in self._cheap_models():
            labels = large.estep.per_row(model, Task.LABELS)
            partitions[np.sort(np.bincount(labels, np.arange(len(labels)) ** 1.5)).tobytes()] = labels
        runs = large.started(large.moments_of(np.array(list(partitions.values()))))
        if not large.is_starved:
            return self._race(runs)
        if len(runs) == 1:
            return runs[0]
        scores = large.scores(runs)
        scores[0] -= shape.n_components * shape.n_features / large.n_rows  # its labels were tuned to as many variances
        return runs[int(scores.argmax())]

    def _race(self, runs: list[Run]) -> Run:
        """New starts race on the small sample, and the best of them join the `runs` on the large one."""
        small, large, short = self.small, self.large, constants.SHORT_RUN
        count = self._affordable(small, max(constants.FEWEST_STARTS - 2 * len(runs), 1), constants.MOST_STARTS)
        kinds = varied(count if self.problem.shape.n_components > 1 else 1, len(runs), self.kinds)
        racers = small.started(Starts(small).make(kinds, runs_kmeans=self.kinds is not VARIED))
        racers = self._narrow(small, racers, short, max(count // constants.CULL, 2))
        if small is not large:
            racers = self._narrow(small, racers, 2 * short, self._affordable(large, 2, count))
            racers = [run.moved(int(small.n_rows), large.steps) for run in racers]
        runs = self._narrow(large, racers + runs, constants.LONG_RUN if small is large else short, 2)
        return self.improved(self._narrow(large, runs, self._last_passes, 1)[0])

    @property
    def _last_passes(self) -> int:
        """A run on all the rows may as well be finished."""
        return self.most_passes if self.large_sample.is_whole else constants.LONG_RUN

    @property
    def clear_gain(self) -> float:
        """What BIC asks of one more component, for each row."""
        shape, n_rows = self.problem.shape, self.large.n_rows
        return 0.5 * shape.n_parameters / shape.n_components * np.log(n_rows) / n_rows

    def improved(self, run: Run, only_idle: bool = False, margin: float = 0.0, least_promise: float = -np.inf) -> Run:
        """Make moves that raise the score by more than the `margin`, until none that is left promises much."""
        trials, shape = self.large, self.problem.shape
        if shape.n_components == 1:
            return run
        moves, margin = Moves(trials, only_idle), max(margin, 2 * self.problem.tolerance(self.large_sample))
        worthwhile = max(margin, shape.n_parameters / shape.n_components / self.problem.n_effective)
        moves.start_from(run)
        for _ in range(2 + shape.n_components):
            if self._budget < 0 or is_wide(shape):
                least_promise = max(least_promise, 0.0)  # there is no time for long shots
            if not (rivals := moves.take(constants.MOST_MOVES // (2 if self._budget < 0 else 1), least_promise)):
                break
            rivals = self._narrow(trials, rivals, constants.SHORT_RUN, max(len(rivals) // constants.CULL, 1))
            (rival,) = self._narrow(trials, rivals, constants.LONG_RUN, 1)
            if np.diff(trials.scores([run, rival]))[0] > 0:
                self._narrow(trials, [rival], self._last_passes, 1)
            if (gain := np.diff(trials.scores([run, rival]))[0]) > margin:
                moves.start_from(run := rival)
            if max(gain, moves.best_promise) <= worthwhile:
                break
        return run
