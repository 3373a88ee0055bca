"""The keys that say which group each row is in. Unlike other values, they need not be numbers."""

import sys
from contextlib import suppress
from typing import Any

import numpy as np

from ..core.rows import GROUP_KEY
from .series import as_series


def as_keys(values: Any) -> np.ndarray:
    """With every key whole, and with the types of a data frame's column as Python has them."""
    if (series := as_series(values)) is not None:
        import narwhals

        if getattr(getattr(native := series.to_native(), "type", None), "extension_name", "").startswith("pandas."):
            return as_keys(native.to_pandas())  # Arrow's own values for periods and intervals are their storage
        kind = series.dtype
        is_naive_time = kind == narwhals.Duration or (kind == narwhals.Datetime and kind.time_zone is None)
        is_plain_number = kind.is_numeric() and kind not in (narwhals.Int128, narwhals.UInt128)
        if is_naive_time or (is_plain_number and not series.null_count()):
            return series.to_numpy()
        values = series.to_list()
    is_plain_array = type(values) is np.ndarray and values.dtype.kind != "T"
    if hasattr(values, "tolist") and getattr(values, "ndim", 0) == 1 and not is_plain_array:
        values = values.tolist()  # as an array, it would lose its missing keys, or round the others
    if isinstance(values, list | tuple):  # NumPy would make text of mixed keys, and columns of tuples
        return np.fromiter(values, object, len(values))
    return np.asarray(values)


def plain_key(key: Any) -> Any:
    """As a result lists it. All that stand for a missing key become None."""
    if isinstance(key, tuple):
        return tuple(map(plain_key, key))
    if hasattr(key, "asm8") and getattr(key, "tzinfo", None) is None:  # a time or a duration of pandas
        key = key.asm8
    if isinstance(key, np.datetime64 | np.timedelta64):
        coarse = key.astype(f"{key.dtype.kind}8[us]") if isinstance(key.item(), int) else key
        return coarse.item() if coarse == key or key != key else key
    if key is getattr(sys.modules.get("pandas"), "NA", None) or key != key:
        return None
    return key.item() if isinstance(key, np.generic) else key


def factorised(keys: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """The different keys, in order if they have one and with None last, and each row's position among them."""
    if keys.dtype != object:
        distinct, codes = np.unique(keys, return_inverse=True)
        found = list(distinct)
    else:
        places: dict[Any, int] = {}
        try:
            codes = np.array([places.setdefault(key, len(places)) for key in keys.tolist()])
        except TypeError as error:
            raise TypeError(f"{GROUP_KEY} must hold keys such as numbers, text or tuples: {error}.") from None
        found = list(places)
    found = list(map(plain_key, found))
    ordered = list(dict.fromkeys(found))
    with suppress(TypeError):
        ordered = sorted(ordered, key=lambda key: (key is None, key))
    places = {key: place for place, key in enumerate(ordered)}
    return ordered, np.array([places[key] for key in found])[codes]
