"""Rows in memory, with the extra values that each one carries."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeVar

import numpy as np

from .lazy import lazy

T = TypeVar("T")

# Sources cut their rows at multiples of this, and a back end's blocks divide it. So chunking cannot change a result.
GRID = 12288
# What a back end must be able to read in place. A column's type code is its position here.
STORAGE_TYPES = tuple(np.dtype(code) for code in ["f8", "f4", "i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1"])
_CODES = {dtype: code for code, dtype in enumerate(STORAGE_TYPES)}

# An extra is named as the user's argument is, so that errors can name it.
WEIGHT = "sample_weight"
GROUP_KEY = "groups"  # a key of any type
ASSIGNMENT = "init_responsibilities"  # a label, or K memberships
LABEL = "labels"  # the component that a row is known to belong to, or -1
SINGLE_VALUED = WEIGHT, GROUP_KEY, LABEL
Extras = dict[str, np.ndarray]


def is_readable(dtype: np.dtype) -> bool:
    return dtype in _CODES


def address(array: np.ndarray) -> int:
    return array.ctypes.data


def extras_of(extras: Extras, which: slice | np.ndarray) -> Extras:
    """Those of some rows."""
    return {name: values[which] for name, values in extras.items()}


def joined_extras(*parts: Extras) -> Extras:
    """Those of several sets of rows. A set without rows need have none."""
    names = {name: None for part in parts for name in part}
    return {name: np.concatenate([part[name] for part in parts if name in part]) for name in names}


class Rows:
    """A 2-D array or equally long 1-D columns.

    `extras` holds arrays whose first axis runs over the rows. `start` is the first row's position in its source.

    With `group_sizes`, the rows fall into equal parts. Each starts with the rows of one group, and the rest of it is
    padding. A model then reads only its own group's rows.
    """

    def __init__(
        self,
        values: np.ndarray | Sequence[np.ndarray],
        extras: Extras | None = None,
        start: int = 0,
        group_sizes: np.ndarray | None = None,
    ) -> None:
        self.values, self.extras, self.start, self.group_sizes = values, extras or {}, start, group_sizes
        self.weights = np.require(self.extras[WEIGHT], np.float64, ["C", "A"]) if WEIGHT in self.extras else None
        if isinstance(values, np.ndarray):
            self.n_rows, self.n_features = values.shape
            self.is_float32 = values.dtype == np.float32
        else:
            self.n_rows, self.n_features = len(values[0]), len(values)
            self.is_float32 = all(column.dtype == np.float32 for column in values)
            assert all(column.shape == (self.n_rows,) for column in values)
        self.group_rows = self.n_rows if group_sizes is None else self.n_rows // len(group_sizes)
        assert all(len(extra) == self.n_rows for extra in self.extras.values())
        assert self.weights is None or self.weights.ndim == 1

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Rows, (self.values, self.extras, self.start, self.group_sizes)  # addresses do not travel

    def __len__(self) -> int:
        return self.n_rows

    def __getitem__(self, which: slice | np.ndarray) -> "Rows":
        values = self.values[which] if isinstance(self.values, np.ndarray) else [c[which] for c in self.values]
        start = self.start + (which.start or 0 if isinstance(which, slice) else 0)
        return Rows(values, extras_of(self.extras, which), start)

    def with_extras(self, extras: Extras) -> "Rows":
        return Rows(self.values, self.extras | extras, self.start, self.group_sizes) if extras else self

    def column(self, j: int) -> np.ndarray:
        return self.values[:, j] if isinstance(self.values, np.ndarray) else self.values[j]

    def matrix(self) -> np.ndarray:
        """A new C-ordered array."""
        if isinstance(self.values, np.ndarray):
            return np.array(self.values, np.float64, order="C")
        return np.stack(self.values, axis=1, dtype=np.float64)

    def copy_to(self, matrix: np.ndarray) -> None:
        if isinstance(self.values, np.ndarray):
            matrix[:] = self.values
        else:
            for j, column in enumerate(self.values):
                matrix[:, j] = column

    @lazy
    def columns(self) -> tuple[int, np.ndarray]:
        """The address of a table, and the table: each column's address, stride and type code, then the weights'."""
        if isinstance(self.values, np.ndarray):
            base, (stride, step), code = address(self.values), self.values.strides, _CODES[self.values.dtype]
            words = [word for j in range(self.n_features) for word in (base + j * step, stride, code)]
        else:
            words = [word for c in self.values for word in (address(c), c.strides[0], _CODES[c.dtype])]
        table = np.array([*words, 0 if self.weights is None else address(self.weights)], np.int64)
        return address(table), table

    @lazy
    def row_major(self) -> tuple[int, bool]:
        """The item size if each row is contiguous floats, or else zero; and whether the rows are adjacent."""
        values = self.values
        if not isinstance(values, np.ndarray) or values.dtype.kind != "f" or values.strides[0] % values.itemsize:
            return 0, False
        is_contiguous = values.strides[1] == values.itemsize or self.n_features == 1
        return values.itemsize * is_contiguous, values.strides[0] == values.itemsize * self.n_features


Fold = Callable[[Iterable[Rows]], T]


class RowSource(Protocol):
    """Rows that can be read any number of times, a chunk at a time."""

    n_rows: int | None
    device: str | None
    is_sequential: bool
    has_groups: bool
    on_rows: Callable[[int], object] | None

    def length(self) -> int: ...

    def reduce(self, fold: Fold[T]) -> T:
        """Run `fold` over all chunks, or over runs of them, and add its results in order."""


class RowFunction(Protocol):
    """Gives each row of a chunk a result of this shape and type."""

    @property
    def row_shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> type: ...
    def __call__(self, rows: Rows) -> np.ndarray: ...
