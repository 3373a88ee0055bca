"""Per-row results, written to `per_row`."""

import math

from ....runtime.pointers import cast
from ..simd.arithmetic import fill, where_less
from ..simd.cpu import DEPTH, STRIP
from ..simd.elementary import log2
from ..simd.memory import lanes, load, store
from ..tile import Tile, stage
from .assignment import cheapest, exponentiate

_GOLDEN = 10368889  # 0.618... of 2**24


@stage
def write_labels(tile: Tile) -> None:
    out, labels = cast(tile.per_row, tile.index) + tile.place, tile.spare_column
    for t in range(0, tile.padded_count, lanes(labels) * DEPTH):
        store(labels + t, cheapest(tile.costs + t, tile.pitch, tile.n_weights)[1])
    noise = tile.n_components
    for t in range(tile.count):
        out[t] = int(labels[t]) if labels[t] < noise else -1


@stage
def write_drawn_labels(tile: Tile) -> None:
    """A row's uniform number is its position times the golden ratio, which spreads any run of rows evenly."""
    out, labels, costs = cast(tile.per_row, tile.index) + tile.place, tile.spare_column, tile.costs
    first = tile.place - tile.model_index * tile.per_row_length
    for t in range(tile.padded_count):
        labels[t] = ((((first + t) * _GOLDEN) & (2**24 - 1)) + 0.5) / 2**24
    for t in range(0, tile.padded_count, lanes(labels) * STRIP):
        left = load(labels + t, STRIP) * exponentiate(costs + t, tile.pitch, tile.n_weights)[1]
        label = fill(labels, 0.0, STRIP)
        for k in range(tile.n_weights - 1):
            left -= load(costs + (k * tile.pitch + t), STRIP)
            label += where_less(0.0, left, 1.0, 0.0)
        store(labels + t, label)
    for t in range(tile.count):
        out[t] = int(labels[t])


@stage
def write_scores(tile: Tile) -> None:
    """Log densities in nats, less the constant that the panel leaves out."""
    out, scores = cast(tile.per_row, tile.scores) + tile.place, tile.spare_column
    for t in range(0, tile.padded_count, lanes(scores) * STRIP):
        lowest, summed = exponentiate(tile.costs + t, tile.pitch, tile.n_weights)
        store(scores + t, log2(summed) - lowest)
    constant = tile.totals[tile.model_index * tile.sums_size]
    for t in range(tile.count):
        out[t] = scores[t] * math.log(2.0) + constant


@stage
def write_component_scores(tile: Tile) -> None:
    """The log of each component's weight times its density, in nats."""
    costs, pitch, n_weights, constant = (
        tile.costs,
        tile.pitch,
        tile.n_weights,
        tile.totals[tile.model_index * tile.sums_size],
    )
    out = cast(tile.per_row, tile.scores) + tile.place * n_weights
    for t in range(tile.count):
        for k in range(n_weights):
            out[t * n_weights + k] = constant - costs[k * pitch + t] * math.log(2.0)


@stage
def write_probabilities(tile: Tile) -> None:
    """Follows `soft_responsibilities`. Rows are normalised again in float64, so they sum to one in any lanes."""
    responsibilities, pitch, n_weights, count = tile.responsibilities, tile.pitch, tile.n_weights, tile.count
    out, inverses = cast(tile.per_row, tile.scores) + tile.place * n_weights, tile.algebra
    for t in range(count):
        inverses[t] = 0.0
    for k in range(n_weights):
        for t in range(count):
            inverses[t] += responsibilities[k * pitch + t]
    for t in range(count):
        inverse = 1.0 / inverses[t]
        for k in range(n_weights):
            out[t * n_weights + k] = responsibilities[k * pitch + t] * inverse
