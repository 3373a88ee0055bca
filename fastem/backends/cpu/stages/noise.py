"""The uniform background, whose costs follow the components' as if it were one more."""

from ..simd.arithmetic import fill, where_number
from ..simd.cpu import STRIP
from ..simd.memory import lanes, load, store
from ..tile import Tile, stage
from .picking import weigh


@stage
def noise_costs(tile: Tile) -> None:
    """Runs while gaps are still NaN. A missing value gives back its side of the box."""
    x, pitch, k, sides = tile.x, tile.pitch, tile.n_components, tile.box + tile.n_features
    n_checked = tile.n_features if tile.expects_gaps else 0
    for t in range(0, tile.padded_count, lanes(x) * STRIP):
        cost = fill(x, tile.bases[k], STRIP)
        for j in range(n_checked):
            cost -= where_number(load(x + (j * pitch + t), STRIP), 0.0, sides[j])
        store(tile.costs + (k * pitch + t), cost)


@stage
def count_noise(tile: Tile) -> None:
    """It is summed, since what the components leave of the weight would be mostly rounding error."""
    weigh(tile, tile.n_components)
