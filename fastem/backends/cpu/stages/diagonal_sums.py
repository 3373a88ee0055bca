"""Weighted moment sums for diagonal covariances.

They are taken about each component's anchor. Where the parameters prove it accurate, all anchors are the centre of
the packed rows, and the sums of many components become one matrix product.
"""

from ....runtime.compiling import hot_loop, vector_loop
from ....runtime.pointers import Address
from ..simd.arithmetic import add_lanes, add_totals, fill, fma, transpose
from ..simd.cpu import DEPTH
from ..simd.memory import align_code, lanes, load, load_each, load_rows, store_rows
from ..tile import Tile, stage
from .picking import list_active, weigh


@hot_loop
def _axis_sums(tile: Tile, k: int) -> None:
    x, pitch, padded, responsibilities, padded_count = (
        tile.x,
        tile.pitch,
        tile.padded_features,
        tile.responsibilities + k * tile.pitch,
        tile.padded_count,
    )
    for j in range(0, tile.n_features, 4):
        anchor, source = load_each(tile.anchors + (k * padded + j), 1, 4), x + j * pitch
        first = second = fill(x, 0.0, 4)
        align_code(j)
        for t in range(0, padded_count, lanes(x)):
            y = load_rows(source + t, pitch, 4) - anchor
            p = y * load(responsibilities + t, 1)
            first, second = first + p, fma(p, y, second)
        add_totals(tile.first + (k * padded + j), 0, first, tile.weight_unit)
        add_totals(tile.second + (k * tile.second_stride + j), 0, second, tile.weight_unit)


@hot_loop
def _restore_rows(tile: Tile) -> None:
    """Transpose the tile back into `picked`, so that single rows can be read as vectors."""
    x, pitch, padded, n = tile.x, tile.pitch, tile.padded_features, lanes(tile.x)
    for t in range(0, tile.padded_count, n):
        for j in range(0, padded, n):
            store_rows(tile.picked + (t * padded + j), padded, transpose(load_rows(x + (j * pitch + t), pitch, n)))


@hot_loop
def _listed_row_sums(tile: Tile, k: int, n_active: int) -> None:
    """As `_axis_sums` for the listed rows only, with lanes across columns."""
    rows, index, responsibilities, padded = tile.picked, tile.index, tile.spare_column, tile.padded_features
    for j in range(0, tile.n_features, 2 * lanes(rows)):
        anchor = load(tile.anchors + (k * padded + j), 2)
        first = second = fill(rows, 0.0, 2)
        for slot in range(n_active):
            y = load(rows + (index[slot] * padded + j), 2) - anchor
            p = y * responsibilities[slot]
            first, second = first + p, fma(p, y, second)
        add_lanes(tile.first + (k * padded + j), lanes(rows), first, tile.weight_unit)
        add_lanes(tile.second + (k * tile.second_stride + j), lanes(rows), second, tile.weight_unit)


@hot_loop
def _fill_band(tile: Tile, j: int, n_vectors: int) -> None:
    """For each row, `spare` gets DEPTH vectors of its columns from `j` on, and then DEPTH of their squares."""
    x, pitch, n = tile.x, tile.pitch, lanes(tile.x)
    for v in range(n_vectors):
        for t in range(0, tile.padded_count, n):
            values = transpose(load_rows(x + ((j + v * n) * pitch + t), pitch, n))
            store_rows(tile.spare + (2 * DEPTH * t + v) * n, 2 * DEPTH * n, values)
            store_rows(tile.spare + (2 * DEPTH * t + DEPTH + v) * n, 2 * DEPTH * n, values * values)


@vector_loop
def _add_band(tile: Tile, k: int, band: Address, sums: Address, stride: int) -> None:
    """Weigh half of the band by four components from `k` on, whose `sums` lie `stride` apart."""
    r, pitch = tile.responsibilities + k * tile.pitch, tile.pitch
    a = b = c = d = fill(band, 0.0, DEPTH)
    align_code(k)
    for t in range(tile.padded_count):
        values = load(band + 2 * DEPTH * lanes(band) * t, DEPTH)
        a, b = fma(r[t], values, a), fma(r[pitch + t], values, b)
        c, d = fma(r[2 * pitch + t], values, c), fma(r[3 * pitch + t], values, d)
    add_lanes(sums, lanes(band), a, tile.weight_unit)
    add_lanes(sums + stride, lanes(band), b, tile.weight_unit)
    add_lanes(sums + 2 * stride, lanes(band), c, tile.weight_unit)
    add_lanes(sums + 3 * stride, lanes(band), d, tile.weight_unit)


@hot_loop
def _add_narrow_band(tile: Tile, k: int, band: Address, j: int) -> None:
    """As `_add_band`, for one vector of columns and its squares."""
    r, pitch, half = tile.responsibilities + k * tile.pitch, tile.pitch, DEPTH * lanes(band)
    first = second = fill(band, 0.0, 4)
    for t in range(tile.padded_count):
        weights = load_each(r + t, pitch, 4)
        first, second = (
            fma(weights, load(band + 2 * half * t, 1), first),
            fma(weights, load(band + (2 * t + 1) * half, 1), second),
        )
    add_lanes(tile.first + (k * tile.padded_features + j), tile.padded_features, first, tile.weight_unit)
    add_lanes(tile.second + (k * tile.second_stride + j), tile.second_stride, second, tile.weight_unit)


@hot_loop
def _shared_sums(tile: Tile, n_fours: int) -> None:
    """About the centre, for the listed fours of components, a band of columns at a time."""
    padded, n = tile.padded_features, lanes(tile.x)
    for j in range(0, tile.n_features, DEPTH * n):
        n_vectors = min((tile.n_features - j + n - 1) // n, DEPTH)
        _fill_band(tile, j, n_vectors)
        for four in range(n_fours):
            k = tile.fours[four]
            if n_vectors == DEPTH:
                _add_band(tile, k, tile.spare, tile.first + (k * padded + j), padded)
                _add_band(
                    tile, k, tile.spare + DEPTH * n, tile.second + (k * tile.second_stride + j), tile.second_stride
                )
            else:
                for v in range(n_vectors):
                    _add_narrow_band(tile, k, tile.spare + v * n, j + v * n)


@stage
def diagonal_sums(tile: Tile) -> None:
    is_restored, n_fours, n_active = False, 0, tile.fours + tile.n_components
    for first in range(tile.first_component, tile.last_component, 4):
        last, n_all = min(first + 4, tile.last_component), 0
        for k in range(first, last):
            n_active[k - first] = weigh(tile, k)
            n_all += n_active[k - first]
        if tile.shares_anchor[0] and last == first + 4 and 40 * n_all >= tile.sparse_percent * tile.padded_count:
            tile.fours[n_fours], n_fours = first, n_fours + 1
            continue
        for k in range(first, last):
            if 100 * n_active[k - first] >= tile.sparse_percent * tile.padded_count:
                _axis_sums(tile, k)
            elif n_active[k - first] > 0:
                if not is_restored:
                    _restore_rows(tile)
                    is_restored = True
                list_active(tile, k)
                _listed_row_sums(tile, k, n_active[k - first])
    if n_fours:
        _shared_sums(tile, n_fours)
