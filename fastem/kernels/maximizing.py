"""The M-step: from moments to usable parameters."""

import math

import numpy as np

from .compiler import REAL, SIZES, TABLE, helper, routine, subroutine
from .shape import IS_MATRIX, IS_POOLED, N_COVARIANCES, N_FEATURES, WIDTH, value_offsets
from .simd.values import row_of
from .tile import Address

# A Cholesky pivot under this share of its column's variance is mostly rounding error.
PIVOT_GUARD = 1e-12
_TINY = 1e-320


@subroutine
def _factor_matrix(covariance: Address, whitener: Address, d: int, floors: Address) -> None:
    for j in range(d):
        row = whitener + j * d
        for i in range(j + 1):
            other, total = whitener + i * d, 0.0
            for t in range(i):
                total += row[t] * other[t]
            if i < j:
                row[i] = (covariance[j * d + i] - total) * other[i]
                whitener[i * d + j] = 0.0
            else:
                pivot, floor = covariance[j * d + j] - total, floors[j] + PIVOT_GUARD * total + _TINY
                if not pivot > floor:
                    pivot, covariance[j * d + j] = floor, total + floor
                row[j] = 1.0 / math.sqrt(pivot)
    for j in range(d):  # invert the factor in place; its diagonal is inverted already
        row = whitener + j * d
        for i in range(j):
            other, factor = whitener + i * d, row[i] * row[j]
            row[i] = 0.0
            for t in range(i + 1):
                row[t] -= factor * other[t]


@helper
def _factor_diagonal(variances: Address, whitener: Address, d: int, floors: Address, added: float, pools: int) -> None:
    first, excess = variances[0], 0.0
    for j in range(d if pools else 0):
        excess += (variances[j] - first) / d  # variances that are equal already stay as they are
    for j in range(d):
        variance, floor = (first + excess if pools else variances[j]) + added, floors[j] + _TINY
        variances[j] = variance if variance > floor else floor
        whitener[j] = 1.0 / math.sqrt(variances[j])


@subroutine
def make_usable(sizes: np.ndarray, model: Address, added: float, floors: Address) -> None:
    """Add `added` to each variance, and write the whiteners.

    No column's variance, given the columns before it, is left under its floor.
    """
    d, width = sizes[N_FEATURES], sizes[WIDTH]
    _, covariances, end = value_offsets(sizes)
    for c in range(sizes[N_COVARIANCES]):
        covariance, whitener = model + (covariances + c * d * width), model + (end + c * d * width)
        if sizes[IS_MATRIX]:
            for j in range(d):
                covariance[j * d + j] += added
            _factor_matrix(covariance, whitener, d, floors)
        else:
            _factor_diagonal(covariance, whitener, d, floors, added, sizes[IS_POOLED])


@routine(SIZES, TABLE, REAL, TABLE, TABLE)
def maximize(sizes: np.ndarray, moments: np.ndarray, added: float, floors: np.ndarray, models: np.ndarray) -> None:
    for m in range(models.shape[0]):
        source, model = row_of(moments, m), row_of(models, m)
        for i in range(value_offsets(sizes)[2]):
            model[i] = source[i]
        make_usable(sizes, model, added, row_of(floors, 0))
