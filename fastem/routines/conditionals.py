"""Each component's distribution of one value, given the others that its row has."""

from typing import Any

import numpy as np

from ..runtime.compiling import INTEGERS, TABLE, helper, routine
from ..runtime.pointers import Address, read_storage, row_of
from .dense import add_multiple, copy, dot


@helper
def _sweep(precision: Address, row: Address, is_needed: Address, d: int, swept: Address) -> None:
    """Eliminate the row's missing columns, by Gauss and Jordan.

    A missing column's line then has its variance and its slopes. The others have the precision of the observed columns.
    """
    for j in range(d):
        if is_needed[j] or row[j] != row[j]:
            copy(swept + j * d, precision + j * d, d)
    for a in range(d):
        if row[a] == row[a]:
            continue
        line, inverse = swept + a * d, 1.0 / swept[a * d + a]
        line[a] = 1.0
        for i in range(d):
            line[i] *= inverse
        for j in range(d):
            if j != a and (is_needed[j] or row[j] != row[j]):
                factor, swept[j * d + a] = swept[j * d + a], 0.0
                add_multiple(swept + j * d, -factor, line, d)


@helper
def _squared_distance(storage: Any, precision: Address, offsets: Address) -> float:
    d, total = storage.n_features, 0.0
    for j in range(d):
        total += offsets[j] * (dot(precision + j * d, offsets, d) if storage.is_matrix else precision[j] * offsets[j])
    return total


@routine(INTEGERS, TABLE, TABLE, TABLE, INTEGERS, INTEGERS, INTEGERS, INTEGERS, TABLE, TABLE, TABLE)
def find_conditionals(
    fields: np.ndarray,
    models: np.ndarray,
    precisions: np.ndarray,
    rows: np.ndarray,
    patterns: np.ndarray,
    order: np.ndarray,
    wanted: np.ndarray,
    chosen: np.ndarray,
    work: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
) -> None:
    """Write K x rows x wanted columns of means, and of variances or squared scales. `work` is D + 2 rows of D zeros.

    `order` lists the rows by their `patterns` of gaps. If a component is `chosen` for each, only that one is written.
    """
    storage, model = read_storage(fields), row_of(models, 0)
    d, n_wanted, offsets, is_needed = storage.n_features, len(wanted), row_of(work, 0), row_of(work, 1)
    is_student = storage.box > storage.tails
    for t in range(d if is_student else n_wanted):
        is_needed[t if is_student else wanted[t]] = 1.0
    for c in range(storage.n_components):
        own, mean, pattern = 0 if storage.is_tied else c, model + (storage.means + c * d), -1
        precision = row_of(work, 2) if storage.is_matrix else row_of(precisions, own)
        for i in range(len(order)):
            r = order[i]
            if len(chosen) and chosen[r] != c:
                continue
            row, place, n_observed = row_of(rows, r), 0 if len(chosen) else c, 0
            if storage.is_matrix and patterns[r] != pattern:
                pattern = patterns[r]
                _sweep(row_of(precisions, own), row, is_needed, d, precision)
            for j in range(d):
                offsets[j], n_observed = row[j] - mean[j] if row[j] == row[j] else 0.0, n_observed + (row[j] == row[j])
            square = _squared_distance(storage, precision, offsets) if is_student else 0.0
            for t in range(n_wanted):
                j, shift = wanted[t], 0.0
                offset, is_observed = offsets[j], row[j] == row[j]
                variance = model[storage.covariances + (own * d + j) * storage.row_length + j * storage.is_matrix]
                if storage.is_matrix:
                    offsets[j], diagonal = 0.0, precision[j * d + j]
                    shift, offsets[j] = -dot(precision + j * d, offsets, d), offset
                    variance = 1.0 / max(diagonal, 1.0 / variance) if is_observed else diagonal
                    shift *= variance if is_observed else 1.0
                if is_student:  # the farther the other values lie, the wider this one's distribution
                    others = square - (offset - shift) ** 2 / variance if is_observed else square
                    tail = model[storage.tails + c]
                    variance *= (1.0 + max(others, 0.0) * tail) / (1.0 + (n_observed - is_observed) * tail)
                row_of(means, place)[r * n_wanted + t] = mean[j] + shift
                row_of(variances, place)[r * n_wanted + t] = variance
