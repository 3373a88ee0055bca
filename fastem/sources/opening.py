"""Choosing the source for whatever the user passed."""

import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..files import as_path
from ..kernels.rows import Rows, is_readable
from .files import file_reader
from .numbers import as_array, as_weights
from .readers import function_reader, is_stored, stored_reader, table_reader
from .source import CHUNK_BYTES, InMemory, NoRows, Source
from .stream import Reader, Stream
from .tables import Table, Wanted
from .versions import mapped_file

_CONVERTED_WHOLE = CHUNK_BYTES // 2  # values


def column_names(columns: Sequence[Any] | None) -> tuple[str, ...] | None:
    if columns is None:
        return None
    if isinstance(columns, set | frozenset):
        raise TypeError("columns is a set, whose order changes from run to run. Pass a list.")
    names = (columns,) if isinstance(columns, str) else tuple(map(str, columns))
    if not names or len(set(names)) < len(names):
        raise ValueError(f"columns must name at least one column, each once, but is {columns!r}.")
    return names


def open_source(
    X: Any, sample_weight: Any = None, columns: Sequence[Any] | None = None, fitted: tuple[str, ...] | None = None
) -> Source:
    """A named table gives up `columns`, or else the `fitted` names, or else all that it has."""
    fitted = column_names(columns) or fitted
    is_named = isinstance(sample_weight, str)
    wanted = Wanted(fitted, sample_weight if is_named else None, insists=columns is not None)
    weights = None if is_named else sample_weight
    if _is_dask(X):
        from .dask import DaskSource

        return DaskSource(X, wanted, weights)
    return open_local(X, wanted, weights)


def open_local(X: Any, wanted: Wanted, weights: Any, first_row: int = 0) -> Source:
    if weights is not None:
        weights = weights if is_stored(weights) else as_array(weights, "sample_weight")
        if len(weights.shape) != 1:
            raise ValueError(f"sample_weight must have one value for each row, but has shape {weights.shape}.")
    reader = None if isinstance(X, np.ndarray) else _outside_reader(X, wanted)
    if reader is not None:
        return Stream(reader, wanted, weights, first_row)
    table = Table(X)
    if not len(table):
        raise NoRows
    source = _open_table(table, wanted, weights, first_row)
    source.frame, source.mapped = table if table.is_frame else None, mapped_file(X)
    return source


def _open_table(table: Table, wanted: Wanted, weights: Any, first_row: int) -> Source:
    if not _needs_no_copy(table.data, weights) and len(table) * table.n_columns > _CONVERTED_WHOLE:
        return Stream(table_reader(table), wanted, weights, first_row)
    rows = table.rows(wanted, first_row)
    if weights is not None:
        rows = Rows(rows.values, as_weights(weights, len(rows), first_row), first_row)
    return InMemory(rows, table.names(wanted))


def _outside_reader(X: Any, wanted: Wanted) -> Reader | None:
    if isinstance(X, str | os.PathLike) and X:  # an empty path would be the working folder
        return file_reader([as_path(X)], wanted)
    if isinstance(X, list | tuple) and X and all(_is_path(item) for item in X):
        return file_reader([as_path(item) for item in X], wanted)
    if isinstance(X, Iterator):
        raise TypeError(
            "X is a one-shot iterator, but a source must be readable from its first chunk again. "
            "Pass a function that returns a fresh one: fit(lambda: make_chunks())."
        )
    if callable(X) and not hasattr(X, "shape"):
        return function_reader(X)
    return stored_reader(X) if is_stored(X) else None


def _is_path(item: Any) -> bool:
    """Words without a suffix or a folder are more likely a column of text."""
    if not isinstance(item, str):
        return isinstance(item, os.PathLike)
    return bool(item) and (os.path.exists(as_path(item)) or (item[-1].isalpha() and "." in item))


def _is_dask(X: Any) -> bool:
    return "dask" in sys.modules and type(X).__module__.startswith("dask") and hasattr(X, "to_delayed")


def _needs_no_copy(values: Any, weights: Any) -> bool:
    if type(values) is not np.ndarray or not is_readable(values.dtype):
        return False
    return weights is None or (type(weights) is np.ndarray and weights.dtype == np.float64 and weights.flags.contiguous)
