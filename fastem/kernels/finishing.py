"""From a pass's raw sums to moments in the user's units."""

import math

import numpy as np

from .compiler import FLAG, SIZES, TABLE, routine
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

# Taking the squared move of a mean from its second moment loses this factor of precision, at most.
_DRIFT_32, _DRIFT_64 = 64.0, 1e4


@routine(SIZES, TABLE, TABLE, TABLE, FLAG, TABLE, TABLE)
def finish(
    sizes: np.ndarray,
    models: np.ndarray,
    panels: np.ndarray,
    totals: np.ndarray,
    single: bool,
    moments: np.ndarray,
    doubts: np.ndarray,
) -> bool:
    """Fill `moments`, which must be zeros. Returns whether any model has a doubt, and marks those that do.

    A doubt is a mean that moved by many widths, or a component that lost so much weight that skipped rows count.
    """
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
    any_doubt = False
    for m in range(models.shape[0]):
        model, panel, sums, out = row_of(models, m), row_of(panels, m), row_of(totals, m), row_of(moments, m)
        scale, weight, score, doubt = panel + scales, sums[1], sums[0], False
        for c in range(k):
            own = 0 if sizes[IS_SHARED] else c
            count, first, anchor = sums[counts + c], sums + (firsts + c * padded), panel + (anchors + c * padded)
            second, covariance = sums + (seconds + own * strides(sizes)[1]), out + (covariances + own * d * width)
            inverse = 1.0 / count if count > 1e-300 else 0.0
            out[c] = count / weight if weight > 0.0 else 0.0
            score += count * panel[errors + c]
            doubt |= 0.0 < out[c] < 1e-3 * model[c]
            for j in range(d):
                move = first[j] * inverse
                out[means + c * d + j] = (anchor[j] + move + panel[j]) / scale[j]
                if is_matrix:
                    for i in range(j + 1):
                        second[j * padded + i] -= first[j] * (anchor[i] + first[i] * inverse)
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
        for c in range(k):
            for j in range(d if sums[counts + c] > 1e-300 else 0):
                at = covariances + ((0 if sizes[IS_SHARED] else c) * d + j) * width + (j if is_matrix else 0)
                move = sums[firsts + c * padded + j] / sums[counts + c] / scale[j]
                limit = (_DRIFT_32 if single else _DRIFT_64) * (abs(out[at]) + 1e-16 * model[at])
                doubt |= move * move > limit
        out[end] = score / weight * math.log(2.0) + panel[errors + k] if weight > 0.0 else 0.0
        out[end + 1] = weight
        if doubt:
            row_of(doubts, m)[0], any_doubt = 1.0, True
    return any_doubt
