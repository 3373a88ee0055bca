"""Rows in memory, as kernels see them: an address, a stride and a storage type for each column."""

from collections.abc import Sequence

import numpy as np

from .compiler import lazy
from .simd.values import STORAGE_TYPES

_CODES = {dtype: code for code, dtype in enumerate(STORAGE_TYPES)}


def is_readable(dtype: np.dtype) -> bool:
    return dtype in _CODES


def address(array: np.ndarray) -> int:
    return array.ctypes.data


class Rows:
    """A 2-D array or equally long 1-D columns, with optional float64 weights.

    `start` is the first row's position in its source.
    """

    def __init__(
        self, values: np.ndarray | Sequence[np.ndarray], weights: np.ndarray | None = None, start: int = 0
    ) -> None:
        self.values, self.start = values, start
        self.weights = None if weights is None else np.require(weights, np.float64, ["C", "A"])
        if isinstance(values, np.ndarray):
            self.n_rows, self.n_features = values.shape
            self.is_float32 = values.dtype == np.float32
        else:
            self.n_rows, self.n_features = len(values[0]), len(values)
            self.is_float32 = all(column.dtype == np.float32 for column in values)
            assert all(column.shape == (self.n_rows,) for column in values)
        assert self.weights is None or self.weights.shape == (self.n_rows,)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Rows, (self.values, self.weights, self.start)  # addresses do not travel

    def __len__(self) -> int:
        return self.n_rows

    def __getitem__(self, which: slice | np.ndarray) -> "Rows":
        values = self.values[which] if isinstance(self.values, np.ndarray) else [c[which] for c in self.values]
        start = self.start + (which.start or 0 if isinstance(which, slice) else 0)
        return Rows(values, None if self.weights is None else self.weights[which], start)

    def column(self, j: int) -> np.ndarray:
        return self.values[:, j] if isinstance(self.values, np.ndarray) else self.values[j]

    def matrix(self) -> np.ndarray:
        """A new C-ordered array."""
        if isinstance(self.values, np.ndarray):
            return np.array(self.values, np.float64, order="C")
        return np.stack(self.values, axis=1, dtype=np.float64)

    @lazy
    def columns(self) -> tuple[int, np.ndarray]:
        """The table that packing reads, after its address."""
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
