"""Sources that are read afresh for each pass, a piece at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from queue import Queue
from typing import Any, TypeVar

import numpy as np

from ..core.rows import WEIGHT, Fold, Rows
from ..runtime.threads import Background, available_threads, thread_limit
from .columns import Wanted
from .numbers import with_checked_extras
from .regrid import regrid
from .source import NoRows, Source, changed_rows, located
from .tables import Table

T = TypeVar("T")


@dataclass
class Piece:
    """Some rows as a reader gives them."""

    label: str  # for errors; empty when the user never made pieces
    table: Table
    part: slice | None = None
    extras: dict[str, Any] = field(default_factory=dict)


@dataclass
class Reader:
    """How to read a source's pieces from the first one, and what is known about them."""

    read: Callable[[], Iterator[Piece]]
    n_rows: int | None = None
    is_slow: bool = False  # worth overlapping with the computing
    reuses_memory: bool = False  # a piece may be overwritten once the next is asked for


class Stream(Source):
    """The rows of a reader. The `extras` are sliceable, and go by position."""

    def __init__(self, reader: Reader, wanted: Wanted, extras: dict[str, Any], first_row: int = 0) -> None:
        self._reader, self._extras, self._first_row, self.n_rows = reader, extras, first_row, reader.n_rows
        pieces = reader.read()
        first = next((piece for piece in pieces if len(piece.table)), None)
        if first is None:
            raise NoRows
        self._unread: Iterator[Piece] | None = chain([first], pieces)
        self.names, self._wanted, self._carried = first.table.names(wanted), wanted, set(first.extras)
        self.n_features = first.table.data.shape[1] if self.names is None else len(self.names)
        if self._carried & {*extras, *wanted.extras}:
            raise ValueError(f"The chunks carry weights already, so {WEIGHT} cannot be given too.")
        self.is_weighted = WEIGHT in {*self._carried, *extras, *wanted.extras}

    def _convert(self, piece: Piece, done: int) -> Rows:
        names = piece.table.names(self._wanted)
        if set(names or ()) != set(self.names or ()):
            raise ValueError(f"Its columns are {names}, but those of the first chunk are {self.names}.")
        rows = piece.table.rows(replace(self._wanted, names=self.names), self._first_row + done, piece.part)
        if rows.n_features != self.n_features:
            raise ValueError(f"It has {rows.n_features} columns, but the first chunk has {self.n_features}.")
        if set(piece.extras) != self._carried:
            raise ValueError("Either every chunk carries weights, or none does.")
        extras = dict(piece.extras)
        for name, values in self._extras.items():
            if done + len(rows) > values.shape[0]:
                raise ValueError(f"{name} has {values.shape[0]} values, but X has more rows.")
            extras[name] = values[done : done + len(rows)]
        return with_checked_extras(rows, extras)

    def _pieces(self) -> Iterator[Rows]:
        pieces, self._unread = self._unread or self._reader.read(), None
        done, label = 0, "the start"
        for piece in pieces:
            if not len(piece.table):
                continue
            with located(label := piece.label):
                rows = self._convert(piece, done)
            done += len(rows)
            if self.n_rows is not None and done > self.n_rows:
                break
            yield rows
            if self.on_rows is not None:
                self.on_rows(len(rows))
        if self.n_rows is not None and self.n_rows != done:
            raise changed_rows(self.n_rows, done, f"up to {label}")
        for name, values in self._extras.items():
            if values.shape[0] != done:
                raise ValueError(f"{name} has {values.shape[0]} values, but X has {done} rows.")
        self.n_rows = done

    def _reduce(self, fold: Fold[T], merge: Callable[[T, T], T]) -> T:
        chunks = regrid(self._pieces(), self._reader.reuses_memory)
        return _overlapped(fold, chunks) if self._reader.is_slow else fold(chunks)


def _overlapped(fold: Fold[T], chunks: Iterable[Rows]) -> T:
    """Fold in a second thread. Reading stays in the caller's, since a database cursor may be tied to it."""
    queue: Queue[Rows | None] = Queue(1)
    stopped = False
    n_threads, float_errors = available_threads(None), np.geterr()  # both are kept for each thread

    def consume() -> T:
        nonlocal stopped
        arriving = iter(queue.get, None)
        try:
            with thread_limit(n_threads), np.errstate(**float_errors):
                return fold(rows for rows in arriving if not stopped)
        finally:
            stopped = True
            for _ in arriving:  # so that the reader is never left blocked
                pass

    try:
        folding = Background(consume)
    except RuntimeError:  # no more threads are to be had
        return fold(chunks)
    try:
        for rows in chunks:
            if stopped:
                break
            queue.put(rows)
        queue.put(None)
    except BaseException as error:
        stopped = True
        with queue.mutex:
            queue.queue.clear()
        queue.put(None)
        if not isinstance(error, KeyboardInterrupt):
            folding.wait()
        raise
    return folding.result()
