"""The end of the M-step: limit each covariance from below, and find its whitener by Cholesky's method."""

import math
from typing import Any

import numpy as np

from ..core.storage import Storage
from ..runtime.compiling import INTEGER, INTEGERS, REAL, TABLE, helper, routine, subroutine
from ..runtime.pointers import Address, read_storage, row_of
from .dense import add_multiple, copy, diagonalise, dot, scaled_precision, set_identity

# A direction with less than this fraction of a column's variance is mostly rounding error.
PIVOT_GUARD = 1e-12
_TINY = 1e-320


def work_size(storage: Storage) -> int:
    """Room for two covariances and two vectors."""
    return 2 * storage.n_features * (storage.row_length + 1)


def factoring_nanoseconds(storage: Storage) -> float:
    """A rough cost of one covariance, by which work is shared out."""
    return storage.n_features * storage.row_length * (10 + storage.row_length / 6)


@subroutine
def whiten(covariance: Address, boost: float, floors: Address, whitener: Address, d: int) -> bool:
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
        set_identity(axes, d)
        diagonalise(inverse, axes, d, 1e-8)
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
    if whiten(covariance, 0.0, floors, whitener, d) and _is_clear_of_floors(whitener, floors, d):
        return
    if whiten(covariance, 1.0, floors, whitener, d):
        _raise_to_floors(covariance, whitener, d, floors, work + d)
    boost = 0.0
    while not whiten(covariance, boost, floors, whitener, d):  # only if it was far from positive definite
        boost = 1000.0 * boost + 1.0
        if boost > 1e40:
            whitener[0] = np.nan
            return
    for j in range(d):
        covariance[j * d + j] += boost * floors[j]


@helper
def _factor_diagonal(
    variances: Address, whitener: Address, d: int, floors: Address, least: Address, added: float
) -> None:
    for j in range(d):
        variance, floor = variances[j] + added, max(floors[j], least[j]) + _TINY
        variances[j] = variance if variance > floor else floor
        whitener[j] = 1.0 / math.sqrt(variances[j])


@subroutine
def factor_covariance(storage: Any, model: Address, c: int, added: float, limits: Address, work: Address) -> None:
    """Add `added` to each variance of covariance `c`, and write its whitener.

    `limits` starts with D floors, and no direction is left with less variance than they give it. Then it has D
    values for each covariance, and no column is left with less than those.
    """
    d = storage.n_features
    offset, least = c * d * storage.row_length, limits + (1 + c) * d
    covariance, whitener = model + (storage.covariances + offset), model + (storage.whiteners + offset)
    if storage.is_matrix:
        for j in range(d):
            covariance[j * d + j] += added
        _factor_matrix(covariance, whitener, d, limits, least, work)
    else:
        _factor_diagonal(covariance, whitener, d, limits, least, added)


@routine(INTEGERS, TABLE, INTEGERS, INTEGER, INTEGER, REAL, TABLE, TABLE, TABLE)
def factor_models(
    fields: np.ndarray,
    values: np.ndarray,
    groups: np.ndarray,
    first: int,
    last: int,
    added: float,
    limits: np.ndarray,
    work: np.ndarray,
    models: np.ndarray,
) -> None:
    """Copy and factor a range of the covariances, counted through all the models. Each group has a row of `limits`."""
    storage = read_storage(fields)
    size = storage.n_features * storage.row_length
    for index in range(first, last):
        m, c = index // storage.n_covariances, index % storage.n_covariances
        model, start = row_of(models, m), storage.covariances + c * size if c else 0  # weights and means go first
        copy(model + start, row_of(values, m) + start, storage.covariances + (c + 1) * size - start)
        factor_covariance(storage, model, c, added, row_of(limits, groups[m]), row_of(work, 0))
