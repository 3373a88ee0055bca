"""Bringing rows to a card: for one pass in pieces, while it works on the piece before, or once for all passes."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain

import numpy as np

from ...core.rows import Extras, Rows, RowSource, joined_extras
from ...runtime.sharing import pieces, shared, sharing_among
from .arithmetic import NeedsCpu
from .card import Card
from .rows import GpuRows, piece_rows

_STAGED_VALUES = 1 << 22
_VALUE_NANOSECONDS = 0.8


def pieces_on(card: Card, chunks: Iterable[Rows], most_rows: int | None) -> Iterator[GpuRows]:
    """The chunks in pieces on the card. Work on a piece must be queued before the next one is asked for."""
    if isinstance(chunks, Sequence):
        if len(chunks) == 1 and isinstance(chunks[0], GpuRows) and chunks[0].card is card:
            return iter(chunks[0].pieces)
        most_rows = sum(map(len, chunks))
    return _uploaded(card, chunks, most_rows, is_cut=True)


class _Buffer:
    """Room for one piece on the card."""

    def __init__(self, card: Card, shape: tuple[int, int], is_float32: bool) -> None:
        self._card, self._tensor = card, card.empty(shape, np.float32 if is_float32 else np.float64)
        self.release()

    def release(self) -> None:
        """It may be filled again, once the work that has been queued is done."""
        self._is_free, self._arrived = self._card.mark(), None
        self._extras: list[Extras] = []
        self.n_rows, self.room = 0, len(self._tensor)

    def append(self, rows: Rows) -> None:
        staged = self._card.pinned((len(rows), rows.n_features), self._tensor.dtype)
        matrix, row_nanoseconds = staged.numpy(), _VALUE_NANOSECONDS * rows.n_features
        shared(lambda some: rows[some].copy_to(matrix[some]), pieces(len(rows), row_nanoseconds))
        if self._arrived is not None:
            self._arrived.synchronize()  # or the host could run ahead, and pin all its memory
        self._arrived = self._card.send(staged, self._tensor[self.n_rows : self.n_rows + len(rows)], self._is_free)
        self._extras.append(rows.extras)
        self.n_rows, self.room = self.n_rows + len(rows), self.room - len(rows)

    def rows(self) -> GpuRows:
        return GpuRows(self._card, self._tensor[: self.n_rows], joined_extras(*self._extras))


def _uploaded(card: Card, chunks: Iterable[Rows], most_rows: int | None, is_cut: bool) -> Iterator[GpuRows]:
    """Two buffers take turns."""
    waiting = iter(chunks)
    if (first := next(waiting, None)) is None:
        return
    d, full = first.n_features, deque[_Buffer]()
    capacity = min(most_rows or 1 << 62, piece_rows(d) if is_cut else 1 << 62)
    buffer = None
    for rows in chain([first], waiting):
        if first.is_float32 and not rows.is_float32:
            raise NeedsCpu
        while len(rows):
            if buffer is None:
                buffer = full.popleft() if len(full) == 2 else _Buffer(card, (capacity, d), first.is_float32)
            taken = min(buffer.room, max(_STAGED_VALUES // d, 1))
            buffer.append(rows[:taken])
            rows = rows[taken:]
            if not buffer.room:
                yield buffer.rows()
                buffer.release()
                full.append(buffer)
                buffer = None
    if buffer is not None:
        yield buffer.rows()


class Residence:
    """What passes over one source share: its `rows` on the card if they fit, and whether the kernels refused them."""

    def __init__(self, card: Card, source: RowSource) -> None:
        self._card, self.was_refused = card, False
        self._waiting = source if source.is_sequential and source.device != card.name else None
        self.rows: GpuRows | None = None

    def move_in(self, n_threads: int | None) -> None:
        """Only the first call uploads. It reads the source, so it must not come in the middle of another pass."""
        source, self._waiting = self._waiting, None
        if source is None:
            return
        n_rows = source.length()

        def upload(chunks: Iterable[Rows]) -> list[GpuRows]:
            with self._card.at_work(), sharing_among(n_threads):
                found = list(_uploaded(self._card, chunks, n_rows, is_cut=False))
                self._card.mark().synchronize()  # a fold may have a thread and a stream of its own
                return found

        with suppress(MemoryError, NeedsCpu):
            (self.rows,) = source.reduce(upload)
