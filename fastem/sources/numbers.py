"""Arrays of anything, as arrays that kernels can read."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.rows import GROUP_KEY, LABEL, SINGLE_VALUED, WEIGHT, Rows, is_readable
from .gpu_arrays import downloaded, is_on_gpu
from .keys import as_keys
from .series import as_series, not_a_number, series_values


def is_sparse(values: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(values)


def as_array(values: Any, what: str) -> np.ndarray:
    """`values` as an array, with masks kept and nothing converted yet."""
    if type(values) in (np.ndarray, np.ma.MaskedArray):
        return values
    if is_on_gpu(values):
        return downloaded(values)
    if is_sparse(values):
        raise TypeError(f"{what} is sparse, but a Gaussian mixture needs dense rows. Pass `X.toarray()`.")
    if (series := as_series(values)) is not None:
        return series_values(series, what)
    if isinstance(values, Sequence) and not isinstance(values, list | tuple | range | str | bytes | memoryview):
        values = list(values)
    try:
        if isinstance(values, list | tuple) and any(map(_may_hide_values, set(map(type, values)))):
            rows = [as_array(row, what) for row in values]  # NumPy would drop their masks
            array = np.ma.stack(rows) if any(map(np.ma.isMaskedArray, rows)) else np.stack(rows)
        else:
            array = np.asanyarray(values)
    except ValueError as error:
        raise ValueError(f"{what} is not rectangular: {error}") from None
    if isinstance(mask := getattr(array, "mask", None), np.ndarray | np.void):  # NumPy's, or astropy's own kind
        return np.ma.array(np.asarray(array), mask=np.asarray(mask))
    # NumPy turns a whole list into text for one word, which would hide where the word is.
    return np.asarray(values, object) if array.dtype.kind in "SU" else np.asarray(array)


def _may_hide_values(kind: type) -> bool:
    return hasattr(kind, "__array__") and not (kind is np.ndarray or issubclass(kind, np.generic))


def as_numbers(array: np.ndarray, what: str, first_row: int = 0) -> np.ndarray:
    """The same values in a readable dtype, copied only if need be. Masked values and nulls become NaN."""
    if isinstance(array, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(array), np.nan, as_numbers(array.filled(0), what, first_row))
    dtype = array.dtype
    if is_readable(dtype):
        return array
    if dtype.kind == "b":
        return np.minimum(array.view(np.uint8), 1)  # any byte but zero is true
    if dtype.kind in "iuf":
        return array.astype(np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64)
    if dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {what} has dtype {dtype}.")
    if dtype.kind in "OSUT":
        return _from_objects(array.astype(object), what, first_row)
    raise not_a_number(what, dtype)


def _from_objects(array: np.ndarray, what: str, first_row: int) -> np.ndarray:
    null = getattr(sys.modules.get("pandas"), "NA", None)
    if set(map(type, array.flat)) <= {float, bool, type(None)}:
        return array.astype(np.float64)
    numbers = np.empty(array.shape)
    for index, value in np.ndenumerate(array):
        try:
            if isinstance(value, str | bytes):
                raise ValueError(f"it is the text {value!r}")
            if isinstance(value, complex | np.complexfloating | np.datetime64 | np.timedelta64):
                raise ValueError(f"it is {value!r}")
            numbers[index] = np.nan if value is None or value is null else float(value)
        except (TypeError, ValueError, OverflowError) as error:
            place = f"row {first_row + index[0]}" + (f", column {index[1]}" if array.ndim == 2 else "")
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"{what} does not hold a number at {place}: {error}.") from None
    return numbers


def extra_array(name: str, values: Any) -> np.ndarray:
    return as_keys(values) if name == GROUP_KEY and not is_on_gpu(values) else as_array(values, name)


def as_extra(name: str, values: Any, n_rows: int, first_row: int = 0) -> np.ndarray:
    """The numbers or keys that these rows carry under a name."""
    array = extra_array(name, values)
    if array.shape[:1] != (n_rows,) or (name in SINGLE_VALUED and array.ndim != 1):
        hint = " To group by several columns, pass `list(zip(...))` of them." if name == GROUP_KEY else ""
        raise ValueError(f"{name} has shape {array.shape}, but X has {n_rows} rows.{hint}")
    if name == GROUP_KEY:
        return array
    numbers = as_numbers(array, name, first_row)
    if name == LABEL:
        return _as_labels(numbers, first_row)
    return _as_weights(numbers, first_row) if name == WEIGHT else numbers


def _as_labels(numbers: np.ndarray, first_row: int) -> np.ndarray:
    """A missing label is unknown too."""
    if numbers.dtype.kind == "f":
        numbers = np.where(np.isnan(numbers), -1.0, numbers)
    if (is_bad := (numbers < -1) | (numbers >= 2**31) | (numbers != numbers.round())).any():
        row = int(is_bad.argmax())
        raise ValueError(
            f"{LABEL} must be numbers of components, or -1 for unknown, but is {numbers[row]} at row {first_row + row}."
        )
    return np.require(numbers, np.int64, ["C", "A"])


def _as_weights(numbers: np.ndarray, first_row: int) -> np.ndarray:
    weights = np.require(numbers, np.float64, ["C", "A"])
    if len(weights) and not (weights.min() >= 0 and weights.max() < np.inf):
        row = int(np.argmin((weights >= 0) & (weights < np.inf)))
        raise ValueError(f"{WEIGHT} must be finite and not negative, but is {weights[row]} at row {first_row + row}.")
    return weights


def with_checked_extras(rows: Rows, extras: dict[str, Any]) -> Rows:
    return rows.with_extras({name: as_extra(name, values, len(rows), rows.start) for name, values in extras.items()})
