"""Getting a forgetful stream's model out of places that stepwise EM never leaves.

Once in each half-life, the search's moves are tried on a sample of the latest rows.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..kernels.passes import Policy
from ..kernels.rows import Rows
from ..model.covariance import diagonal_of
from ..model.parameters import Parameters, Regulariser
from ..model.row_count import is_observed
from ..sources.source import InMemory
from . import constants
from .climbing import new_runs
from .ordering import keeping_labels
from .problem import Problem, small_size
from .search.race import new_search
from .steps import GuidedSteps
from .tailoring import tailor

# A column that comes to life is measured in the window where it does, and again in the first that it fills.
_MEASUREMENTS = 2


@dataclass(frozen=True, eq=False)
class Window:
    """About `size` of the rows since the model was last checked."""

    size: int
    measurements_due: np.ndarray  # for each column: one that has been flat or missing has no true scale yet
    parts: tuple[np.ndarray, ...] = ()  # of rows, with their weights as a last column
    n_rows: int = 0
    total_weight: float = 0.0

    @classmethod
    def opening(cls, model: Parameters, regulariser: Regulariser) -> "Window":
        is_flat = (model.variances[0] <= 2 * (regulariser.floors + regulariser.added)).all(axis=0)
        return cls(small_size(model.shape), _MEASUREMENTS * is_flat)

    def with_rows(self, rows: Rows, scale: float, half_life: float, seed: int) -> "Window":
        weights = scale * is_observed(rows) * (1.0 if rows.weights is None else rows.weights)
        # Each row's chance follows its weight, so the sample fills over one half-life, or over `size` rows if longer.
        stands_for = np.maximum(weights, max(half_life, weights.sum() * min(1.0, self.size / len(rows))) / self.size)
        kept = np.flatnonzero(np.random.default_rng(seed).random(len(rows)) * stands_for < weights)
        parts = (*self.parts, np.column_stack([rows[kept].matrix(), stands_for[kept]])) if kept.size else self.parts
        n_rows = self.n_rows + int(np.count_nonzero(weights))
        return replace(self, parts=parts, n_rows=n_rows, total_weight=self.total_weight + weights.sum())

    def is_full(self, half_life: float) -> bool:
        return self.n_rows >= self.size and self.total_weight >= half_life and bool(self.parts)


def heal(
    model: Parameters, regulariser: Regulariser, window: Window, policy: Policy, seed: int
) -> tuple[Parameters, Regulariser, Window]:
    """The model, or a fit to the window if that is clearly better or has a column's true scale; and the next window."""
    table = np.vstack(window.parts)
    source = InMemory(Rows(table[:, :-1], table[:, -1] / table[:, -1].max()))
    problem = Problem(source, model.shape, regulariser.added or None, policy, np.random.default_rng(seed), True)
    is_constant, due = problem.survey.is_constant, window.measurements_due
    is_new = (due > 0) & ~is_constant
    next_window = Window(window.size, np.maximum(due - is_new, 0))
    search = new_search(GuidedSteps(problem, None, True), None, constants.LONG_RUN, is_literal=False)
    (run,) = new_runs(_rescaled(model, problem, is_new) if is_new.any() else model, search.large.steps)
    search.large.climb([run], constants.LONG_RUN if is_new.any() else 2)
    rival = search.improved(run, margin=search.clear_gain, least_promise=search.clear_gain)
    if rival is run and not is_new.any():
        return model, regulariser, next_window
    tailoring = tailor(search.large, search.large.assess([rival]))
    healed = keeping_labels(search.large.estep, run.start, tailoring.model)
    return healed, tailoring.lasting, next_window


def _rescaled(model: Parameters, problem: Problem, is_new: np.ndarray) -> Parameters:
    """The model, with nothing known about the new columns but their centre and spread."""
    start = model.copy()
    start.means[..., is_new] = problem.survey.centre[is_new]
    if model.shape.is_matrix:
        start.covariances[:] *= np.outer(~is_new, ~is_new)
    diagonal_of(start.covariances)[..., is_new] = problem.survey.spread[is_new] ** 2
    return problem.regulariser.maximize(start)
