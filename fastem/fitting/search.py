"""Choosing where the final run starts: many short runs on a small sample, then fewer on a larger one."""

import copy
from dataclasses import replace
from functools import partial

import numpy as np

from ..kernels.plan import Task
from ..kernels.rows import Rows
from ..model.covariance import from_diagonal, n_free_parameters
from ..model.expectation import PerRow
from ..model.parameters import assemble
from .climbing import Run, climb, new_runs
from .collapse import diagnose, judge, tamed
from .problem import STRATUM_ROWS
from .repair import Mergers, faults, repairs
from .sampling import Sample, draw
from .starts import Starts
from .steps import GuidedSteps, Steps

_MOST_STARTS, _MOST_REPAIRS = 24, 6
_SHORT, _LONG = 7, 20  # passes before the first and the second cull
_LLOYD_STEPS, _LLOYD_STEPS_IF_NAMED = 3, 30
# A search may take as long as this many passes over all rows, or this long on any data.
_BUDGET_PASSES, _BUDGET_NANOSECONDS = 8, 2e8
_STEP_NANOSECONDS = 150  # for each value of a model
_WIDE = 10  # from this many columns, full covariances overfit a sample


def _rarity(scores: PerRow, usual: float, cap: float, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The rows that score under the usual, by how far. The `cap` keeps one cluster from crowding out the next."""
    values = scores(rows)
    rare = np.flatnonzero(values < usual)
    excess = 1 + usual - values[rare]
    return rare, np.minimum(excess * excess * excess, cap)


class Search:
    def __init__(self, steps: Steps, init_params: str | None, most_passes: int) -> None:
        self.steps, self.init_params, self.most_passes = steps, init_params, most_passes
        self.problem = problem = steps.problem
        self.small = self.large = problem.sample
        n_rows = max(
            _BUDGET_PASSES * (problem.source.n_rows or 0), (300 if self.large.is_whole else 40) * len(self.large)
        )
        self._budget = max(_BUDGET_NANOSECONDS, n_rows * problem.row_nanoseconds)
        if len(self.large) > 2 * problem.small_size:
            self.small = draw(self.large.source, problem.small_size, problem.new_seed(), problem.policy)[0]
        if not self.small.is_whole and problem.shape.n_components > 1:
            self._add_rare_rows()

    def _diagonal(self) -> "Search | None":
        """The same search with diagonal covariances, if those of the model are too many to judge on a sample."""
        shape = self.problem.shape
        if not shape.is_matrix or shape.is_shared or shape.n_features < _WIDE or shape.n_components == 1:
            return None
        search = copy.copy(self)
        search.problem = self.problem.reshaped(replace(shape, is_matrix=False))
        search.steps, search._budget = GuidedSteps(search.problem, None, True), self._budget / 3
        return search

    def _add_rare_rows(self) -> None:
        """A uniform sample misses a small far cluster, so look for the rows that a first fit cannot explain."""
        search, small, large = self._diagonal() or self, self.small, self.large
        problem = search.problem
        pilot = search._narrow(search._runs(small, 2, _LLOYD_STEPS), small, 4, 1)[0].best
        scores = PerRow(tamed(problem, pilot, diagnose(problem, pilot, small)), Task.SCORES, problem.policy)
        # A Gaussian's own tail totals about 0.2 for each row of the source, so a row at the cap is sure to be drawn.
        cap = max((problem.source.n_rows or 0) / STRATUM_ROWS, 100.0)
        rarity = partial(_rarity, scores, float(np.quantile(scores(large.source.rows), 0.01)), cap)
        if not large.is_whole:
            self.small = self.large = large.with_stratum(
                problem.source, STRATUM_ROWS, problem.new_seed(), problem.policy, rarity
            )
        if small is not large:
            self.small = small.with_stratum(
                self.large.source, STRATUM_ROWS // 4, problem.new_seed(), problem.policy, rarity
            )

    def _runs(
        self, sample: Sample, count: int, lloyd_steps: int, init_params: str | None = None, n_made: int = 0
    ) -> list[Run]:
        return new_runs(
            self.steps.start(Starts(self.problem, sample).make(count, init_params, lloyd_steps, n_made)), self.steps
        )

    def starts(self, count: int, n_made: int) -> list[Run]:
        """Runs that have not begun."""
        return self._runs(self.large, count, _LLOYD_STEPS_IF_NAMED, self.init_params, n_made)

    def _pass_nanoseconds(self, sample: Sample) -> float:
        reading = len(sample) * self.problem.row_nanoseconds * (1.0 if sample.is_whole else 0.5)
        return reading + _STEP_NANOSECONDS * self.problem.shape.n_values

    def _climb(self, runs: list[Run], sample: Sample, n_passes: int) -> None:
        before = sum(len(run.bounds) for run in runs)
        climb(
            runs, self.problem.estep(sample), self.steps, self.steps.tolerance(sample), min(n_passes, self.most_passes)
        )
        self._budget -= (sum(len(run.bounds) for run in runs) - before) * self._pass_nanoseconds(sample)

    def _narrow(self, runs: list[Run], sample: Sample, n_passes: int, n_kept: int) -> list[Run]:
        """The best few after `n_passes`, with runs that have met counted once."""
        self._climb(runs, sample, n_passes)
        if len(runs) == 1:
            return runs
        scores = judge(runs, self.steps, sample)
        order = np.argsort(-np.round(scores - scores.max(), 9), kind="stable")
        is_new = np.r_[True, ~(-np.diff(scores[order]) < 1e-7)]
        return [runs[m] for m in order[is_new][:n_kept]]

    def _affordable(self, sample: Sample, n_passes: int, fewest: int, most: int) -> int:
        """How many runs of `n_passes` the rest of the budget pays for."""
        return int(np.clip(self._budget / (n_passes * self._pass_nanoseconds(sample)), fewest, most))

    def _race(self) -> Run:
        """The best run on the large sample."""
        small, large, shape, diagonal = self.small, self.large, self.problem.shape, self._diagonal()
        count = (
            self._affordable(small, 50, 6, _MOST_STARTS) if diagonal is None else self._affordable(small, 300, 3, 12)
        )
        runs = self._runs(small, count if shape.n_components > 1 else 1, _LLOYD_STEPS, self.init_params)
        if small is large:
            runs = self._narrow(self._narrow(runs, small, _SHORT, max(count // 3, 2)), small, _LONG, max(count // 6, 2))
        else:
            n_kept = self._affordable(large, 30, 2, 8) if diagonal is None else self._affordable(large, 100, 1, 4)
            runs = self._narrow(self._narrow(runs, small, _SHORT, max(count // 3, n_kept)), small, 2 * _SHORT, n_kept)
            runs = [run.moved(len(small)) for run in runs]
        if diagonal is not None:
            allowed, found = diagonal._budget, diagonal._race().best
            self._budget -= allowed - diagonal._budget
            runs += new_runs(
                assemble(shape, found.weights, found.means, from_diagonal(shape, found.variances)), self.steps
            )
        if small is not large:
            runs = self._narrow(runs, large, _SHORT, self._affordable(large, 50, 1, 3))
        (run,) = self._narrow(runs, large, self.most_passes if large.is_whole else _LONG, 1)
        return self.improved(run, always=shape.n_components > 2) if self.steps.can_collapse else run

    def best(self) -> Run:
        """The run to finish on all rows."""
        run = self._race()
        return run if self.large.is_whole else run.moved(len(self.large))

    def improved(self, run: Run, always: bool) -> Run:
        """Repair a run on the large sample for as long as that pays. Unless `always`, only a faulty run is touched."""
        problem, sample, k = self.problem, self.large, self.problem.shape.n_components
        noise = np.sqrt(n_free_parameters(problem.shape)) / len(sample)
        margin = 2e-4 if sample.is_whole else noise
        for _ in range(2 + k // 2 if k > 1 else 0):
            mergers, flaws = Mergers(run.best), diagnose(problem, run.best, sample)
            faulty = faults(run.best, flaws, mergers)
            if not (always or faulty.any()):
                break
            # After a diagonal search, which made its own repairs, only a clear promise is worth the cost.
            count = self._affordable(sample, 2 * _SHORT, 3, _MOST_REPAIRS)
            is_choosy = count < _MOST_REPAIRS and not faulty.any() and self._diagonal() is not None
            starts = repairs(problem, sample, run.best, faulty, mergers, count, 2 * noise if is_choosy else -np.inf)
            if starts is None:
                break
            rivals = self._narrow(new_runs(starts, self.steps), sample, _SHORT, count // 3)
            (rival,) = self._narrow(rivals, sample, _LONG, 1)
            if sample.is_whole and np.diff(judge([run, rival], self.steps, sample)) > 0:
                self._climb([rival], sample, self.most_passes)
            gain = np.diff(judge([run, rival], self.steps, sample))[0]
            run = rival if gain > (0.0 if flaws.stray.any() else min(margin, noise)) else run
            if not gain > margin:
                break
            margin *= 1.5 if self._budget < 0 else 1.0
        return run
