"""Each column's scales, measured on a sample. They follow the column's units, and wild values do not move them."""

from dataclasses import dataclass

import numpy as np

from .sampling import Sample

# The narrowest that a component may be, as a share of the narrowest cluster that a column shows.
_FLOOR = 3e-5
_WINDOW = 8  # distinct values that it takes to show a cluster


@dataclass(frozen=True)
class Survey:
    centre: np.ndarray
    spread: np.ndarray  # the standard deviation, without the outer percent
    peak: np.ndarray  # the width of the densest quarter
    floor: np.ndarray  # the least standard deviation
    step: np.ndarray  # what the values are rounded to, or zero
    resolution: np.ndarray  # the usual distance between neighbouring values
    is_constant: np.ndarray

    @classmethod
    def of(cls, sample: Sample) -> "Survey":
        has_repeats = sample.has_counts and bool((sample.weights > 1).any())
        columns = np.ascontiguousarray(sample.values.T)
        scales = np.array([_measure(column, sample.weights, has_repeats) for column in columns]).T
        return cls(*scales[:-1], scales[-1] > 0)  # type: ignore[call-arg]


def _measure(column: np.ndarray, weights: np.ndarray, has_repeats: bool) -> tuple[float, ...]:
    order = np.argsort(column)[: np.count_nonzero(column == column)]
    values, weights = column[order], weights[order]
    if not len(values) or values[0] == values[-1]:
        value = values[0] if len(values) else 0.0
        floor = 1e-6 * abs(value) if abs(value) > 1e-150 else 1e-3
        return value, floor, floor, floor, 0.0, floor, True
    below = np.cumsum(weights)
    low, centre, high = values[np.searchsorted(below, below[-1] * np.array([0.0100001, 0.500001, 0.9900001]))]
    low, high = (low, high) if low < high else (values[0], values[-1])
    inner, shares = (np.clip(values, low, high) - centre) / (high - low), weights / below[-1]
    spread = (high - low) * np.sqrt((shares * (inner - (shares * inner).sum()) ** 2).sum())
    distinct = values[np.r_[True, values[1:] != values[:-1]]]
    gaps, n = np.sort(np.diff(distinct)), len(distinct)
    window, quarter = min(_WINDOW, n - 1), max(n // 4, 1)
    narrowest = n * (distinct[window:] - distinct[:-window]).min() / window
    floor = max(_FLOOR * min(narrowest, spread, n * gaps[len(gaps) // 2]), 2e-16 * abs(centre))
    step = gaps[0] if has_repeats or n < len(values) else 0.0
    peak = min((distinct[quarter:] - distinct[:-quarter]).min(), spread)
    return centre, spread, peak, floor, step, max(gaps[(len(gaps) - 1) // 2], floor), False
