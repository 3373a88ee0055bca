"""Dask arrays and frames. Each partition is opened as a local source where it lies."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import dask
import dask.array
import numpy as np

from ..kernels.compiler import lazy
from ..kernels.threads import available_threads, thread_limit
from .numbers import as_weights
from .opening import open_local
from .outputs import open_output
from .readers import is_stored
from .source import Fold, NoRows, RowFunction, Source, T, changed_rows, located
from .tables import Table, Wanted

_FAN_IN = 16
_WEIGHT = "__sample_weight__"  # the column that a series of weights travels in
_SHUFFLE_TASKS = ("zpartd", "shuffle-transfer", "hash-join-transfer")  # of shuffles that put rows in no fixed order


class _Reading(NamedTuple):
    """What a task needs to read its partition as the caller would."""

    wanted: Wanted
    n_threads: int

    def fold(self, fold: Fold[T], values: Any, weights: Any, first_row: int, n_rows: int) -> T:
        if len(values) != n_rows:
            raise changed_rows(n_rows, len(values), f"in the partition that starts at row {first_row}")
        with np.errstate(all="ignore"), thread_limit(self.n_threads):
            return open_local(values, self.wanted, weights, first_row).reduce(fold)

    def map(self, function: RowFunction, values: Any, first_row: float, number: int) -> np.ndarray:
        """Where `first_row` is NaN, because nothing has been counted, errors count rows within the partition."""
        if not len(values):
            return np.empty((0, *function.row_shape), function.dtype)
        with located(f"partition {number}" if np.isnan(first_row) else ""), thread_limit(self.n_threads):
            return open_local(values, self.wanted, None, int(np.nan_to_num(first_row))).map(function)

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


def _is_partitioned_like(weights: Any, frame: Any) -> bool:
    is_series = hasattr(weights, "divisions") and weights.ndim == 1
    return is_series and weights.npartitions == frame.npartitions and weights.divisions == frame.divisions


def _count_shuffles(collection: Any) -> int:
    if not dask.is_dask_collection(collection):
        return 0
    graph = (collection.optimize() if hasattr(collection, "divisions") else collection).__dask_graph__()
    names = {str(key[0] if isinstance(key, tuple) else key) for key in graph}
    return sum(name.startswith(_SHUFFLE_TASKS) for name in names)


class DaskSource(Source):
    is_sequential = False

    def __init__(self, collection: Any, wanted: Wanted, weights: Any) -> None:
        self._is_array, self._whole = isinstance(collection, dask.array.Array), collection
        if self._is_array and collection.ndim == 2 and collection.numblocks[1] > 1:
            collection = collection.rechunk({1: -1})
        meta = Table(collection._meta)
        self.names, self.is_weighted = meta.names(wanted), weights is not None or wanted.weight is not None
        self.n_features = len(self.names) if self.names else 1 if collection.ndim == 1 else collection.shape[1]
        wanted = Wanted(self.names, wanted.weight, insists=self.names is not None)  # in every partition, by name
        if self.names is not None and not self._is_array:  # read nothing else
            needed = [label for label in collection.columns if str(label) in {*self.names, wanted.weight}]
            collection = collection[needed] if len(needed) < meta.n_columns else collection
        n_shuffles = 0 if weights is None else _count_shuffles(collection) + _count_shuffles(weights)
        if not self._is_array and _is_partitioned_like(weights, collection):
            frame = collection.to_frame("X") if collection.ndim == 1 else collection
            collection, weights = frame.assign(**{_WEIGHT: weights}), None
            wanted = Wanted(self.names or ("X",), _WEIGHT, insists=True)
            n_shuffles = n_shuffles and n_shuffles - 2 * _count_shuffles(collection)  # none, if the two share them all
        if n_shuffles:
            raise ValueError(
                "X or sample_weight comes from a shuffle that the other does not share, so their rows may come in "
                "different orders. Keep both in one frame, and give sample_weight as the name of its column."
            )
        self._collection, self._weights = collection, weights
        self._reading = _Reading(wanted, max(available_threads(None) // collection.npartitions, 1))

    @lazy
    def _partitions(self) -> list[Any]:
        delayed = self._collection.to_delayed()
        return list(np.ravel(delayed)) if self._is_array else delayed

    @property
    def _known_lengths(self) -> tuple[float, ...]:
        return self._collection.chunks[0] if self._is_array else (np.nan,) * len(self._partitions)

    @lazy
    def _inputs(self) -> list[tuple[Any, Any, int, int]]:
        """The rows, weights, first row and length of each partition that has any rows."""
        lengths: Any = self._known_lengths
        if np.isnan(lengths).any():
            lengths = dask.compute(*map(dask.delayed(len), self._partitions))
        self.n_rows = int(sum(lengths))
        if not self.n_rows:
            raise NoRows
        starts, weights = np.cumsum([0, *lengths]).tolist(), self._weight_partitions(tuple(lengths))
        inputs = zip(self._partitions, weights, starts, lengths, strict=False)
        return [item for item in inputs if item[3]]

    def _weight_partitions(self, lengths: tuple[int, ...]) -> list[Any]:
        weights = self._weights
        if weights is None:
            return [None] * len(lengths)
        if hasattr(weights, "to_dask_array"):
            weights = weights.optimize().to_dask_array(lengths=True)  # optimising may join partitions
        weights = dask.array.asarray(weights if is_stored(weights) else as_weights(weights, sum(lengths)))
        if np.isnan(weights.size):
            weights = weights.copy().compute_chunk_sizes()
        if weights.shape != (self.n_rows,):
            raise ValueError(f"sample_weight has shape {weights.shape}, but X has {self.n_rows} rows.")
        return list(weights.rechunk((lengths,)).to_delayed())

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
