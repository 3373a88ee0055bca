"""The source for whatever can be read in this process."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..core.rows import SINGLE_VALUED, WEIGHT, Rows, is_readable
from ..runtime.files import as_path
from .columns import Wanted
from .files import file_reader
from .numbers import extra_array, with_checked_extras
from .readers import function_reader, is_stored, stored_reader, table_reader
from .source import CHUNK_BYTES, InMemory, NoRows, Source
from .stream import Reader, Stream
from .tables import Table, short_frame
from .versions import mapped_file

_CONVERTED_WHOLE = CHUNK_BYTES // 2  # values


def open_local(X: Any, wanted: Wanted, extras: dict[str, Any], first_row: int = 0) -> Source:
    """The `extras` go by position."""
    extras = {name: values if is_stored(values) else extra_array(name, values) for name, values in extras.items()}
    for name, values in extras.items():
        if name in SINGLE_VALUED and len(values.shape) != 1:
            raise ValueError(f"{name} must have one value for each row, but has shape {values.shape}.")
    if not (extras or wanted.extras or isinstance(X, np.ndarray)) and (short := short_frame(X, wanted)) is not None:
        source: Source = InMemory(Rows(short[0], None, first_row), short[1])
        source.frame = X
        return source
    reader = None if isinstance(X, np.ndarray) else _outside_reader(X, wanted)
    if reader is not None:
        return Stream(reader, wanted, extras, first_row)
    table = Table(X)
    if not len(table):
        raise NoRows
    source = _open_table(table, wanted, extras, first_row)
    source.frame, source.mapped = X if table.is_frame else None, mapped_file(X)
    return source


def _open_table(table: Table, wanted: Wanted, extras: dict[str, Any], first_row: int) -> Source:
    if not _needs_no_copy(table.data, extras.get(WEIGHT)) and len(table) * table.n_columns > _CONVERTED_WHOLE:
        return Stream(table_reader(table), wanted, extras, first_row)
    return InMemory(with_checked_extras(table.rows(wanted, first_row), extras), table.names(wanted))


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


def _needs_no_copy(values: Any, weights: Any) -> bool:
    if type(values) is not np.ndarray or not is_readable(values.dtype):
        return False
    return weights is None or (type(weights) is np.ndarray and weights.dtype == np.float64 and weights.flags.contiguous)
