"""Weighted moment sums about each component's anchor, which is its current mean.

With p = r (x - anchor): `first` sums p, and `second` sums p (x - anchor)'. But a wide matrix sums p x',
so that all components share one x, and `first` times the anchor is taken off at the end. That loses
digits as the anchor grows, so it is done only for anchors near the centre.
"""

from typing import Any

from ....runtime.compiling import hot_loop, vector_loop
from ....runtime.pointers import Address
from ..simd.arithmetic import add_lower_products, add_products, add_totals, fill, fma, total
from ..simd.cpu import DEPTH
from ..simd.memory import align_code, lanes, load, load_each, load_rows, store, store_rows
from ..tile import Tile, stage, unrolled_stage
from .picking import list_active, pick_rows, weigh

_BLOCK = 4 * DEPTH
_BAND = 64  # columns
_REMOTE = 1e4  # packed units, which are about the narrowest component's width


@hot_loop
def is_remote(anchor: Address, n_features: int) -> bool:
    remote = False
    for j in range(n_features):
        remote |= abs(anchor[j]) > _REMOTE
    return remote


@hot_loop
def _centred(tile: Tile, k: int, x: Address, padded_count: int) -> Address:
    """The rows less the component's anchor, in `picked`."""
    for j in range(tile.n_features):
        anchor = tile.anchors[k * tile.padded_features + j]
        for t in range(j * tile.pitch, j * tile.pitch + padded_count, lanes(x)):
            store(tile.picked + t, load(x + t, 1) - anchor)
    return tile.picked


@hot_loop
def _deviations(tile: Tile, k: int, x: Address, responsibilities: Address, padded_count: int, adds: bool) -> None:
    """Sum p into `first`, and write it to `spare` or add it to what is there."""
    pitch, padded = tile.pitch, tile.padded_features
    for j in range(0, tile.n_features, 4):
        anchor, first = load_each(tile.anchors + (k * padded + j), 1, 4), fill(x, 0.0, 4)
        source, target = x + j * pitch, tile.spare + j * pitch
        align_code(j)
        for t in range(0, padded_count, lanes(x)):
            p = (load_rows(source + t, pitch, 4) - anchor) * load(responsibilities + t, 1)
            first += p
            store_rows(target + t, pitch, p + load_rows(target + t, pitch, 4) if adds else p)
        add_totals(tile.first + (k * padded + j), 0, first, tile.weight_unit)


@vector_loop
def _add_blocks(
    tile: Tile, x: Address, padded_count: int, second: Address, j: int, last: int, left_edge: int, right_edge: int
) -> None:
    """Rows `j` to `last` of the products, between two columns."""
    pitch, padded, n = tile.pitch, tile.padded_features, lanes(x)
    while j < last:
        left, is_deep = tile.spare + j * pitch, last - j >= DEPTH and (last - j != 4 or DEPTH == 4)
        for i in range(left_edge, right_edge, 4):
            right = x + i * pitch
            if is_deep:
                block = fill(x, 0.0, _BLOCK)
                align_code(j)
                for t in range(0, padded_count, n):
                    block = add_products(load_rows(left + t, pitch, DEPTH), load_rows(right + t, pitch, 4), block)
                add_totals(second + (j * padded + i), padded, block, tile.weight_unit)
            else:
                pair = fill(x, 0.0, 8)
                for t in range(0, padded_count, n):
                    pair = add_products(load_rows(left + t, pitch, 2), load_rows(right + t, pitch, 4), pair)
                add_totals(second + (j * padded + i), padded, pair, tile.weight_unit)
        j += DEPTH if is_deep else 2


@hot_loop
def _add_outer_products(tile: Tile, x: Address, padded_count: int, second: Address) -> None:
    """The lower triangle of `spare` times x', four columns at a time.

    A wide one goes in bands of columns, which stay in the cache, as does the part of `second` that they write.
    """
    p, pitch, padded, weight_unit = tile.spare, tile.pitch, tile.padded_features, tile.weight_unit
    d, n = tile.n_features, lanes(x)
    for band in range(0, d, _BAND):
        below = band + _BAND if band + _BAND < d else d
        for i in range(band, below, 4):
            right, j = x + i * pitch, i
            if d - i > 2:
                left, corner = p + j * pitch, fill(x, 0.0, 16)
                for t in range(0, padded_count, n):
                    corner = add_lower_products(load_rows(left + t, pitch, 4), load_rows(right + t, pitch, 4), corner)
                add_totals(second + (j * padded + i), padded, corner, weight_unit)
                j += 4
            _add_blocks(tile, x, padded_count, second, j, below, i, i + 4)
        _add_blocks(tile, x, padded_count, second, below, d, band, below)


