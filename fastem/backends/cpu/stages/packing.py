"""Filling a tile: the only code that knows the input's types and strides.

Values become `x * scale - centre`. The scale is a power of two, so only the subtraction rounds.
"""

from ....runtime.compiling import hot_loop
from ....runtime.pointers import cast, item_bytes
from ..simd.arithmetic import add_parts, fill, fma, total, transpose
from ..simd.cpu import STRIP
from ..simd.memory import lanes, load, load_each, load_rows, read, read_vector, store, store_rows
from ..tile import Tile, stage, unrolled_stage

# The largest packed values whose squares, times any precision, stay finite in the lanes.
LIMIT_32, LIMIT_64 = 2.0**40, 2.0**400


@hot_loop
def _finish(tile: Tile, done: int, squares: float) -> None:
    """Pack the rows from `done` on one by one, pad with zeros, and refuse what is not finite."""
    x, pitch, count, padded_count = tile.x, tile.pitch, tile.count, tile.padded_count
    if done < padded_count:
        for j in range(tile.n_features):
            column = tile.columns + 3 * j
            for t in range(done, padded_count):
                value = 0.0
                if t < count:
                    value = read(column[0] + (tile.start + t) * column[1], column[2]) * tile.scale[j] - tile.centre[j]
                x[j * pitch + t] = value
                squares += value * value
    limit = LIMIT_64 if item_bytes(x) == 8 else LIMIT_32
    tile.refused = not (squares < limit * limit or tile.expects_gaps != 0)


@stage
def pack_columns(tile: Tile) -> None:
    """Any strides, and a storage type for each column."""
    x, pitch, n = tile.x, tile.pitch, lanes(tile.x)
    size = item_bytes(x)
    whole = tile.count - tile.count % (n * STRIP)
    squares = fill(x, 0.0, STRIP)
    scattered = fill(x, 0.0, 1)
    # Rows that lie apart are read a strip at a time, while their cache lines last.
    reach = max(whole, 1) if abs(tile.columns[1]) <= 64 else n * STRIP
    for first in range(0, whole, reach):
        for j in range(tile.n_features):
            stride, code = tile.columns[3 * j + 1], tile.columns[3 * j + 2]
            address = tile.columns[3 * j] + tile.start * stride
            scale, shift, target = tile.scale[j], -tile.centre[j], x + j * pitch
            if stride == size and code == 8 // size - 1:
                for t in range(first, first + reach, n * STRIP):
                    values = fma(load(cast(address, x) + t, STRIP), scale, shift)
                    store(target + t, values)
                    squares = fma(values, values, squares)
            else:
                for t in range(first, first + reach, n):
                    value = fma(read_vector(address + t * stride, stride, code, x), scale, shift)
                    store(target + t, value)
                    scattered += value * value
    _finish(tile, whole, total(squares) + total(scattered))


@unrolled_stage
def pack_narrow_rows(tile: Tile) -> None:
    """A C-ordered array of the lanes' type, with at most NARROW columns."""
    x, pitch, n, d = tile.x, tile.pitch, lanes(tile.x), tile.n_features
    rows = cast(tile.columns[0], x) + tile.start * d
    scale, shift = load_each(tile.scale, 1, d), 0.0 - load_each(tile.centre, 1, d)
    whole = tile.count - tile.count % (2 * n)
    even = odd = fill(x, 0.0, d)
    for t in range(0, whole, 2 * n):
        first = fma(transpose(load(rows + t * d, d)), scale, shift)
        second = fma(transpose(load(rows + (t + n) * d, d)), scale, shift)
        store_rows(x + t, pitch, first)
        store_rows(x + (t + n), pitch, second)
        even, odd = fma(first, first, even), fma(second, second, odd)
    _finish(tile, whole, total(even + odd))


@stage
def pack_wide_rows(tile: Tile) -> None:
    """Rows of the lanes' type, each contiguous and at least a vector long."""
    x, pitch, n, d = tile.x, tile.pitch, lanes(tile.x), tile.n_features
    step = tile.columns[1] // item_bytes(x)
    rows = cast(tile.columns[0], x) + tile.start * step
    scale, centre = tile.scale, tile.centre
    whole = tile.count - tile.count % n
    squares = fill(x, 0.0, 1)
    for t in range(0, whole, n):
        for group in range(0, d, n):
            j = min(group, d - n)  # the last group overlaps, to stay inside the row
            values = fma(load_rows(rows + (t * step + j), step, n), load(scale + j, 1), 0.0 - load(centre + j, 1))
            squares += add_parts(values * values)
            store_rows(x + (j * pitch + t), pitch, transpose(values))
    _finish(tile, whole, total(squares))


@stage
def pack_weights(tile: Tile) -> None:
    """Row weights, which are contiguous doubles, scaled to a mean of one."""
    given = cast(tile.columns[3 * tile.n_features], tile.scores) + tile.start
    weights, count = tile.weights, tile.count
    step = lanes(given) * STRIP
    whole = count - count % step
    partial = fill(given, 0.0, STRIP)
    for t in range(0, whole, step):
        partial += load(given + t, STRIP)
    weight_unit = total(partial)
    for t in range(whole, count):
        weight_unit += given[t]
    weight_unit /= count
    inverse = 1.0 / weight_unit if weight_unit > 1e-305 else 0.0
    for t in range(count):
        weights[t] = given[t] * inverse
    tile.weight_unit, tile.weighted = weight_unit, 1


@hot_loop
def spell_out_weights(tile: Tile) -> None:
    """Give a tile explicit weights, which are zero on its padding."""
    weights = tile.weights
    for t in range(tile.count if tile.weighted else 0, tile.padded_count):
        weights[t] = t < tile.count
    tile.weighted = 1


@hot_loop
def ignore_padding(tile: Tile) -> None:
    if tile.count < tile.padded_count:
        spell_out_weights(tile)
