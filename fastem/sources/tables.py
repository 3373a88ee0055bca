"""Picking columns from arrays, structured arrays and data frames."""

import re
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..kernels.rows import Rows
from .numbers import as_array, as_numbers, as_weights

# What pandas and Dask call an index when they store it. The name outlives the metadata that says so.
_UNNAMED_INDEX = re.compile(r"__(index_level_\d+|null_dask_index)__$")


@dataclass(frozen=True)
class Wanted:
    """Which columns of a named table to read. Without `names`, all but the weights."""

    names: tuple[str, ...] | None = None
    weight: str | None = None
    insists: bool = False  # the user gave the names, so a table without names is a mistake

    def pick(self, available: Sequence[str], index: Sequence[str] = ()) -> tuple[str, ...]:
        """`index` lists the columns that label rows, which are features only on request."""
        names = self.names or tuple(
            name for name in available if name != self.weight and name not in index and not _UNNAMED_INDEX.match(name)
        )
        counts, needed = Counter(available), names if self.weight is None else (*names, self.weight)
        if missing := [name for name in needed if not counts[name]]:
            raise ValueError(f"X lacks the columns {missing}. It has {list(available)[:50]}.")
        if repeated := [name for name in needed if counts[name] > 1]:
            raise ValueError(f"X has more than one column named {repeated[0]!r}.")
        return names


def index_columns(schema: Any) -> list[str]:
    """The columns of an Arrow schema that hold a pandas index."""
    return [name for name in (schema.pandas_metadata or {}).get("index_columns", []) if isinstance(name, str)]


def _is_labelled_row(row: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(row, pandas.Series) and row.index.inferred_type == "string"


class Table:
    """An array or a data frame in memory, not converted yet."""

    def __init__(self, values: Any) -> None:
        self.labels: dict[str, Any] = {}
        self.available: list[str] | None = None
        self.index: list[str] = []
        self.is_flat = False
        if isinstance(values, list | tuple) and values and _is_labelled_row(values[0]):
            values = sys.modules["pandas"].DataFrame(values)
        self.data: Any = None if isinstance(values, np.ndarray | list | tuple) else self._as_frame(values)
        if self.data is None:
            self._set_array(as_array(values, "X"))

    def _as_frame(self, values: Any) -> Any:
        import narwhals

        if (arrow := sys.modules.get("pyarrow")) and isinstance(values, arrow.RecordBatch | arrow.Table):
            values, self.index = arrow.table(values), index_columns(values.schema)
        frame = narwhals.from_native(values, pass_through=True, allow_series=True)
        if isinstance(frame, narwhals.LazyFrame):
            raise TypeError("X is a lazy frame. Collect it, or pass a function that yields its batches.")
        if isinstance(frame, narwhals.Series):
            self.is_flat = True
            return frame.alias("X").to_frame()
        if not isinstance(frame, narwhals.DataFrame):
            return None
        self._name(frame.columns)
        return frame

    def _name(self, labels: Sequence[Any]) -> None:
        self.available = [str(label) for label in labels]
        self.labels = dict(zip(self.available, labels, strict=True))

    def _set_array(self, array: np.ndarray) -> None:
        if array.dtype.names and array.ndim == 1:
            self._name(array.dtype.names)
        elif array.ndim == 1:
            array, self.is_flat = array[:, None], True
        elif array.ndim != 2:
            what = f"has shape {array.shape}" if array.ndim else f"is a single {type(array.item()).__name__}"
            raise ValueError(f"X must be a 1-D or 2-D array, a data frame, a path or a function, but it {what}.")
        self.data = array

    def __len__(self) -> int:
        return len(self.data)

    def names(self, wanted: Wanted) -> tuple[str, ...] | None:
        if self.available is not None:
            return wanted.pick(self.available, self.index)
        if wanted.insists or wanted.weight is not None:
            raise ValueError("X has no column names, so neither columns nor sample_weight can name one.")
        return None

    def rows(self, wanted: Wanted, first_row: int = 0, part: slice | None = None) -> Rows:
        """`first_row` says where these rows lie in their source."""
        data, names = self.data if part is None else self.data[part], self.names(wanted)
        if names == () or (names is None and data.shape[1] == 0):
            raise ValueError(f"X has 0 feature(s) (shape=({len(data)}, 0)) while a minimum of 1 is required.")
        if names is None:
            values = (
                as_numbers(data, "X", first_row) if isinstance(data, np.ndarray) else [_column(data, "X", first_row)]
            )
            return Rows(values, None, first_row)
        columns = [_column(data, self.labels[name], first_row) for name in names]
        if wanted.weight is None:
            return Rows(columns, None, first_row)
        weights = as_weights(_column(data, self.labels[wanted.weight], first_row), len(data), first_row)
        return Rows(columns, weights, first_row)


def _to_numpy(series: Any) -> np.ndarray:
    import narwhals

    if series.dtype == narwhals.Categorical and series.implementation.is_pyarrow():
        encoded = series.to_native()  # its own conversion puts other values where the nulls are
        return encoded.cast(encoded.type.value_type).to_numpy()
    if series.dtype not in (narwhals.Int128, narwhals.UInt128):  # NumPy has no such type
        array = series.to_numpy()
        if array.dtype != object or not (series.dtype.is_numeric() or series.dtype == narwhals.Boolean):
            return array
    return series.cast(narwhals.Float64).to_numpy()


def _column(data: Any, label: Any, first_row: int) -> np.ndarray:
    what = f"Column {label!r}"
    if isinstance(data, np.ndarray):
        array = data[label]
    else:
        series = data.get_column(label)
        dtype = series.dtype
        if dtype.is_temporal() or dtype.is_nested():
            raise ValueError(
                f"{what} has type {dtype}, which is not a number. Convert it, or leave it out with columns=."
            )
        array = _to_numpy(series)
    if array.ndim != 1:
        raise ValueError(f"{what} holds arrays, not numbers.")
    return as_numbers(array, what, first_row)
