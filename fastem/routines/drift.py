"""How far a mean may lie from its anchor, the point that a pass takes its sums about."""

from typing import Any

import numpy as np

from ..runtime.compiling import FLAG, INTEGER, INTEGERS, TABLE, routine, subroutine
from ..runtime.pointers import Address, read_storage, row_of

# Taking the squared distance of a mean from its anchor off its second moment loses this factor of precision, at most.
DRIFT_32, DRIFT_64 = 64.0, 1e4


@subroutine
def centre_of(storage: Any, model: Address, j: int) -> float:
    """The point among a column's means that is nearest zero. No cluster then loses digits that its rows had."""
    low = high = model[storage.means + j]
    for c in range(1, storage.n_components):
        mean = model[storage.means + c * storage.n_features + j]
        low, high = mean if mean < low else low, mean if mean > high else high
    return low if low > 0.0 else high if high < 0.0 else 0.0


@routine(INTEGERS, TABLE, TABLE, TABLE, FLAG, FLAG, INTEGER)
def first_to_lose_precision(
    fields: np.ndarray,
    models: np.ndarray,
    anchors: np.ndarray,
    moments: np.ndarray,
    is_float32: bool,
    may_share: bool,
    start: int,
) -> int:
    """The first model from `start` on whose moments lost precision, or -1.

    They have if a mean moved by many widths, or a component lost so much weight that skipped rows count. If
    the components `may_share` an anchor, that goes for the distance from the model's centre too.
    """
    storage = read_storage(fields)
    d, drift = storage.n_features, DRIFT_32 if is_float32 else DRIFT_64
    for m in range(start, models.shape[0]):
        model, anchor, found = row_of(models, m), row_of(anchors, m), row_of(moments, m)
        if not found[storage.total_weight] > 0.0:
            continue
        for c in range(storage.n_components):
            if found[storage.weights + c] < 1e-6 * anchor[storage.weights + c]:
                return m
            for j in range(d if found[storage.weights + c] > 0.0 else 0):
                row, mean = (0 if storage.is_tied else c) * d + j, storage.means + c * d + j
                variance = storage.covariances + row * storage.row_length + (j if storage.is_matrix else 0)
                move, most = found[mean] - anchor[mean], drift * (abs(found[variance]) + 1e-16 * model[variance])
                # A shared anchor was close enough for the model's variances, but may not be for much smaller ones.
                if may_share and 2.0 * found[variance] < model[variance] and move * move <= most:
                    move = found[mean] - centre_of(storage, model, j)
                if move * move > most:
                    return m
    return -1
