"""The reader for paths: `.npy` and Parquet files, and folders of Parquet."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from .columns import Wanted
from .npy import NpyFile
from .parquet import ParquetFile
from .stream import Piece, Reader

_TEXT_SUFFIXES = {".csv", ".tsv", ".txt"}
_HASH_OR_NUMBER = re.compile(r"(?<![0-9a-z])[0-9a-f]{8,}(?![0-9a-z])|[0-9]+")


def file_reader(paths: list[Path], wanted: Wanted) -> Reader:
    files: list[NpyFile | ParquetFile] = []
    for path in paths:
        suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
        if path.is_dir():
            files += [ParquetFile(path / part, part.parts[:-1], wanted) for part in _parts_in(path)]
        elif suffixes & _TEXT_SUFFIXES and not suffixes & {".npy", ".parquet"}:
            raise ValueError(
                "fastem does not parse text files. Pass a function that does, such as "
                f"fit(lambda: pd.read_csv({str(path)!r}, chunksize=100_000))"
            )
        else:
            files.append(NpyFile(path) if path.suffix.lower() == ".npy" else ParquetFile(path, (), wanted))

    def read() -> Iterator[Piece]:
        for file in files:
            tables = file.tables()
            while file.n_rows:
                with file.watched.unchanged():
                    table = next(tables, None)
                if table is None:
                    break
                yield Piece(str(file.watched.path), table)

    return Reader(read, sum(file.n_rows for file in files), is_slow=True)


def _parts_in(folder: Path) -> list[Path]:
    """The files that hold rows, relative to the folder, in the order that their writer meant."""
    parts = []
    for place, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        folders[:] = [name for name in folders if not _is_hidden(name)]
        parts += [Path(place, name) for name in names if not (_is_hidden(name) or _is_marker(Path(place, name)))]
    return sorted((part.relative_to(folder) for part in parts), key=lambda part: (_sort_key(part), part))


def _raise(error: OSError) -> None:
    raise error


def _is_hidden(name: str) -> bool:
    """Writers keep their notes and unfinished work under such names."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _is_marker(path: Path) -> bool:
    """A file of no bytes that is named as Parquet is no marker, but a part that was lost."""
    return not path.stat().st_size and path.suffix.lower() not in (".parquet", ".pq")


def _sort_key(part: Path) -> str:
    """Numbers count by their value, in hexadecimal too. `key=value` folders go as text, as they do in pandas."""

    def padded(name: str) -> str:
        return _HASH_OR_NUMBER.sub(lambda found: found[0].zfill(32), name)

    return "/".join([*(folder if "=" in folder else padded(folder) for folder in part.parts[:-1]), padded(part.name)])
