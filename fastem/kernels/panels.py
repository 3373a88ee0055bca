"""From parameters to the panel that the stages read: centred, scaled, in bits, and in reading order."""

import math

import numpy as np

from .compiler import FLAG, SIZES, TABLE, helper, routine
from .shape import (
    IS_MATRIX,
    IS_SHARED,
    N_COMPONENTS,
    N_COVARIANCES,
    N_FEATURES,
    PADDED,
    WIDTH,
    Shape,
    panel_offsets,
    round_up,
    strides,
    value_offsets,
)
from .simd.values import row_of
from .stages.gaps import GROUP
from .stages.packing import LIMIT_64
from .tile import Address

# |z|**2 is a cost in bits once the whitener is multiplied by this.
_TO_BITS = math.sqrt(0.5 / math.log(2.0))
# A responsibility under this share of its component's weight is lost to rounding in the sums.
_CUTOFF_32, _CUTOFF_64 = 2.0**-30, 2.0**-56
_NEVER = 2.0**120  # the base of a component with no weight


@helper
def _rounded(value: float, single: bool) -> float:
    return np.float64(np.float32(value)) if single else value


@helper
def _choose_frame(sizes: np.ndarray, model: Address, centre: Address, scale: Address, single: bool) -> bool:
    """Scale each column so that no whitener exceeds one, and centre it on the means. False if the lanes cannot."""
    k, d, width = sizes[N_COMPONENTS], sizes[N_FEATURES], sizes[WIDTH]
    means, _, whiteners = value_offsets(sizes)
    for j in range(d):
        scale[j] = 0.0
    for row in range(sizes[N_COVARIANCES] * d):
        first = 0 if sizes[IS_MATRIX] else row % d
        for i in range(width):
            size = abs(model[whiteners + row * width + i])
            scale[first + i] = size if size > scale[first + i] else scale[first + i]
    fits = True
    for j in range(d):
        low = high = model[means + j]
        for c in range(1, k):
            mean = model[means + c * d + j]
            low, high = mean if mean < low else low, mean if mean > high else high
        scale[j] = 2.0 ** (np.floor(np.log2(scale[j])) + 1.0)
        # The point nearest zero: no cluster then loses digits that its rows had.
        centre[j] = _rounded((low if low > 0.0 else high if high < 0.0 else 0.0) * scale[j], single)
        fits = fits and 2.0**-120 < scale[j] < 2.0**120 and abs(centre[j]) < 2.0**100
    return fits


@helper
def _slot(d: int, j: int, i: int) -> int:
    """Where `_whiten` expects U[j, i], or c[j] for i = -1."""
    top = j if j < d % 4 else j - (j - d % 4) % 4
    start = top * (top + 3) // 2
    if j < d % 4:
        return start + 1 + i
    if i <= top:
        return start + 4 * (i + 1) + j - top
    past = i - top
    return start + 4 * (top + 2) + (past - 1) * (8 - past) // 2 + j - i


@helper
def _pack_component(sizes: np.ndarray, model: Address, panel: Address, c: int, single: bool) -> tuple[float, bool]:
    """Write one component's factor or pairs. Returns log2 of its determinant, and whether float32 is accurate."""
    d, width, is_matrix, is_shared = sizes[N_FEATURES], sizes[WIDTH], sizes[IS_MATRIX], sizes[IS_SHARED]
    means, covariances, whiteners = value_offsets(sizes)
    _, scales, _, _, _, factors, pairs, _ = panel_offsets(sizes)
    own = 0 if is_shared else c
    mean, covariance = model + (means + c * d), model + (covariances + own * d * width)
    whitener, factor = model + (whiteners + own * d * width), panel + (factors + own * strides(sizes)[0])
    log_determinant, product, accurate = 0.0, 1.0, True
    for j in range(d):
        shift = distance = spread = u = 0.0
        for i in range(0 if is_matrix else j, j + 1):
            scale = panel[scales + i]
            u = _rounded(whitener[j * width + i if is_matrix else j] / scale * _TO_BITS, single)
            term = u * (mean[i] * scale - panel[i])
            shift -= term
            distance += term * term
            spread += u * u * (covariance[i * width + i if is_matrix else i] * scale * scale)
            if is_matrix:
                factor[_slot(d, j, i)] = u
        shift = -LIMIT_64 if shift < -LIMIT_64 else LIMIT_64 if shift > LIMIT_64 else shift
        if is_matrix:
            factor[_slot(d, j, -1)] = 0.0 if is_shared else shift
        panel[pairs + 2 * (c * d + j)], panel[pairs + 2 * (c * d + j) + 1] = u, shift
        # Whitening cancels terms of this size, and the sums lose as much again along a thin direction.
        accurate = accurate and distance + spread < 256.0**2 and (distance + spread) * spread < 4096.0**2
        product *= u * panel[scales + j] / _TO_BITS
        if j == d - 1 or not 1e-100 < product < 1e100:
            log_determinant += np.log2(product)
            product = 1.0
    return log_determinant, accurate


