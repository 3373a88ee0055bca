"""From parameters to the panel that the stages read: centred, scaled, in bits, and in reading order."""

import math
from typing import Any

import numpy as np

from ...core.layout import round_up
from ...core.storage import TO_BITS, Storage
from ...routines.drift import DRIFT_32, DRIFT_64, centre_of
from ...runtime.compiling import FLAG, INTEGERS, TABLE, helper, routine, vector_loop
from ...runtime.pointers import Address, read_storage, row_of
from .layouts import read_sizes, sizes_for
from .stages.gaps import GROUP
from .stages.packing import LIMIT_64

# A responsibility under this fraction of its component's weight is lost to rounding in the sums.
_CUTOFF_32, _CUTOFF_64 = 2.0**-30, 2.0**-56
_REMOTE = 1e10  # widths from the centre, where a shift is rounded by a millionth of one
NEVER = 2.0**120  # the base of a component with no weight


@helper
def rounded(value: float, is_float32: bool) -> float:
    return np.float64(np.float32(value)) if is_float32 else value


@vector_loop
def _keep_largest(largest: Address, values: Address, n: int) -> None:
    for i in range(n):
        largest[i] = abs(values[i]) if abs(values[i]) > largest[i] else largest[i]


@helper
def _choose_frame(storage: Any, model: Address, centre: Address, scale: Address, is_float32: bool) -> bool:
    """Scale each column so that no whitener exceeds one, and centre it on the means. False if the lanes cannot."""
    d, row_length, whiteners = storage.n_features, storage.row_length, storage.whiteners
    for j in range(d):
        scale[j] = 0.0
    for c in range(storage.n_covariances):
        for j in range(row_length):  # a diagonal counts as one whole row
            _keep_largest(scale, model + (whiteners + (c * row_length + j) * d), j + 1 if storage.is_matrix else d)
    fits = True
    for j in range(d):
        scale[j] = 2.0 ** (np.floor(np.log2(scale[j])) + 1.0)
        centre[j] = rounded(centre_of(storage, model, j) * scale[j], is_float32)
        fits = fits and 2.0**-120 < scale[j] < 2.0**120 and abs(centre[j]) < 2.0**100
    return fits


@helper
def slot_of(d: int, j: int, i: int) -> int:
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
def _pack_component(
    storage: Any, sizes: Any, model: Address, panel: Address, c: int, is_float32: bool
) -> tuple[float, bool]:
    """Write one component's factor or pairs. Returns log2 of its determinant, and whether float32 is accurate."""
    d, row_length, is_matrix, is_tied = storage.n_features, storage.row_length, storage.is_matrix, storage.is_tied
    means, covariances, whiteners = storage.means, storage.covariances, storage.whiteners
    own = 0 if is_tied else c
    mean, covariance = model + (means + c * d), model + (covariances + own * d * row_length)
    whitener, factor = model + (whiteners + own * d * row_length), panel + (sizes.factors + own * sizes.factor_stride)
    log_determinant, product, accurate = 0.0, 1.0, True
    for j in range(d):
        shift = distance = spread = u = 0.0
        for i in range(0 if is_matrix else j, j + 1):
            scale = panel[sizes.scale + i]
            u = rounded(whitener[j * row_length + i if is_matrix else j] / scale * TO_BITS, is_float32)
            term = u * (mean[i] * scale - panel[sizes.centre + i])
            shift -= term
            distance += term * term
            spread += u * u * (covariance[i * row_length + i if is_matrix else i] * scale * scale)
            if is_matrix:
                factor[slot_of(d, j, i)] = u
        shift = -LIMIT_64 if shift < -LIMIT_64 else LIMIT_64 if shift > LIMIT_64 else shift
        if is_matrix:
            factor[slot_of(d, j, -1)] = 0.0 if is_tied else shift
        panel[sizes.pairs + 2 * (c * d + j)], panel[sizes.pairs + 2 * (c * d + j) + 1] = u, shift
        # Whitening cancels terms of this size, and the sums lose as much again along a thin direction.
        accurate = accurate and distance + spread < 256.0**2 and (distance + spread) * spread < 4096.0**2
        product *= u * panel[sizes.scale + j] / TO_BITS
        if j == d - 1 or not 1e-100 < product < 1e100:
            log_determinant += np.log2(product)
            product = 1.0
    return log_determinant, accurate


