"""From costs, or from the user's memberships, to responsibilities, which `normaliser` must still multiply.

Each stage adds the tile's weighted log2-likelihood and its weight to `scores`.
"""

from typing import Any

from ....runtime.compiling import hot_loop
from ....runtime.pointers import Address, cast, item_bytes
from ..simd.arithmetic import add_parts, fill, fma, multiply_parts, total, where_less
from ..simd.cpu import DEPTH, STRIP
from ..simd.elementary import exp2, log2
from ..simd.memory import lanes, load, store
from ..tile import Tile, stage
from .packing import ignore_padding


@hot_loop
def exponentiate(costs: Address, pitch: int, n_weights: int) -> Any:
    """Replace one strip's costs by 2**(lowest - cost). Returns the lowest cost and the sum."""
    lowest = load(costs, STRIP)
    if n_weights == 2:  # one of the two is 1, which halves the work
        other = load(costs + pitch, STRIP)
        gap = lowest - other
        term = exp2(where_less(gap, 0.0 - gap, gap, 0.0 - gap))
        store(costs, where_less(gap, 0.0, 1.0, term))
        store(costs + pitch, where_less(gap, 0.0, term, 1.0))
        return where_less(lowest, other, lowest, other), term + 1.0
    for k in range(1, n_weights):
        cost = load(costs + k * pitch, STRIP)
        lowest = where_less(cost, lowest, cost, lowest)
    summed = fill(costs, 0.0, STRIP)
    for k in range(n_weights):
        term = exp2(lowest - load(costs + k * pitch, STRIP))
        store(costs + k * pitch, term)
        summed += term
    return lowest, summed


@hot_loop
def cheapest(costs: Address, pitch: int, n_weights: int) -> Any:
    """The lowest cost of DEPTH vectors of rows, and the first component that has it."""
    lowest, label = load(costs, DEPTH), fill(costs, 0.0, DEPTH)
    for k in range(1, n_weights):
        cost = load(costs + k * pitch, DEPTH)
        label = where_less(cost, lowest, k, label)
        lowest = where_less(cost, lowest, cost, lowest)
    return lowest, label


@stage
def soft_responsibilities(tile: Tile) -> None:
    """The softmax of the negative costs."""
    ignore_padding(tile)
    responsibilities, weights, normaliser, pitch = tile.responsibilities, tile.weights, tile.normaliser, tile.pitch
    n_weights, weighted = tile.n_weights, tile.weighted
    score = weight = fill(responsibilities, 0.0, 1)
    for t in range(0, tile.padded_count, lanes(responsibilities) * STRIP):
        lowest, summed = exponentiate(responsibilities + t, pitch, n_weights)
        if weighted:
            w = load(weights + t, STRIP)
            store(normaliser + t, w / summed)
            score += add_parts(w * (log2(summed) - lowest))
            weight += add_parts(w)
        else:  # each sum lies between 1 and K, so one logarithm serves the strip
            store(normaliser + t, 1.0 / summed)
            score += log2(multiply_parts(summed)) - add_parts(lowest)
            weight += STRIP
    tile.scores[0] += tile.weight_unit * total(score)
    tile.scores[1] += tile.weight_unit * total(weight)


@stage
def hard_responsibilities(tile: Tile) -> None:
    """Give each row wholly to its cheapest component, and score it by that one alone."""
    ignore_padding(tile)
    responsibilities, pitch, n_weights = tile.responsibilities, tile.pitch, tile.n_weights
    score = weight = fill(responsibilities, 0.0, DEPTH)
    for t in range(0, tile.padded_count, lanes(responsibilities) * DEPTH):
        lowest, label = cheapest(responsibilities + t, pitch, n_weights)
        for k in range(n_weights):
            miss = label - k
            store(responsibilities + (k * pitch + t), where_less(miss * miss, 0.5, 1.0, 0.0))
        w = load(tile.weights + t, DEPTH) if tile.weighted else fill(responsibilities, 1.0, DEPTH)
        store(tile.normaliser + t, w)
        score, weight = fma(w, lowest, score), weight + w
    tile.scores[0] -= tile.weight_unit * total(score)
    tile.scores[1] += tile.weight_unit * total(weight)


@stage
def hold_labels(tile: Tile) -> None:
    """Precedes the responsibilities, and bars each labelled row from all other components. `per_row` has the labels."""
    given, labels, costs = cast(tile.per_row, tile.index) + tile.start, tile.spare_column, tile.costs
    barred = 1e305 if item_bytes(costs) == 8 else 2.0**126
    for t in range(tile.count):
        labels[t] = given[t]
    for t in range(tile.count, tile.padded_count):
        labels[t] = -1.0
    for t in range(0, tile.padded_count, lanes(costs) * DEPTH):
        label = load(labels + t, DEPTH)
        for k in range(tile.n_weights):
            own, miss = costs + (k * tile.pitch + t), where_less(label, 0.0, 0.0, label - k)
            store(own, where_less(miss * miss, 0.5, load(own, DEPTH), barred))


@hot_loop
def _start_from_nothing(tile: Tile) -> None:
    ignore_padding(tile)
    responsibilities, zeros = tile.responsibilities, fill(tile.responsibilities, 0.0, 1)
    for t in range(0, tile.padded_count, lanes(responsibilities)):
        w = load(tile.weights + t, 1) if tile.weighted else zeros + 1.0
        store(tile.normaliser + t, w)
        tile.scores[1] += tile.weight_unit * total(w)
        for k in range(tile.n_weights):
            store(responsibilities + (k * tile.pitch + t), zeros)


@stage
def read_labels(tile: Tile) -> None:
    """`per_row` holds one label for each model and row."""
    _start_from_nothing(tile)
    labels = cast(tile.per_row, tile.index) + tile.place
    for t in range(tile.count):
        if 0 <= labels[t] < tile.n_weights:
            tile.responsibilities[labels[t] * tile.pitch + t] = 1.0


@stage
def read_memberships(tile: Tile) -> None:
    """`per_row` holds a double for each weight, for each model and row."""
    _start_from_nothing(tile)
    n_weights = tile.n_weights
    given = cast(tile.per_row, tile.scores) + tile.place * n_weights
    for t in range(tile.count):
        for k in range(n_weights):
            tile.responsibilities[k * tile.pitch + t] = given[t * n_weights + k]
