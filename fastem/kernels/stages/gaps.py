"""Rows with missing values.

They are copied to a second tile beside the first. For one component at a time, their gaps are filled
with its conditional means, and the ordinary cost and sum stages run on them. What the filled values
cannot carry, the conditional density and covariance, is added here.
"""

import numpy as np

from ..compiler import helper
from ..shape import round_up
from ..simd.arithmetic import fill, fma, lowest_bit, mask_above, where_less
from ..simd.cpu import DEPTH, STRIP
from ..simd.values import address_of, call, cast, item_bytes, lanes, load
from ..tile import Address, Tile, stage
from .packing import LIMIT_32, LIMIT_64, spell_out_weights

# One record in `gaps` for each row with gaps: these fields, then the missing columns.
# The first words of `gaps` list the records in order of pattern.
_ROW, _PATTERN, _N_MISSING, _COLUMNS = range(4)


def gaps_size(tile_rows: int, n_features: int) -> int:
    return tile_rows * (1 + _COLUMNS + n_features)


@helper
def _record(tile: Tile, slot: int) -> Address:
    return tile.gaps + tile.gaps[slot]


@helper
def _note_row(tile: Tile, row: int, limit: float) -> None:
    x, pitch, gaps, d = tile.x + row, tile.pitch, tile.gaps, tile.n_features
    offset = tile.tile_rows + tile.n_gaps * (_COLUMNS + d)
    record, n_missing, pattern = gaps + offset, 0, 0
    for j in range(d):
        value = x[j * pitch]
        if value != value:
            record[_COLUMNS + n_missing], x[j * pitch] = j, 0.0
            n_missing, pattern = n_missing + 1, (pattern * 1000003 + j + 1) & (2**40 - 1)
        elif abs(value) > limit:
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
    x, pitch = tile.x, tile.pitch
    limit = LIMIT_64 if item_bytes(x) == 8 else LIMIT_32
    for t in range(0, tile.width, lanes(x) * DEPTH):
        squares = fill(x, 0.0, DEPTH)
        for j in range(tile.n_features):
            values = load(x + (j * pitch + t), DEPTH)
            squares = fma(values, values, squares)
        mask = mask_above(where_less(squares, limit * limit, 0.0, 1.0), 0.5)
        while mask != 0:
            _note_row(tile, t + lowest_bit(mask), limit)
            mask &= mask - 1
    for slot in range(tile.n_gaps):
        row = _record(tile, slot)[_ROW]
        for j in range(tile.n_features):
            x[j * pitch + tile.tile_rows + slot] = x[j * pitch + row]
    for j in range(tile.n_features if tile.n_gaps else 0):  # a weight of zero would not hide a NaN left in the padding
        for slot in range(tile.n_gaps, round_up(tile.n_gaps, lanes(x) * STRIP)):
            x[j * pitch + tile.tile_rows + slot] = 0.0


@helper
def _same_pattern(a: Address, b: Address) -> bool:
    same = a[_N_MISSING] == b[_N_MISSING]
    for i in range(a[_N_MISSING] if same else 0):
        same &= a[_COLUMNS + i] == b[_COLUMNS + i]
    return same


@helper
def _condition(tile: Tile, precision: Address, record: Address, units: Address, covariance: Address) -> float:
    """Invert the precision's missing block. Returns log2 of the conditional density at its peak."""
    m, missing, d = record[_N_MISSING], record + _COLUMNS, tile.n_features
    peak = 0.0
    for a in range(m if tile.is_matrix else 0):
        for b in range(m):
            covariance[a * m + b] = precision[missing[a] * d + missing[b]]
    for a in range(m):
        pivot = covariance[a * m + a] if tile.is_matrix else precision[missing[a]]
        peak += 0.5 * np.log2(pivot) + units[missing[a]]
        inverse = 1.0 / pivot
        if not tile.is_matrix:
            covariance[a] = inverse
            continue
        row = covariance + a * m  # Gauss-Jordan elimination, in place
        row[a] = 1.0
        for b in range(m):
            row[b] *= inverse
        for other in range(m):
            if other != a:
                factor, covariance[other * m + a] = covariance[other * m + a], 0.0
                for b in range(m):
                    covariance[other * m + b] -= factor * row[b]
    return peak


