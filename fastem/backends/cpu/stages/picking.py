"""Working on a few of a tile's rows."""

from ....core.layout import round_up
from ....runtime.compiling import hot_loop
from ..simd.arithmetic import count_bits, fill, lowest_bit, mask_above, total
from ..simd.cpu import DEPTH
from ..simd.memory import lanes, load, store
from ..tile import Tile


@hot_loop
def list_rows(tile: Tile, mask: int, first: int, n_listed: int) -> int:
    """Append the rows in `mask`, whose bit 0 is row `first`, to `index`. Returns the new count."""
    index = tile.index
    while mask != 0:
        index[n_listed] = first + lowest_bit(mask)
        n_listed += 1
        mask &= mask - 1
    return n_listed


@hot_loop
def pick_rows(tile: Tile, n_listed: int, step: int) -> int:
    """Copy the listed rows to `picked`, padded to a multiple of `step`. Returns the padded count."""
    index, pitch, padded_count = tile.index, tile.pitch, round_up(n_listed, step)
    for slot in range(n_listed, padded_count):
        index[slot] = 0
    for j in range(0, tile.n_features, 4):
        source, target = tile.x + j * pitch, tile.picked + j * pitch
        for slot in range(padded_count):
            row = source + index[slot]
            for column in range(4):
                target[column * pitch + slot] = row[column * pitch]
    return padded_count


@hot_loop
def weigh(tile: Tile, k: int) -> int:
    """Finish a component's responsibilities and count them. Returns how many rows matter to it."""
    responsibilities, normaliser, cutoff = tile.responsibilities + k * tile.pitch, tile.normaliser, tile.cutoffs[k]
    count, n_active = fill(responsibilities, 0.0, DEPTH), 0
    for t in range(0, tile.padded_count, lanes(responsibilities) * DEPTH):
        r = load(responsibilities + t, DEPTH) * load(normaliser + t, DEPTH)
        store(responsibilities + t, r)
        count += r
        n_active += count_bits(mask_above(r, cutoff))
    tile.counts[k] += tile.weight_unit * total(count)
    return n_active


@hot_loop
def list_active(tile: Tile, k: int) -> None:
    """Put the rows that matter in `index`, and their responsibilities in `spare_column`, padded with zeros."""
    responsibilities, cutoff, n_listed = tile.responsibilities + k * tile.pitch, tile.cutoffs[k], 0
    for t in range(0, tile.padded_count, lanes(responsibilities) * DEPTH):
        n_listed = list_rows(tile, mask_above(load(responsibilities + t, DEPTH), cutoff), t, n_listed)
    index, kept = tile.index, tile.spare_column
    for slot in range(n_listed):
        kept[slot] = responsibilities[index[slot]]
    store(kept + n_listed, fill(kept, 0.0, 1))
