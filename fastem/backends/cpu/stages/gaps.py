"""Rows with missing values.

They are copied to a second tile beside the first. For one component at a time, their gaps are filled
with its conditional means, and the ordinary cost and sum stages run on them. What the filled values
cannot carry, the conditional density and covariance, is added here. That algebra differs from row to
row, so its vector lanes run across a group of components.
"""

from typing import Any

import numpy as np

from ....core.layout import round_up
from ....runtime.compiling import helper, subroutine
from ....runtime.pointers import Address, address_of, call, cast, item_bytes
from ..simd.arithmetic import fill, fma, lowest_bit, mask_above, where_less
from ..simd.cpu import DEPTH, STRIP, VECTOR_BYTES
from ..simd.elementary import log2
from ..simd.memory import lanes, load, store
from ..tile import Tile, stage
from .packing import LIMIT_32, LIMIT_64, spell_out_weights

GROUP = VECTOR_BYTES // 8
# `gaps` holds each slot's record and row, the place of each gap in the second tile, and then the records.
# A record is these fields, then the missing columns, then the observed ones. Slots are in order of pattern.
_ROW, _PATTERN, _N_MISSING, _COLUMNS = range(4)


def gaps_size(tile_rows: int, n_features: int) -> int:
    return tile_rows * (2 + _COLUMNS + 2 * n_features)


def algebra_size(tile_rows: int, n_features: int, row_length: int) -> int:
    """A vector for each slot's peak and each gap's value, then room to work."""
    return GROUP * (tile_rows * (1 + n_features) + n_features * (1 + row_length) + 2)


@helper
def _record(tile: Tile, slot: int) -> Address:
    return tile.gaps + tile.gaps[slot]


@helper
def _rows(tile: Tile) -> Address:
    return tile.gaps + tile.tile_rows


@helper
def row_in(tile: Tile, slot: int) -> int:
    return _rows(tile)[slot]


@helper
def n_missing_in(tile: Tile, slot: int) -> int:
    return _record(tile, slot)[_N_MISSING]


@helper
def peak_in(tile: Tile, slot: int, k: int) -> float:
    """Log2 of the missing values' conditional density at its peak, once component `k` has filled them."""
    return tile.algebra[GROUP * slot + k % GROUP]


@helper
def _places(tile: Tile) -> Address:
    return tile.gaps + 2 * tile.tile_rows


@helper
def _fills(tile: Tile) -> Address:
    return tile.algebra + GROUP * tile.tile_rows


@helper
def _note_row(tile: Tile, row: int, limit: float) -> None:
    x, pitch, gaps, d = tile.x + row, tile.pitch, tile.gaps, tile.n_features
    offset = tile.tile_rows * (2 + d) + tile.n_gaps * (_COLUMNS + d)
    record, n_missing, pattern = gaps + offset, 0, 0
    for j in range(d):
        value = x[j * pitch]
        if value != value:
            record[_COLUMNS + n_missing], x[j * pitch] = j, 0.0
            n_missing, pattern = n_missing + 1, (pattern * 1000003 + j + 1) & (2**40 - 1)
            continue
        record[_COLUMNS + d - 1 - (j - n_missing)] = j
        if abs(value) > limit:
            x[j * pitch] = limit if value > 0.0 else -limit
            tile.refused |= 1 - tile.clamps
    if n_missing == d:
        spell_out_weights(tile)
        tile.weights[row] = 0.0
    if n_missing > 0:
        record[_ROW], record[_PATTERN], record[_N_MISSING] = row, pattern, n_missing
        slot = tile.n_gaps
        while slot > 0 and _record(tile, slot - 1)[_PATTERN] > pattern:
            gaps[slot] = gaps[slot - 1]
            slot -= 1
        gaps[slot] = offset
        tile.n_gaps += 1


@stage
def find_gaps(tile: Tile) -> None:
    """List the rows with gaps and copy them aside. Values too large for the lanes are clamped or refused."""
    if tile.is_masked:
        return
    x, pitch = tile.x, tile.pitch
    limit = LIMIT_64 if item_bytes(x) == 8 else LIMIT_32
    for t in range(0, tile.padded_count, lanes(x) * DEPTH):
        squares = fill(x, 0.0, DEPTH)
        for j in range(tile.n_features):
            values = load(x + (j * pitch + t), DEPTH)
            squares = fma(values, values, squares)
        mask = mask_above(where_less(squares, limit * limit, 0.0, 1.0), 0.5)
        while mask != 0:
            _note_row(tile, t + lowest_bit(mask), limit)
            mask &= mask - 1
    places, n_missing = _places(tile), 0
    for slot in range(tile.n_gaps):
        record, aside = _record(tile, slot), tile.tile_rows + slot
        _rows(tile)[slot] = row = record[_ROW]
        for j in range(tile.n_features):
            x[j * pitch + aside] = x[j * pitch + row]
        for a in range(record[_N_MISSING]):
            places[n_missing + a] = record[_COLUMNS + a] * pitch + aside
        n_missing += record[_N_MISSING]
        record[_PATTERN] = slot > 0 and _same_pattern(record, _record(tile, slot - 1))  # from here on, a flag
    tile.n_missing = n_missing
    for slot in range(tile.n_gaps, round_up(tile.n_gaps, tile.strip_rows)):  # a zero weight would not cancel a NaN
        for j in range(tile.n_features):
            x[j * pitch + tile.tile_rows + slot] = 0.0


