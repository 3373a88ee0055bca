"""The record that all stages of a pass share: one tile of rows, one model, one set of sums.

A tile holds a few hundred rows, transposed so that vector lanes run across rows. Costs are negative
log densities in bits. "Lane" fields hold float32 or float64, as the pass was compiled.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba import types

from ...runtime.compiling import compile_to_address
from ...runtime.pointers import Pointer, Record
from .layouts import NARROW, PANEL, SUMS

Tile = Any  # compiled code sees the record type below


_LANE = "lane"
_INT, _INTS, _DOUBLES = types.int64, Pointer(types.int64), Pointer(types.float64)

# Set for each launch.
LAUNCH_FIELDS = {
    "first_row": _INT,
    "last_row": _INT,
    "n_models": _INT,
    "columns": _INTS,  # address, stride and type code of each column, then of the row weights
    "panels": _INT,
    "totals": _DOUBLES,
    "scratch": _INT,
    "partials": _DOUBLES,  # one set of sums for each block of rows and model
    "finished": _INTS,  # how many models each block has finished, and a last zero
    "per_row": _INT,  # the task's output or its given assignment, for the same rows as the columns
    "per_row_length": _INT,  # from one model's to the next's
    "groups": _INTS,  # of each model
    "group_sizes": _INTS,
    "group_rows": _INT,  # from one group's first row to the next's, or zero if the rows have no groups
    "conditionals": _DOUBLES,  # precisions and means, for rows with gaps
}
# Fixed by the problem's shape.
SHAPE_FIELDS = {
    "n_features": _INT,
    "n_components": _INT,
    "n_weights": _INT,  # the components and any noise, which has the last array of costs
    "weighs_tails": _INT,  # responsibilities are multiplied by the tail weights before they are summed
    "padded_features": _INT,
    "factor_stride": _INT,  # from one component's factor to the next
    "second_stride": _INT,  # likewise for second moments; zero when they are tied
    "is_matrix": _INT,
    "pitch": _INT,  # from one row of a scratch array to the next
    "strip_rows": _INT,
    "tile_rows": _INT,
    "block_rows": _INT,
    "panel_bytes": _INT,
    "scratch_bytes": _INT,
    "sums_size": _INT,
    "conditionals_size": _INT,
    "sparse_percent": _INT,  # gather a component's rows when fewer than this fraction count
    "expects_gaps": _INT,
    "clamps": _INT,  # huge values are cut down, and not refused
    "cost_stage": _INT,  # the addresses of two stages that the stages for gaps run again
    "sum_stage": _INT,
    "softmax_stage": _INT,  # that of one that a stage for noise falls back on
    "first_component": _INT,  # the range of components that those two work on
    "last_component": _INT,
}
# Set for each tile.
STATE_FIELDS = {
    "model_index": _INT,  # which one of the batch
    "task": _INT,  # its place in the launch
    "start": _INT,  # the tile's first row in the chunk
    "place": _INT,  # and in `per_row`
    "count": _INT,  # of its rows
    "padded_count": _INT,  # the count, padded to whole strips
    "weighted": _INT,
    "weight_unit": types.float64,  # row weights are divided by it to fit the lanes
    "n_gaps": _INT,  # rows that have any
    "n_missing": _INT,  # values
    "is_masked": _INT,  # its gaps are still NaN, for the stages in `masking.py`
    "refused": _INT,  # the tile holds a value that this pass cannot take
}
# The next three groups hold offsets, to which a worker adds its scratch, panel and sums.
SCRATCH_FIELDS = {
    "x": _LANE,  # the packed rows, one array for each column
    "spare": _LANE,  # as large as `x`, for a stage's own use
    "picked": _LANE,  # likewise; it usually holds some rows of `x`
    "costs": _LANE,  # one array for each component
    "responsibilities": _LANE,  # the same memory, once the assignment stage has run; still to be normalised
    "tail_weights": _LANE,  # these two have an array for each t component
    "row_tails": _LANE,
    "weights": _LANE,
    "spare_column": _LANE,  # one value for each row, for a stage's own use
    "normaliser": _LANE,  # each row's weight over the sum of its responsibilities
    "index": _INTS,  # the rows that were picked
    "fours": _INTS,  # the first components of some fours, and after K places, four counts
    "gaps": _INTS,  # these two are laid out in `stages/gaps.py`
    "algebra": _DOUBLES,
}
PANEL_FIELDS = dict.fromkeys(PANEL.names, _LANE)
SUM_FIELDS = dict.fromkeys(SUMS.names, _DOUBLES)

FIELDS = LAUNCH_FIELDS | SHAPE_FIELDS | STATE_FIELDS | SCRATCH_FIELDS | PANEL_FIELDS | SUM_FIELDS
N_FIELDS = len(FIELDS)
SUMS_START = N_FIELDS - len(SUM_FIELDS)
PANEL_START = SUMS_START - len(PANEL_FIELDS)
SCRATCH_START = PANEL_START - len(SCRATCH_FIELDS)

# A job is the record, then the words that its workers share, then the stages' addresses and a zero.
NEXT_WORKER, NEXT_TASK, BLOCKS_WAITING, BLOCKS_ADDED, REFUSED_ROW, STAGES = range(N_FIELDS, N_FIELDS + 6)


def record_type(lane_bytes: int, n_features: int) -> Record:
    lane = Pointer(types.float64 if lane_bytes == 8 else types.float32)
    fields = {name: lane if kind is _LANE else kind for name, kind in FIELDS.items()}
    if n_features:
        fields["n_features"] = types.literal(n_features)
    return Record(f"Tile({lane_bytes}, {n_features})", fields)


class Stage:
    """A function of one tile, called through its address."""

    def __init__(self, function: Callable[[Tile], None], unrolls: bool) -> None:
        self.unrolls = unrolls
        self._variant = cache(lambda *variant: compile_to_address(function, record_type(*variant)))

    def address(self, lane_bytes: int, n_features: int) -> int:
        return self._variant(lane_bytes, n_features if self.unrolls and n_features <= NARROW else 0)[0]


def stage(function: Callable[[Tile], None]) -> Stage:
    """One step of the work on a tile."""
    return Stage(function, unrolls=False)


def unrolled_stage(function: Callable[[Tile], None]) -> Stage:
    """A stage that sees `tile.n_features` as a constant when it is at most NARROW."""
    return Stage(function, unrolls=True)