@routine(INTEGERS, INTEGERS, TABLE, TABLE, FLAG, FLAG, FLAG, TABLE)
def prepare(
    storage_fields: np.ndarray,
    size_fields: np.ndarray,
    models: np.ndarray,
    anchors: np.ndarray,
    is_float32: bool,
    skips: bool,
    may_share: bool,
    panels: np.ndarray,
) -> bool:
    """Fill one panel for each model, with sums to be taken about the means in `anchors`.

    If it `may_share` them, the anchors of a model are all its centre, where that loses few digits.
    With `is_float32`, values are rounded to float32. Returns whether float32 lanes would be accurate.
    """
    storage, sizes = read_storage(storage_fields), read_sizes(size_fields)
    k, d = storage.n_components, storage.n_features
    accurate = True
    for m in range(models.shape[0]):
        model, panel, anchor = row_of(models, m), row_of(panels, m), row_of(anchors, m) + storage.means
        accurate &= _choose_frame(storage, model, panel + sizes.centre, panel + sizes.scale, is_float32)
        lowest = NEVER
        for c in range(k):
            log_determinant, fits = _pack_component(storage, sizes, model, panel, c, is_float32)
            accurate &= fits
            base = -np.log2(model[storage.weights + c]) - log_determinant if model[storage.weights + c] > 0.0 else NEVER
            panel[sizes.bases + c], lowest = base, base if base < lowest else lowest
            panel[sizes.cutoffs + c] = (
                model[storage.weights + c] * (_CUTOFF_32 if is_float32 else _CUTOFF_64) if skips else 0.0
            )
        # A pair's shift is the distance of a mean from the centre, in widths, and to the scale of bits.
        shares, most = may_share, (DRIFT_32 if is_float32 else DRIFT_64) / 4 * TO_BITS**2
        for pair in range(k * d if may_share else 0):
            shares &= panel[sizes.pairs + 2 * pair + 1] * panel[sizes.pairs + 2 * pair + 1] < most
        panel[sizes.shares_anchor] = shares
        for c in range(k):
            for j in range(d):
                packed = 0.0 if shares else anchor[c * d + j] * panel[sizes.scale + j] - panel[sizes.centre + j]
                panel[sizes.anchors + c * sizes.padded_features + j] = rounded(packed, is_float32)
            exact = panel[sizes.bases + c] - lowest if model[storage.weights + c] > 0.0 or is_float32 else 1e300
            panel[sizes.bases + c] = rounded(exact, is_float32)
            panel[sizes.base_errors + c] = panel[sizes.bases + c] - exact
        panel[sizes.constant] = -lowest * math.log(2.0) - 0.5 * d * math.log(2.0 * math.pi)
    return accurate


def prepare_if_remote(storage: Storage, models: np.ndarray, panels: np.ndarray) -> bool:
    """Follows `prepare`. Returns whether the models need `stages/remote.py`. Tied ones whiten rows and means alike."""
    shifts = panels[:, sizes_for(storage).panel_blocks["pairs"]][:, 1::2]
    if storage.is_tied or not abs(shifts).max() > _REMOTE:
        return False
    with np.errstate(all="ignore"):
        shifts[:] = -_packed_means(storage, models, panels).clip(-LIMIT_64, LIMIT_64).reshape(shifts.shape)
    return True


def _packed_means(storage: Storage, models: np.ndarray, panels: np.ndarray) -> np.ndarray:
    means, blocks = models[:, storage.blocks["means"]], sizes_for(storage).panel_blocks
    centre, scale = panels[:, None, blocks["centre"]], panels[:, None, blocks["scale"]]
    return means.reshape(len(models), -1, storage.n_features) * scale - centre


def _in_groups(values: np.ndarray) -> np.ndarray:
    """Components in groups that fill a vector, with the last repeated to fill the last group."""
    n_models, count = values.shape[:2]
    padded = values[:, np.minimum(np.arange(round_up(count, GROUP)), count - 1)]
    return padded.reshape(n_models, -1, GROUP, values[0, 0].size).swapaxes(2, 3)


def conditionals(storage: Storage, models: np.ndarray, panels: np.ndarray) -> np.ndarray:
    """What rows with gaps need, in packed units: each column's log2 unit, the means and the precisions."""
    scale = panels[:, None, sizes_for(storage).panel_blocks["scale"]]
    packed_means = _packed_means(storage, models, panels)
    factors = models[:, storage.blocks["whiteners"]].reshape(len(models), *storage.covariance_shape)
    if storage.is_matrix:
        factors = factors / scale[:, None]
        precisions = np.einsum("mcki,mckj->mcij", factors, factors)  # unlike BLAS, the same on any thread count
    else:
        precisions = (factors[..., 0] / scale) ** 2
    units = np.log2(scale) - 0.5 * math.log2(2 * math.pi)
    parts = [units, _in_groups(packed_means), _in_groups(precisions)]
    if not storage.is_matrix:  # as `stages/masking.py` reads them
        parts.append(
            np.stack(np.broadcast_arrays(0.5 * np.log2(precisions) + units, packed_means, 1 / precisions), axis=3)
        )
    return np.concatenate([part.reshape(len(models), -1) for part in parts], axis=1)