@helper
def _same_pattern(a: Address, b: Address) -> bool:
    same = a[_N_MISSING] == b[_N_MISSING]
    if same:
        for i in range(a[_N_MISSING]):
            same &= a[_COLUMNS + i] == b[_COLUMNS + i]
    return same


@helper
def _condition(tile: Tile, precision: Address, record: Address, units: Address, covariance: Address) -> Any:
    """Invert the precisions' missing block. Returns log2 of the conditional densities at their peaks."""
    m, missing, d, is_matrix = record[_N_MISSING], record + _COLUMNS, tile.n_features, tile.is_matrix
    peak = fill(units, 0.0, 1)
    if is_matrix:
        for a in range(m):
            for b in range(m):
                store(covariance + GROUP * (a * m + b), load(precision + GROUP * (missing[a] * d + missing[b]), 1))
    for a in range(m):
        row = covariance + GROUP * a * (m if is_matrix else 1)
        pivot = load(row + GROUP * a if is_matrix else precision + GROUP * missing[a], 1)
        peak += 0.5 * (log2(pivot * 2.0**900) - 900.0) + units[missing[a]]  # `log2` takes nothing under one
        inverse = 1.0 / pivot
        if not is_matrix:
            store(row, inverse)
            continue
        for b in range(m):  # Gauss-Jordan elimination, in place
            store(row + GROUP * b, inverse if b == a else inverse * load(row + GROUP * b, 1))
        for other in range(m):
            if other == a:
                continue
            target = covariance + GROUP * other * m
            factor = 0.0 - load(target + GROUP * a, 1)
            for b in range(m):
                product = factor * load(row + GROUP * b, 1)
                store(target + GROUP * b, product if b == a else product + load(target + GROUP * b, 1))
    return peak


@helper
def _add_covariances(tile: Tile, first: int, record: Address, covariance: Address, counts: Address) -> None:
    """Add one pattern's conditional covariances to the second moments, and clear its counts."""
    m, missing, padded = record[_N_MISSING], record + _COLUMNS, tile.padded_features
    for lane in range(min(GROUP, tile.n_components - first)):
        second, weight = tile.second + (first + lane) * tile.second_stride, tile.weight_unit * counts[lane]
        counts[lane] = 0.0
        for a in range(m):
            if not tile.is_matrix:
                second[missing[a]] += weight * covariance[GROUP * a + lane]
                continue
            for b in range(a + 1):
                second[missing[a] * padded + missing[b]] += weight * covariance[GROUP * (a * m + b) + lane]


@subroutine
def _solve_group(tile: Tile, first: int, sums: int) -> None:
    """Each gap's conditional mean and each slot's peak, for the GROUP components from `first` on.

    With `sums`, add the conditional covariances, by responsibility, to the second moments.
    """
    d, pitch, is_matrix, n_gaps, aside = tile.n_features, tile.pitch, tile.is_matrix, tile.n_gaps, tile.tile_rows
    units, fills = tile.conditionals + tile.model_index * tile.conditionals_size, _fills(tile)
    mean, own = units + (1 + first) * d, first if tile.second_stride else 0
    precision = units + (1 + round_up(tile.n_components, GROUP) + own * (d if is_matrix else 1)) * d
    counts = fills + GROUP * aside * d
    pull, covariance, peak = counts + GROUP, counts + GROUP * (1 + d), fill(units, 0.0, 1)
    store(counts, peak)
    for slot in range(n_gaps):
        record, x = _record(tile, slot), tile.x + (aside + slot)
        m, columns = record[_N_MISSING], record + _COLUMNS
        if not record[_PATTERN]:
            peak = _condition(tile, precision, record, units, covariance)
        store(tile.algebra + GROUP * slot, peak)
        if is_matrix:  # with a diagonal covariance, the observed values tell nothing about the others
            for a in range(m):
                row, total = precision + GROUP * columns[a] * d, fill(units, 0.0, 1)
                for b in range(m, d):
                    j = columns[b]
                    total = fma(load(row + GROUP * j, 1), load(mean + GROUP * j, 1) - x[j * pitch], total)
                store(pull + GROUP * a, total)
        for a in range(m):
            value = load(mean + GROUP * columns[a], 1)
            if is_matrix:
                for b in range(m):
                    value = fma(load(covariance + GROUP * (a * m + b), 1), load(pull + GROUP * b, 1), value)
            store(fills, value)
            fills += GROUP
        if sums:
            for lane in range(min(GROUP, tile.n_components - first)):
                place = (first + lane) * pitch + record[_ROW]
                count = tile.responsibilities[place] * tile.normaliser[aside + slot]
                # A gap's spread grows as its row's tail weight falls, so the two cancel.
                counts[lane] += count / tile.tail_weights[place] if tile.weighs_tails else count
            if slot + 1 == n_gaps or not _record(tile, slot + 1)[_PATTERN]:
                _add_covariances(tile, first, record, covariance, counts)


