"""A Parquet file, read a batch at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from json import JSONDecodeError
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from .columns import Wanted, index_columns
from .source import CHUNK_BYTES, chunk_rows, located
from .tables import Table
from .versions import WatchedFile

_SPECIAL_KEYS = {"__HIVE_DEFAULT_PARTITION__": None, "true": True, "false": False}


class ParquetFile:
    """One file. Those of its `folders` that are named `key=value` add a column."""

    def __init__(self, path: Path, folders: Sequence[str], wanted: Wanted) -> None:
        self.watched, self._wanted = WatchedFile(path), wanted
        pairs = (folder.partition("=") for folder in folders if "=" in folder)
        self._keys = {unquote(key): _key_value(unquote(text)) for key, _, text in pairs}
        with self._opened() as file:
            self.n_rows: int = file.metadata.num_rows

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            from pyarrow import ArrowException, parquet
        except ImportError as error:
            raise ImportError("Reading Parquet needs pyarrow, which fastem's `parquet` extra installs.") from error
        try:
            with parquet.ParquetFile(self.watched.path, buffer_size=CHUNK_BYTES // 8, pre_buffer=False) as file:
                yield file
        except (ArrowException, OSError, UnicodeError, JSONDecodeError) as error:
            if getattr(error, "errno", None):
                raise
            raise ValueError(
                f"{self.watched.path} is truncated, or is not a Parquet file: {str(error).strip()} "
                "Open other formats than .npy and Parquet yourself, and pass the array."
            ) from None

    def tables(self) -> Iterator[Table]:
        wanted = self._wanted
        with self._opened() as file:
            from pyarrow import repeat

            schema = file.schema_arrow
            added = [key for key in self._keys if key not in schema.names]  # Polars stores them in the file too
            index = [*index_columns(schema), *self._keys]
            with located(str(self.watched.path)):
                columns = [*wanted.pick([*schema.names, *added], index)]
            columns = list(dict.fromkeys([*columns, *wanted.extras.values()]))
            stored = [column for column in columns if column not in added]
            for batch in file.iter_batches(chunk_rows(len(columns)), columns=stored):
                for key in set(added) & set(columns):
                    batch = batch.append_column(key, repeat(self._keys[key], len(batch)))
                yield Table(batch)


def _key_value(text: str) -> float | str | None:
    try:
        return float(text)
    except ValueError:
        return _SPECIAL_KEYS.get(text, text)