@stage
def full_sums(tile: Tile) -> None:
    for k in range(tile.first_component, tile.last_component):
        n_active = weigh(tile, k)
        if n_active == 0:
            continue
        x, responsibilities, padded_count = tile.x, tile.responsibilities + k * tile.pitch, tile.padded_count
        if 100 * n_active < tile.sparse_percent * padded_count:
            list_active(tile, k)
            x, responsibilities, padded_count = tile.picked, tile.spare_column, pick_rows(tile, n_active, lanes(x))
        _deviations(tile, k, x, responsibilities, padded_count, False)
        if is_remote(tile.anchors + k * tile.padded_features, tile.n_features):
            x = _centred(tile, k, x, padded_count)
        _add_outer_products(tile, x, padded_count, tile.second + k * tile.second_stride)


@stage
def tied_sums(tile: Tile) -> None:
    """The components' p add up row by row, so one matrix product serves all but the remote ones."""
    x, pitch, padded_count, padded, zeros = (
        tile.x,
        tile.pitch,
        tile.padded_count,
        tile.padded_features,
        fill(tile.x, 0.0, 4),
    )
    k, last = tile.first_component, tile.last_component
    while k < last:
        for j in range(0, tile.n_features, 4):
            for t in range(0, padded_count, lanes(x)):
                store_rows(tile.spare + (j * pitch + t), pitch, zeros)
        first, is_alone = k, is_remote(tile.anchors + k * padded, tile.n_features)
        while k < last and (k == first or not (is_alone or is_remote(tile.anchors + k * padded, tile.n_features))):
            if weigh(tile, k) > 0:
                _deviations(tile, k, x, tile.responsibilities + k * pitch, padded_count, True)
            k += 1
        _add_outer_products(tile, _centred(tile, first, x, padded_count) if is_alone else x, padded_count, tile.second)


@hot_loop
def _narrow_step(x: Any, anchor: Any, r: Any, sums: Any, is_matrix: bool) -> Any:
    count, first, axes, matrix = sums
    y = x - anchor
    p = y * r
    if is_matrix:
        return count + r, first + p, axes, add_lower_products(p, y, matrix)
    return count + r, first + p, fma(p, y, axes), matrix


@hot_loop
def _narrow_sums(tile: Tile, is_matrix: bool) -> None:
    """With at most NARROW columns, all of a component's sums fit in registers."""
    x, pitch, d, n, padded_count, weight_unit = (
        tile.x,
        tile.pitch,
        tile.n_features,
        lanes(tile.x),
        tile.padded_count,
        tile.weight_unit,
    )
    normaliser = tile.normaliser
    for k in range(tile.first_component, tile.last_component):
        anchor, responsibilities = load_each(tile.anchors + 4 * k, 1, d), tile.responsibilities + k * pitch
        sums = other = fill(x, 0.0, 1), fill(x, 0.0, d), fill(x, 0.0, d), fill(x, 0.0, 12)
        for t in range(0, padded_count, 2 * n):
            r = load(responsibilities + t, 1) * load(normaliser + t, 1)
            sums = _narrow_step(load_rows(x + t, pitch, d), anchor, r, sums, is_matrix)
            r = load(responsibilities + (t + n), 1) * load(normaliser + (t + n), 1)
            if d == 1:  # too few sums to hide their latency, so keep two sets
                other = _narrow_step(load_rows(x + (t + n), pitch, d), anchor, r, other, is_matrix)
            else:
                sums = _narrow_step(load_rows(x + (t + n), pitch, d), anchor, r, sums, is_matrix)
        tile.counts[k] += weight_unit * total(sums[0] + other[0])
        add_totals(tile.first + 4 * k, 0, sums[1] + other[1], weight_unit)
        if is_matrix:
            add_totals(tile.second + k * tile.second_stride, 4, sums[3] + other[3], weight_unit)
        else:
            add_totals(tile.second + k * tile.second_stride, 0, sums[2] + other[2], weight_unit)


@unrolled_stage
def narrow_matrix_sums(tile: Tile) -> None:
    _narrow_sums(tile, True)


@unrolled_stage
def narrow_diagonal_sums(tile: Tile) -> None:
    _narrow_sums(tile, False)
