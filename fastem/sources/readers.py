"""Readers for tables in memory, sliceable arrays, files and the user's own functions."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from json import JSONDecodeError
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from ..kernels.plan import GRID
from .source import CHUNK_BYTES, chunk_rows, located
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
    if len(array.shape) not in (1, 2):
        raise ValueError(f"X must be a 1-D or 2-D array, but it has shape {array.shape}.")
    n_rows, stored = array.shape[0], (getattr(array, "chunks", None) or (1,))[0]
    stored = stored if isinstance(stored, int) else 1
    wanted = chunk_rows(math.prod(array.shape[1:]))
    unit = both if (both := math.lcm(stored, GRID)) <= 2 * wanted else stored  # pieces on the grid need no copy
    step = max(wanted // unit, 1) * unit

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
            values, weights = chunk if _is_pair(chunk) else (chunk, None)
            with located(f"chunk {number}"):
                table = Table(values)
                if table.is_flat and len(table):
                    raise ValueError("It is 1-D, so it could be a row or a column. Yield 2-D chunks.")
            yield Piece(f"chunk {number}", table, weights=weights)

    return Reader(read, is_slow=True, reuses_memory=True)


def _is_pair(chunk: Any) -> bool:
    """Rows and their weights, as opposed to two rows from a database."""
    if not isinstance(chunk, tuple) or len(chunk) != 2:
        return False
    rows = chunk[0]
    return hasattr(rows, "shape") or (isinstance(rows, list | tuple) and (not rows or np.ndim(rows[0]) > 0))


def file_reader(paths: list[Path], wanted: Wanted) -> Reader:
    for path in paths:
        suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
        if suffixes & _TEXT_SUFFIXES and not suffixes & {".npy", ".parquet"} and not path.is_dir():
            raise ValueError(
                "fastem does not parse text files. Pass a function that does, such as "
                f"fit(lambda: pd.read_csv({str(path)!r}, chunksize=100_000))"
            )
        path.stat()  # a missing file is found before the first is read
    open_npy = lru_cache(_OPEN_MAPS)(_open_npy)

    def read() -> Iterator[Piece]:
        for path in paths:
            if _is_npy(path):
                yield from _slices(str(path), open_npy(path), scale=8)
            else:
                for name, keys in _parquet_files(path):
                    yield from _parquet_pieces(name, keys, wanted)

    return Reader(read, is_slow=not all(map(_is_npy, paths)))


def _is_npy(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def _open_npy(path: Path) -> Table:
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError, SyntaxError, TokenError) as error:
        raise ValueError(f"{path} is truncated, or is not a .npy file of numbers: {error}") from None
    if extra := path.stat().st_size - array.offset - array.nbytes:
        raise ValueError(f"{path} has {extra} bytes after its array. If several were saved to it, give each a file.")
    with located(str(path)):
        return Table(array)


@contextmanager
def _reading_parquet(name: str) -> Iterator[None]:
    from pyarrow import ArrowException

    try:
        yield
    except (ArrowException, OSError, UnicodeError, JSONDecodeError) as error:
        if getattr(error, "errno", None):
            raise
        raise ValueError(
            f"{name} is truncated, or is not a Parquet file: {str(error).strip()} "
            "Open other formats than .npy and Parquet yourself, and pass the array."
        ) from None


def _parquet_files(path: Path) -> list[tuple[str, dict[str, Any]]]:
    """Each file, in the order of `pandas.read_parquet`, with the values that its `key=value` folders give."""
    try:
        from pyarrow import dataset
    except ImportError as error:
        raise ImportError("Reading Parquet needs pyarrow, which fastem's `parquet` extra installs.") from error

    if not path.is_dir():
        return [(str(path), {})]
    with _reading_parquet(f"A file in {path}"):
        files = dataset.dataset(path, format="parquet", partitioning="hive").get_fragments()
        return [(file.path, dataset.get_partition_keys(file.partition_expression)) for file in files]


def _parquet_pieces(name: str, keys: dict[str, Any], wanted: Wanted) -> Iterator[Piece]:
    from pyarrow import parquet, repeat

    with _reading_parquet(name), parquet.ParquetFile(name, buffer_size=CHUNK_BYTES // 8, pre_buffer=False) as file:
        schema = file.schema_arrow
        keys = {key: value for key, value in keys.items() if key not in schema.names}
        index = [*index_columns(schema), *keys]
        with located(name):
            columns = [*wanted.pick([*schema.names, *keys], index)]
        columns += [] if wanted.weight in (None, *columns) else [str(wanted.weight)]
        stored = [column for column in columns if column not in keys]
        for batch in file.iter_batches(chunk_rows(len(columns)), columns=stored):
            for key in keys.keys() & columns:
                batch = batch.append_column(key, repeat(keys[key], len(batch)))
            yield Piece(name, Table(batch))