@helper
def _fill_gaps(tile: Tile, k: int, sums: bool) -> None:
    """Fill the second tile for component `k`. Components must come in order."""
    if k % GROUP == 0:
        _solve_group(tile, k, int(sums))
    x, places, fills = tile.x, _places(tile), _fills(tile) + k % GROUP
    for gap in range(tile.n_missing):
        x[places[gap]] = fills[GROUP * gap]


@helper
def _run_aside(tile: Tile, function: int, k: int) -> None:
    """Run a stage for one component on the second tile."""
    x, responsibilities, normaliser, padded_count, aside = (
        tile.x,
        tile.responsibilities,
        tile.normaliser,
        tile.padded_count,
        tile.tile_rows,
    )
    tile.x, tile.responsibilities, tile.normaliser = x + aside, responsibilities + aside, normaliser + aside
    tile.padded_count, tile.first_component, tile.last_component = round_up(tile.n_gaps, lanes(x) * STRIP), k, k + 1
    tile.costs = tile.responsibilities
    call(function, address_of(tile))
    tile.costs = responsibilities
    tile.x, tile.responsibilities, tile.normaliser = x, responsibilities, normaliser
    tile.padded_count, tile.first_component, tile.last_component = padded_count, 0, tile.n_components


@helper
def cost_aside(tile: Tile, k: int) -> None:
    """Write component `k`'s costs of the filled rows after those of the first tile. Components must come in order."""
    _fill_gaps(tile, k, False)
    _run_aside(tile, tile.cost_stage, k)


@stage
def gap_costs(tile: Tile) -> None:
    """Follows the cost stage, and replaces its costs by those of the observed columns."""
    if tile.n_gaps == 0:
        return
    for k in range(tile.n_components):
        cost_aside(tile, k)
        costs, aside = tile.costs + k * tile.pitch, tile.tile_rows
        for slot in range(tile.n_gaps):
            costs[row_in(tile, slot)] = costs[aside + slot] + peak_in(tile, slot, k)


@stage
def gap_sums(tile: Tile) -> None:
    """Precedes the sum stage, and takes the rows with gaps out of it."""
    normaliser, aside, n_gaps = tile.normaliser, tile.tile_rows, tile.n_gaps
    if n_gaps == 0:
        return
    for slot in range(round_up(n_gaps, lanes(normaliser) * STRIP)):
        normaliser[aside + slot] = 0.0
        if slot < n_gaps:
            row = _rows(tile)[slot]
            normaliser[aside + slot], normaliser[row] = normaliser[row], 0.0
    for k in range(tile.n_components):
        _fill_gaps(tile, k, True)
        responsibilities = tile.responsibilities + k * tile.pitch
        for slot in range(n_gaps):
            responsibilities[aside + slot] = responsibilities[_rows(tile)[slot]]
        for slot in range(n_gaps, round_up(n_gaps, lanes(responsibilities) * STRIP)):
            responsibilities[aside + slot] = 0.0
        _run_aside(tile, tile.sum_stage, k)


@stage
def blank_empty_scores(tile: Tile) -> None:
    out = cast(tile.per_row, tile.scores) + tile.place
    for t in range(tile.count if tile.weighted else 0):  # these rows carry no weights, so only an empty one has none
        if tile.weights[t] == 0.0:
            out[t] = np.nan


@stage
def write_imputed(tile: Tile) -> None:
    """Follows `soft_responsibilities`. `per_row` holds the rows, and its gaps get their conditional means."""
    d, pitch = tile.n_features, tile.pitch
    out = cast(tile.per_row, tile.scores) + tile.place * d
    for slot in range(tile.n_gaps):
        row, total = _rows(tile)[slot], 0.0
        for k in range(tile.n_weights):
            total += tile.responsibilities[k * pitch + row]
        tile.normaliser[row], record = 1.0 / total, _record(tile, slot)
        for a in range(record[_N_MISSING]):  # noise has its mean at the centre of its box
            j, k = record[_COLUMNS + a], tile.n_components
            out[row * d + j] = (
                tile.responsibilities[k * pitch + row] / total * tile.box[j] if k < tile.n_weights else 0.0
            )
    for k in range(tile.n_components):
        _fill_gaps(tile, k, False)
        for slot in range(tile.n_gaps):
            record = _record(tile, slot)
            row = record[_ROW]
            for a in range(record[_N_MISSING]):
                j = record[_COLUMNS + a]
                value = (tile.x[j * pitch + tile.tile_rows + slot] + tile.centre[j]) / tile.scale[j]
                out[row * d + j] += tile.responsibilities[k * pitch + row] * tile.normaliser[row] * value
