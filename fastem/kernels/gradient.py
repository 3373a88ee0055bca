"""The likelihood's gradient, which an EM step gives for free.

Everything is measured in each column's `spread`, so that no choice of units overflows.
"""

import numpy as np

from .compiler import helper, subroutine
from .dense import add_multiple, copy, dot, scaled_precision
from .shape import IS_MATRIX, IS_SHARED, N_COMPONENTS, N_FEATURES, WIDTH, value_offsets
from .tile import Address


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
def times_information(
    sizes: np.ndarray, model: Address, move: Address, spread: Address, product: Address, work: Address, is_em: bool
) -> None:
    """Multiply a move by the information that labelled rows would carry. `work` has room for two covariances.

    If the move `is_em`, the EM step from `model`, the product is made exactly the likelihood's gradient.
    """
    k, d, width, is_shared = sizes[N_COMPONENTS], sizes[N_FEATURES], sizes[WIDTH], sizes[IS_SHARED]
    means, covariances, end = value_offsets(sizes)
    copy(product + covariances, move + covariances, end - covariances)
    exact = 1.0 if is_em else 0.0
    for c in range(k):
        share, offset = model[c] + exact * move[c], 0 if is_shared else c * d * width
        shift, pull = move + (means + c * d), product + (means + c * d)
        whitener, scatter = model + (end + offset), product + (covariances + offset)
        product[c] = move[c] / model[c] if model[c] > 1e-200 else 0.0
        if not sizes[IS_MATRIX]:
            for j in range(d):
                precision = (whitener[j] * spread[j]) * (whitener[j] * spread[j])
                pull[j] = share * precision * shift[j]
                scatter[j] = 0.5 * share * precision * (scatter[j] + exact * shift[j] * shift[j]) * precision
            continue
        if c == 0 or not is_shared:
            scaled_precision(whitener, spread, d, work, work + d * d)
        for j in range(d):
            pull[j] = share * dot(work + j * d, shift, d)
            add_multiple(scatter + j * d, exact * shift[j] * (share if is_shared else 1.0), shift, d)
        if c == k - 1 or not is_shared:
            _sandwich(work, scatter, 0.5 if is_shared else 0.5 * share, d, work + d * d)
