"""The E-step over a source."""

from dataclasses import dataclass

import numpy as np

from ..backends.backend import Backend, PerRow
from ..core.tasks import HELD, Task
from ..model.moments import BatchMoments
from ..model.parameters import Parameters
from ..sources.source import InMemory, Source


@dataclass(frozen=True)
class EStep:
    """A back end's passes over one source."""

    source: Source
    backend: Backend
    holds_labels: bool = False  # in moments and totals

    def _own(self, task: Task) -> Task:
        return HELD.get(task, task) if self.holds_labels else task

    def moments(
        self, parameters: Parameters, task: Task = Task.MOMENTS, labels: np.ndarray | None = None
    ) -> BatchMoments:
        return self.backend.moments(self.source, parameters, self._own(task), labels)

    def totals(self, parameters: Parameters, task: Task = Task.SCORE) -> np.ndarray:
        """Each model's total log-likelihood and total weight, as two rows."""
        return self.backend.totals(self.source, parameters, self._own(task))

    def scores(self, parameters: Parameters) -> np.ndarray:
        total, weight = self.totals(parameters)
        return total / weight

    def per_row(self, parameters: Parameters, task: Task) -> np.ndarray:
        """Models x rows, for a source in memory. Padding gets zeros."""
        assert isinstance(self.source, InMemory)
        rows, each = self.source.rows, PerRow(parameters, task, self.backend)
        result: np.ndarray = np.zeros((len(parameters), rows.group_rows, *each.row_shape), each.dtype)
        self.backend.per_row(rows, parameters, task, result)
        return result
