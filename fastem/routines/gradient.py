"""The likelihood's gradient, which an EM step gives for free.

Everything is measured in each column's `spread`, so that no choice of units overflows.
"""

from typing import Any

from ..runtime.compiling import helper, subroutine
from ..runtime.pointers import Address
from .dense import add_multiple, copy, dot, scaled_precision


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
    storage: Any, model: Address, move: Address, spread: Address, product: Address, work: Address, is_em: bool
) -> None:
    """Multiply a move by the Fisher information that labelled rows would carry. `work` has room for two covariances.

    If the move `is_em`, the EM step from `model`, the product is the likelihood's gradient: exactly for plain
    Gaussians, and to first order with noise, tails or coupled covariances.
    """
    k, d, is_tied, covariances = storage.n_components, storage.n_features, storage.is_tied, storage.covariances
    copy(product, move, storage.n_values)
    exact, all_shares = 1.0 if is_em else 0.0, 0.0
    for c in range(storage.n_weights):
        product[c] = move[c] / model[c] if model[c] > 1e-200 else 0.0
    for i in range(storage.tails, storage.box):  # the curvature of the bound that `student.py` climbs, to leading order
        stretch = 1.0 + d * model[i]
        product[i] *= model[i - storage.tails] * 0.5 * d * (1.0 + stretch) / (model[i] * stretch * stretch)
    for c in range(k):
        share, offset = model[c] + exact * move[c], 0 if is_tied else c * d * storage.row_length
        shift, pull = move + (storage.means + c * d), product + (storage.means + c * d)
        whitener, scatter = model + (storage.whiteners + offset), product + (covariances + offset)
        # A tied covariance gathers every component's shift, and is finished with the last.
        is_finished, all_shares = c == k - 1 or not is_tied, all_shares + share
        if not storage.is_matrix:
            for j in range(d):
                precision = (whitener[j] * spread[j]) * (whitener[j] * spread[j])
                pull[j] = share * precision * shift[j]
                if is_tied:
                    scatter[j] += exact * share * shift[j] * shift[j]
                    scatter[j] *= 0.5 * all_shares * precision * precision if is_finished else 1.0
                else:
                    scatter[j] = 0.5 * share * precision * (scatter[j] + exact * shift[j] * shift[j]) * precision
            continue
        if c == 0 or not is_tied:
            scaled_precision(whitener, spread, d, work, work + d * d)
        for j in range(d):
            pull[j] = share * dot(work + j * d, shift, d)
            add_multiple(scatter + j * d, exact * shift[j] * (share if is_tied else 1.0), shift, d)
        if is_finished:
            _sandwich(work, scatter, 0.5 * (all_shares if is_tied else share), d, work + d * d)
