"""What every source offers, and the source that is one array in memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from operator import add
from typing import Any, TypeVar

import numpy as np

from ..core.bad_values import BadValue
from ..core.rows import GRID, Fold, RowFunction, Rows
from .columns import column_label
from .outputs import open_output, require_room
from .tables import Table
from .versions import WatchedFile

T = TypeVar("T")
CHUNK_BYTES = 8 << 20


class NoRows(ValueError):
    """The source is empty."""

    def __str__(self) -> str:
        return "X has no rows."


@contextmanager
def located(label: str) -> Iterator[None]:
    """Say in which chunk, file or partition the input was refused, if the user knows it by a label."""
    try:
        yield
    except (TypeError, ValueError) as error:
        if not label:
            raise
        raise (TypeError if isinstance(error, TypeError) else ValueError)(f"In {label}: {error}") from None


def changed_rows(first: int, later: int, where: str) -> ValueError:
    return ValueError(
        f"X gave {first} rows on its first pass, but {later} {where} on a later one. "
        "Every pass must give the same rows, from a fresh iterator."
    )


def explained(bad: BadValue, names: tuple[str, ...] | None) -> ValueError:
    row, column, value = bad.args
    place = f"at row {row}, {column_label(names, column)}"
    if np.isnan(value):
        return ValueError(f"X holds NaN {place}. Only GaussianMixture takes missing values.")
    if np.isinf(value):
        return ValueError(f"X holds infinity ({value}) {place}.")
    return ValueError(f"X holds {value:g} {place}, which is too far from the other values to square.")


def values_in(dtype: np.dtype) -> int:
    """What one element counts as in a chunk: a record is as many doubles as it has fields, or as it fills."""
    return max(len(dtype.names or ()), dtype.itemsize // 8, 1)


def chunk_rows(n_columns: int) -> int:
    return max(CHUNK_BYTES // (8 * max(n_columns, 1) * GRID), 1) * GRID


def total_length(chunks: Iterable[Rows]) -> int:
    return sum(map(len, chunks))


class Source(ABC):
    """Rows that can be folded or mapped over, wherever they are."""

    n_features: int
    names: tuple[str, ...] | None = None
    n_rows: int | None = None  # known after one pass at the latest
    is_weighted: bool
    is_sequential = True  # a fold sees every chunk, in order, in this process
    has_groups = False  # as `Rows` lays them out
    device: str | None = None  # the GPU that the rows lie on
    frame: Any = None  # the data frame or series in memory that the rows come from
    mapped: WatchedFile | None = None  # the file behind a memory map
    on_rows: Callable[[int], object] | None = None  # told how many rows each chunk has

    @abstractmethod
    def _reduce(self, fold: Fold[T], merge: Callable[[T, T], T]) -> T: ...

    def reduce(self, fold: Fold[T], merge: Callable[[T, T], T] = add) -> T:
        """Run `fold` over all chunks, or over runs of them whose results `merge` joins in order."""
        try:
            if self.mapped is None:
                return self._reduce(fold, merge)
            with self.mapped.unchanged(is_held_open=True):
                return self._reduce(fold, merge)
        except BadValue as bad:
            raise explained(bad, self.names) from None

    def length(self) -> int:
        """It takes a pass, if their number is not known yet."""
        return self.n_rows or self.reduce(total_length)

    def as_given(self, results: np.ndarray) -> Any:
        """Results for each row, in the kind of array that the user's rows came in."""
        return results

    def map(self, function: RowFunction, out: Any = None) -> Any:
        """Apply `function` chunk by chunk, and join the results in `out` or a new array."""
        step = chunk_rows(int(np.prod(function.row_shape)))

        def fold(chunks: Iterable[Rows]) -> None:
            for rows in chunks:
                for first in range(0, len(rows), step):
                    output.write(function(rows[first : first + step]))

        with open_output(out, self.n_rows, function.row_shape, function.dtype) as output:
            self.reduce(fold)
        return output.result()

    def completed(self, imputing: RowFunction) -> Any:
        """The rows that `imputing` gives, as a data frame like the source's own if it is one."""
        values = self.map(imputing)
        return values if self.frame is None else Table(self.frame).completed(self.names, values)


class InMemory(Source):
    """One chunk."""

    def __init__(self, rows: Rows, names: tuple[str, ...] | None = None) -> None:
        self.rows, self.names, self.n_rows, self.n_features = rows, names, rows.n_rows, rows.n_features
        self.is_weighted, self.has_groups = rows.weights is not None, rows.group_sizes is not None

    def _reduce(self, fold: Fold[T], merge: Callable[[T, T], T]) -> T:
        result = fold((self.rows,))
        if self.on_rows is not None:
            self.on_rows(self.rows.n_rows)
        return result

    def map(self, function: RowFunction, out: Any = None) -> Any:
        if out is not None:
            return super().map(function, out)
        require_room(len(self.rows), function.row_shape)
        return self.reduce(lambda _: function(self.rows))
