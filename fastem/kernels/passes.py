"""One pass of a batch of models over any number of chunks.

A pass starts on the cheapest code that may serve. When a tile refuses its rows, it moves on to the
code for gaps, or to float64 lanes, so complete and well-scaled data pays for neither.
"""

from typing import NamedTuple

import numpy as np

from .compiler import LONG_CALL_BYTES, interruptibly
from .finishing import finish
from .job import Job, aligned
from .panels import conditionals, prepare
from .plan import GIVEN_ASSIGNMENT, GRID, SUMMING, Task, panel_size, plan_for, sums_size
from .rows import Rows, address
from .shape import Shape, panel_offsets

_KEPT_PASSES, _KEPT_BYTES = 64, 16 << 20
_idle: dict[tuple[Shape, Task, int], "Pass"] = {}


class Policy(NamedTuple):
    n_threads: int | None = None
    takes_gaps: bool = True


class BadValue(Exception):
    """A value that no code can take. Its arguments are the row in the source, the column and the value."""


class _Lanes:
    """A pass's panels and running totals for one lane type."""

    def __init__(self, shape: Shape, task: Task, n_models: int, lane_bytes: int) -> None:
        self.shape, self.task, self.lane_bytes = shape, task, lane_bytes
        self.exact = aligned((n_models, panel_size(shape)), np.float64)
        self.panels = self.exact if lane_bytes == 8 else aligned(self.exact.shape, np.float32)
        self.totals = np.zeros((n_models, sums_size(shape, task)))
        self.constants = self.exact[:, panel_offsets(shape.sizes)[-1] + shape.n_components]
        self.conditionals: np.ndarray | None = None
        self.jobs: dict[bool, Job] = {}

    def load(self, models: np.ndarray, anchors: np.ndarray, skips: bool) -> bool:
        """Returns whether these lanes are accurate for the models."""
        single = self.lane_bytes == 4
        if not prepare.run(self.shape.sizes, models, anchors, single, skips, self.exact) and single:
            return False
        if single:
            with np.errstate(all="ignore"):
                self.panels[:] = self.exact
        self.totals.fill(0.0)
        self.conditionals = None
        if self.task in (Task.SCORES, Task.COMPONENT_SCORES):
            self.totals[:, 0] = self.constants
        return True

    def job(self, has_gaps: bool, models: np.ndarray) -> Job:
        if (job := self.jobs.get(has_gaps)) is None:
            plan = plan_for(self.shape, self.task, self.lane_bytes, has_gaps)
            job = self.jobs[has_gaps] = Job(plan, self.panels, self.totals)
        if has_gaps and self.conditionals is None:
            is_long = models.nbytes >= LONG_CALL_BYTES
            self.conditionals = interruptibly(self._conditionals, models) if is_long else self._conditionals(models)
            job.set(conditionals=address(self.conditionals), conditionals_size=self.conditionals.shape[1])
        return job

    def _conditionals(self, models: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return conditionals(self.shape, models, self.exact)


class Pass:
    """Use as `with Pass.over(...) as run`, and `run.add` each chunk."""

    def __init__(self, shape: Shape, task: Task, n_models: int) -> None:
        self._key, self.shape, self.task = (shape, task, n_models), shape, task
        self._lanes: dict[int, _Lanes] = {}
        self._n_bytes = 0

    @staticmethod
    def over(shape: Shape, task: Task, models: np.ndarray, policy: Policy, anchors: np.ndarray | None = None) -> "Pass":
        """With `anchors`, sums are taken about its means, in float64 lanes, and no row is skipped."""
        assert models.shape[1] == shape.n_values + shape.n_covariance_values
        key = shape, task, len(models)
        run = _idle.pop(key, None) or Pass(*key)
        run._begin(models, policy, anchors)
        return run

    def _begin(self, models: np.ndarray, policy: Policy, anchors: np.ndarray | None) -> None:
        self._models, self._policy, self._anchors = models, policy, anchors
        self._loaded: dict[int, _Lanes] = {}
        self._may_be_single = anchors is None and self.task is not Task.IMPUTED and self.task not in GIVEN_ASSIGNMENT
        self.saw_gaps = False

    def __enter__(self) -> "Pass":
        return self

    def __exit__(self, error: object, *_: object) -> None:
        """Keep a small pass for the next call: building one costs more than running it on a few rows."""
        n_bytes = 0
        for lanes in self._lanes.values():
            n_bytes += 3 * lanes.exact.nbytes
            for job in lanes.jobs.values():
                n_bytes += job.n_bytes
        if error is not None or n_bytes > _KEPT_BYTES // 2:
            return
        if n_bytes > self._n_bytes:
            others = list(_idle.values())
            if len(others) >= _KEPT_PASSES or n_bytes + sum(run._n_bytes for run in others) > _KEPT_BYTES:
                _idle.clear()
        self._n_bytes, _idle[self._key] = n_bytes, self

    def _lanes_for(self, lane_bytes: int) -> _Lanes:
        if lane_bytes not in self._loaded:
            if (lanes := self._lanes.get(lane_bytes)) is None:
                lanes = self._lanes[lane_bytes] = _Lanes(*self._key, lane_bytes)
            is_plain = self._anchors is None
            anchors = self._models if self._anchors is None else self._anchors
            if not lanes.load(self._models, anchors, is_plain and self.task not in GIVEN_ASSIGNMENT):
                self._may_be_single = False
                return self._lanes_for(8)
            self._loaded[lane_bytes] = lanes
        return self._loaded[lane_bytes]

    def add(self, rows: Rows, side: np.ndarray | None = None) -> None:
        """`side` is C-ordered and aligned with the rows: the task's output, or its given assignment."""
        if rows.n_features != self.shape.n_features:  # another thread may have refitted the model since X was checked
            raise ValueError(f"X has {rows.n_features} features, but the model has {self.shape.n_features}.")
        done, has_gaps, clamps = 0, self.saw_gaps, False
        while done < rows.n_rows:
            lanes = self._lanes_for(4 if rows.is_float32 and self._may_be_single else 8)
            job = lanes.job(has_gaps, self._models)
            if side is not None:
                job.set(side=address(side), side_rows=rows.n_rows)
            if has_gaps:
                job.set(clamps=clamps)
            done, refused = job.run(rows, done, self._policy.n_threads, (side, lanes))
            if refused < 0:
                return
            tile = rows[refused : refused + job.plan.tile_rows].matrix()
            if _is_refused(tile, self._policy).any():
                refuse_bad_values(rows[done:], self._policy)
            if not has_gaps and np.isnan(tile).any():
                has_gaps = self.saw_gaps = True
            elif lanes.lane_bytes == 4:
                self._may_be_single = False
            elif self.task in SUMMING:
                row, column = np.unravel_index(np.nanargmax(abs(tile)), tile.shape)
                raise BadValue(rows.start + refused + int(row), int(column), tile[row, column])
            else:
                refuse_bad_values(rows[done:], self._policy)
                has_gaps = clamps = True

    @property
    def used_float32(self) -> bool:
        return 4 in self._loaded

    def moments(self) -> list[np.ndarray]:
        """A table of moments for each lane type that was used."""
        tables = []
        for lanes in self._loaded.values() or [self._lanes_for(8)]:
            tables.append(np.zeros((len(self._models), self.shape.n_values + 2)))
            finish.run(self.shape.sizes, lanes.exact, lanes.totals, tables[-1])
        return tables

    def scores(self) -> np.ndarray:
        """Each model's total log-likelihood and total weight, as two rows."""
        result = np.zeros((2, len(self._models)))
        for lanes in self._loaded.values():
            bits, weight = lanes.totals[:, :2].T
            result += bits * np.log(2.0) + weight * lanes.constants, weight
        return result


def _is_refused(values: np.ndarray, policy: Policy) -> np.ndarray:
    return np.isinf(values) if policy.takes_gaps else ~np.isfinite(values)


def refuse_bad_values(rows: Rows, policy: Policy) -> None:
    """Raise for the first value that the policy does not take, if there is one."""
    for first in range(0, len(rows), GRID):
        values = rows[first : first + GRID].matrix()
        for row, column in np.argwhere(_is_refused(values, policy))[:1]:
            raise BadValue(rows.start + first + int(row), int(column), values[row, column])
