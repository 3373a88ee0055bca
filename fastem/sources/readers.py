"""Readers for tables in memory, sliceable arrays, files and the user's own functions."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from .source import CHUNK_BYTES, chunk_rows
from .stream import Piece, Reader
from .tables import Table, Wanted, index_columns

_TEXT_SUFFIXES = {".csv", ".tsv", ".txt"}
_OPEN_MAPS = 64  # a map that stays open is faster to read again, but holds a file descriptor


def _slices(label: str, table: Table, scale: int = 1) -> Iterator[Piece]:
    step = scale * chunk_rows(len(table.available) if table.available else table.data.shape[1])
    return (Piece(label, table, slice(first, first + step)) for first in range(0, len(table), step))


def table_reader(table: Table) -> Reader:
    """For a table too large to convert whole."""
    return Reader(lambda: _slices("", table, scale=4), len(table))


def sliceable_reader(array: Any) -> Reader:
    """HDF5, Zarr and the like, read in whole stored chunks."""
    n_rows, stored = array.shape[0], (getattr(array, "chunks", None) or (1,))[0]
    stored = stored if isinstance(stored, int) else 1
    step = max(chunk_rows(int(np.prod(array.shape[1:]))) // stored, 1) * stored

    def read() -> Iterator[Piece]:
        for first in range(0, n_rows, step):
            yield Piece("", Table(np.asanyarray(array[first : first + step])))

    return Reader(read, n_rows, is_slow=True)


def function_reader(function: Callable[[], Iterable[Any]]) -> Reader:
    def read() -> Iterator[Piece]:
        chunks = function()
        if hasattr(chunks, "shape") or not isinstance(chunks, Iterable):
            raise TypeError(f"The function must return an iterator of chunks, not one {type(chunks).__name__}.")
        for number, chunk in enumerate(chunks):
            is_pair = isinstance(chunk, tuple) and len(chunk) == 2 and np.ndim(chunk[0]) == 2
            values, weights = chunk if is_pair else (chunk, None)
            try:
                table = Table(values)
                if table.is_flat and len(table):
                    raise ValueError("It is 1-D, so it could be a row or a column. Yield 2-D chunks.")
            except ValueError as error:
                raise ValueError(f"In chunk {number}: {error}") from None
            yield Piece(f"chunk {number}", table, weights=weights)

    return Reader(read, is_slow=True, reuses_memory=True)


def file_reader(paths: list[Path], wanted: Wanted) -> Reader:
    for path in paths:
        if _TEXT_SUFFIXES & {suffix.lower() for suffix in path.suffixes[-2:]} and path.suffix not in (
            ".npy",
            ".parquet",
        ):
            raise ValueError(
                "fastem does not parse text files. Pass a function that does, such as "
                f"fit(lambda: pd.read_csv({str(path)!r}, chunksize=100_000))"
            )
        path.stat()  # a missing file is found before the first is read
    open_npy = lru_cache(_OPEN_MAPS)(_open_npy)

    def read() -> Iterator[Piece]:
        for path in paths:
            yield from _slices(str(path), open_npy(path), scale=8) if _is_npy(path) else _parquet_pieces(path, wanted)

    return Reader(read, is_slow=not all(map(_is_npy, paths)))


def _is_npy(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def _open_npy(path: Path) -> Table:
    try:
        return Table(np.lib.format.open_memmap(path, mode="r"))
    except (ValueError, EOFError) as error:
        raise ValueError(f"{path} is truncated, or is not a .npy file of numbers: {error}") from None


def _parquet_pieces(path: Path, wanted: Wanted) -> Iterator[Piece]:
    try:
        import pyarrow
        from pyarrow import dataset, parquet
    except ImportError as error:
        raise ImportError("Reading Parquet needs pyarrow, which fastem's `parquet` extra installs.") from error

    # With a schema given, listing a folder opens none of its files.
    for name in dataset.dataset(path, pyarrow.schema([]), "parquet").files if path.is_dir() else [str(path)]:
        try:
            with parquet.ParquetFile(name, buffer_size=CHUNK_BYTES // 8, pre_buffer=False) as file:
                schema = file.schema_arrow
                columns = [*wanted.pick(schema.names, index_columns(schema))]
                columns += [] if wanted.weight in (None, *columns) else [str(wanted.weight)]
                for batch in file.iter_batches(chunk_rows(len(columns)), columns=columns):
                    yield Piece(name, Table(batch))
        except (pyarrow.ArrowException, OSError) as error:
            if getattr(error, "errno", None):
                raise
            raise ValueError(f"{name} is truncated, or is not a Parquet file: {error}") from None
        except ValueError as error:
            raise ValueError(f"In {name}: {error}") from None
