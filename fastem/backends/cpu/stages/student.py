"""Heavy tails. The cost stages give squared distances, and the sum stages take responsibilities times tail weights.

`routines/student.py` has the method. A row's tail is u - 1 - log u, for its tail weight u.
"""

import math

from ....routines.student import expected_tail, log_peak_ratio
from ....runtime.compiling import hot_loop
from ..layouts import BASE, DIMENSIONS, FREEDOM, LOG_PEAK_WEIGHT, N_TAIL_CONSTANTS, PEAK_WEIGHT, STRETCH
from ..simd.arithmetic import fill, fma, total
from ..simd.cpu import DEPTH
from ..simd.elementary import log2
from ..simd.memory import lanes, load, store
from ..tile import Tile, stage
from .gaps import cost_aside, n_missing_in, peak_in, row_in


@hot_loop
def _bend_costs(tile: Tile, keeps_weights: bool) -> None:
    for k in range(tile.n_components):
        own, first = tile.tails + N_TAIL_CONSTANTS * k, k * tile.pitch
        base, stretch, power = own[BASE], own[STRETCH], 0.5 * (own[FREEDOM] + own[DIMENSIONS])
        peak_weight, log_peak_weight = own[PEAK_WEIGHT], own[LOG_PEAK_WEIGHT]
        costs, tail_weights, row_tails = tile.costs + first, tile.tail_weights + first, tile.row_tails + first
        for t in range(0, tile.padded_count, lanes(costs) * DEPTH):
            growth = fma(load(costs + t, DEPTH), stretch, 1.0)
            bits = log2(growth)
            store(costs + t, fma(bits, power, base))
            if keeps_weights:
                u = peak_weight / growth
                store(tail_weights + t, u)
                store(row_tails + t, fma(bits, math.log(2.0), (u - 1.0) - log_peak_weight))


@stage
def student_costs(tile: Tile) -> None:
    """Follows the cost stage."""
    _bend_costs(tile, False)


@stage
def student_costs_and_weights(tile: Tile) -> None:
    _bend_costs(tile, True)


@stage
def student_gap_costs(tile: Tile) -> None:
    """Takes the place of `gap_costs`. A row's observed columns have a t distribution of their own, in fewer columns."""
    for k in range(tile.n_components if tile.n_gaps else 0):
        cost_aside(tile, k)
        own, first = tile.tails + N_TAIL_CONSTANTS * k, k * tile.pitch
        freedom, d, n_observed, base, shortfall = 1.0 * own[FREEDOM], int(own[DIMENSIONS]), -1, 0.0, 0.0
        for slot in range(tile.n_gaps):
            if n_observed != max(d - n_missing_in(tile, slot), 0):
                n_observed = max(d - n_missing_in(tile, slot), 0)
                base = own[BASE] + (log_peak_ratio(freedom, d) - log_peak_ratio(freedom, n_observed)) / math.log(2.0)
                shortfall = expected_tail(freedom, d) - expected_tail(freedom, n_observed)
            growth, place = 1.0 + tile.costs[first + tile.tile_rows + slot] * own[STRETCH], first + row_in(tile, slot)
            bits = math.log(growth) / math.log(2.0)
            tile.costs[place] = base + peak_in(tile, slot, k) + 0.5 * (freedom + n_observed) * bits
            if tile.weighs_tails:
                u = (1.0 + n_observed / freedom) / growth
                tile.tail_weights[place], tile.row_tails[place] = u, u - 1.0 - math.log(u) + shortfall


@stage
def weigh_tails(tile: Tile) -> None:
    """Follows the responsibilities."""
    normaliser = tile.normaliser
    for k in range(tile.n_components):
        first = k * tile.pitch
        shares, tail_weights, row_tails = (
            tile.responsibilities + first,
            tile.tail_weights + first,
            tile.row_tails + first,
        )
        count = tails = fill(shares, 0.0, DEPTH)
        for t in range(0, tile.padded_count, lanes(shares) * DEPTH):
            share = load(shares + t, DEPTH)
            r = share * load(normaliser + t, DEPTH)
            count, tails = count + r, fma(r, load(row_tails + t, DEPTH), tails)
            store(shares + t, share * load(tail_weights + t, DEPTH))
        tile.tail_sums[2 * k] += tile.weight_unit * total(count)
        tile.tail_sums[2 * k + 1] += tile.weight_unit * total(tails)
