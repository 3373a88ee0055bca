"""Each component's cost for each row: its base plus the squared length of the whitened row."""

from ....runtime.compiling import hot_loop
from ....runtime.pointers import Address
from ..simd.arithmetic import fill, fma
from ..simd.cpu import DEPTH
from ..simd.memory import align_code, lanes, load, store
from ..tile import Tile, stage, unrolled_stage


@hot_loop
def _whiten(factor: Address, x: Address, pitch: int, first: int, last: int, out: Address, keeps: bool) -> None:
    """z = U x + c for DEPTH vectors of rows. Keep z in rows of `out`, or add its squares to `out`.

    `factor` lists c and the lower triangle of U in the order that they are used here: a few single
    rows, then fours. Rows `first` to `last` are computed, and both must lie at the edge of a four, or at zero.
    """
    factor += first * (first + 3) // 2
    for j in range(first, last % 4):
        z = fill(x, factor[0], DEPTH)
        for i in range(j + 1):
            z = fma(factor[1 + i], load(x + i * pitch, DEPTH), z)
        factor += j + 2
        if keeps:
            store(out + j * pitch, z)
        else:
            store(out, fma(z, z, load(out, DEPTH)))
    for j in range(first if first else last % 4, last, 4):
        z0, z1 = fill(x, factor[0], DEPTH), fill(x, factor[1], DEPTH)
        z2, z3 = fill(x, factor[2], DEPTH), fill(x, factor[3], DEPTH)
        column = x
        align_code(j)
        for _ in range(j + 1):
            factor += 4
            v = load(column, DEPTH)
            z0, z1, z2, z3 = fma(factor[0], v, z0), fma(factor[1], v, z1), fma(factor[2], v, z2), fma(factor[3], v, z3)
            column += pitch
        v = load(column, DEPTH)
        z1, z2, z3 = fma(factor[4], v, z1), fma(factor[5], v, z2), fma(factor[6], v, z3)
        v = load(column + pitch, DEPTH)
        z2, z3 = fma(factor[7], v, z2), fma(factor[8], v, z3)
        z3 = fma(factor[9], load(column + 2 * pitch, DEPTH), z3)
        factor += 10
        if keeps:
            store(out + j * pitch, z0)
            store(out + (j + 1) * pitch, z1)
            store(out + (j + 2) * pitch, z2)
            store(out + (j + 3) * pitch, z3)
        else:
            store(out, fma(z3, z3, fma(z2, z2, fma(z1, z1, fma(z0, z0, load(out, DEPTH))))))


@hot_loop
def _axis_costs(tile: Tile, x: Address, scales: bool) -> None:
    """Costs from a (scale, shift) pair for each column, two components at a time."""
    pitch, d, pairs, bases, all_costs = tile.pitch, tile.n_features, tile.pairs, tile.bases, tile.costs
    first, last = tile.first_component, tile.last_component
    for t in range(0, tile.padded_count, lanes(x) * DEPTH):
        for k in range(first, last, 2):
            other = min(k + 1, last - 1)
            a, b = pairs + 2 * d * k, pairs + 2 * d * other
            cost_a, cost_b = fill(x, bases[k], DEPTH), fill(x, bases[other], DEPTH)
            column = x + t
            align_code(d)
            for j in range(d):
                v = load(column, DEPTH)
                za = fma(v, a[2 * j], a[2 * j + 1]) if scales else v + a[2 * j + 1]
                zb = fma(v, b[2 * j], b[2 * j + 1]) if scales else v + b[2 * j + 1]
                cost_a, cost_b = fma(za, za, cost_a), fma(zb, zb, cost_b)
                column += pitch
            store(all_costs + (k * pitch + t), cost_a)
            store(all_costs + (other * pitch + t), cost_b)


@hot_loop
def add_squares(tile: Tile, k: int, x: Address, padded_count: int, first: int, last: int, costs: Address) -> None:
    """Add what some of component `k`'s whitened columns cost."""
    factor, pitch = tile.factors + k * tile.factor_stride, tile.pitch
    for t in range(0, padded_count, lanes(x) * DEPTH):
        _whiten(factor, x + t, pitch, first, last, costs + t, False)


@unrolled_stage
def full_costs(tile: Tile) -> None:
    x, pitch, d, padded_count = tile.x, tile.pitch, tile.n_features, tile.padded_count
    for k in range(tile.first_component, tile.last_component):
        factor, costs = tile.factors + k * tile.factor_stride, tile.costs + k * pitch
        base = fill(x, tile.bases[k], DEPTH)
        for t in range(0, padded_count, lanes(x) * DEPTH):
            store(costs + t, base)
            _whiten(factor, x + t, pitch, 0, d, costs + t, False)


@unrolled_stage
def diagonal_costs(tile: Tile) -> None:
    _axis_costs(tile, tile.x, True)


@stage
def tied_costs(tile: Tile) -> None:
    """Whiten the tile once; every component is then a unit sphere."""
    for t in range(0, tile.padded_count, lanes(tile.x) * DEPTH):
        _whiten(tile.factors, tile.x + t, tile.pitch, 0, tile.n_features, tile.spare + t, True)
    _axis_costs(tile, tile.spare, False)
