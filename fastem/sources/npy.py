"""A `.npy` file, read a chunk at a time. A memory map would kill the process if the file were shortened."""

import math
from collections.abc import Iterator
from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO

import numpy as np

from .source import chunk_rows, located, values_in
from .tables import Table
from .versions import WatchedFile


class NpyFile:
    """One file, and where its array lies in it."""

    def __init__(self, path: Path) -> None:
        self.watched = WatchedFile(path)
        try:
            array = np.lib.format.open_memmap(path, mode="r")  # for its header alone
        except (ValueError, EOFError, SyntaxError, TokenError) as error:
            raise ValueError(f"{path} is truncated, or is not a .npy file of numbers: {error}") from None
        if extra := path.stat().st_size - array.offset - array.nbytes:
            raise ValueError(
                f"{path} has {extra} bytes after its array. If several were saved to it, give each a file."
            )
        with located(str(path)):
            self.n_rows = len(Table(array))
        self._dtype, self._row_shape, self._offset = array.dtype, array.shape[1:], array.offset
        self._is_by_rows = array.flags.c_contiguous

    def tables(self) -> Iterator[Table]:
        n_columns, size = math.prod(self._row_shape), self._dtype.itemsize
        step = chunk_rows(n_columns * values_in(self._dtype))
        with self.watched.path.open("rb") as file:
            for first in range(0, self.n_rows, step):
                shape = min(step, self.n_rows - first), *self._row_shape
                chunk = np.empty(shape, self._dtype, "C" if self._is_by_rows else "F")
                if self._is_by_rows:
                    self._fill(chunk, file, first * n_columns * size)
                else:
                    for j, column in enumerate(chunk.T):
                        self._fill(column, file, (j * self.n_rows + first) * size)
                yield Table(chunk)

    def _fill(self, values: np.ndarray, file: BinaryIO, position: int) -> None:
        file.seek(self._offset + position)
        if file.readinto(values.reshape(-1).view(np.uint8)) != values.nbytes:  # type: ignore[attr-defined]
            raise ValueError(f"{self.watched.path} is truncated.")
