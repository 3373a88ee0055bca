"""The M-step: from moments to usable parameters."""

import math

import numpy as np

from .compiler import REAL, SIZES, TABLE, helper, routine, subroutine
from .dense import add_multiple, copy, diagonalise, dot, scaled_precision
from .shape import IS_MATRIX, IS_POOLED, N_COVARIANCES, N_FEATURES, WIDTH, Shape, value_offsets
from .simd.values import row_of
from .tile import Address

# A direction with less than this share of a column's variance is mostly rounding error.
PIVOT_GUARD = 1e-12
_TINY = 1e-320


def work_size(shape: Shape) -> int:
    _, d, width = shape.covariance_shape
    return 2 * d * width + 2 * d


@subroutine
def _whiten(covariance: Address, boost: float, floors: Address, whitener: Address, d: int) -> bool:
    """The inverse Cholesky factor of the covariance plus `boost` floors. False if there is none."""
    for j in range(d):
        row = whitener + j * d
        for i in range(j):
            other = whitener + i * d
            row[i], other[j] = (covariance[j * d + i] - dot(row, other, i)) * other[i], 0.0
        pivot = covariance[j * d + j] + boost * floors[j] - dot(row, row, j)
        if not pivot > 0.1 * floors[j]:
            return False
        row[j] = 1.0 / math.sqrt(pivot)
    for j in range(d):  # invert the factor in place; its diagonal is inverted already
        row = whitener + j * d
        for i in range(j):
            other, factor = whitener + i * d, row[i] * row[j]
            row[i] = 0.0
            add_multiple(row, -factor, other, i + 1)
    return True


@helper
def _is_clear_of_floors(whitener: Address, floors: Address, d: int) -> bool:
    total = 0.0
    for j in range(d):
        for i in range(j + 1):
            total += whitener[j * d + i] * floors[i] * whitener[j * d + i]
    return total < 1.0


@subroutine
def _raise_to_floors(covariance: Address, whitener: Address, d: int, floors: Address, work: Address) -> None:
    """Measured in floors, raise each eigenvalue to at least one. That is the exact M-step, so EM still cannot lose.

    `whitener` is that of the covariance plus its floors, whose inverse has eigenvalues g = 1 / (1 + eigenvalue).
    """
    roots, inverse, axes = work, work + d, work + (d + d * d)
    for j in range(d):
        roots[j] = math.sqrt(floors[j])
    scaled_precision(whitener, roots, d, inverse, axes)
    trace, squares = 0.0, dot(inverse, inverse, d * d)
    for j in range(d):
        trace += inverse[j * d + j]
    if abs(trace - 2.0 * squares) < 1e-7:  # each g is 0 or 1/2: raised already
        return
    if abs(trace - squares) > 1e-4:  # unless each g is 0 or 1, when the inverse is the raise itself
        diagonalise(inverse, axes, d)
        for j in range(d):
            whitener[j] = 2.0 - 1.0 / inverse[j * d + j] if inverse[j * d + j] > 0.5 else 0.0
        for j in range(d):
            for i in range(j + 1):
                total = 0.0
                for axis in range(d):
                    total += whitener[axis] * axes[axis * d + j] * axes[axis * d + i]
                inverse[j * d + i] = total
    for j in range(d):
        for i in range(j + 1):
            covariance[i * d + j] = covariance[j * d + i] = (
                covariance[j * d + i] + inverse[j * d + i] * roots[j] * roots[i]
            )


@helper
def _factor_matrix(
    covariance: Address, whitener: Address, d: int, given: Address, least: Address, work: Address
) -> None:
    floors = work
    for j in range(d):
        floor = given[j]
        if covariance[j * d + j] <= least[j]:  # raising a flat column's variance spares it the costly floor
            covariance[j * d + j], floor = least[j], 0.0 if least[j] > 0.0 else floor
        floors[j] = max(floor, PIVOT_GUARD * abs(covariance[j * d + j]), _TINY)
    if _whiten(covariance, 0.0, floors, whitener, d) and _is_clear_of_floors(whitener, floors, d):
        return
    if _whiten(covariance, 1.0, floors, whitener, d):
        _raise_to_floors(covariance, whitener, d, floors, work + d)
    boost = 0.0
    while not _whiten(covariance, boost, floors, whitener, d):  # only if it was far from positive definite
        boost = 1000.0 * boost + 1.0
        if boost > 1e40:
            whitener[0] = np.nan
            return
    for j in range(d):
        covariance[j * d + j] += boost * floors[j]


@helper
def _factor_diagonal(
    variances: Address, whitener: Address, d: int, floors: Address, least: Address, added: float, pools: int
) -> None:
    first, excess = variances[0], 0.0
    for j in range(d if pools else 0):
        excess += (variances[j] - first) / d  # variances that are equal already stay as they are
    for j in range(d):
        variance, floor = (first + excess if pools else variances[j]) + added, max(floors[j], least[j]) + _TINY
        variances[j] = variance if variance > floor else floor
        whitener[j] = 1.0 / math.sqrt(variances[j])


@subroutine
def make_usable(
    sizes: np.ndarray, model: Address, added: float, floors: Address, least: Address, work: Address
) -> None:
    """Add `added` to each variance, and write the whiteners.

    No direction is left with less variance than the floors give it, and no column with less than `least`, which has
    D values for each covariance.
    """
    d, width = sizes[N_FEATURES], sizes[WIDTH]
    _, covariances, end = value_offsets(sizes)
    for c in range(sizes[N_COVARIANCES]):
        covariance, whitener = model + (covariances + c * d * width), model + (end + c * d * width)
        if sizes[IS_MATRIX]:
            for j in range(d):
                covariance[j * d + j] += added
            _factor_matrix(covariance, whitener, d, floors, least + c * d, work)
        else:
            _factor_diagonal(covariance, whitener, d, floors, least + c * d, added, sizes[IS_POOLED])


@routine(SIZES, TABLE, REAL, TABLE, TABLE, TABLE)
def maximize(
    sizes: np.ndarray, moments: np.ndarray, added: float, limits: np.ndarray, work: np.ndarray, models: np.ndarray
) -> None:
    """`limits` has a row of floors, and then a row of least variances for each covariance."""
    for m in range(models.shape[0]):
        source, model = row_of(moments, m), row_of(models, m)
        copy(model, source, value_offsets(sizes)[2])
        make_usable(sizes, model, added, row_of(limits, 0), row_of(limits, 1), row_of(work, 0))
