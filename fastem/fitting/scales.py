"""Each column's scales, measured on a sample. They follow the column's units, and wild values do not move them."""

from dataclasses import dataclass

import numpy as np

from ..runtime.sharing import pieces, shared
from .constants import THINNEST
from .sampling import Sample

# The narrowest that a component may be, as a share of the narrowest cluster that a column shows.
_FLOOR = 3e-5
_WINDOW = 8  # distinct values that it takes to show a cluster
_N_ATOMS = 4
_N_STRETCHES = 160  # that are compared, to find the densest
_QUANTILES = np.array([0.0100001, 0.500001, 0.9900001])
_VALUE_NANOSECONDS = 15


@dataclass(frozen=True)
class ColumnScales:
    """What a sample shows of the columns. Each array is groups x 1 x D, so that it broadcasts over components."""

    centre: np.ndarray
    spread: np.ndarray  # the standard deviation, without the outer percent
    extent: np.ndarray  # from the least value to the greatest
    peak: np.ndarray  # what a quarter of the values would span, at the density of the densest stretch
    floor: np.ndarray  # the least standard deviation
    step: np.ndarray  # the least distance between values that repeat, or zero
    atoms: np.ndarray  # on one more axis: the few values that are most common, beside their neighbours
    atom_shares: np.ndarray  # of the weight, beyond what the neighbours explain
    is_rounded: np.ndarray  # to whole numbers, or to other even steps
    is_constant: np.ndarray

    def __getitem__(self, groups: np.ndarray) -> "ColumnScales":
        """Those of each model's group."""
        return self if len(self.centre) == 1 else ColumnScales(*(scale[groups] for scale in vars(self).values()))

    @classmethod
    def of(cls, sample: Sample) -> "ColumnScales":
        values, (n_groups, length) = sample.by_group(sample.values), sample.shares.shape
        is_repeated = sample.has_counts & (sample.by_group(sample.own_weights) > 1).any(axis=1)

        def measured(which: slice) -> list[np.ndarray]:
            columns = values[..., which].swapaxes(1, 2).copy().reshape(-1, length)
            each = len(columns) // n_groups
            shares = None if sample.is_evenly_weighted else sample.shares.repeat(each, axis=0)
            found = _measure(columns, shares, is_repeated.repeat(each))
            return [scale.reshape(n_groups, 1, each, *scale.shape[1:]) for scale in vars(found).values()]

        parts = shared(measured, pieces(values.shape[2], _VALUE_NANOSECONDS * len(sample)))
        scales = cls(*(parts[0] if len(parts) == 1 else (np.concatenate(each, 2) for each in zip(*parts, strict=True))))
        if scales.is_constant.any():
            _scale_constant_columns(scales)
        return scales


def _scale_constant_columns(scales: ColumnScales) -> None:
    """They have no scale. One near the others' keeps covariances well conditioned, as SciPy asks."""
    constant = scales.is_constant
    scales.centre[np.isnan(scales.centre)] = 0.0
    size, widest = abs(scales.centre), np.where(constant, 0.0, scales.spread).max(axis=2, keepdims=True)
    own = np.where(size > 1e-150, 1e-6 * size, 1e-3)
    floors = np.where(widest > 0, np.maximum(np.clip(own, THINNEST * widest, widest), 1e-15 * size), own)
    for scale in scales.spread, scales.extent, scales.peak, scales.floor:
        scale[constant] = floors[constant]
    for nothing in scales.step, scales.atom_shares, scales.is_rounded:
        nothing[constant] = 0


