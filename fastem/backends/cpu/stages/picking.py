"""Working on a few of a tile's rows."""

from ....core.layout import round_up
from ....runtime.compiling import hot_loop
from ..simd.arithmetic import lowest_bit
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
