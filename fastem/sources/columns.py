"""Choosing columns by name."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

# What pandas and Dask call an index when they store it. The name outlives the metadata that says so.
_UNNAMED_INDEX = re.compile(r"__(index_level_\d+|null_dask_index)__$")


@dataclass(frozen=True)
class Wanted:
    """Which columns of a named table to read. Without `names`, all but those that hold extras."""

    names: tuple[str, ...] | None = None
    extras: dict[str, str] = field(default_factory=dict)  # the column of each
    insists: bool = False  # the user gave the names, so a table without names is a mistake

    def pick(self, available: Sequence[str], index: Sequence[str] = ()) -> tuple[str, ...]:
        """`index` lists the columns that label rows, which are features only on request."""
        others = [name for name in available if name not in self.extras.values()]
        names = self.names or tuple(name for name in others if name not in index and not _UNNAMED_INDEX.match(name))
        if not self.insists and set(names).isdisjoint(others) and _are_placeholders(others):
            names = tuple(others)
        counts, needed = Counter(available), (*names, *self.extras.values())
        if missing := [name for name in needed if not counts[name]]:
            raise ValueError(f"X lacks the columns {missing}. It has {list(available)[:50]}.")
        if repeated := [name for name in needed if counts[name] > 1]:
            raise ValueError(f"X has more than one column named {repeated[0]!r}.")
        return names


def _are_placeholders(names: list[str]) -> bool:
    """Whether these are the names that pandas or Polars gives to columns that have none."""
    return any(names == [f"{prefix}{j}" for j in range(max(len(names), 1))] for prefix in ("", "column_"))


def index_columns(schema: Any) -> list[str]:
    """The columns of an Arrow schema that hold a pandas index."""
    return [name for name in (schema.pandas_metadata or {}).get("index_columns", []) if isinstance(name, str)]


def column_names(columns: Sequence[Any] | None) -> tuple[str, ...] | None:
    if columns is None:
        return None
    if isinstance(columns, set | frozenset):
        raise TypeError("columns is a set, whose order changes from run to run. Pass a list.")
    names = (columns,) if isinstance(columns, str) else tuple(map(str, columns))
    if not names or len(set(names)) < len(names):
        raise ValueError(f"columns must name at least one column, each once, but is {columns!r}.")
    return names


def column_label(names: tuple[str, ...] | None, column: int) -> str:
    return f"column {column if names is None else repr(names[column])}"


def column_indices(columns: Sequence[Any], names: Sequence[str], n_features: int) -> list[int]:
    """The positions of some of a model's columns, which are given by name or by position."""
    indices = []
    for column in columns:
        if isinstance(column, str) and column in names:
            indices.append(list(names).index(column))
        elif isinstance(column, Integral) and not isinstance(column, bool) and -n_features <= int(column) < n_features:
            indices.append(int(column) % n_features)
        else:
            raise ValueError(f"The model has no column {column!r}. It has {list(names) or n_features} columns.")
    if not indices or len(set(indices)) < len(indices):
        raise ValueError(f"Give at least one column, each once, not {list(columns)}.")
    return indices
