"""The M-step: from moments to usable parameters."""

import math

import numpy as np

from .compiler import REAL, SIZES, TABLE, helper, routine, subroutine
from .dense import add_multiple, copy, dot
from .shape import IS_MATRIX, IS_POOLED, N_COVARIANCES, N_FEATURES, WIDTH, value_offsets
from .simd.values import row_of
from .tile import Address

# A Cholesky pivot under this share of its column's variance is mostly rounding error.
PIVOT_GUARD = 1e-12
_TINY = 1e-320
_SLACK = 0.999  # so that rounding does not raise a pivot a second time


@helper
def _cholesky(covariance: Address, factor: Address, d: int, floors: Address) -> float:
    """The lower factor, with its diagonal inverted. Returns zero, or the share of its floor that a pivot lacks."""
    for j in range(d):
        row = factor + j * d
        for i in range(j + 1):
            other = factor + i * d
            rest = covariance[j * d + i] - dot(row, other, i)
            if i < j:
                row[i], other[j] = rest * other[i], 0.0
                continue
            floor = floors[j] + PIVOT_GUARD * covariance[j * d + j] + _TINY
            if not rest > _SLACK * floor:
                return 1.0 - rest / floor if rest > 0.0 else 1.0
            row[j] = 1.0 / math.sqrt(rest)
    return 0.0


@helper
def _factor_matrix(covariance: Address, whitener: Address, d: int, floors: Address) -> None:
    """A singular covariance gets floors on its whole diagonal: raising one pivot would not bound its inverse.

    It gets only the share that it lacks, or the likelihood would drop as a shrinking pivot crossed its floor.
    """
    scale = 1.0
    while True:
        lack = _cholesky(covariance, whitener, d, floors)
        if lack == 0.0:
            break
        if scale > 1e40:
            whitener[0] = np.nan
            return
        boost = lack if lack < 1.0 else scale
        for j in range(d):
            variance = covariance[j * d + j] if covariance[j * d + j] > 0.0 else 0.0
            covariance[j * d + j] = variance + boost * (floors[j] + PIVOT_GUARD * variance + _TINY)
        scale *= 1.0 if lack < 1.0 else 1000.0
    for j in range(d):  # invert the factor in place; its diagonal is inverted already
        row = whitener + j * d
        for i in range(j):
            other, factor = whitener + i * d, row[i] * row[j]
            row[i] = 0.0
            add_multiple(row, -factor, other, i + 1)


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
        copy(model, source, value_offsets(sizes)[2])
        make_usable(sizes, model, added, row_of(floors, 0))
