"""What noise and heavy tails add before and after a pass. Plain Gaussians compile none of it."""

import math

import numpy as np

from ...routines.student import log_peak_ratio
from ...runtime.compiling import FLAG, INTEGERS, TABLE, routine
from ...runtime.pointers import read_storage, row_of
from .layouts import BASE, DIMENSIONS, FREEDOM, LOG_PEAK_WEIGHT, N_TAIL_CONSTANTS, PEAK_WEIGHT, STRETCH, read_sizes
from .panels import NEVER, rounded

_MOST_FLOAT32_FREEDOM = 2000.0  # a cost is about this many times a logarithm's rounding error


@routine(INTEGERS, INTEGERS, TABLE, FLAG, TABLE)
def prepare_noise(
    storage_fields: np.ndarray, size_fields: np.ndarray, models: np.ndarray, is_float32: bool, panels: np.ndarray
) -> None:
    """Follows `prepare`. The noise's cost is a base, after those of the components."""
    storage, sizes = read_storage(storage_fields), read_sizes(size_fields)
    k, d = storage.n_components, storage.n_features
    for m in range(models.shape[0]):
        model, panel = row_of(models, m), row_of(panels, m)
        base = panel[sizes.constant] / math.log(2.0) - np.log2(model[storage.noise])
        for j in range(d):
            panel[sizes.box + j], panel[sizes.box + d + j] = (
                model[storage.box + j],
                np.log2(max(model[storage.box + d + j], 1e-300)),
            )
            base += panel[sizes.box + d + j]
        base = base if model[storage.noise] > 0.0 else NEVER
        panel[sizes.bases + k] = rounded(base, is_float32)
        panel[sizes.base_errors + k] = panel[sizes.bases + k] - base


@routine(INTEGERS, INTEGERS, TABLE, FLAG, TABLE)
def prepare_tails(
    storage_fields: np.ndarray, size_fields: np.ndarray, models: np.ndarray, is_float32: bool, panels: np.ndarray
) -> bool:
    """Follows `prepare`, and moves the bases aside, so that the cost stages give bare distances.

    Returns whether float32 lanes would be accurate.
    """
    storage, sizes = read_storage(storage_fields), read_sizes(size_fields)
    accurate = True
    for m in range(models.shape[0]):
        model, panel = row_of(models, m), row_of(panels, m)
        for c in range(storage.n_components):
            freedom, own = 1.0 / model[storage.tails + c], panel + (sizes.tails + N_TAIL_CONSTANTS * c)
            own[DIMENSIONS] = d = storage.n_features - int(model[storage.flats + c])
            base = panel[sizes.bases + c] - panel[sizes.base_errors + c] - log_peak_ratio(freedom, d) / math.log(2.0)
            own[BASE], own[FREEDOM], own[STRETCH] = rounded(base, is_float32), freedom, 2 * math.log(2.0) / freedom
            own[PEAK_WEIGHT] = rounded(1.0 + d / freedom, is_float32)
            own[LOG_PEAK_WEIGHT] = math.log(own[PEAK_WEIGHT])
            # No row may be skipped: a far one has a tiny tail weight, but its full share of the scatter.
            panel[sizes.bases + c] = panel[sizes.cutoffs + c] = 0.0
            panel[sizes.base_errors + c] = own[BASE] - base
            accurate &= freedom <= _MOST_FLOAT32_FREEDOM
    return accurate


@routine(INTEGERS, INTEGERS, TABLE, TABLE)
def finish_tails(storage_fields: np.ndarray, size_fields: np.ndarray, totals: np.ndarray, moments: np.ndarray) -> None:
    """Follows `finish`, which took the tail weights for part of the responsibilities."""
    storage, sizes = read_storage(storage_fields), read_sizes(size_fields)
    k, size = storage.n_components, storage.n_features * storage.row_length
    for m in range(moments.shape[0]):
        sums, out, all_weighed, all_plain = row_of(totals, m), row_of(moments, m), 0.0, 0.0
        for c in range(k):
            weighed, plain = sums[sizes.counts + c], sums[sizes.tail_sums + 2 * c]
            out[storage.tail_weights + c] = 1.0
            if plain > 1e-300:
                out[storage.weights + c], out[storage.tail_weights + c] = (
                    plain / out[storage.total_weight],
                    weighed / plain,
                )
                out[storage.tails + c] = max(sums[sizes.tail_sums + 2 * c + 1] / plain, 1e-300)
                all_weighed, all_plain = all_weighed + weighed, all_plain + plain
        for c in range(storage.n_covariances if all_plain > 0.0 else 0):
            factor = all_weighed / all_plain if storage.is_tied else out[storage.tail_weights + c]
            for i in range(size):
                out[storage.covariances + c * size + i] *= factor
