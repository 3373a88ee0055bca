"""The E-step over chunks of rows, and the per-row results that are its first half."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..kernels.finishing import first_doubt
from ..kernels.passes import Pass, Policy
from ..kernels.plan import Task
from ..kernels.rows import Rows
from .moments import Moments
from .parameters import Parameters


def expect(
    parameters: Parameters,
    task: Task,
    policy: Policy,
    anchors: np.ndarray | None,
    assignment: np.ndarray | None,
    chunks: Iterable[Rows],
) -> Moments:
    """`assignment` holds labels or memberships for each model and each row of the source."""
    with Pass.over(parameters.shape, task, parameters.table, policy, anchors) as run:
        for rows in chunks:
            run.add(rows, None if assignment is None else _aligned(assignment, rows, task))
        tables = run.moments()
        moments = Moments(parameters.shape, tables[0])
        for table in tables[1:]:
            moments += Moments(parameters.shape, table)
        moments.used_float32, moments.saw_gaps = run.used_float32, run.saw_gaps
        return moments


def doubtful(parameters: Parameters, anchors: np.ndarray, moments: Moments) -> list[int]:
    """The models whose moments, taken about the means in `anchors`, lost precision."""
    found = [-1]
    arguments = parameters.shape.sizes, parameters.table, anchors, moments.table, moments.used_float32
    while (model := first_doubt.run(*arguments, found[-1] + 1)) >= 0:
        found.append(model)
    return found[1:]


def _aligned(assignment: np.ndarray, rows: Rows, task: Task) -> np.ndarray:
    part = assignment[:, rows.start : rows.start + len(rows)]
    if part.shape[1] != len(rows):
        raise ValueError(f"init_responsibilities has {assignment.shape[1]} rows, but X has more.")
    return np.require(part, np.int64 if task is Task.MOMENTS_OF_LABELS else np.float64, ["C", "A"])


def total_scores(parameters: Parameters, task: Task, policy: Policy, chunks: Iterable[Rows]) -> np.ndarray:
    """Each model's total log-likelihood and total weight, as two rows."""
    with Pass.over(parameters.shape, task, parameters.table, policy) as run:
        for rows in chunks:
            run.add(rows)
        return run.scores()


@dataclass(frozen=True)
class PerRow:
    """One model's labels, scores, probabilities or imputed rows, as a function of a chunk."""

    parameters: Parameters
    task: Task
    policy: Policy

    @property
    def row_shape(self) -> tuple[int, ...]:
        if self.task in (Task.PROBABILITIES, Task.COMPONENT_SCORES):
            return (self.parameters.shape.n_components,)
        return (self.parameters.shape.n_features,) if self.task is Task.IMPUTED else ()

    @property
    def dtype(self) -> type:
        return np.int64 if self.task is Task.LABELS else np.float64

    def __call__(self, rows: Rows) -> np.ndarray:
        result = rows.matrix() if self.task is Task.IMPUTED else np.empty((rows.n_rows, *self.row_shape), self.dtype)
        with Pass.over(self.parameters.shape, self.task, self.parameters.table, self.policy) as run:
            run.add(rows, result)
        return result
