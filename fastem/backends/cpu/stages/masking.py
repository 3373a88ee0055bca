"""Diagonal covariances on a tile where many rows have gaps.

Observed values tell nothing about the missing ones there, so each value can be taken on its own. That is about
twice the work of a complete tile, however many gaps there are. Other tiles go through `gaps.py`.
"""

from ....runtime.compiling import helper
from ....runtime.pointers import Address, address_of, call, item_bytes
from ..simd.arithmetic import count_bits, fill, fma, mask_above, total, where_number
from ..simd.cpu import DEPTH, STRIP
from ..simd.memory import lanes, load, store
from ..tile import Tile, stage
from .packing import LIMIT_32, LIMIT_64, spell_out_weights
from .picking import weigh

N_MARGINALS = 3  # values at the end of `conditionals` for each component and column: its peak, mean and variance
_MASKED_FROM = 8  # a tile is masked if more than one row in this many has a gap


@helper
def _marginals(tile: Tile, k: int) -> Address:
    end = tile.conditionals + (tile.model_index + 1) * tile.conditionals_size
    return end + N_MARGINALS * tile.n_features * (k - tile.n_components)


@stage
def choose_masking(tile: Tile) -> None:
    """Values too large for the lanes are left to `find_gaps`."""
    x, pitch, d, observed = tile.x, tile.pitch, tile.n_features, tile.spare_column
    limit, n_incomplete, n_empty, n_huge = LIMIT_64 if item_bytes(x) == 8 else LIMIT_32, 0, 0, 0
    for t in range(0, tile.padded_count, lanes(x) * DEPTH):
        squares = count = fill(x, 0.0, DEPTH)
        for j in range(d):
            values = load(x + (j * pitch + t), DEPTH)
            squares, count = (
                squares + where_number(values, values * values, 0.0),
                count + where_number(values, 1.0, 0.0),
            )
        store(observed + t, count)
        n_incomplete += count_bits(mask_above(d - count, 0.5))
        n_empty += count_bits(mask_above(1.0 - count, 0.5))
        n_huge += count_bits(mask_above(squares, limit * limit))
    tile.is_masked = n_huge == 0 and _MASKED_FROM * n_incomplete > tile.count
    if tile.is_masked and n_empty:
        spell_out_weights(tile)
        for t in range(tile.count):
            tile.weights[t] *= observed[t] > 0.0


@stage
def masked_costs(tile: Tile) -> None:
    """A missing value gives back its column's share of the base."""
    if not tile.is_masked:
        call(tile.cost_stage, address_of(tile))
        return
    x, pitch, d = tile.x, tile.pitch, tile.n_features
    for k in range(tile.n_components):
        pairs, marginals, peaks = tile.pairs + 2 * d * k, _marginals(tile, k), tile.spare
        for j in range(d):
            peaks[j] = marginals[N_MARGINALS * j]
        for t in range(0, tile.padded_count, lanes(x) * STRIP):
            cost = fill(x, tile.bases[k], STRIP)
            for j in range(d):
                z = fma(load(x + (j * pitch + t), STRIP), pairs[2 * j], pairs[2 * j + 1])
                cost += where_number(z, z * z, peaks[j])
            store(tile.costs + (k * pitch + t), cost)


@stage
def masked_sums(tile: Tile) -> None:
    """A missing value counts with its component's own mean and variance."""
    if not tile.is_masked:
        call(tile.sum_stage, address_of(tile))
        return
    x, pitch, padded, unit = tile.x, tile.pitch, tile.padded_features, tile.weight_unit
    for k in range(tile.n_components):
        if weigh(tile, k) == 0:
            continue
        responsibilities, marginals = tile.responsibilities + k * pitch, _marginals(tile, k)
        for j in range(tile.n_features):
            anchor, column = tile.anchors[k * padded + j], x + j * pitch
            first = second = missed = fill(x, 0.0, 2)
            for t in range(0, tile.padded_count, 2 * lanes(x)):
                y, r = load(column + t, 2) - anchor, load(responsibilities + t, 2)
                missed += where_number(y, 0.0, r)
                y = where_number(y, y, 0.0)
                first, second = first + y * r, fma(y * r, y, second)
            weight, offset = total(missed), marginals[N_MARGINALS * j + 1] - anchor
            tile.first[k * padded + j] += unit * (total(first) + weight * offset)
            square = offset * offset + marginals[N_MARGINALS * j + 2]
            tile.second[k * tile.second_stride + j] += unit * (total(second) + weight * square)
