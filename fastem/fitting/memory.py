"""Refusing a fit that is too large for the memory, before any of it is allocated."""

import math

from ..routines.quasi_newton import STATE
from ..runtime.machine import require_memory
from . import constants
from .options import FitOptions
from .problem import sample_sizes, small_size
from .search.trials import is_wide
from .shrinkage import rows_enough

_SAMPLE_COPIES = 5  # to draw and measure it; and as many again for the metrics that starts are made in


def require_memory_to_fit(options: FitOptions, n_rows: int | None) -> None:
    shape, k, d = options.shape, options.shape.n_components, options.shape.n_features
    way_out = "Use fewer components or columns" + (', or covariance_type="diag".' if shape.is_matrix else ".")
    if n_rows is not None and n_rows < d:
        way_out += f" X has {n_rows:,} rows and {d:,} columns: is it transposed?"
    n_bytes = 200.0 * shape.n_values  # in floats first: a shape can overflow the kernels' integers
    if n_bytes < 1e15:  # one run holds copies of its parameters and of its curvature
        n_bytes = 8 * (8 * shape.n_parameter_values + 3 * STATE.length(shape)) + options.backend.pass_bytes(
            shape.storage
        )
    size, most = sample_sizes(shape)
    sample_rows = min(n_rows or size, constants.STRATUM_ROWS + max(size, min((n_rows or 0) // 6, most)))
    if not (options.initial.is_complete and options.reg_covar):
        n_bytes += _SAMPLE_COPIES * 8.0 * d * sample_rows
    if options.is_searched:
        n_waiting = 0 if k == 1 else 2 if shape.is_matrix else 5  # the fewest runs that wait while one goes on
        is_short = (n_rows or math.inf) / shape.n_covariances < rows_enough(shape)
        curvature = 0 if is_wide(shape) and is_short else STATE.length(shape)  # such runs take plain steps
        n_bytes += 8.0 * n_waiting * (curvature + 6 * shape.n_values)
        n_bytes += _SAMPLE_COPIES * 8.0 * d * min(2 * small_size(shape), sample_rows)
        way_out += " A fit with n_init=1 needs less."
    require_memory(n_bytes, f"Fitting {k:,} components to {d:,} columns", way_out)
