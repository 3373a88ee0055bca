"""The memory of one plan's launches, and the loop that keeps each launch short."""

import math

import numpy as np

from ...core.layout import round_up
from ...core.rows import Rows, address
from ...runtime.threads import available_threads
from . import launching
from .plan import Plan
from .tile import BLOCKS_ADDED, FIELDS, N_FIELDS, NEXT_TASK, NEXT_WORKER, REFUSED_ROW, STAGES

_AT = {name: index for index, name in enumerate(FIELDS)}
_FIRST_ROW, _LAST_ROW, _COLUMNS = _AT["first_row"], _AT["last_row"], _AT["columns"]
_MOST_STAGES = 12
_LAUNCH_NANOSECONDS = 1e8  # Ctrl-C is seen between launches
_LONG_NANOSECONDS = 2e8  # and during a launch that may take longer than this
_NO_MORE_TASKS = 1 << 62
_THREAD_NANOSECONDS = 6e4  # less work than this does not repay a thread
_PARTIALS_BYTES = 16 << 20


def aligned(shape: tuple[int, ...], dtype: type, is_zeroed: bool = True) -> np.ndarray:
    """An array that starts on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = (np.zeros if is_zeroed else np.empty)(size + 64, np.uint8)
    skip = -address(memory) % 64
    return memory[skip : skip + size].view(dtype).reshape(shape)


class Job:
    """The record and buffers that workers share while they run one plan."""

    def __init__(self, plan: Plan, panels: np.ndarray, totals: np.ndarray) -> None:
        self.plan, self._n_models, self._panels, self._totals = plan, len(panels), panels, totals
        self._memory = np.zeros(STAGES + _MOST_STAGES, np.int64)
        self._words, self._address = self._memory.data, address(self._memory)
        self._buffers = dict.fromkeys(("scratch", "partials", "finished"), np.empty(0, np.uint8))
        self._input: object = None
        self._block_bytes = 8 * plan.fields["sums_size"] * self._n_models
        self._block_nanoseconds = plan.block_rows * plan.row_nanoseconds * self._n_models
        # The plan's costs are those of complete rows, but a row with gaps may have a matrix to factor.
        slowdown = 10 + plan.storage.row_length if plan.has_gaps else 1
        self._long_rows = _LONG_NANOSECONDS / (plan.row_nanoseconds * self._n_models * slowdown)
        self.set(**plan.fields, n_models=self._n_models, panels=address(panels), totals=address(totals))

    def set(self, **fields: int) -> None:
        for name, value in fields.items():
            self._words[_AT[name]] = value

    @property
    def n_bytes(self) -> int:
        return len(self._buffers["scratch"]) + len(self._buffers["partials"])

    def _reserve(self, name: str, size: int, dtype: type = np.uint8) -> None:
        if len(self._buffers[name]) < size:
            self._buffers[name] = aligned((size,), dtype, name != "partials")  # workers clear those
            self._words[_AT[name]] = address(self._buffers[name])

    def run(self, rows: Rows, first: int, thread_limit: int | None, borrowed: object) -> tuple[int, int]:
        """Take the rows from `first` on. Returns how far the totals got, and the start of a refused tile or -1.

        `borrowed` holds the arrays whose addresses were `set`.
        """
        plan, words, n_rows = self.plan, self._words, rows.n_rows
        kind = rows.row_major, rows.weights is not None
        if kind != self._input:
            stages = [*plan.stages(*kind), 0]
            self._memory[STAGES : STAGES + len(stages)], self._input = stages, kind
        n_blocks = -((first - n_rows) // plan.block_rows)
        worthwhile = int((n_rows - first) * plan.row_nanoseconds * self._n_models / _THREAD_NANOSECONDS)
        n_threads = 1
        if worthwhile > 1:
            n_threads = min(available_threads(thread_limit), worthwhile, n_blocks * self._n_models)
        if n_blocks > 1:
            most = min(
                _PARTIALS_BYTES // self._block_bytes, int(_LAUNCH_NANOSECONDS * n_threads / self._block_nanoseconds)
            )
            n_blocks = min(n_blocks, max(most // n_threads, 1) * n_threads)
        self._reserve("scratch", n_threads * plan.fields["scratch_bytes"])
        self._reserve("partials", n_blocks * self._block_bytes)
        self._reserve("finished", round_up(n_blocks + 1, 8), np.int64)
        words[_COLUMNS] = rows.columns[0]
        while first < n_rows:
            last = min(first + n_blocks * plan.block_rows, n_rows)
            words[_FIRST_ROW], words[_LAST_ROW], words[REFUSED_ROW] = first, last, -1
            words[NEXT_WORKER] = words[NEXT_TASK] = words[BLOCKS_ADDED] = 0
            is_long = last - first > self._long_rows * n_threads
            try:
                launching.launch(self._address, n_threads, thread_limit, is_long, (self, rows, borrowed))
            except BaseException:
                words[NEXT_TASK] = _NO_MORE_TASKS
                raise
            if words[REFUSED_ROW] >= 0:
                return self._earliest_refusal(first)
            first = last
        return first, -1

    def _earliest_refusal(self, first: int) -> tuple[int, int]:
        """The totals hold the blocks before it, so where the code changes does not depend on threads."""
        n_workers, size = self._words[NEXT_WORKER], self.plan.fields["scratch_bytes"]
        tiles = self._buffers["scratch"][: n_workers * size].view(np.int64).reshape(n_workers, -1)[:, :N_FIELDS]
        n_blocks, _, refused = min(
            ((tile[_AT["start"]] - first) // self.plan.block_rows, tile[_AT["model_index"]], tile[_AT["start"]])
            for tile in tiles.tolist()
            if tile[_AT["refused"]]
        )
        self._buffers["finished"].fill(0)
        return first + n_blocks * self.plan.block_rows, refused
