"""Where per-row results go: a new array, the user's array, or a `.npy` file."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np

from ..runtime.files import as_path, written_whole
from ..runtime.machine import require_memory
from .gpu_arrays import Uploading, is_on_gpu

_WAY_OUT = 'Pass out="results.npy".'


def require_room(n_rows: int, row_shape: tuple[int, ...]) -> None:
    require_memory(8.0 * n_rows * math.prod(row_shape), "The result", _WAY_OUT)


class _Collected:
    """For rows whose number is not known in advance."""

    def __init__(self) -> None:
        self.blocks: list[np.ndarray] = []
        self._n_bytes = 0

    def write(self, block: np.ndarray) -> None:
        self.blocks.append(block)
        self._n_bytes += block.nbytes
        require_memory(2 * self._n_bytes, "Joining the results so far", _WAY_OUT)

    def result(self) -> np.ndarray:
        return np.concatenate(self.blocks)


class _Filled:
    """An array that is filled from its first row on. It may stand in for the one that was `given`."""

    def __init__(self, array: Any, given: Any = None) -> None:
        self.array, self.n_rows, self._given = array, 0, array if given is None else given

    def write(self, block: np.ndarray) -> None:
        end, stored = self.n_rows + len(block), block.astype(self.array.dtype, copy=False)
        if end > self.array.shape[0]:
            raise ValueError(f"out has {self.array.shape[0]} rows, but X has more.")
        if block.dtype.kind == "i" and stored is not block and (stored != block).any():
            raise ValueError(
                f"out has dtype {stored.dtype}, which cannot hold the label {block[stored != block].max()}."
            )
        self.array[self.n_rows : end], self.n_rows = stored, end

    def result(self) -> Any:
        if self.n_rows != self.array.shape[0]:
            raise ValueError(f"out has {self.array.shape[0]} rows, but X has {self.n_rows}.")
        return self._given


class _NpyFile:
    """A file that grows, and gets its true header at the end."""

    def __init__(self, path: Any, file: BinaryIO, row_shape: tuple[int, ...], dtype: type) -> None:
        self.path, self.file, self.row_shape, self.dtype, self.n_rows = path, file, row_shape, np.dtype(dtype), 0
        self.write_header()

    def write_header(self) -> None:
        """NumPy pads the header so that the first axis can grow without moving the data."""
        self.file.seek(0)
        header = {"descr": self.dtype.str, "fortran_order": False, "shape": (self.n_rows, *self.row_shape)}
        np.lib.format.write_array_header_1_0(self.file, header)

    def write(self, block: np.ndarray) -> None:
        self.file.write(block.data)
        self.n_rows += len(block)

    def result(self) -> np.ndarray:
        return np.load(as_path(self.path), mmap_mode="r")


@contextmanager
def open_output(out: Any, n_rows: int | None, row_shape: tuple[int, ...], dtype: type) -> Iterator[Any]:
    """Yield something to `write` blocks to, whose `result()` is ready after the block."""
    if out is None and n_rows is not None:
        require_room(n_rows, row_shape)
        yield _Filled(np.empty((n_rows, *row_shape), dtype))
    elif out is None:
        yield _Collected()
    elif isinstance(out, str | os.PathLike):
        if not os.fspath(out).lower().endswith(".npy"):
            raise ValueError(f"out must be an array or a path that ends in .npy, not {os.fspath(out)!r}.")
        with written_whole(out) as draft, draft.open("wb") as file:
            output = _NpyFile(out, file, row_shape, dtype)
            yield output
            output.write_header()
    else:
        array = Uploading(out) if is_on_gpu(out) else out
        _check_array(array, n_rows, row_shape, np.dtype(dtype))
        yield _Filled(array, out)


def _check_array(out: Any, n_rows: int | None, row_shape: tuple[int, ...], dtype: np.dtype) -> None:
    if not (hasattr(out, "shape") and hasattr(out, "dtype") and hasattr(out, "__setitem__")):
        raise TypeError(f"out must be an array or a .npy path, not {type(out).__name__}.")
    if not out.shape or tuple(out.shape[1:]) != row_shape or n_rows not in (None, out.shape[0]):
        raise ValueError(f"out has shape {out.shape}, but the result has shape {(n_rows or 'N', *row_shape)}.")
    if out.dtype.kind not in ("iuf" if dtype.kind == "i" else "f"):
        raise ValueError(f"out has dtype {out.dtype}, which cannot hold {dtype} results.")
