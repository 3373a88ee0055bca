"""Choosing the source for whatever the user passed."""

import sys
from collections.abc import Sequence
from typing import Any

from .columns import Wanted, column_names
from .gpu_arrays import is_on_gpu
from .local import open_local
from .source import Source


def open_source(
    X: Any,
    extras: dict[str, Any] | None = None,
    columns: Sequence[Any] | None = None,
    fitted: tuple[str, ...] | None = None,
) -> Source:
    """A named table gives up `columns`, or else the `fitted` names, or else all that it has.

    Each of the `extras` is a column's name, a value for each row, or None.
    """
    given = {name: values for name, values in (extras or {}).items() if values is not None}
    named = {name: column for name, column in given.items() if isinstance(column, str)}
    by_position = {name: values for name, values in given.items() if name not in named}
    wanted = Wanted(column_names(columns) or fitted, named, insists=columns is not None)
    if _is_dask(X):
        from .dask import DaskSource

        return DaskSource(X, wanted, by_position)
    if is_on_gpu(X):
        from .gpu import GpuSource

        return GpuSource(X, wanted, by_position)
    return open_local(X, wanted, by_position)


def open_for_model(
    X: Any,
    title: str,
    n_features: int,
    names: tuple[str, ...] | None,
    extras: dict[str, Any] | None = None,
    columns: Sequence[Any] | None = None,
) -> Source:
    """A source with the columns of a fitted model, whose class has this `title`."""
    source = open_source(X, extras, columns, names)
    if source.n_features != n_features:
        hint = (
            " Reshape your data: a 1-D array is one column, and one row is X[None]." if source.n_features == 1 else ""
        )
        raise ValueError(
            f"X has {source.n_features} features, but {title} is expecting {n_features} features as input.{hint}"
        )
    if names and columns is not None and source.names != names:
        raise ValueError(f"The model was fitted to the columns {list(names)}, not {list(source.names or ())}.")
    return source


def _is_dask(X: Any) -> bool:
    return "dask" in sys.modules and type(X).__module__.startswith("dask") and hasattr(X, "to_delayed")
