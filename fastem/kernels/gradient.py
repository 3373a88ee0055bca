"""The likelihood's gradient, which an EM step gives for free.

Everything is measured in each column's `spread`, so that no choice of units overflows.
"""

import numpy as np

from .compiler import helper, subroutine
from .dense import add_multiple, copy, dot
from .shape import IS_MATRIX, IS_SHARED, N_COMPONENTS, N_FEATURES, WIDTH, value_offsets
from .tile import Address


@helper
def _precision(whitener: Address, spread: Address, d: int, precision: Address, row: Address) -> None:
    for i in range(d * d):
        precision[i] = 0.0
    for j in range(d):
        for i in range(j + 1):
            row[i] = whitener[j * d + i] * spread[i]
        for i in range(j + 1):
            add_multiple(precision + i * d, row[i], row, j + 1)


@helper
def _sandwich(precision: Address, matrix: Address, factor: float, d: int, half: Address) -> None:
    """matrix = factor * precision @ matrix @ precision, all symmetric."""
    for j in range(d):
        for i in range(d):
            half[j * d + i] = dot(precision + j * d, matrix + i * d, d)
    for j in range(d):
        for i in range(j + 1):
            matrix[j * d + i] = matrix[i * d + j] = factor * dot(half + j * d, precision + i * d, d)


@subroutine
def gradient_from_step(
    sizes: np.ndarray, model: Address, step: Address, spread: Address, gradient: Address, work: Address
) -> None:
    """`step` is the EM step from `model`, and `work` has room for two covariances."""
    k, d, width, is_shared = sizes[N_COMPONENTS], sizes[N_FEATURES], sizes[WIDTH], sizes[IS_SHARED]
    means, covariances, end = value_offsets(sizes)
    copy(gradient + covariances, step + covariances, end - covariances)
    for c in range(k):
        share, offset = model[c] + step[c], 0 if is_shared else c * d * width
        move, pull = step + (means + c * d), gradient + (means + c * d)
        whitener, scatter = model + (end + offset), gradient + (covariances + offset)
        gradient[c] = step[c] / model[c] if model[c] > 1e-200 else 0.0
        if not sizes[IS_MATRIX]:
            for j in range(d):
                precision = (whitener[j] * spread[j]) * (whitener[j] * spread[j])
                pull[j] = share * precision * move[j]
                scatter[j] = 0.5 * share * precision * (scatter[j] + move[j] * move[j]) * precision
            continue
        if c == 0 or not is_shared:
            _precision(whitener, spread, d, work, work + d * d)
        for j in range(d):
            pull[j] = share * dot(work + j * d, move, d)
            add_multiple(scatter + j * d, move[j] * (share if is_shared else 1.0), move, d)
        if c == k - 1 or not is_shared:
            _sandwich(work, scatter, 0.5 if is_shared else 0.5 * share, d, work + d * d)
