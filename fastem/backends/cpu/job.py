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
_FIRST_ROW, _LAST_ROW, _COLUMNS, _N_MODELS = (_AT[name] for name in ("first_row", "last_row", "columns", "n_models"))
_GROUP_ROWS = _AT["group_rows"]
_MOST_STAGES = 21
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
    """The record and buffers that workers share while they run one plan, for up to as many models as fit."""

    def __init__(self, plan: Plan, panels: np.ndarray, totals: np.ndarray) -> None:
        self.plan, self._panels, self._totals = plan, panels, totals
        self._memory = np.zeros(STAGES + _MOST_STAGES, np.int64)
        self._words, self._address = self._memory.data, address(self._memory)
        self._buffers = dict.fromkeys(("scratch", "partials", "finished"), np.empty(0, np.uint8))
        self._input: object = None
        self._n_threads = self._n_blocks = self.n_bytes = 0
        self._model_bytes = 8 * plan.fields["sums_size"]
        # The plan's costs are those of complete rows, but a row with gaps may have a matrix to factor.
        slowdown = 10 + plan.storage.row_length if plan.has_gaps else 1
        self._long_rows = _LONG_NANOSECONDS / (plan.row_nanoseconds * slowdown)
        self.set(**plan.fields, panels=address(panels), totals=address(totals))

    def set(self, **fields: int) -> None:
        for name, value in fields.items():
            self._words[_AT[name]] = value

    def set_groups(self, rows: Rows, groups: np.ndarray) -> None:
        if rows.group_sizes is None:
            self._words[_GROUP_ROWS] = 0
        else:
            self.set(groups=address(groups), group_sizes=address(rows.group_sizes), group_rows=rows.group_rows)

    def _reserve(self, n_threads: int, n_blocks: int) -> None:
        self._n_threads, self._n_blocks = max(n_threads, self._n_threads), max(n_blocks, self._n_blocks)
        wanted = {
            "scratch": (self._n_threads * self.plan.fields["scratch_bytes"], np.uint8),
            "partials": (self._n_blocks * self._model_bytes * len(self._totals), np.uint8),
            "finished": (round_up(self._n_blocks + 1, 8), np.int64),
        }
        for name, (size, dtype) in wanted.items():
            if len(self._buffers[name]) < size:
                self._buffers[name] = aligned((size,), dtype, name != "partials")  # workers clear those
                self._words[_AT[name]] = address(self._buffers[name])
        self.n_bytes = sum(buffer.nbytes for buffer in self._buffers.values())

    def run(
        self, rows: Rows, n_models: int, first: int, thread_limit: int | None, borrowed: object
    ) -> tuple[int, slice | None]:
        """Take each model's rows from `first` on. Returns how far the totals got, and the rows of a refused tile.

        `borrowed` holds the arrays whose addresses were `set`.
        """
        plan, words, n_rows = self.plan, self._words, rows.group_rows
        kind = rows.row_major, rows.weights is not None
        if kind != self._input:
            stages = [*plan.stages(*kind), 0]
            self._memory[STAGES : STAGES + len(stages)], self._input = stages, kind
        n_blocks, row_nanoseconds = -((first - n_rows) // plan.block_rows), plan.row_nanoseconds * n_models
        n_threads, worthwhile = 1, int((n_rows - first) * row_nanoseconds / _THREAD_NANOSECONDS)
        if worthwhile > 1:
            n_threads = min(available_threads(thread_limit), worthwhile, n_blocks * n_models)
        if n_blocks > 1:
            most = min(
                _PARTIALS_BYTES // (self._model_bytes * len(self._totals)),
                int(_LAUNCH_NANOSECONDS * n_threads / (plan.block_rows * row_nanoseconds)),
            )
            n_blocks = min(n_blocks, max(most // n_threads, 1) * n_threads)
        if n_threads > self._n_threads or n_blocks > self._n_blocks:
            self._reserve(n_threads, n_blocks)
        words[_COLUMNS], words[_N_MODELS] = rows.columns[0], n_models
        while first < n_rows:
            last = min(first + n_blocks * plan.block_rows, n_rows)
            words[_FIRST_ROW], words[_LAST_ROW], words[REFUSED_ROW] = first, last, -1
            words[NEXT_WORKER] = words[NEXT_TASK] = words[BLOCKS_ADDED] = 0
            is_long = (last - first) * n_models > self._long_rows * n_threads
            try:
                launching.launch(self._address, n_threads, thread_limit, is_long, (self, rows, borrowed))
            except BaseException:
                words[NEXT_TASK] = _NO_MORE_TASKS
                raise
            if words[REFUSED_ROW] >= 0:
                return self._earliest_refusal(first, n_models)
            first = last
        return first, None

    def _earliest_refusal(self, first: int, n_models: int) -> tuple[int, slice]:
        """The totals hold the blocks before it, so where the code changes does not depend on threads."""
        n_workers, size = self._words[NEXT_WORKER], self.plan.fields["scratch_bytes"]
        tiles = self._buffers["scratch"][: n_workers * size].view(np.int64).reshape(n_workers, -1)[:, :N_FIELDS]
        task, start, count = min(
            (tile[_AT["task"]], tile[_AT["start"]], tile[_AT["count"]])
            for tile in tiles.tolist()
            if tile[_AT["refused"]]
        )
        self._buffers["finished"].fill(0)
        return first + task // n_models * self.plan.block_rows, slice(start, start + count)
