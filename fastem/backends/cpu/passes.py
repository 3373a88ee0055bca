"""One pass of a batch of models over any number of chunks.

A pass starts on the cheapest code that may serve. When a tile refuses its rows, it moves on to the
code for gaps, or to float64 lanes, so complete and well-scaled data pays for neither.
"""

import numpy as np

from ...core.bad_values import BadValue, is_refused, refuse_bad_values
from ...core.rows import Rows, address
from ...core.storage import Storage
from ...core.tasks import GIVEN_ASSIGNMENT, SOFT_MOMENTS, SUMMING, Task
from ...model.parameters import Parameters
from ...runtime.interrupts import interruptibly
from ..backend import Backend
from .extensions import finish_tails, prepare_noise, prepare_tails
from .finishing import finish
from .job import Job, aligned
from .layouts import sizes_for
from .panels import conditionals, prepare, prepare_if_remote
from .plan import plan_for

_KEPT_PASSES, _KEPT_BYTES = 512, 32 << 20
_SPARE_VALUES = 1 << 12  # room for more models, which lets one pass serve a batch as its runs end
_NEED_THE_CONSTANT = Task.SCORES, Task.COMPONENT_SCORES  # these sum nothing, and find it in the totals as a float64
_idle: dict[tuple[Storage, Task, int], "Pass"] = {}


