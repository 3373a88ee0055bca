"""The uniform background, whose costs follow the components' as if it were one more."""

import numpy as np

from ....runtime.compiling import hot_loop
from ....runtime.pointers import address_of, call, item_bytes
from ..simd.arithmetic import add_parts, fill, multiply_parts, total, where_number
from ..simd.cpu import STRIP
from ..simd.elementary import exp2, log2
from ..simd.memory import lanes, load, store
from ..tile import Tile, stage
from .packing import ignore_padding
from .picking import weigh

# While the noise costs no more bits than this, the product of a strip's sums cannot overflow.
_NEAR_32, _NEAR_64 = 120 / STRIP, 1000 / STRIP


@hot_loop
def _write_costs(tile: Tile) -> None:
    x, pitch, k, sides = tile.x, tile.pitch, tile.n_components, tile.box + tile.n_features
    n_checked = tile.n_features if tile.expects_gaps else 0
    for t in range(0, tile.padded_count, lanes(x) * STRIP):
        cost = fill(x, tile.bases[k], STRIP)
        for j in range(n_checked):
            cost -= where_number(load(x + (j * pitch + t), STRIP), 0.0, sides[j])
        store(tile.costs + (k * pitch + t), cost)


@stage
def noise_costs(tile: Tile) -> None:
    """Runs while gaps are still NaN. A missing value gives back its side of the box."""
    _write_costs(tile)


@stage
def count_noise(tile: Tile) -> None:
    """It is summed, since what the components leave of the weight would be mostly rounding error."""
    weigh(tile, tile.n_components)


@stage
def responsibilities_beside_noise(tile: Tile) -> None:
    """Both stages above and the softmax between them, for Gaussians and complete rows.

    No cost is then under zero, so the noise's own can stand in for each row's lowest. That saves as much as it costs.
    """
    costs, pitch, n_components, noise = tile.costs, tile.pitch, tile.n_components, tile.bases[tile.n_components]
    if not 0.0 <= noise < (_NEAR_64 if item_bytes(costs) == 8 else _NEAR_32) - np.log2(1.0 + n_components):
        _write_costs(tile)
        call(tile.softmax_stage, address_of(tile))
        weigh(tile, n_components)
        return
    ignore_padding(tile)
    weights, normaliser, weighted = tile.weights, tile.normaliser, tile.weighted
    score = weight = count = fill(costs, 0.0, 1)
    for t in range(0, tile.padded_count, lanes(costs) * STRIP):
        summed = fill(costs, 1.0, STRIP)
        for k in range(n_components):
            term = exp2(noise - load(costs + (k * pitch + t), STRIP))
            store(costs + (k * pitch + t), term)
            summed += term
        if weighted:
            w = load(weights + t, STRIP)
            share = w / summed
            score, weight = score + add_parts(w * (log2(summed) - noise)), weight + add_parts(w)
        else:
            share = 1.0 / summed
            score, weight = score + (log2(multiply_parts(summed)) - STRIP * noise), weight + STRIP
        store(normaliser + t, share)
        count += add_parts(share)
    tile.scores[0] += tile.weight_unit * total(score)
    tile.scores[1] += tile.weight_unit * total(weight)
    tile.counts[n_components] += tile.weight_unit * total(count)
