"""The back end for CPUs."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...core.rows import Rows, RowSource
from ...core.storage import Storage
from ...core.tasks import Task
from ...model.moments import BatchMoments
from ...model.parameters import Parameters
from ..backend import given_assignment
from ..repeating import precise_moments
from .layouts import sizes_for
from .passes import Pass
from .plan import plan_for


@dataclass(frozen=True)
class CpuBackend:
    """Runs passes on up to `n_threads` threads, or on all that are available."""

    n_threads: int | None = None
    takes_gaps: bool = True

    def bound_to(self, source: RowSource, storage: Storage, is_sample: bool) -> "CpuBackend":
        return self

    def moments(
        self, source: RowSource, parameters: Parameters, task: Task, labels: np.ndarray | None = None
    ) -> BatchMoments:
        def one_pass(models: Parameters, anchors: np.ndarray | None, labels: np.ndarray | None) -> BatchMoments:
            return source.reduce(partial(self.sum_once, models, task, anchors, labels))

        return precise_moments(one_pass, parameters, labels)

    def sum_once(
        self,
        parameters: Parameters,
        task: Task,
        anchors: np.ndarray | None,
        labels: np.ndarray | None,
        chunks: Iterable[Rows],
    ) -> BatchMoments:
        with Pass.over(parameters, task, self, anchors) as run:
            for rows in chunks:
                run.add(rows, given_assignment(rows, task, labels))
            tables = run.moments()
            moments = BatchMoments(parameters.shape, tables[0], parameters.groups)
            for table in tables[1:]:
                moments += BatchMoments(parameters.shape, table, parameters.groups)
            moments.used_float32, moments.saw_gaps = run.used_float32, run.saw_gaps
            moments.shared_an_anchor = run.shared_an_anchor
            return moments

    def totals(self, source: RowSource, parameters: Parameters, task: Task) -> np.ndarray:
        return source.reduce(partial(self._totals, parameters, task))

    def _totals(self, parameters: Parameters, task: Task, chunks: Iterable[Rows]) -> np.ndarray:
        with Pass.over(parameters, task, self) as run:
            for rows in chunks:
                run.add(rows, given_assignment(rows, task))
            return run.scores()

    def per_row(self, rows: Rows, parameters: Parameters, task: Task, out: np.ndarray) -> None:
        with Pass.over(parameters, task, self) as run:
            run.add(rows, out)

    def pass_bytes(self, storage: Storage) -> int:
        sizes, scratch = sizes_for(storage), plan_for(storage, Task.MOMENTS, 8, False).fields["scratch_bytes"]
        return 8 * (2 * sizes.panel_length + 4 * sizes.sums_length(Task.MOMENTS)) + 2 * scratch
