"""From a pass's raw sums to moments in the user's units."""

import math

import numpy as np

from .compiler import FLAG, INTEGER, SIZES, TABLE, routine
from .shape import (
    IS_MATRIX,
    IS_SHARED,
    N_COMPONENTS,
    N_FEATURES,
    PADDED,
    WIDTH,
    panel_offsets,
    strides,
    sum_offsets,
    value_offsets,
)
from .simd.values import row_of
from .stages.sums import is_remote
from .tile import NARROW

# Taking the squared move of a mean from its second moment loses this factor of precision, at most.
_DRIFT_32, _DRIFT_64 = 64.0, 1e4


@routine(SIZES, TABLE, TABLE, TABLE)
def finish(sizes: np.ndarray, panels: np.ndarray, totals: np.ndarray, moments: np.ndarray) -> None:
    """Fill `moments`, which must be zeros. This uses `totals` up."""
    k, d, width, padded, is_matrix = (
        sizes[N_COMPONENTS],
        sizes[N_FEATURES],
        sizes[WIDTH],
        sizes[PADDED],
        sizes[IS_MATRIX],
    )
    means, covariances, end = value_offsets(sizes)
    _, scales, _, _, anchors, _, _, errors = panel_offsets(sizes)
    _, counts, firsts, seconds, _ = sum_offsets(sizes)
    for m in range(moments.shape[0]):
        panel, sums, out = row_of(panels, m), row_of(totals, m), row_of(moments, m)
        scale, weight, score = panel + scales, sums[1], sums[0]
        for c in range(k):
            own = 0 if sizes[IS_SHARED] else c
            count, first, anchor = sums[counts + c], sums + (firsts + c * padded), panel + (anchors + c * padded)
            second, covariance = sums + (seconds + own * strides(sizes)[1]), out + (covariances + own * d * width)
            is_centred = d <= NARROW or is_remote(anchor, d)
            inverse = 1.0 / count if count > 1e-300 else 0.0
            out[c] = count / weight if weight > 0.0 else 0.0
            score += count * panel[errors + c]
            for j in range(d):
                move = first[j] * inverse
                out[means + c * d + j] = (anchor[j] + move + panel[j]) / scale[j]
                if is_matrix:
                    for i in range(j + 1):
                        second[j * padded + i] -= first[j] * (first[i] * inverse + (0.0 if is_centred else anchor[i]))
                else:
                    second[j] -= first[j] * move
            if sizes[IS_SHARED]:
                if c < k - 1:
                    continue
                inverse = 1.0 / weight if weight > 0.0 else 0.0
            for j in range(d):
                if is_matrix:
                    for i in range(j + 1):
                        value = second[j * padded + i] * inverse / scale[j] / scale[i]
                        covariance[j * d + i] = covariance[i * d + j] = value
                else:
                    covariance[j] = second[j] * inverse / scale[j] / scale[j]
        out[end] = score / weight * math.log(2.0) + panel[errors + k] if weight > 0.0 else 0.0
        out[end + 1] = weight


@routine(SIZES, TABLE, TABLE, TABLE, FLAG, INTEGER)
def first_doubt(
    sizes: np.ndarray, models: np.ndarray, anchors: np.ndarray, moments: np.ndarray, single: bool, start: int
) -> int:
    """The first model from `start` on whose moments lost precision, or -1.

    They have if a mean moved by many widths, or a component lost so much weight that skipped rows count.
    """
    d, width, (means, covariances, end) = sizes[N_FEATURES], sizes[WIDTH], value_offsets(sizes)
    for m in range(start, models.shape[0]):
        model, anchor, found = row_of(models, m), row_of(anchors, m), row_of(moments, m)
        for c in range(sizes[N_COMPONENTS] if found[end + 1] > 0.0 else 0):
            if found[c] < 1e-6 * anchor[c]:
                return m
            for j in range(d if found[c] > 0.0 else 0):
                at = covariances + ((0 if sizes[IS_SHARED] else c) * d + j) * width + (j if sizes[IS_MATRIX] else 0)
                move = found[means + c * d + j] - anchor[means + c * d + j]
                if move * move > (_DRIFT_32 if single else _DRIFT_64) * (abs(found[at]) + 1e-16 * model[at]):
                    return m
    return -1