class _Lanes:
    """A pass's panels and running totals for one lane type."""

    def __init__(self, storage: Storage, task: Task, most_models: int, lane_bytes: int) -> None:
        self.storage, self.task, self.lane_bytes = storage, task, lane_bytes
        self.sizes = sizes_for(storage)
        self.exact = aligned((most_models, self.sizes.panel_length), np.float64)
        self.panels = self.exact if lane_bytes == 8 else aligned(self.exact.shape, np.float32)
        self.totals = np.zeros((most_models, self.sizes.sums_length(task)))
        self.constants = self.exact[:, self.sizes.panel_blocks["constant"].start]
        self.shares = self.exact[:, self.sizes.panel_blocks["shares_anchor"].start]
        self.conditionals: np.ndarray | None = None
        self.jobs: dict[tuple[bool, bool], Job] = {}
        self._final: Parameters | None = None  # what the panels were made from, if that cannot have changed
        self._is_accurate = self._is_remote = False

    def load(self, models: Parameters, anchors: np.ndarray | None) -> bool:
        """Returns whether these lanes are accurate for the models."""
        if models is not self._final or anchors is not None:
            self._final, self.conditionals = None, None
            self._is_accurate = self._prepare(models.table, anchors)
            self._final = models if models.is_final and anchors is None else None
        self.totals.fill(0.0)
        if self.task in _NEED_THE_CONSTANT:
            self.totals[:, 0] = self.constants
        return self._is_accurate

    def _prepare(self, models: np.ndarray, anchors: np.ndarray | None) -> bool:
        is_float32, skips = self.lane_bytes == 4, anchors is None and self.task not in GIVEN_ASSIGNMENT
        shares = skips and self.task in SOFT_MOMENTS and self.sizes.may_share_anchor
        centres = models if anchors is None else anchors
        fields = self.storage.fields, self.sizes.fields
        fits = prepare.run(*fields, models, centres, is_float32, skips, shares, self.exact)
        self._is_remote = not (fits or is_float32) and prepare_if_remote(
            self.storage, models, self.exact[: len(models)]
        )
        if self.storage.has_noise:
            prepare_noise.run(*fields, models, is_float32, self.exact)
        if self.storage.is_student:
            fits &= prepare_tails.run(*fields, models, is_float32, self.exact)
        if is_float32 and fits:
            with np.errstate(all="ignore"):
                self.panels[: len(models)] = self.exact[: len(models)]
        return fits or not is_float32

    def job(self, has_gaps: bool, models: np.ndarray) -> Job:
        if (job := self.jobs.get(kind := (has_gaps, self._is_remote))) is None:
            plan = plan_for(self.storage, self.task, self.lane_bytes, *kind)
            job = self.jobs[kind] = Job(plan, self.panels, self.totals)
        if has_gaps and self.conditionals is None:
            self.conditionals = interruptibly(self._conditionals, models)
            job.set(conditionals=address(self.conditionals), conditionals_size=self.conditionals.shape[1])
        return job

    def _conditionals(self, models: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return conditionals(self.storage, models, self.exact[: len(models)])


class Pass:
    """Use as `with Pass.over(...) as run`, and `run.add` each chunk."""

    def __init__(self, storage: Storage, task: Task, most_models: int) -> None:
        self._key, self.storage, self.task = (storage, task, most_models), storage, task
        self._lanes: dict[int, _Lanes] = {}
        self._n_bytes = 0

    @staticmethod
    def over(models: Parameters, task: Task, backend: Backend, anchors: np.ndarray | None = None) -> "Pass":
        """With `anchors`, sums are taken about its means, in float64 lanes, and no row is skipped."""
        storage, (n_models, width) = models.shape.storage, models.table.shape
        assert width == storage.n_parameter_values
        if n_models > 1 and width < _SPARE_VALUES:
            n_models = 1 << (n_models - 1).bit_length()
        run = _idle.pop((storage, task, n_models), None) or Pass(storage, task, n_models)
        run._begin(models, backend, anchors)
        return run

    def _begin(self, models: Parameters, backend: Backend, anchors: np.ndarray | None) -> None:
        self._models, self._backend, self._anchors = models, backend, anchors
        self._loaded: dict[int, _Lanes] = {}
        self._may_be_float32 = anchors is None and self.task is not Task.IMPUTED and self.task not in GIVEN_ASSIGNMENT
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
        if error is not None or n_bytes > _KEPT_BYTES // 4:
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
            if not lanes.load(self._models, self._anchors):
                self._may_be_float32 = False
                return self._lanes_for(8)
            self._loaded[lane_bytes] = lanes
        return self._loaded[lane_bytes]

    def add(self, rows: Rows, per_row: np.ndarray | None = None) -> None:
        """`per_row` is C-ordered with each model's rows after another's: the task's output, or its given assignment.

        Labels to hold are the same for all models.
        """
        if rows.n_features != self.storage.n_features:  # another thread may have refitted the model since X was checked
            raise ValueError(f"X has {rows.n_features} features, but the model has {self.storage.n_features}.")
        models, done, has_gaps, clamps = self._models, 0, self.saw_gaps, False
        while done < rows.group_rows:
            lanes = self._lanes_for(4 if rows.is_float32 and self._may_be_float32 else 8)
            job = lanes.job(has_gaps, models.table)
            if per_row is not None:
                job.set(per_row=address(per_row), per_row_length=rows.group_rows)
            if has_gaps:
                job.set(clamps=clamps)
            job.set_groups(rows, models.groups)
            done, refused = job.run(rows, len(models.table), done, self._backend.n_threads, (per_row, lanes, models))
            if refused is None:
                return
            tile = rows[refused].matrix()
            if is_refused(tile, self._backend.takes_gaps).any():
                refuse_bad_values(rows[done:], self._backend.takes_gaps)
            if not has_gaps and np.isnan(tile).any():
                has_gaps = self.saw_gaps = True
            elif lanes.lane_bytes == 4:
                self._may_be_float32 = False
            elif self.task in SUMMING:
                row, column = np.unravel_index(np.nanargmax(abs(tile)), tile.shape)
                raise BadValue(rows.start + refused.start + int(row), int(column), tile[row, column])
            else:
                refuse_bad_values(rows[done:], self._backend.takes_gaps)
                has_gaps = clamps = True

    @property
    def used_float32(self) -> bool:
        return 4 in self._loaded

    @property
    def shared_an_anchor(self) -> bool:
        return any(
            lanes.sizes.may_share_anchor and lanes.shares[: len(self._models)].any() for lanes in self._loaded.values()
        )

    def moments(self) -> list[np.ndarray]:
        """A table of moments for each lane type that was used."""
        tables = []
        for lanes in self._loaded.values() or [self._lanes_for(8)]:
            tables.append(np.zeros((len(self._models.table), self.storage.n_moment_values)))
            finish.run(self.storage.fields, lanes.sizes.fields, lanes.exact, lanes.totals, tables[-1])
            if self.storage.is_student:
                finish_tails.run(self.storage.fields, lanes.sizes.fields, lanes.totals, tables[-1])
        return tables

    def scores(self) -> np.ndarray:
        """Each model's total log-likelihood and total weight, as two rows."""
        result = np.zeros((2, len(self._models)))
        for lanes in self._loaded.values():
            bits, weight = lanes.totals[: len(self._models), :2].T
            result += bits * np.log(2.0) + weight * lanes.constants[: len(weight)], weight
        return result
