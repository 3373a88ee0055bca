"""Readers for tables in memory, stored arrays and the user's own functions."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from ..core.rows import GRID, WEIGHT
from .gpu_arrays import is_on_gpu
from .numbers import is_sparse
from .source import chunk_rows, located, values_in
from .stream import Piece, Reader
from .tables import Table
from .versions import changed, fingerprint


def table_reader(table: Table) -> Reader:
    """For a table too large to convert whole."""
    step = 4 * chunk_rows(table.n_columns)
    return Reader(lambda: (Piece("", table, slice(at, at + step)) for at in range(0, len(table), step)), len(table))


def is_stored(X: Any) -> bool:
    """Stored arrays say how they are chunked, even if it is not at all, or else cannot be converted whole."""
    if isinstance(X, np.ndarray) or is_on_gpu(X):
        return False
    if not (isinstance(getattr(X, "dtype", None), np.dtype) and hasattr(X, "shape") and hasattr(X, "__getitem__")):
        return False
    return not {"chunks", "chunking"}.isdisjoint(dir(X)) or not (hasattr(X, "__array__") or is_sparse(X))


def _stored_chunk(array: Any) -> tuple[int, ...]:
    """The shape of the array's chunks, or one row if they have none in common."""
    with suppress(AttributeError, NotImplementedError):
        shape = array.chunking() if hasattr(array, "chunking") else array.chunks
        if isinstance(shape, tuple | list) and all(isinstance(size, int) for size in shape):
            return tuple(shape)
    return (1,)


def _rows_to_read(array: Any) -> int:
    """Whole stored chunks, since each is decoded whole, unless many of them lie side by side."""
    values_each = values_in(array.dtype)
    chunk, row_values = _stored_chunk(array), max(math.prod(array.shape[1:]), 1) * values_each
    wanted = chunk_rows(row_values)
    most = max(2 * wanted, math.prod(chunk) * values_each // row_values)
    if chunk[0] > most:
        return -(-chunk[0] // -(-chunk[0] // most))  # equal parts of a chunk
    unit = both if (both := math.lcm(chunk[0], GRID)) <= 2 * wanted else chunk[0]  # pieces on the grid need no copy
    return max(wanted // unit, 1) * unit


def stored_reader(array: Any) -> Reader:
    """HDF5, netCDF, Zarr and the like."""
    if len(array.shape) not in (1, 2):
        raise ValueError(f"X must be a 1-D or 2-D array, but it has shape {array.shape}.")
    n_rows, step = array.shape[0], _rows_to_read(array)
    seen: dict[int, tuple[int, int]] = {}

    def read() -> Iterator[Piece]:
        for first in range(0, n_rows, step):
            table = Table(np.asanyarray(array[first : first + step]))
            if seen.setdefault(first, mark := fingerprint(table.data)) != mark:
                raise changed(f"The stored array {array!r}")
            yield Piece("", table)

    return Reader(read, n_rows, is_slow=True)


def function_reader(function: Callable[[], Iterable[Any]]) -> Reader:
    def read() -> Iterator[Piece]:
        chunks = function()
        if hasattr(chunks, "shape") or not isinstance(chunks, Iterable):
            raise TypeError(f"The function must return an iterator of chunks, not one {type(chunks).__name__}.")
        for number, chunk in enumerate(chunks):
            values, weights = chunk if _is_pair(chunk) else (chunk, None)
            with located(f"chunk {number}"):
                table = Table(values)
                if table.is_flat and len(table):
                    raise ValueError("It is 1-D, so it could be a row or a column. Yield 2-D chunks.")
            yield Piece(f"chunk {number}", table, extras={} if weights is None else {WEIGHT: weights})

    return Reader(read, is_slow=True, reuses_memory=True)


def _is_pair(chunk: Any) -> bool:
    """Rows and their weights, as opposed to two rows from a database."""
    if not isinstance(chunk, tuple) or len(chunk) != 2:
        return False
    rows = chunk[0]
    return hasattr(rows, "shape") or (isinstance(rows, list | tuple) and (not rows or np.ndim(rows[0]) > 0))
