"""Dask arrays and frames. Each partition is opened as a local source where it lies."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import dask
import dask.array
import numpy as np

from ..kernels.compiler import lazy
from .opening import open_local
from .outputs import open_output
from .source import Fold, NoRows, RowFunction, Source, T, changed_rows, located
from .tables import Table, Wanted

_FAN_IN = 16


def _fold_partition(fold: Fold[T], wanted: Wanted, values: Any, weights: Any, first_row: int, n_rows: int) -> T:
    if len(values) != n_rows:
        raise changed_rows(n_rows, len(values), f"in the partition that starts at row {first_row}")
    with np.errstate(all="ignore"):
        return open_local(values, wanted, weights, first_row).reduce(fold)


def _map_partition(function: RowFunction, wanted: Wanted, values: Any, first_row: float, number: int) -> np.ndarray:
    """Where `first_row` is NaN, because nothing has been counted, errors count rows within the partition."""
    if not len(values):
        return np.empty((0, *function.row_shape), function.dtype)
    with located(f"partition {number}" if np.isnan(first_row) else ""):
        return open_local(values, wanted, None, int(np.nan_to_num(first_row))).map(function)


def _merge_all(merge: Callable[[T, T], T], *results: T) -> T:
    return reduce(merge, results)


class DaskSource(Source):
    is_sequential = False

    def __init__(self, collection: Any, wanted: Wanted, weights: Any) -> None:
        self._is_array = isinstance(collection, dask.array.Array)
        if self._is_array and collection.ndim == 2 and collection.numblocks[1] > 1:
            collection = collection.rechunk({1: -1})
        self.names = Table(collection._meta).names(wanted)
        if self.names is not None and not self._is_array:  # read nothing else
            needed = {*self.names, wanted.weight}
            collection = collection[[label for label in collection.columns if str(label) in needed]]
        self.n_features = len(self.names) if self.names else 1 if collection.ndim == 1 else collection.shape[1]
        self._wanted, self._weights = wanted, weights
        self.is_weighted = weights is not None or wanted.weight is not None
        self._partitions = list(np.ravel(collection.to_delayed())) if self._is_array else collection.to_delayed()
        self._known_lengths = collection.chunks[0] if self._is_array else (np.nan,) * len(self._partitions)

    @lazy
    def _inputs(self) -> list[tuple[Any, Any, int, int]]:
        """The rows, weights, first row and length of each partition that has any rows."""
        lengths: Any = self._known_lengths
        if np.isnan(lengths).any():
            lengths = dask.compute(*map(dask.delayed(len), self._partitions))
        self.n_rows = int(sum(lengths))
        if not self.n_rows:
            raise NoRows
        starts = np.cumsum([0, *lengths]).tolist()
        inputs = zip(self._partitions, self._weight_partitions(tuple(lengths)), starts, lengths, strict=False)
        return [item for item in inputs if item[-1]]

    def _weight_partitions(self, lengths: tuple[int, ...]) -> list[Any]:
        weights = self._weights
        if weights is None:
            return [None] * len(lengths)
        weights = (
            weights.to_dask_array(lengths=True) if hasattr(weights, "to_dask_array") else dask.array.asarray(weights)
        )
        if np.isnan(weights.size):
            weights = weights.copy().compute_chunk_sizes()
        if weights.shape != (self.n_rows,):
            raise ValueError(f"sample_weight has shape {weights.shape}, but X has {self.n_rows} rows.")
        return list(weights.rechunk((lengths,)).to_delayed())

    def _reduce(self, fold: Fold[T], merge: Callable[[T, T], T]) -> T:
        # Wrapped in `partial`, arguments are opaque to Dask. The tree is fixed, so reruns give the same bits.
        fold_one = dask.delayed(partial(_fold_partition, fold, self._wanted), name="fastem-fold", pure=False)
        merge_all = dask.delayed(partial(_merge_all, merge), name="fastem-merge", pure=False)
        results = [fold_one(*item) for item in self._inputs]
        while len(results) > 1:
            results = [merge_all(*results[first : first + _FAN_IN]) for first in range(0, len(results), _FAN_IN)]
        result: T = results[0].compute(optimize_graph=False)
        if self.on_rows is not None:
            self.on_rows(self.n_rows or 0)
        return result

    def map(self, function: RowFunction, out: Any = None) -> Any:
        """A lazy Dask array, unless `out` asks for the results now."""
        map_one = dask.delayed(partial(_map_partition, function, self._wanted), name="fastem-map", pure=False)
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