@routine(SIZES, TABLE, TABLE, FLAG, FLAG, TABLE)
def prepare(
    sizes: np.ndarray, models: np.ndarray, anchors: np.ndarray, single: bool, skips: bool, panels: np.ndarray
) -> bool:
    """Fill one panel for each model, with sums to be taken about the means in `anchors`.

    With `single`, values are rounded to float32. Returns whether float32 lanes would be accurate.
    """
    k, d = sizes[N_COMPONENTS], sizes[N_FEATURES]
    _, scales, bases, cutoffs, packed_anchors, _, _, errors = panel_offsets(sizes)
    accurate = True
    for m in range(models.shape[0]):
        model, panel, anchor = row_of(models, m), row_of(panels, m), row_of(anchors, m) + k
        accurate &= _choose_frame(sizes, model, panel, panel + scales, single)
        lowest = _NEVER
        for c in range(k):
            log_determinant, fits = _pack_component(sizes, model, panel, c, single)
            accurate &= fits
            base = -np.log2(model[c]) - log_determinant if model[c] > 0.0 else _NEVER
            panel[bases + c], lowest = base, base if base < lowest else lowest
            panel[cutoffs + c] = model[c] * (_CUTOFF_32 if single else _CUTOFF_64) if skips else 0.0
            for j in range(d):
                packed = anchor[c * d + j] * panel[scales + j] - panel[j]
                panel[packed_anchors + c * sizes[PADDED] + j] = _rounded(packed, single)
        for c in range(k):
            exact = panel[bases + c] - lowest if model[c] > 0.0 or single else 1e300
            panel[bases + c] = _rounded(exact, single)
            panel[errors + c] = panel[bases + c] - exact
        panel[errors + k] = -lowest * math.log(2.0) - 0.5 * d * math.log(2.0 * math.pi)
    return accurate


def _in_groups(values: np.ndarray) -> np.ndarray:
    """Components in groups that fill a vector, with the last repeated to fill the last group."""
    n_models, count = values.shape[:2]
    padded = values[:, np.minimum(np.arange(round_up(count, GROUP)), count - 1)]
    return padded.reshape(n_models, -1, GROUP, values[0, 0].size).swapaxes(2, 3)


def conditionals(shape: Shape, models: np.ndarray, panels: np.ndarray) -> np.ndarray:
    """What rows with gaps need, in packed units: each column's log2 unit, the means and the precisions."""
    d, (means, covariances, whiteners) = shape.n_features, value_offsets(shape.sizes)
    centre, scale = panels[:, None, :d], panels[:, None, d : 2 * d]
    packed_means = models[:, means:covariances].reshape(len(models), -1, d) * scale - centre
    factors = models[:, whiteners:].reshape(len(models), *shape.covariance_shape)
    if shape.is_matrix:
        factors = factors / scale[:, None]
        precisions = np.einsum("mcki,mckj->mcij", factors, factors)  # unlike BLAS, the same on any thread count
    else:
        precisions = (factors[..., 0] / scale) ** 2
    parts = np.log2(scale) - 0.5 * math.log2(2 * math.pi), _in_groups(packed_means), _in_groups(precisions)
    return np.concatenate([part.reshape(len(models), -1) for part in parts], axis=1)
