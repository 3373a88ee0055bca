"""Picking columns from arrays, structured arrays and data frames."""

import json
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.rows import GROUP_KEY, WEIGHT, Rows, is_readable
from .columns import Wanted, index_columns
from .numbers import as_array, as_extra, as_numbers
from .series import as_series, not_a_number, series_values

_SHORT_FRAME = 4096  # values


def _is_pandas(values: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(values, pandas.DataFrame)


def _is_arrow_table(values: Any) -> bool:
    arrow = sys.modules.get("pyarrow")
    return arrow is not None and isinstance(values, arrow.RecordBatch | arrow.Table)


def _is_labelled_row(row: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(row, pandas.Series) and row.index.inferred_type == "string"


def short_frame(frame: Any, wanted: Wanted) -> tuple[np.ndarray, tuple[str, ...]] | None:
    """The values and names of a short frame of plain numbers. One call is far quicker than one for each column."""
    polars = sys.modules.get("polars")
    if _is_pandas(frame):
        labels = frame.columns.tolist()
    elif (
        polars is not None
        and isinstance(frame, polars.DataFrame)
        and set(map(type, frame.dtypes)) <= {polars.Float64, polars.Int64}
    ):
        labels = frame.columns
    else:
        return None
    if not 0 < len(labels) * len(frame) <= _SHORT_FRAME or (values := frame.to_numpy()).dtype != np.float64:
        return None
    available = tuple(map(str, labels))
    names = available if available == wanted.names else wanted.pick(available)
    if len(names) < len(available):  # the others may have changed the type
        return None
    return values if names == available else values[:, list(map(available.index, names))], names


class Table:
    """An array or a data frame in memory, not converted yet."""

    def __init__(self, values: Any) -> None:
        self.labels: dict[str, Any] = {}
        self.available: list[str] | None = None
        self.index: list[str] = []
        self.is_flat = False
        self._extensions: dict[str, str] = {}  # Arrow types that no loaded library knows, which look like their storage
        if isinstance(values, list | tuple) and values and _is_labelled_row(values[0]):
            values = sys.modules["pandas"].DataFrame(values)
        self._native = values
        self.data: Any = None if isinstance(values, np.ndarray | list | tuple) else self._as_frame(values)
        self.is_frame = self.data is not None
        if self.is_frame:
            return
        # As plain arrays, astropy's tables would lose their masks, and FITS records their scaling.
        if hasattr(values, "colnames") and hasattr(values, "itercols"):
            self._name(values.colnames)
            self.data = values
        elif isinstance(values, np.ndarray) and values.dtype.names:
            self._set_array(values)
        else:
            self._set_array(as_array(values, "X"))

    def _as_frame(self, values: Any) -> Any:
        import narwhals

        if (series := as_series(values)) is not None:
            self.is_flat = True
            return series.alias("X").to_frame()
        # narwhals refuses a frame in which any name repeats, but only the wanted ones matter.
        if _is_arrow_table(values):
            values, self.index = sys.modules["pyarrow"].table(values), index_columns(values.schema)
            self._name(values.column_names)
            kinds = {field.name: (field.metadata or {}).get(b"ARROW:extension:name") for field in values.schema}
            self._extensions = {name: kind.decode() for name, kind in kinds.items() if kind}
            if len(self.labels) < values.num_columns:
                values = values.select(sorted(map(values.column_names.index, self.labels)))
        elif _is_pandas(values) and not values.columns.is_unique:
            self._name(list(values.columns))
            values = values.loc[:, ~values.columns.duplicated()]
        frame = narwhals.from_native(values, pass_through=True)
        if isinstance(frame, narwhals.LazyFrame):
            raise TypeError("X is a lazy frame. Collect it, or pass a function that yields its batches.")
        if not isinstance(frame, narwhals.DataFrame):
            return None
        if self.available is None:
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

    @property
    def n_columns(self) -> int:
        return self.data.shape[1] if self.available is None else len(self.available)

    def names(self, wanted: Wanted) -> tuple[str, ...] | None:
        if self.available is not None:
            return wanted.pick(self.available, self.index)
        if wanted.insists or wanted.extras:
            raise ValueError(
                f"X has no column names, so neither columns nor {next(iter(wanted.extras), WEIGHT)} can name one."
            )
        return None

    def rows(self, wanted: Wanted, first_row: int = 0, part: slice | None = None) -> Rows:
        """`first_row` says where these rows lie in their source."""
        data, names = self.data if part is None else self.data[part], self.names(wanted)
        if names == () or (names is None and data.shape[1] == 0):
            raise ValueError(f"X has 0 feature(s) (shape=({len(data)}, 0)) while a minimum of 1 is required.")
        if names is None:
            values = [self._column(data, "X", first_row)] if self.is_frame else as_numbers(data, "X", first_row)
            return Rows(values, None, first_row)
        try:
            columns = [self._column(data, self.labels[name], first_row) for name in names]
        except (TypeError, ValueError) as error:
            raise type(error)(f"{error} To leave it out, list the others in columns=.") from None
        extras = {
            name: as_extra(name, self._extra(name, data, self.labels[column], first_row), len(data), first_row)
            for name, column in wanted.extras.items()
        }
        return Rows(columns, extras, first_row)

    def _extra(self, name: str, data: Any, label: Any, first_row: int) -> Any:
        if name == GROUP_KEY and self._extensions.get(label, "").startswith("pandas."):
            raise ValueError(f"Column {label!r} has the type {self._extensions[label]}. Read the table with pandas.")
        if name == GROUP_KEY:
            return data.get_column(label).to_native() if self.is_frame else data[label]
        return self._column(data, label, first_row)

    def _column(self, data: Any, label: Any, first_row: int) -> np.ndarray:
        what = f"Column {label!r}"
        if label in self._extensions:
            raise not_a_number(what, self._extensions[label])
        if not self.is_frame:
            array = as_array(data[label], what)
        elif _is_pandas(native := data.to_native()) and is_readable((column := native[label]).dtype):
            array = column.to_numpy()
        else:
            array = series_values(data.get_column(label), what)
        if array.ndim != 1:
            raise ValueError(f"{what} holds arrays, not numbers.")
        return as_numbers(array, what, first_row)

    def completed(self, names: tuple[str, ...] | None, values: np.ndarray, everywhere: bool = False) -> Any:
        """A new frame or series, with `values` in those of the named columns that have gaps, or `everywhere`."""
        labels = ["X"] if names is None else [self.labels[name] for name in names]
        filled = {
            label: np.ascontiguousarray(column)
            for label, column in zip(labels, values.T, strict=True)
            if everywhere or np.isnan(self._column(self.data, label, 0)).any()
        }
        if not self.is_flat:
            return _with_columns(self._native, filled)
        series = _with_columns(self.data.to_native(), filled)["X"]
        return series.rename(self._native.name) if hasattr(series, "rename") else series


def _with_columns(frame: Any, columns: dict[Any, np.ndarray]) -> Any:
    import narwhals

    if _is_pandas(frame):
        frame = frame.copy()
        for label, values in columns.items():
            frame[label] = values
    elif _is_arrow_table(frame):
        for label, values in columns.items():
            frame = frame.set_column(frame.schema.get_field_index(label), label, sys.modules["pyarrow"].array(values))
        if notes := frame.schema.pandas_metadata:  # they would turn a column of whole numbers back into one
            notes["columns"] = [column for column in notes["columns"] if column.get("field_name") not in columns]
            frame = frame.replace_schema_metadata({**frame.schema.metadata, b"pandas": json.dumps(notes)})
    else:
        frame = narwhals.from_native(frame)
        added = [narwhals.new_series(*column, backend=frame.implementation) for column in columns.items()]
        frame = frame.with_columns(*added).to_native()
    return frame
