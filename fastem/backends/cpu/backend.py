"""The back end for CPUs."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...core.rows import ASSIGNMENT, LABEL, Rows, RowSource
from ...core.storage import Storage
from ...core.tasks import GIVEN_ASSIGNMENT, HOLDING, Task
from ...model.moments import BatchMoments
from ...model.parameters import Parameters
from .finishing import first_to_lose_precision
from .layouts import sizes_for
from .passes import Pass
from .plan import plan_for

_MOST_REPEATS = 2


@dataclass(frozen=True)
class CpuBackend:
    """Runs passes on up to `n_threads` threads, or on all that are available."""

    n_threads: int | None = None
    takes_gaps: bool = True

    def moments(
        self, source: RowSource, parameters: Parameters, task: Task, labels: np.ndarray | None = None
    ) -> BatchMoments:
        """Sums are taken about the means. If one moves by many widths, sums about the new means win back the digits."""
        moments = source.reduce(partial(self._sum, parameters, task, None, labels))
        if not (lost := _lost_precision(parameters, parameters.table, moments)):
            return moments
        for _ in range(_MOST_REPEATS):
            some, anchors = parameters[lost], moments.table[lost]
            again = source.reduce(partial(self._sum, some, task, anchors, None if labels is None else labels[lost]))
            moments.table[lost] = again.table
            if not (lost := [lost[m] for m in _lost_precision(some, anchors, again)]):
                break
        return moments

    def _sum(
        self,
        parameters: Parameters,
        task: Task,
        anchors: np.ndarray | None,
        labels: np.ndarray | None,
        chunks: Iterable[Rows],
    ) -> BatchMoments:
        with Pass.over(parameters, task, self, anchors) as run:
            for rows in chunks:
                run.add(rows, _given(rows, task, labels))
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
                run.add(rows, _given(rows, task))
            return run.scores()

    def per_row(self, rows: Rows, parameters: Parameters, task: Task, out: np.ndarray) -> None:
        with Pass.over(parameters, task, self) as run:
            run.add(rows, out)

    def pass_bytes(self, storage: Storage) -> int:
        sizes, scratch = sizes_for(storage), plan_for(storage, Task.MOMENTS, 8, False).fields["scratch_bytes"]
        return 8 * (2 * sizes.panel_length + 4 * sizes.sums_length(Task.MOMENTS)) + 2 * scratch


def _given(rows: Rows, task: Task, labels: np.ndarray | None = None) -> np.ndarray | None:
    """The labels or memberships that the task reads, in the stages' types."""
    if task in HOLDING:
        labels = rows.extras[LABEL]
    elif task not in GIVEN_ASSIGNMENT:
        return None
    elif labels is None:
        labels = rows.extras[ASSIGNMENT if ASSIGNMENT in rows.extras else LABEL]
    return np.require(labels, np.float64 if task is Task.MOMENTS_OF_MEMBERSHIPS else np.int64, ["C", "A"])


def _lost_precision(parameters: Parameters, anchors: np.ndarray, moments: BatchMoments) -> list[int]:
    """The models whose moments, taken about the means in `anchors`, have too few digits."""
    found = [-1]
    arguments = (
        parameters.shape.fields,
        parameters.table,
        anchors,
        moments.table,
        moments.used_float32,
        moments.shared_an_anchor,
    )
    while (model := first_to_lose_precision.run(*arguments, found[-1] + 1)) >= 0:
        found.append(model)
    return found[1:]
