"""What a machine must do to run the pass. Everything above this seam is the same for all of them."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..core.rows import ASSIGNMENT, LABEL, Rows, RowSource
from ..core.storage import Storage
from ..core.tasks import GIVEN_ASSIGNMENT, HOLDING, Task
from ..model.moments import BatchMoments
from ..model.parameters import Parameters


class Backend(Protocol):
    """Runs passes. It is small and picklable, since it travels to Dask's workers."""

    @property
    def n_threads(self) -> int | None:
        """The most threads of the host to use, if the user has set a limit."""

    @property
    def takes_gaps(self) -> bool:
        """Whether NaN is a missing value, or else an error."""

    def bound_to(self, source: RowSource, storage: Storage, is_sample: bool) -> "Backend":
        """A back end for many passes over this source alone, and over runs of its rows. It may read them now, to keep.

        Short passes over a sample may go to whichever machine starts them soonest.
        """

    def moments(
        self, source: RowSource, parameters: Parameters, task: Task, labels: np.ndarray | None = None
    ) -> BatchMoments:
        """Each model's moments, at full precision however far its means move.

        For rows in memory, `labels` may have a row for each model, in place of the rows' own ASSIGNMENT.
        """

    def totals(self, source: RowSource, parameters: Parameters, task: Task) -> np.ndarray:
        """Each model's total log-likelihood and total weight, as two rows."""

    def per_row(self, rows: Rows, parameters: Parameters, task: Task, out: np.ndarray) -> None:
        """Write each model's result for each of its rows. For `Task.IMPUTED`, `out` holds the rows already."""

    def pass_bytes(self, storage: Storage) -> int:
        """The host memory that a pass of one model needs."""


def given_assignment(rows: Rows, task: Task, labels: np.ndarray | None = None) -> np.ndarray | None:
    """The labels or memberships that the task reads, as C-ordered int64 or float64."""
    if task in HOLDING:
        labels = rows.extras[LABEL]
    elif task not in GIVEN_ASSIGNMENT:
        return None
    elif labels is None:
        labels = rows.extras[ASSIGNMENT if ASSIGNMENT in rows.extras else LABEL]
    return np.require(labels, np.float64 if task is Task.MOMENTS_OF_MEMBERSHIPS else np.int64, ["C", "A"])


@dataclass(frozen=True)
class PerRow:
    """One model's labels, scores, probabilities or imputed rows, as a function of a chunk."""

    parameters: Parameters
    task: Task
    backend: Backend

    @property
    def row_shape(self) -> tuple[int, ...]:
        if self.task in (Task.PROBABILITIES, Task.COMPONENT_SCORES):
            return (self.parameters.shape.n_weights,)
        return (self.parameters.shape.n_features,) if self.task is Task.IMPUTED else ()

    @property
    def dtype(self) -> type:
        return np.int64 if self.task in (Task.LABELS, Task.DRAWN_LABELS) else np.float64

    def __call__(self, rows: Rows) -> np.ndarray:
        result = rows.matrix() if self.task is Task.IMPUTED else np.empty((rows.n_rows, *self.row_shape), self.dtype)
        self.backend.per_row(rows, self.parameters, self.task, result)
        return result