@helper
def _fill_gaps(tile: Tile, k: int, sums: bool) -> None:
    """Fill the second tile for component `k`, and leave each row's peak in `algebra`.

    With `sums`, add the conditional covariances, by responsibility, to the second moments.
    """
    d, pitch, padded, is_matrix = tile.n_features, tile.pitch, tile.padded_features, tile.is_matrix
    units = tile.conditionals + tile.model * tile.conditionals_size
    mean, own = units + (1 + k) * d, k if tile.second_stride else 0
    precision = units + (1 + tile.n_components + own * (d if is_matrix else 1)) * d
    pull, second = tile.algebra + tile.tile_rows, tile.second + k * tile.second_stride
    covariance, peak, factored = pull + d, 0.0, -1
    for slot in range(tile.n_gaps):
        record, x = _record(tile, slot), tile.x + (tile.tile_rows + slot)
        m, missing, r = record[_N_MISSING], record + _COLUMNS, 0.0
        for a in range(m):
            x[missing[a] * pitch] = mean[missing[a]]
        if sums:
            r = tile.shares[k * pitch + record[_ROW]] * tile.normaliser[tile.tile_rows + slot]
            if r <= tile.cutoffs[k]:
                continue
        if factored < 0 or not _same_pattern(record, _record(tile, factored)):
            peak, factored = _condition(tile, precision, record, units, covariance), slot
        tile.algebra[slot] = peak
        if not is_matrix:
            for a in range(m if sums else 0):
                second[missing[a]] += tile.gain * r * covariance[a]
            continue
        for a in range(m):
            row, total = precision + missing[a] * d, 0.0
            for j in range(d):
                total += row[j] * (x[j * pitch] - mean[j])
            pull[a] = total
        for a in range(m):
            value = np.float64(x[missing[a] * pitch])
            for b in range(m):
                value -= covariance[a * m + b] * pull[b]
            x[missing[a] * pitch] = value
            for b in range(a + 1 if sums else 0):
                second[missing[a] * padded + missing[b]] += tile.gain * r * covariance[a * m + b]


@helper
def _run_aside(tile: Tile, function: int, k: int) -> None:
    """Run a stage for one component on the second tile."""
    x, shares, normaliser, width, aside = tile.x, tile.shares, tile.normaliser, tile.width, tile.tile_rows
    tile.x, tile.shares, tile.normaliser = x + aside, shares + aside, normaliser + aside
    tile.width, tile.first_component, tile.last_component = round_up(tile.n_gaps, lanes(x) * STRIP), k, k + 1
    call(function, address_of(tile))
    tile.x, tile.shares, tile.normaliser = x, shares, normaliser
    tile.width, tile.first_component, tile.last_component = width, 0, tile.n_components


@stage
def gap_costs(tile: Tile) -> None:
    """Follows the cost stage, and replaces its costs by those of the observed columns."""
    for k in range(tile.n_components if tile.n_gaps else 0):
        _fill_gaps(tile, k, False)
        _run_aside(tile, tile.cost_stage, k)
        costs = tile.shares + k * tile.pitch
        for slot in range(tile.n_gaps):
            costs[_record(tile, slot)[_ROW]] = costs[tile.tile_rows + slot] + tile.algebra[slot]


@stage
def gap_sums(tile: Tile) -> None:
    """Precedes the sum stage, and takes the rows with gaps out of it."""
    normaliser, aside, n_gaps = tile.normaliser, tile.tile_rows, tile.n_gaps
    for slot in range(round_up(n_gaps, lanes(normaliser) * STRIP)):
        normaliser[aside + slot] = 0.0
        if slot < n_gaps:
            row = _record(tile, slot)[_ROW]
            normaliser[aside + slot], normaliser[row] = normaliser[row], 0.0
    for k in range(tile.n_components if n_gaps else 0):
        _fill_gaps(tile, k, True)
        shares = tile.shares + k * tile.pitch
        for slot in range(n_gaps):
            shares[aside + slot] = shares[_record(tile, slot)[_ROW]]
        for slot in range(n_gaps, round_up(n_gaps, lanes(shares) * STRIP)):
            shares[aside + slot] = 0.0
        _run_aside(tile, tile.sum_stage, k)


@stage
def blank_empty_scores(tile: Tile) -> None:
    out = cast(tile.side, tile.scores) + tile.start
    for slot in range(tile.n_gaps):
        record = _record(tile, slot)
        if record[_N_MISSING] == tile.n_features:
            out[record[_ROW]] = np.nan


@stage
def write_imputed(tile: Tile) -> None:
    """Follows `soften`. `side` holds the rows as doubles, and its gaps get their conditional means."""
    d, pitch = tile.n_features, tile.pitch
    out = cast(tile.side, tile.scores) + tile.start * d
    for slot in range(tile.n_gaps):
        row, total = _record(tile, slot)[_ROW], 0.0
        for k in range(tile.n_components):
            total += tile.shares[k * pitch + row]
        tile.normaliser[row] = 1.0 / total
    for k in range(tile.n_components):
        _fill_gaps(tile, k, False)
        for slot in range(tile.n_gaps):
            record = _record(tile, slot)
            row = record[_ROW]
            for a in range(record[_N_MISSING]):
                j = record[_COLUMNS + a]
                value = (tile.x[j * pitch + tile.tile_rows + slot] + tile.centre[j]) / tile.scale[j]
                earlier = out[row * d + j] if k else 0.0
                out[row * d + j] = earlier + tile.shares[k * pitch + row] * tile.normaliser[row] * value
