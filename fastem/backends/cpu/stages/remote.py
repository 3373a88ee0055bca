"""Costs for a model with a component so far out, on a fill value such as 1e30, that the usual stages lose every digit.

Those multiply a row by the whitener and then add a shift, which is rounded at the size of the distance. This stage
takes the mean off first. The panel's pairs then hold the negative means in place of the shifts.
"""

from ..panels import slot_of
from ..simd.arithmetic import fill, fma
from ..simd.cpu import DEPTH
from ..simd.memory import lanes, load, store
from ..tile import Tile, stage


@stage
def remote_costs(tile: Tile) -> None:
    x, pitch, d, is_matrix = tile.x, tile.pitch, tile.n_features, tile.is_matrix
    for k in range(tile.first_component, tile.last_component):
        pairs, factor = tile.pairs + 2 * d * k, tile.factors + k * tile.factor_stride
        for t in range(0, tile.padded_count, lanes(x) * DEPTH):
            cost = fill(x, tile.bases[k], DEPTH)
            for j in range(d):
                z = (load(x + (j * pitch + t), DEPTH) + pairs[2 * j + 1]) * pairs[2 * j]
                for i in range(j if is_matrix else 0):
                    z = fma(factor[slot_of(d, j, i)], load(x + (i * pitch + t), DEPTH) + pairs[2 * i + 1], z)
                cost = fma(z, z, cost)
            store(tile.costs + (k * pitch + t), cost)
