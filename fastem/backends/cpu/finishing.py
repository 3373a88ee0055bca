"""From a pass's raw sums to moments in the user's units."""

import math

import numpy as np

from ...runtime.compiling import INTEGERS, TABLE, routine
from ...runtime.pointers import read_storage, row_of
from .layouts import NARROW, read_sizes
from .stages.sums import is_remote


@routine(INTEGERS, INTEGERS, TABLE, TABLE, TABLE)
def finish(
    storage_fields: np.ndarray, size_fields: np.ndarray, panels: np.ndarray, totals: np.ndarray, moments: np.ndarray
) -> None:
    """Fill `moments`, which must be zeros. This uses `totals` up."""
    storage, sizes = read_storage(storage_fields), read_sizes(size_fields)
    k, d, padded, is_matrix = storage.n_components, storage.n_features, sizes.padded_features, storage.is_matrix
    for m in range(moments.shape[0]):
        panel, sums, out = row_of(panels, m), row_of(totals, m), row_of(moments, m)
        centre, scale = panel + sizes.centre, panel + sizes.scale
        score, weight = sums[sizes.scores], sums[sizes.scores + 1]
        for c in range(storage.n_weights):
            out[storage.weights + c] = sums[sizes.counts + c] / weight if weight > 0.0 else 0.0
            score += sums[sizes.counts + c] * panel[sizes.base_errors + c]
        all_counts = 0.0  # less than the weight, if there is noise
        for c in range(k):
            count, first = sums[sizes.counts + c], sums + (sizes.first + c * padded)
            anchor, second = panel + (sizes.anchors + c * padded), sums + (sizes.second + c * sizes.second_stride)
            is_centred = d <= NARROW or is_remote(anchor, d)  # `stages/sums.py` explains the other case
            inverse, all_counts = 1.0 / count if count > 1e-300 else 0.0, all_counts + count
            for j in range(d):  # move the second moments from the anchor to the mean
                move = first[j] * inverse
                out[storage.means + c * d + j] = (anchor[j] + move + centre[j]) / scale[j]
                if is_matrix:
                    for i in range(j + 1):
                        second[j * padded + i] -= first[j] * (first[i] * inverse + (0.0 if is_centred else anchor[i]))
                else:
                    second[j] -= first[j] * move
            if storage.is_tied:
                if c < k - 1:
                    continue
                inverse = 1.0 / all_counts if all_counts > 1e-300 else 0.0
            covariance = out + (storage.covariances + (0 if storage.is_tied else c) * d * storage.row_length)
            for j in range(d):
                if is_matrix:
                    for i in range(j + 1):
                        value = second[j * padded + i] * inverse / scale[j] / scale[i]
                        covariance[j * d + i] = covariance[i * d + j] = value
                else:
                    covariance[j] = second[j] * inverse / scale[j] / scale[j]
        out[storage.score] = score / weight * math.log(2.0) + panel[sizes.constant] if weight > 0.0 else 0.0
        out[storage.total_weight] = weight
