"""Per-row results, written to `per_row`."""

import math

from ....runtime.pointers import cast
from ..simd.cpu import DEPTH, STRIP
from ..simd.elementary import log2
from ..simd.memory import lanes, store
from ..tile import Tile, stage
from .assignment import cheapest, exponentiate


@stage
def write_labels(tile: Tile) -> None:
    out, labels = cast(tile.per_row, tile.index) + tile.start, tile.spare_column
    for t in range(0, tile.padded_count, lanes(labels) * DEPTH):
        store(labels + t, cheapest(tile.costs + t, tile.pitch, tile.n_components)[1])
    for t in range(tile.count):
        out[t] = int(labels[t])


@stage
def write_scores(tile: Tile) -> None:
    """Log densities in nats, less the constant that the panel leaves out."""
    out, scores = cast(tile.per_row, tile.scores) + tile.start, tile.spare_column
    for t in range(0, tile.padded_count, lanes(scores) * STRIP):
        lowest, summed = exponentiate(tile.costs + t, tile.pitch, tile.n_components)
        store(scores + t, log2(summed) - lowest)
    constant = tile.totals[0]
    for t in range(tile.count):
        out[t] = scores[t] * math.log(2.0) + constant


@stage
def write_component_scores(tile: Tile) -> None:
    """The log of each component's weight times its density, in nats."""
    costs, pitch, n_components, constant = tile.costs, tile.pitch, tile.n_components, tile.totals[0]
    out = cast(tile.per_row, tile.scores) + tile.start * n_components
    for t in range(tile.count):
        for k in range(n_components):
            out[t * n_components + k] = constant - costs[k * pitch + t] * math.log(2.0)


@stage
def write_probabilities(tile: Tile) -> None:
    """Follows `soft_responsibilities`. Rows are normalised again in float64, so they sum to one in any lanes."""
    responsibilities, pitch, n_components, count = tile.responsibilities, tile.pitch, tile.n_components, tile.count
    out, inverses = cast(tile.per_row, tile.scores) + tile.start * n_components, tile.algebra
    for t in range(count):
        inverses[t] = 0.0
    for k in range(n_components):
        for t in range(count):
            inverses[t] += responsibilities[k * pitch + t]
    for t in range(count):
        inverse = 1.0 / inverses[t]
        for k in range(n_components):
            out[t * n_components + k] = responsibilities[k * pitch + t] * inverse