def _measure(values: np.ndarray, shares: np.ndarray | None, is_repeated: np.ndarray) -> ColumnScales:
    """Each row of `values` is a column of the data. This sorts it, which puts its gaps last."""
    each, is_observed = np.arange(len(values))[:, None], values == values
    counts = np.count_nonzero(is_observed, axis=1, keepdims=True)
    if shares is None:
        values.sort(axis=1)
        shares, places = (values == values) / np.maximum(counts, 1), (counts * _QUANTILES).astype(int)
    else:
        order = values.argsort(axis=1)
        values, shares = values[each, order], (shares * is_observed)[each, order]
        shares /= shares.sum(axis=1, keepdims=True)
        places = (shares.cumsum(axis=1)[:, None] < _QUANTILES[:, None]).sum(axis=2)
    least, greatest, (low, centre, high) = values[:, :1], values[each, counts - 1], values[each, places].T[..., None]
    low, high = np.where(low < high, (low, high), (least, greatest))
    inner = (np.fmin(np.fmax(values, low), high) - centre) / (high - low)
    inner -= np.einsum("cn,cn->c", inner, shares)[:, None]
    spread = (high - low)[:, 0] * np.sqrt(np.einsum("cn,cn,cn->c", inner, inner, shares))

    distinct, n, repeats = values, counts[:, 0], is_repeated | (values[:, 1:] == values[:, :-1]).any(axis=1)
    atoms, atom_shares = np.zeros((2, len(values), _N_ATOMS))
    if repeats.any():
        distinct, n = values.copy(), n.copy()
        distinct[repeats], masses = _without_repeats(values[repeats], shares[repeats])
        n[repeats] = np.count_nonzero(distinct[repeats] == distinct[repeats], axis=1)
        atoms[repeats], atom_shares[repeats] = _atoms(distinct[repeats], masses)
        distinct = distinct[:, : max(n.max(), 1)]
    dense_gap, narrowest, step, is_rounded = _spacing(distinct, n, repeats, spread)
    peak = np.minimum(np.maximum(n // 4, 1) * dense_gap, spread)
    floor, extent = np.maximum(_FLOOR * narrowest, 2e-16 * abs(centre[:, 0])), (greatest - least)[:, 0]
    return ColumnScales(centre[:, 0], spread, extent, peak, floor, step, atoms, atom_shares, is_rounded, n < 2)


def _without_repeats(values: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The different values of each sorted row, followed by NaN, and the share that each has."""
    is_new = np.ones(values.shape, bool)
    is_new[:, 1:] = values[:, 1:] > values[:, :-1]
    places = is_new.cumsum(axis=1) + (values.shape[1] * np.arange(len(values)) - 1)[:, None]
    distinct = np.full(values.shape, np.nan)
    distinct.put(places[is_new], values[is_new])
    return distinct, np.bincount(places.ravel(), shares.ravel(), values.size).reshape(values.shape)


def _spacing(distinct: np.ndarray, n: np.ndarray, repeats: np.ndarray, spread: np.ndarray) -> tuple[np.ndarray, ...]:
    """The mean gap in the densest stretch, the width of the narrowest cluster, the step, and whether it is even."""
    each, n_gaps, gaps = np.arange(len(n)), np.maximum(n - 1, 1), distinct[:, 1:] - distinct[:, :-1]
    step, is_rounded = np.zeros(len(n)), repeats
    if repeats.any():
        step = np.where(repeats, np.fmin.reduce(gaps, axis=1, initial=np.inf), 0.0)
        is_even = np.count_nonzero(gaps < 2.5 * step[:, None], axis=1) > (n - 2) // 2
        is_rounded = repeats & (is_even | ~(abs(distinct - distinct.round()) > 0).any(axis=1))

    windows = np.array([np.maximum(n // 4, 1), np.maximum(n // 16, np.where(is_rounded, 2, _WINDOW))])
    windows = np.minimum(windows, np.maximum(n - 1, 0))[..., None]
    firsts = np.maximum(n[:, None] - windows, 0) * np.arange(_N_STRETCHES) // _N_STRETCHES
    firsts += distinct.shape[1] * each[:, None]
    dense_gap = ((distinct.take(firsts + windows) - distinct.take(firsts)) / windows).min(axis=(0, 2))

    least_span = np.fmin.reduce(distinct[:, _WINDOW:] - distinct[:, :-_WINDOW], axis=1, initial=np.inf)
    least_gap = np.where(n > _WINDOW, least_span / _WINDOW, (distinct[each, n - 1] - distinct[:, 0]) / n_gaps)
    narrowest = np.minimum(n * least_gap, spread)
    # Many clusters of a few values each show only in the median gap.
    for column in np.flatnonzero(np.count_nonzero(gaps < (narrowest / n)[:, None], axis=1) > n_gaps // 2):
        narrowest[column] = n[column] * np.sort(gaps[column])[n_gaps[column] // 2]
    return dense_gap, narrowest, step, is_rounded


def _atoms(distinct: np.ndarray, masses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Point masses: values that are more common than the top of any smooth peak would be, once rounded."""
    excess, each = masses.copy(), np.arange(len(masses))
    excess[:, 1:] -= 3 * masses[:, :-1]
    excess[:, :-1] -= 3 * masses[:, 1:]
    atoms, shares = np.zeros((2, len(masses), _N_ATOMS))
    for rank in range(_N_ATOMS):
        top = excess.argmax(axis=1)
        atoms[:, rank], shares[:, rank], excess[each, top] = distinct[each, top], excess[each, top], 0.0
    return np.where(shares > 0, atoms, 0.0), np.fmax(shares, 0.0)
