"""Noticing rows that change between two passes, which would give a model of neither version."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

_MARKED_ROWS = 64


def changed(what: str) -> ValueError:
    return ValueError(f"{what} changed while it was being read. Work on a copy, or wait until it has been written.")


def fingerprint(array: np.ndarray) -> tuple[int, int]:
    """The sum of all its words, which is quick, and a checksum of some rows, which sees their order too."""
    if array.dtype.hasobject:
        return 0, zlib.crc32(repr(array.tolist()).encode())
    content = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    words, rest = np.split(content, [len(content) // 8 * 8])
    some = np.asarray(array[:: len(array) // _MARKED_ROWS + 1])
    return int(words.view(np.uint64).sum()), zlib.crc32(some.tobytes() + rest.tobytes())


def _version(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns


class WatchedFile:
    """A file, and which version of it was there at first."""

    def __init__(self, path: Path) -> None:
        self.path, self.version = path, _version(path.stat())

    def _now(self) -> tuple[int, int, int] | None:
        try:
            return _version(self.path.stat())
        except FileNotFoundError:
            return None

    def check(self, is_held_open: bool = False) -> None:
        """Whoever holds a file open still sees it after it is deleted, or another takes its name."""
        now = self._now()
        if now != self.version and not (is_held_open and (now is None or now[0] != self.version[0])):
            raise changed(str(self.path)) from None

    @contextmanager
    def unchanged(self, is_held_open: bool = False) -> Iterator[None]:
        """If the file changes, that is the error, whatever else it made go wrong in the block."""
        self.check(is_held_open)
        try:
            yield
        except Exception:
            self.check(is_held_open)
            raise
        self.check(is_held_open)


def mapped_file(array: Any) -> WatchedFile | None:
    """The file behind a memory map, if it still has its name."""
    while isinstance(array, np.ndarray) and not isinstance(array, np.memmap):
        array = array.base
    name = getattr(array, "filename", None) if isinstance(array, np.memmap) else None
    return WatchedFile(Path(name)) if name and os.path.exists(name) else None
