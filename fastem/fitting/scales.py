"""Each column's scales, measured on a sample. They follow the column's units, and wild values do not move them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .constants import THINNEST
from .sampling import Sample

# The narrowest that a component may be, as a share of the narrowest cluster that a column shows.
_FLOOR = 3e-5
_WINDOW = 8  # distinct values that it takes to show a cluster
_N_ATOMS = 4
_NO_ATOMS = dict.fromkeys(("atoms", "atom_shares"), np.zeros(_N_ATOMS))


@dataclass(frozen=True)
class ColumnScales:
    """What a sample shows of the columns, with one value for each."""

    centre: np.ndarray
    spread: np.ndarray  # the standard deviation, without the outer percent
    extent: np.ndarray  # from the least value to the greatest
    peak: np.ndarray  # what a quarter of the values would span, at the density of the densest stretch
    floor: np.ndarray  # the least standard deviation
    step: np.ndarray  # the least distance between values that repeat, or zero
    atoms: np.ndarray  # a few values for each column: those that are most common, beside their neighbours
    atom_shares: np.ndarray  # of the weight, beyond what the neighbours explain
    is_rounded: np.ndarray  # to whole numbers, or to other even steps
    is_constant: np.ndarray

    @classmethod
    def of(cls, sample: Sample) -> "ColumnScales":
        has_repeats = sample.has_counts and bool((sample.own_weights > 1).any())
        columns = np.ascontiguousarray(sample.values.T)
        measured = [_measure(column, sample.weights, has_repeats) for column in columns]
        scales = cls(**{name: np.array([each[name] for each in measured]) for name in measured[0]})
        constant = scales.is_constant
        if constant.any() and not constant.all():
            # A constant column has no scale. One near the others' keeps covariances well conditioned, as SciPy asks.
            widest = scales.spread[~constant].max()
            floors = np.maximum(np.clip(scales.floor, THINNEST * widest, widest), 1e-15 * abs(scales.centre))
            for scale in scales.spread, scales.extent, scales.peak, scales.floor:
                scale[constant] = floors[constant]
        return scales


def _measure(column: np.ndarray, weights: np.ndarray, has_repeats: bool) -> dict[str, Any]:
    order = np.argsort(column)[: np.count_nonzero(column == column)]
    values, weights = column[order], weights[order]
    if not len(values) or values[0] == values[-1]:
        value = values[0] if len(values) else 0.0
        scales = dict.fromkeys(
            ("spread", "extent", "peak", "floor"), 1e-6 * abs(value) if abs(value) > 1e-150 else 1e-3
        )
        return scales | _NO_ATOMS | dict(centre=value, step=0.0, is_rounded=False, is_constant=True)
    below = np.cumsum(weights)
    low, centre, high = values[np.searchsorted(below, below[-1] * np.array([0.0100001, 0.500001, 0.9900001]))]
    low, high = (low, high) if low < high else (values[0], values[-1])
    inner, shares = (np.clip(values, low, high) - centre) / (high - low), weights / below[-1]
    spread = (high - low) * np.sqrt((shares * (inner - (shares * inner).sum()) ** 2).sum())
    firsts = np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1]]))
    distinct, masses = values[firsts], np.add.reduceat(shares, firsts)
    gaps, n = np.sort(np.diff(distinct)), len(distinct)
    repeats = has_repeats or n < len(values)
    is_rounded = repeats and bool(gaps[(n - 2) // 2] < 2.5 * gaps[0] or (distinct == distinct.round()).all())

    def least_gap(window: int) -> float:
        """The least mean gap among this many neighbouring gaps."""
        window = min(max(window, 1), n - 1)
        return (distinct[window:] - distinct[:-window]).min() / window

    dense_gap = min(least_gap(n // 4), least_gap(max(n // 16, 2 if is_rounded else _WINDOW)))
    return (_atoms(distinct, masses) if repeats else _NO_ATOMS) | dict(
        centre=centre,
        spread=spread,
        extent=values[-1] - values[0],
        peak=min(max(n // 4, 1) * dense_gap, spread),
        floor=max(_FLOOR * min(n * least_gap(_WINDOW), spread, n * gaps[len(gaps) // 2]), 2e-16 * abs(centre)),
        step=gaps[0] if repeats else 0.0,
        is_rounded=is_rounded,
        is_constant=False,
    )


def _atoms(distinct: np.ndarray, masses: np.ndarray) -> dict[str, np.ndarray]:
    """Point masses: values that are more common than the top of any smooth peak would be, once rounded."""
    padded = np.concatenate([[0.0], masses, [0.0]])
    excess = np.maximum(masses - 3 * (padded[:-2] + padded[2:]), 0.0)
    top = np.argsort(-excess, kind="stable")[np.arange(_N_ATOMS) % len(excess)]
    shares = excess[top] * (np.arange(_N_ATOMS) < len(excess))
    return {"atoms": distinct[top], "atom_shares": shares}
