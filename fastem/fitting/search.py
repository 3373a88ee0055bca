"""Choosing where the final run starts: many short runs on a small sample, then fewer on a larger one."""

from functools import partial

import numpy as np

from ..kernels.plan import Task, plan_for
from ..kernels.rows import Rows
from ..model.covariance import n_free_parameters
from ..model.expectation import PerRow
from .climbing import Run, climb, new_runs
from .collapse import diagnose, judge, tamed
from .problem import STRATUM_ROWS, Problem
from .repair import Mergers, faults, repairs
from .sampling import Importance, Sample, draw
from .starts import Starts
from .steps import Steps

_MOST_STARTS, _FEWEST_STARTS = 24, 6
_FREE_NANOSECONDS = 4e7  # a search this short is affordable on any data
T = dict(first=8, second=20, third=20, trial=12, final=4, repair_k=3, lloyd=3, n_rep=6)


def _rarity(scores: PerRow, usual: float, rows: Rows) -> np.ndarray:
    """Zero for ordinary rows. It is capped, so that the farthest cluster does not crowd out the next."""
    importance = usual - scores(rows)
    rare = np.flatnonzero(importance > 0)
    values = (1 + np.minimum(importance[rare], 50.0)) ** 3
    importance.fill(0.0)
    importance[rare] = values
    return importance


class Search:
    def __init__(self, steps: Steps, init_params: str | None, most_passes: int) -> None:
        self.steps, self.problem, self.init_params, self.most_passes = steps, steps.problem, init_params, most_passes
        self.small = self.large = self.problem.sample
        problem = self.problem
        if len(self.large) > 2 * problem.small_size:
            self.small = draw(self.large.source, problem.small_size, problem.new_seed(), problem.policy)[0]
        if not self.small.is_whole and problem.shape.n_components > 1:
            self._add_rare_rows()

    def _add_rare_rows(self) -> None:
        """A uniform sample misses a small far cluster, so look for the rows that a first fit cannot explain."""
        problem = self.problem
        pilot = self._narrow(self._runs(self.small, 2, None, T["lloyd"]), self.small, 4, 1)[0].best
        scores = PerRow(tamed(problem, pilot, diagnose(problem, pilot, self.small)), Task.SCORES, problem.policy)
        rarity: Importance = partial(_rarity, scores, float(np.quantile(scores(self.large.source.rows), 0.01)))
        is_one = self.small is self.large
        if not self.large.is_whole:
            self.large = self.large.with_stratum(
                problem.source, STRATUM_ROWS, problem.new_seed(), problem.policy, rarity
            )
        size, seed = STRATUM_ROWS // 4, problem.new_seed()
        self.small = (
            self.large if is_one else self.small.with_stratum(self.large.source, size, seed, problem.policy, rarity)
        )

    def _runs(self, sample: Sample, count: int, init_params: str | None, lloyd_steps: int) -> list[Run]:
        return new_runs(
            self.steps.start(Starts(self.problem, sample).make(count, init_params, lloyd_steps)), self.steps
        )

    def starts(self, count: int) -> list[Run]:
        """Runs that have not begun."""
        return self._runs(self.large, count, self.init_params, 30)

    def _narrow(self, runs: list[Run], sample: Sample, n_passes: int, n_kept: int) -> list[Run]:
        """The best few after `n_passes`, with runs that have met counted once."""
        climb(
            runs, self.problem.estep(sample), self.steps, self.steps.tolerance(sample), min(n_passes, self.most_passes)
        )
        if len(runs) == 1:
            return runs
        scores = judge(runs, self.steps, sample)
        order = np.argsort(-np.round(scores - scores.max(), 9), kind="stable")
        is_new = np.r_[True, ~(-np.diff(scores[order]) < 1e-7)]
        return [runs[m] for m in order[is_new][:n_kept]]

    def _n_starts(self) -> int:
        problem = self.problem
        if problem.shape.n_components == 1:
            return 1
        row_nanoseconds = plan_for(problem.shape, Task.MOMENTS, 8, False).row_nanoseconds
        affordable_rows = max(_FREE_NANOSECONDS / row_nanoseconds, 4 * (problem.source.n_rows or 0))
        return int(np.clip(affordable_rows / (20 * len(self.small)), _FEWEST_STARTS, _MOST_STARTS))

    def best(self) -> Run:
        count, small, large = self._n_starts(), self.small, self.large
        runs = self._narrow(
            self._runs(small, count, self.init_params, T["lloyd"]), small, T["first"], max(count // 3, 3)
        )
        runs = self._narrow(runs, small, T["second"], max(count // 6, 2))
        if small is not large:
            runs = self._narrow([run.moved() for run in runs], large, T["trial"], 1)
        (run,) = self._narrow(runs, large, self.most_passes if large.is_whole else T["third"], 1)
        if self.steps.can_collapse:
            run = improved(self.steps, run, large, self.most_passes, self.problem.shape.n_components >= T["repair_k"])
        return run if large.is_whole else run.moved()


def improved(steps: Steps, run: Run, sample: Sample, most_passes: int, always: bool) -> Run:
    """Repair a run on a sample for as long as that pays. Unless `always`, only a faulty run is touched."""
    problem, estep, tolerance = steps.problem, steps.problem.estep(sample), steps.tolerance(sample)
    margin = 2 * tolerance if sample.is_whole else np.sqrt(n_free_parameters(problem.shape)) / len(sample)
    score = None
    for _ in range(2 + problem.shape.n_components // 2 if problem.shape.n_components > 1 else 0):
        mergers = Mergers(run.best)
        faulty = faults(run.best, diagnose(problem, run.best, sample), mergers)
        starts = repairs(problem, sample, run.best, faulty, mergers, T["n_rep"]) if always or faulty.any() else None
        if starts is None:
            break
        if score is None:
            score = judge([run], steps, sample)[0]
        rivals = new_runs(starts, steps)
        for n_passes, n_kept in (T["trial"] // 2, 2), (T["trial"] * 2, 1):
            climb(rivals, estep, steps, tolerance, min(n_passes, most_passes))
            scores = judge(rivals, steps, sample)
            rivals = [rivals[m] for m in np.argsort(-np.round(scores - score, 9), kind="stable")[:n_kept]]
        if not scores.max() > score + margin:
            break
        if sample.is_whole:
            climb(rivals, estep, steps, tolerance, most_passes)
        if not (new_score := judge(rivals, steps, sample)[0]) > score + margin:
            break
        run, score = rivals[0], new_score
    return run
