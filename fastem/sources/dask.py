"""Dask arrays and frames. Each partition is opened as a local source where it lies."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple, TypeVar

import dask
import dask.array
import numpy as np

from ..core.lazy import lazy
from ..core.rows import SINGLE_VALUED, WEIGHT, Fold, RowFunction
from ..runtime.threads import available_threads, thread_limit
from .columns import Wanted
from .local import open_local
from .numbers import as_extra
from .outputs import open_output
from .readers import is_stored
from .source import NoRows, Source, changed_rows, located
from .tables import Table

T = TypeVar("T")
_FAN_IN = 16
_SHUFFLE_TASKS = ("zpartd", "shuffle-transfer", "hash-join-transfer")  # of shuffles that put rows in no fixed order


class _Reading(NamedTuple):
    """What a task needs to read its partition as the caller would."""

    wanted: Wanted
    n_threads: int

    def fold(self, fold: Fold[T], values: Any, extras: dict[str, Any], first_row: int, n_rows: int) -> T:
        if len(values) != n_rows:
            raise changed_rows(n_rows, len(values), f"in the partition that starts at row {first_row}")
        with np.errstate(all="ignore"), thread_limit(self.n_threads):
            return open_local(values, self.wanted, extras, first_row).reduce(fold)

    def map(self, function: RowFunction, values: Any, first_row: float, number: int) -> np.ndarray:
        """Where `first_row` is NaN, because nothing has been counted, errors count rows within the partition."""
        if not len(values):
            return np.empty((0, *function.row_shape), function.dtype)
        if np.isnan(first_row) and hasattr(function, "in_partition"):  # it draws random numbers by position
            function = function.in_partition(number)
        with located(f"partition {number}" if np.isnan(first_row) else ""), thread_limit(self.n_threads):
            return open_local(values, self.wanted, {}, int(np.nan_to_num(first_row))).map(function)

    def map_frame(self, function: RowFunction, frame: Any, partition_info: Any = None) -> Any:
        """The results, under the index of their rows."""
        import pandas

        results = self.map(function, frame, np.nan, partition_info["number"] if partition_info else 0)
        return (pandas.DataFrame if function.row_shape else pandas.Series)(results, index=frame.index)

    def complete(self, imputing: RowFunction, frame: Any, partition_info: Any = None) -> Any:
        table, values = Table(frame), self.map_frame(imputing, frame, partition_info).to_numpy()
        return table.completed(table.names(self.wanted), values, everywhere=True)  # partitions must agree in type


def _merge_all(merge: Callable[[T, T], T], *results: T) -> T:
    return reduce(merge, results)


def _is_partitioned_like(series: Any, frame: Any) -> bool:
    are_frames = hasattr(series, "divisions") and series.ndim == 1 and hasattr(frame, "divisions")
    return are_frames and series.npartitions == frame.npartitions and series.divisions == frame.divisions


def _count_shuffles(collection: Any) -> int:
    if not dask.is_dask_collection(collection):
        return 0
    graph = (collection.optimize() if hasattr(collection, "divisions") else collection).__dask_graph__()
    names = {str(key[0] if isinstance(key, tuple) else key) for key in graph}
    return sum(name.startswith(_SHUFFLE_TASKS) for name in names)


def _with_series_as_columns(rows: Any, wanted: Wanted, extras: dict[str, Any]) -> tuple[Any, Wanted, dict[str, Any]]:
    """Computed apart, a frame and a series of it could be shuffled into different orders, so they travel as one.

    Returns the collection, what to read from it, and the extras that are left to go by position.
    """
    by_position = {}
    for name, values in extras.items():
        n_unshared = _count_shuffles(rows) + _count_shuffles(values)
        if _is_partitioned_like(values, rows):
            rows = (rows.to_frame("X") if rows.ndim == 1 else rows).assign(**{f"__{name}__": values})
            wanted = Wanted(wanted.names or ("X",), {**wanted.extras, name: f"__{name}__"}, insists=True)
            n_unshared -= 2 * _count_shuffles(rows) if n_unshared else 0
        else:
            by_position[name] = values
        if n_unshared:
            raise ValueError(
                f"X or {name} comes from a shuffle that the other does not share, so their rows may come in different "
                "orders. Keep both in one frame, and pass the name of that column, or persist that frame."
            )
    return rows, wanted, by_position


def _cut_like(name: str, values: Any, lengths: tuple[int, ...]) -> list[Any]:
    """An extra, in partitions of these lengths."""
    if hasattr(values, "to_dask_array"):
        values = values.optimize().to_dask_array(lengths=True)  # optimising may join partitions
    array = (
        dask.array.asarray(values)
        if is_stored(values)
        else dask.array.from_array(as_extra(name, values, sum(lengths)), -1)
    )
    if np.isnan(array.size):
        array = array.copy().compute_chunk_sizes()
    if array.shape[:1] != (sum(lengths),) or (name in SINGLE_VALUED and array.ndim != 1):
        raise ValueError(f"{name} has shape {array.shape}, but X has {sum(lengths)} rows.")
    return list(np.ravel(array.rechunk((lengths, *array.shape[1:])).to_delayed()))


class DaskSource(Source):
    """Workers fold their own partitions, and only the results travel."""

    is_sequential = False

    def __init__(self, collection: Any, wanted: Wanted, extras: dict[str, Any]) -> None:
        self._is_array, self._whole = isinstance(collection, dask.array.Array), collection
        if self._is_array and collection.ndim == 2 and collection.numblocks[1] > 1:
            collection = collection.rechunk({1: -1})
        meta = Table(collection._meta)
        self.names, self.is_weighted = meta.names(wanted), WEIGHT in {*extras, *wanted.extras}
        self.n_features = len(self.names) if self.names else 1 if collection.ndim == 1 else collection.shape[1]
        wanted = Wanted(self.names, wanted.extras, insists=self.names is not None)  # in every partition, by name
        if self.names is not None and not self._is_array:  # read nothing else
            needed = [label for label in collection.columns if str(label) in {*self.names, *wanted.extras.values()}]
            collection = collection[needed] if len(needed) < meta.n_columns else collection
        self._collection, wanted, self._extras = _with_series_as_columns(collection, wanted, extras)
        self._reading = _Reading(wanted, max(available_threads(None) // collection.npartitions, 1))

    @lazy
    def _partitions(self) -> list[Any]:
        delayed = self._collection.to_delayed()
        return list(np.ravel(delayed)) if self._is_array else delayed

    @property
    def _known_lengths(self) -> tuple[float, ...]:
        return self._collection.chunks[0] if self._is_array else (np.nan,) * len(self._partitions)

    @lazy
    def _inputs(self) -> list[tuple[Any, dict[str, Any], int, int]]:
        """The rows, extras, first row and length of each partition that has any rows."""
        lengths: Any = self._known_lengths
        if np.isnan(lengths).any():
            lengths = dask.compute(*map(dask.delayed(len), self._partitions))
        self.n_rows = int(sum(lengths))
        if not self.n_rows:
            raise NoRows
        starts = np.cumsum([0, *lengths]).tolist()
        extras = {name: _cut_like(name, values, tuple(lengths)) for name, values in self._extras.items()}
        return [
            (partition, {name: parts[number] for name, parts in extras.items()}, starts[number], lengths[number])
            for number, partition in enumerate(self._partitions)
            if lengths[number]
        ]

    def _reduce(self, fold: Fold[T], merge: Callable[[T, T], T]) -> T:
        # Wrapped in `partial`, arguments are opaque to Dask. The tree is fixed, so reruns give the same bits.
        fold_one = dask.delayed(partial(self._reading.fold, fold), name="fastem-fold", pure=False)
        merge_all = dask.delayed(partial(_merge_all, merge), name="fastem-merge", pure=False)
        results = [fold_one(*item) for item in self._inputs]
        while len(results) > 1:
            results = [merge_all(*results[first : first + _FAN_IN]) for first in range(0, len(results), _FAN_IN)]
        result: T = results[0].compute(optimize_graph=False)
        if self.on_rows is not None:
            self.on_rows(self.n_rows or 0)
        return result

    def map(self, function: RowFunction, out: Any = None) -> Any:
        """A lazy array, or for a frame a lazy series or frame, unless `out` asks for the results now."""
        if out is None and not self._is_array:
            return _mapped(self._collection, partial(self._reading.map_frame, function))
        map_one = dask.delayed(partial(self._reading.map, function), name="fastem-map", pure=False)
        starts = np.cumsum([0, *self._known_lengths]).tolist()
        blocks = [map_one(partition, starts[number], number) for number, partition in enumerate(self._partitions)]
        if out is None:
            shapes = [(length, *function.row_shape) for length in self._known_lengths]
            arrays = [
                dask.array.from_delayed(b, shape, function.dtype) for b, shape in zip(blocks, shapes, strict=True)
            ]
            return dask.array.concatenate(arrays, allow_unknown_chunksizes=True)
        with open_output(out, None, function.row_shape, function.dtype) as output:
            for block in blocks:
                output.write(block.compute())
        return output.result()

    def completed(self, imputing: RowFunction) -> Any:
        return self.map(imputing) if self._is_array else _mapped(self._whole, partial(self._reading.complete, imputing))


def _mapped(frame: Any, function: Callable[..., Any]) -> Any:
    return frame.map_partitions(function, meta=function(frame._meta), enforce_metadata=False)
