"""Refusing a fit that is too large for the memory, before any of it is allocated."""

import math

import numpy as np

from ..core.run import RUN
from ..routines.quasi_newton import STATE
from ..runtime.machine import require_memory
from .options import FitOptions
from .problem import sample_sizes
from .search.samples import stratum_size
from .search.trials import is_worth_accelerating

_SAMPLE_COPIES = 5  # to draw it, measure it, and make starts on it


def require_memory_to_fit(options: FitOptions, n_rows: int | None) -> None:
    shape, k, d = options.shape, options.shape.n_components, options.shape.n_features
    way_out = "Use fewer components or columns" + (', or covariance_type="diag".' if shape.is_matrix else ".")
    if n_rows is not None and n_rows < d:
        way_out += f" X has {n_rows:,} rows and {d:,} columns: is it transposed?"
    n_bytes = 200.0 * shape.n_values  # in floats first: a shape can overflow the kernels' integers
    if n_bytes < 1e15:
        n_bytes = 8 * _model_values(options, n_rows) + options.backend.pass_bytes(shape.storage)
    size, most = sample_sizes(shape)
    sample_rows = min(n_rows or size, stratum_size(shape) + max(size, min((n_rows or 0) // 6, most)))
    if not (options.initial.is_complete and options.reg_covar):
        n_bytes += _SAMPLE_COPIES * 8.0 * d * sample_rows
    if options.is_searched:
        way_out += " A fit with n_init=1 needs less."
    require_memory(n_bytes, f"Fitting {k:,} components to {d:,} columns", way_out)


def _model_values(options: FitOptions, n_rows: int | None) -> float:
    """Those of the runs that are held at once, and of the steps between two passes."""
    shape = options.shape
    is_plain = options.reg_covar is None and not is_worth_accelerating(shape, np.array([n_rows or math.inf]))[0]
    n_runs = 3 if options.is_searched and shape.n_components > 1 else 1.5
    return n_runs * (RUN if is_plain else STATE).length(shape) + 12 * shape.n_values
