"""Cutting pieces of any size at multiples of GRID rows, so that chunking cannot change a result."""

from collections.abc import Iterable, Iterator

import numpy as np

from ..core.rows import GRID, GROUP_KEY, Rows
from .source import chunk_rows


class _Buffer:
    """Collects rows from several pieces into one chunk."""

    def __init__(self, like: Rows, capacity: int) -> None:
        dtype = np.float32 if like.is_float32 else np.float64
        self.values = np.empty((capacity, like.n_features), dtype, "C" if like.row_major[0] else "F")
        self.extras = {name: np.empty((capacity, *each.shape[1:]), each.dtype) for name, each in like.extras.items()}
        self.start, self.n_rows, self.room = like.start, 0, capacity

    def append(self, rows: Rows) -> None:
        if not rows.is_float32:
            with np.errstate(invalid="ignore"):  # the part that is not filled yet may hold any bits
                self.values = self.values.astype(np.float64, copy=False)
        place = slice(self.n_rows, self.n_rows + len(rows))
        rows.copy_to(self.values[place])
        for name, values in rows.extras.items():
            kept = self.extras[name]
            is_mixed = name == GROUP_KEY and kept.dtype != values.dtype  # keys must not be rounded
            self.extras[name] = kept.astype(object if is_mixed else np.result_type(kept, values), copy=False)
            self.extras[name][place] = values
        self.n_rows, self.room = place.stop, self.room - len(rows)

    def rows(self) -> Rows:
        return Rows(self.values, self.extras, self.start)[: self.n_rows]


def regrid(pieces: Iterable[Rows], copies: bool) -> Iterator[Rows]:
    """Only the rows around a cut are copied, unless pieces are small or `copies` asks for all."""
    buffer = None
    for piece in pieces:
        size, is_small = chunk_rows(piece.n_features), len(piece) < 2 * GRID
        while len(piece):
            if buffer is None and not (copies or len(piece) < GRID):
                taken = min(len(piece) // GRID * GRID, 8 * size)
                yield piece[:taken]
            else:
                buffer = buffer or _Buffer(piece, size if copies or is_small else GRID)
                taken = min(len(piece), buffer.room)
                buffer.append(piece[:taken])
                if not buffer.room:
                    yield buffer.rows()
                    buffer = None
            piece = piece[taken:]
    if buffer is not None:
        yield buffer.rows()
