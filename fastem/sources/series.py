"""One column of pandas, Polars or Arrow, as an array of the values that it stands for."""

import sys
from typing import Any

import numpy as np


def as_series(values: Any) -> Any:
    """A narwhals series, or None for anything that is not a column in memory."""
    if not any(name in sys.modules for name in ("pandas", "polars", "pyarrow")):
        return None
    import narwhals

    if (arrow := sys.modules.get("pyarrow")) and isinstance(values, arrow.Array):
        values = arrow.chunked_array([values])
    series = narwhals.from_native(values, pass_through=True, series_only=True)
    return series if isinstance(series, narwhals.Series) else None


def not_a_number(what: str, kind: object) -> ValueError:
    return ValueError(f"{what} has type {kind}, which is not a number. Convert it first.")


def series_values(series: Any, what: str) -> np.ndarray:
    """Nulls become NaN or None. Dates and other things that are merely stored as numbers are refused."""
    import narwhals

    native, dtype = series.to_native(), series.dtype
    if dtype.is_temporal() or dtype.is_nested():
        raise not_a_number(what, dtype)
    if dtype in (narwhals.Unknown, narwhals.Categorical):
        if series.implementation.is_pyarrow():
            return _arrow_values(native, what)
        if hasattr(native.dtype, "pyarrow_dtype"):  # pandas holds it in Arrow
            return _arrow_values(series.to_arrow(), what)
        if hasattr(native.dtype, "ext_name"):  # an extension type in Polars
            raise not_a_number(what, native.dtype.ext_name())
    if dtype not in (narwhals.Int128, narwhals.UInt128):  # NumPy has no such type
        array = series.to_numpy()
        if array.dtype != object or not (dtype.is_numeric() or dtype == narwhals.Boolean):
            return array
    return series.cast(narwhals.Float64).to_numpy()


def _arrow_values(column: Any, what: str) -> np.ndarray:
    import pyarrow

    if pyarrow.types.is_dictionary(column.type):  # its own conversion puts other values where the nulls are
        return series_values(as_series(column.cast(column.type.value_type)), what)
    if getattr(column.type, "extension_name", None) == "arrow.bool8":
        return series_values(as_series(column.cast(pyarrow.int8()).cast(pyarrow.bool_())), what)
    if isinstance(column.type, pyarrow.BaseExtensionType):
        raise not_a_number(what, column.type.extension_name)
    return column.to_numpy(zero_copy_only=False)
