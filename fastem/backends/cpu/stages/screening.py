"""Full costs for wide, separated data, where most are too high to matter.

A cost only grows as columns are added, and the first quarter of the columns takes a sixteenth of the
work. Each row's likeliest component is finished first, and then only those that can still rival it.
"""

import numpy as np

from ....runtime.compiling import hot_loop
from ....runtime.pointers import Address
from ..simd.arithmetic import count_bits, fill, mask_above, where_less
from ..simd.cpu import DEPTH
from ..simd.memory import lanes, load, store
from ..tile import Tile, stage
from .assignment import cheapest
from .costs import add_squares
from .picking import list_rows, pick_rows

SCREENED_FROM = 24  # columns
_BITS_PER_COLUMN = 0.72  # what a row's own component adds to its cost, on average


@hot_loop
def _finish_listed(tile: Tile, k: int, n_listed: int, out: Address) -> None:
    """Write component `k`'s whole cost for each listed row to that row's place in `out`."""
    costs, step = tile.spare_column, lanes(tile.x) * DEPTH
    padded_count = pick_rows(tile, n_listed, step)
    for t in range(0, padded_count, step):
        store(costs + t, fill(costs, tile.bases[k], DEPTH))
    add_squares(tile, k, tile.picked, padded_count, 0, tile.n_features, costs)
    for slot in range(n_listed):
        out[tile.index[slot]] = costs[slot]


@hot_loop
def _count_rivals(tile: Tile, labels: Address, margin: float) -> int:
    """Write each row's likeliest component, and guess how many costs must be finished."""
    all_costs, pitch, count = tile.costs, tile.pitch, 0
    for t in range(0, tile.padded_count, lanes(all_costs) * DEPTH):
        lowest, label = cheapest(all_costs + t, pitch, tile.n_components)
        store(labels + t, label)
        for k in range(tile.n_components):
            count += count_bits(mask_above(lowest - load(all_costs + (k * pitch + t), DEPTH), -margin))
    return count


@stage
def screened_costs(tile: Tile) -> None:
    all_costs, pitch, padded_count, d, n_components = (
        tile.costs,
        tile.pitch,
        tile.padded_count,
        tile.n_features,
        tile.n_components,
    )
    head, step = d % 4 + d // 16 * 4, lanes(all_costs) * DEPTH
    labels, best = tile.normaliser, tile.spare
    for k in range(n_components):
        for t in range(0, padded_count, step):
            store(all_costs + (k * pitch + t), fill(all_costs, tile.bases[k], DEPTH))
        add_squares(tile, k, tile.x, padded_count, 0, head, all_costs + k * pitch)
    n_rivals = _count_rivals(tile, labels, _BITS_PER_COLUMN * (d - head) - np.log2(tile.cutoffs[0]))
    if n_rivals + n_components * step > 0.7 * n_components * padded_count:
        for k in range(n_components):
            add_squares(tile, k, tile.x, padded_count, head, d, all_costs + k * pitch)
        return
    for k in range(n_components):
        n_listed = 0
        for t in range(0, padded_count, step):
            miss = load(labels + t, DEPTH) - k
            n_listed = list_rows(tile, mask_above(0.0 - miss * miss, -0.5), t, n_listed)
        _finish_listed(tile, k, n_listed, best)
    for t in range(padded_count):
        all_costs[int(labels[t]) * pitch + t] = np.inf
    for k in range(n_components):
        costs, margin, n_listed = all_costs + k * pitch, -np.log2(tile.cutoffs[k]), 0
        for t in range(0, padded_count, step):
            lowest = load(best + t, DEPTH)
            lead = load(costs + t, DEPTH) - lowest
            n_listed = list_rows(tile, mask_above(where_less(lead, margin, 1.0, 0.0), 0.5), t, n_listed)
            store(costs + t, 2.0 * lowest + 4096.0)  # so high that its responsibility is zero
        _finish_listed(tile, k, n_listed, costs)
    for t in range(padded_count):
        all_costs[int(labels[t]) * pitch + t] = best[t]
