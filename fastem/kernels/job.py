"""The memory of one plan's launches, and the loop that keeps each launch short."""

import numpy as np

from . import threads
from .plan import Plan
from .rows import Rows, address
from .tile import FIELDS, NEXT_WORKER, REFUSED_ROW, STAGES

_AT = {name: index for index, name in enumerate(FIELDS)}
_FIRST_ROW, _LAST_ROW, _COLUMNS = _AT["first_row"], _AT["last_row"], _AT["columns"]
_MOST_STAGES = 12
_LAUNCH_NANOSECONDS = 1e8  # Ctrl-C is seen between launches
_THREAD_NANOSECONDS = 6e4  # less work than this does not repay a thread
_PARTIALS_BYTES = 32 << 20


def aligned_zeros(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Zeros that start on a cache line."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    skip = -address(memory) % 64
    return memory[skip : skip + size].view(dtype).reshape(shape)


class Job:
    def __init__(self, plan: Plan, panels: np.ndarray, totals: np.ndarray) -> None:
        self.plan, self._n_models = plan, len(panels)
        self._memory = np.zeros(STAGES + _MOST_STAGES, np.int64)
        self._words, self._address = self._memory.data, address(self._memory)
        self._buffers = {"scratch": np.empty(0, np.uint8), "partials": np.empty(0, np.uint8)}
        self._input: object = None
        self._block_bytes = 8 * plan.fields["sums_size"] * self._n_models
        self._block_nanoseconds = plan.block_rows * plan.row_nanoseconds * self._n_models
        self.set(**plan.fields, n_models=self._n_models, panels=address(panels), totals=address(totals))

    def set(self, **fields: int) -> None:
        for name, value in fields.items():
            self._words[_AT[name]] = value

    @property
    def n_bytes(self) -> int:
        return len(self._buffers["scratch"]) + len(self._buffers["partials"])

    def _reserve(self, name: str, n_bytes: int) -> None:
        if len(self._buffers[name]) < n_bytes:
            self._buffers[name] = aligned_zeros((n_bytes,), np.uint8)
            self._words[_AT[name]] = address(self._buffers[name])

    def run(self, rows: Rows, first: int, thread_limit: int | None) -> tuple[int, int]:
        """Take the rows from `first` on. Returns how far the totals got, and the start of a refused tile or -1."""
        plan, words, n_rows = self.plan, self._words, rows.n_rows
        kind = rows.row_major, rows.weights is not None
        if kind != self._input:
            stages = [*plan.stages(*kind), 0]
            self._memory[STAGES : STAGES + len(stages)], self._input = stages, kind
        n_blocks = -((first - n_rows) // plan.block_rows)
        worthwhile = int((n_rows - first) * plan.row_nanoseconds * self._n_models / _THREAD_NANOSECONDS)
        n_threads = 1
        if worthwhile > 1:
            n_threads = min(threads.available_threads(thread_limit), worthwhile, n_blocks * self._n_models)
        if n_blocks > 1:
            most = min(
                _PARTIALS_BYTES // self._block_bytes, int(_LAUNCH_NANOSECONDS * n_threads / self._block_nanoseconds)
            )
            n_blocks = min(n_blocks, max(most // n_threads, 1) * n_threads)
        self._reserve("scratch", n_threads * plan.fields["scratch_bytes"])
        self._reserve("partials", n_blocks * self._block_bytes)
        words[_COLUMNS] = rows.columns[0]
        while first < n_rows:
            last = min(first + n_blocks * plan.block_rows, n_rows)
            words[_FIRST_ROW], words[_LAST_ROW], words[REFUSED_ROW] = first, last, -1
            words[NEXT_WORKER] = words[NEXT_WORKER + 1] = words[NEXT_WORKER + 2] = 0
            threads.launch(self._address, n_threads)
            if words[REFUSED_ROW] >= 0:
                break
            first = last
        return first, words[REFUSED_ROW] if first < n_rows else -1
