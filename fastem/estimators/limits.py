"""Refusing a fit that cannot fit in memory, before any of it is allocated, and keeping huge work interruptible."""

import math
from contextlib import AbstractContextManager, nullcontext

from ..fitting.constants import STRATUM_ROWS
from ..fitting.fit import Recipe
from ..fitting.problem import Problem, sample_sizes, small_size
from ..fitting.shrinkage import rows_enough
from ..fitting.trials import is_wide
from ..kernels.compiler import interruptible_routines
from ..kernels.plan import Task, panel_size, plan_for, sums_size
from ..kernels.quasi_newton import state_size
from ..kernels.shape import Shape
from ..machine import require_memory

_SAMPLE_COPIES = 5  # to draw and survey it; and as many again for the metrics that starts are made in
_BRIEF_OPERATIONS = 4e6  # for one model, in a routine that may take a hundred at once


def heeding_interrupts(shape: Shape) -> AbstractContextManager[None]:
    """The context to fit in. Factoring costs a row of the covariance for each value, and seeding 40 K rows."""
    operations = shape.n_values * max(shape.covariance_shape[2], 40 * shape.n_components)
    return interruptible_routines() if operations > _BRIEF_OPERATIONS else nullcontext()


def _run_bytes(shape: Shape) -> int:
    """What one run holds: its parameters and their copies, its sums, and its curvature."""
    n_doubles = (
        8 * (shape.n_values + shape.n_covariance_values) + 2 * panel_size(shape) + 4 * sums_size(shape, Task.MOMENTS)
    )
    return 8 * (n_doubles + 3 * state_size(shape))


def require_memory_to_fit(problem: Problem, recipe: Recipe) -> None:
    shape, n_rows = problem.shape, problem.source.n_rows
    k, d = shape.n_components, shape.n_features
    way_out = "Use fewer components or columns" + (', or covariance_type="diag".' if shape.is_matrix else ".")
    if n_rows is not None and n_rows < d:
        way_out += f" X has {n_rows:,} rows and {d:,} columns: is it transposed?"
    n_bytes = 200.0 * shape.n_values  # in floats first: a shape can overflow the kernels' integers
    if n_bytes < 1e15:
        n_bytes = _run_bytes(shape) + 2 * plan_for(shape, Task.MOMENTS, 8, False).fields["scratch_bytes"]
    size, most = sample_sizes(shape)
    sample_rows = min(n_rows or size, STRATUM_ROWS + max(size, min((n_rows or 0) // 6, most)))
    if not (recipe.given.is_complete and problem.reg_covar):
        n_bytes += _SAMPLE_COPIES * 8.0 * d * sample_rows
    if recipe.n_init is None and not recipe.given.fixes_order:
        n_waiting = 0 if k == 1 else 2 if shape.is_matrix else 5  # the fewest runs that wait while one climbs
        rows_each = (n_rows or math.inf) / shape.covariance_shape[0]
        is_plain = is_wide(shape) and rows_each < rows_enough(shape)  # such runs learn no curvature
        n_bytes += 8.0 * n_waiting * ((0 if is_plain else state_size(shape)) + 6 * shape.n_values)
        n_bytes += _SAMPLE_COPIES * 8.0 * d * min(2 * small_size(shape), sample_rows)
        way_out += " A fit with n_init=1 needs less."
    require_memory(n_bytes, f"Fitting {k:,} components to {d:,} columns", way_out)
