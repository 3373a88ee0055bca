"""From a row's log density to its tail probability, by the tables that `inference/calibration.py` makes."""

import math

import numpy as np

from ..runtime.compiling import INTEGER, INTEGERS, REAL, TABLE, helper, routine, subroutine
from ..runtime.pointers import Address, row_of

_NEGLIGIBLE = 37.0  # nats


@subroutine
def _place(knots: Address, n_knots: int, value: float) -> float:
    """Among rising knots, as a fraction of their steps, and no further than their ends."""
    low, high = 0, n_knots - 1
    if not knots[low] < value < knots[high]:
        return 0.0 if value <= knots[0] else 1.0 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = middle if knots[middle] <= value else low, high if knots[middle] <= value else middle
    return low + (value - knots[low]) / (knots[high] - knots[low])


@helper
def _between(values: Address, length: int, place: float) -> float:
    low = int(place) if place < length - 1 else length - 2
    return values[low] + (place - low) * (values[low + 1] - values[low])


@helper
def _log_survival(table: Address, length: int, depth: float) -> float:
    """The table's first value is its last depth, and the others are evenly spaced in the depth's root."""
    if depth >= table[0]:  # from there it falls in a straight line
        return table[length - 1] * depth / table[0]
    return _between(table + 1, length - 1, math.sqrt(depth / table[0]) * (length - 2)) if depth > 0.0 else 0.0


@routine(TABLE, REAL, TABLE, INTEGER, TABLE, INTEGERS, INTEGERS, TABLE, TABLE)
def look_up_tails(
    log_weights: np.ndarray,
    noise_weight: float,
    survivals: np.ndarray,
    n_knots: int,
    calibrations: np.ndarray,
    rows: np.ndarray,
    which: np.ndarray,
    work: np.ndarray,
    values: np.ndarray,
) -> None:
    """Replace the listed rows' log densities in `values` by the logs of their tail probabilities.

    `which` gives each its calibration: the components' peaks, then knots of the mixture's log density, of the drawn
    component's own part of that, and of the mixture's over the noise's box. Gaussians share one row of `survivals`.
    """
    k, terms, out = log_weights.shape[1], row_of(work, 0), row_of(values, 0)
    for i in range(len(rows)):
        peaks, density = row_of(calibrations, which[i]), out[rows[i]]
        whole, own, over_box = peaks + k, peaks + (k + n_knots), peaks + (k + 2 * n_knots)
        place = _place(whole, n_knots, density)
        level = density + _between(own, n_knots, place) - _between(whole, n_knots, place)
        terms[k] = -np.inf
        if noise_weight > 0.0:
            terms[k] = np.log(noise_weight * (_place(over_box, n_knots, density) / (n_knots - 1)) ** 2)
        largest, total = terms[k], 0.0
        for c in range(k):
            table = row_of(survivals, c if survivals.shape[0] > 1 else 0)
            terms[c] = row_of(log_weights, 0)[c] + _log_survival(table, survivals.shape[1], peaks[c] - level)
            largest = terms[c] if terms[c] > largest else largest
        for c in range(k + 1):
            total += math.exp(terms[c] - largest) if terms[c] > largest - _NEGLIGIBLE else 0.0
        out[rows[i]] = min(largest + math.log(max(total, 1.0)), 0.0)
