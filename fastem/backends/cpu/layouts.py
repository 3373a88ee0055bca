"""What a pass reads and writes for each model: a panel of packed parameters, and a set of sums."""

from functools import lru_cache

import numpy as np

from ...core.layout import Layout, round_up
from ...core.storage import Storage
from ...core.tasks import SUMMING, Task
from ...runtime.pointers import record_reader
from .simd.cpu import VECTOR_BYTES

NARROW = 3  # up to this many columns, some stages are compiled for the exact number
SPARSE_FROM = 8  # below this many columns, picking out the rows that matter costs more than it saves
CACHE_LINE = 64
# What a panel holds of a t component with v degrees of freedom: its base; v; the columns less its flats; the factor
# that turns a Gaussian's cost into the squared distance over v; the tail weight at its mean; and the log of that.
BASE, FREEDOM, DIMENSIONS, STRETCH, PEAK_WEIGHT, LOG_PEAK_WEIGHT, N_TAIL_CONSTANTS = range(7)

# Packed units are `x * scale - centre`. The stages read these blocks, in the lanes' type.
PANEL = Layout(
    centre=lambda sizes: sizes.n_features,
    scale=lambda sizes: sizes.n_features,
    bases=lambda sizes: sizes.n_weights,  # each component's cost at its mean, less the least of them
    cutoffs=lambda sizes: sizes.n_weights,  # smaller responsibilities are left out of the sums
    anchors=lambda sizes: sizes.n_components * sizes.padded_features,  # the points that sums are taken about
    factors=lambda sizes: sizes.n_covariances * sizes.factor_stride,  # whiteners, in the order that they are read
    pairs=lambda sizes: 2 * sizes.n_components * sizes.n_features,  # a scale and a shift for each column
    shares_anchor=lambda _: 1,  # whether all anchors are zero
    box=lambda sizes: 2 * sizes.n_features * sizes.has_noise,  # its centre in the user's units, and log2 of its sides
    tails=lambda sizes: N_TAIL_CONSTANTS * sizes.n_tails,
)
# Only the code before and after the stages reads these two.
WHOLE_PANEL = Layout(
    **PANEL.lengths,
    base_errors=lambda sizes: sizes.n_weights,  # what rounding to float32 added to the bases
    constant=lambda _: 1,  # what the bases leave out of a log density
)
SUMS = Layout(
    scores=lambda _: 2,  # the weighted log2-likelihood, and the weight
    counts=lambda sizes: round_up(2 + sizes.n_weights, CACHE_LINE // 8) - 2,
    first=lambda sizes: sizes.n_components * sizes.padded_features,
    second=lambda sizes: sizes.n_covariances * sizes.second_length,
    tail_sums=lambda sizes: 2 * sizes.n_tails,  # each component's count without tail weights, and its total tail
)
_COUNTS = "padded_features", "factor_stride", "second_stride"
read_sizes = record_reader("Sizes", (*_COUNTS, *WHOLE_PANEL.names, *SUMS.names))


def sums_along_rows(storage: Storage) -> bool:
    """Whether some sums have their lanes across a row's columns."""
    return not storage.is_matrix and storage.n_features >= max(SPARSE_FROM, NARROW + 1)


class Sizes:
    """The lengths of a panel's and the sums' blocks, padded for this CPU's vectors."""

    def __init__(self, storage: Storage) -> None:
        self.n_components, self.n_covariances = storage.n_components, storage.n_covariances
        self.n_weights, self.n_tails, self.has_noise = storage.n_weights, storage.n_tails, storage.has_noise
        self.n_features = d = storage.n_features
        self.padded_features = round_up(d, VECTOR_BYTES // 2 if sums_along_rows(storage) else 4)
        self.may_share_anchor = sums_along_rows(storage) and storage.n_components >= 4
        self.factor_stride = d * (d + 3) // 2 if storage.is_matrix else 0
        self.second_length = self.padded_features**2 if storage.is_matrix else self.padded_features
        self.second_stride = 0 if storage.is_tied else self.second_length  # from one component's to the next's
        self.panel_length = round_up(WHOLE_PANEL.length(self), CACHE_LINE // 4)
        self.panel_blocks = WHOLE_PANEL.blocks(self)
        starts = *WHOLE_PANEL.starts(self).values(), *SUMS.starts(self).values()
        self.fields = np.array([*(getattr(self, name) for name in _COUNTS), *starts], np.int64)  # for `read_sizes`

    def sums_length(self, task: Task) -> int:
        return round_up(SUMS.length(self) if task in SUMMING else SUMS.starts(self)["counts"], CACHE_LINE // 8)


sizes_for = lru_cache(maxsize=256)(Sizes)
