"""Sources that are read afresh for each pass, a piece at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from queue import Queue
from typing import Any

import numpy as np

from ..kernels.compiler import Background
from ..kernels.rows import Rows
from ..kernels.threads import available_threads, thread_limit
from .numbers import as_weights
from .regrid import regrid
from .source import Fold, NoRows, Source, T, changed_rows, located
from .tables import Table, Wanted


@dataclass
class Piece:
    """Some rows as a reader gives them."""

    label: str  # for errors; empty when the user never made pieces
    table: Table
    part: slice | None = None
    weights: Any = None


@dataclass
class Reader:
    read: Callable[[], Iterator[Piece]]
    n_rows: int | None = None
    is_slow: bool = False  # worth overlapping with the computing
    reuses_memory: bool = False  # a piece may be overwritten once the next is asked for


class Stream(Source):
    def __init__(self, reader: Reader, wanted: Wanted, weights: Any = None, first_row: int = 0) -> None:
        self._reader, self._weights, self._first_row, self.n_rows = reader, weights, first_row, reader.n_rows
        pieces = reader.read()
        first = next((piece for piece in pieces if len(piece.table)), None)
        if first is None:
            raise NoRows
        self._unread: Iterator[Piece] | None = chain([first], pieces)
        self.names, self._wanted, self._carries_weights = first.table.names(wanted), wanted, first.weights is not None
        self.n_features = first.table.data.shape[1] if self.names is None else len(self.names)
        if self._carries_weights and (weights is not None or wanted.weight is not None):
            raise ValueError("The chunks carry weights already, so sample_weight cannot be given too.")
        self.is_weighted = self._carries_weights or weights is not None or wanted.weight is not None

    def _convert(self, piece: Piece, done: int) -> Rows:
        names = piece.table.names(self._wanted)
        if set(names or ()) != set(self.names or ()):
            raise ValueError(f"Its columns are {names}, but those of the first chunk are {self.names}.")
        rows = piece.table.rows(replace(self._wanted, names=self.names), self._first_row + done, piece.part)
        if rows.n_features != self.n_features:
            raise ValueError(f"It has {rows.n_features} columns, but the first chunk has {self.n_features}.")
        if (piece.weights is not None) != self._carries_weights:
            raise ValueError("Either every chunk carries weights, or none does.")
        weights = piece.weights
        if self._weights is not None:
            weights = self._weights[done : done + len(rows)]
            if len(weights) < len(rows):
                raise ValueError(f"sample_weight has {self._weights.shape[0]} values, but X has more rows.")
        return rows if weights is None else Rows(rows.values, as_weights(weights, len(rows), rows.start), rows.start)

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
        if self._weights is not None and self._weights.shape[0] != done:
            raise ValueError(f"sample_weight has {self._weights.shape[0]} values, but X has {done} rows.")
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
