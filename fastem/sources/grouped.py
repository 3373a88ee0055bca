"""All the rows of a source in memory, sorted into their groups."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..core.bad_values import BadValue
from ..core.padding import padded_rows
from ..core.rows import GROUP_KEY, WEIGHT, Rows, extras_of
from ..model.row_count import is_observed
from ..runtime.machine import require_memory
from .keys import factorised
from .source import InMemory, Source, explained

_COPIES = 3  # as they are read, joined, and sorted


def _collect(chunks: Iterable[Rows]) -> list[Rows]:
    kept, n_bytes = [], 0
    for rows in chunks:
        n_bytes += 8 * len(rows) * (rows.n_features + 2)
        require_memory(_COPIES * n_bytes, "Sorting X into its groups", "Take some of the groups at a time.")
        kept.append(Rows(rows.matrix(), {name: values.copy() for name, values in rows.extras.items()}))
    return kept


def _joined(arrays: list[Any]) -> np.ndarray:
    if len({array.dtype for array in arrays}) > 1:  # NumPy would round large integers, or turn them into text
        arrays = [np.fromiter(array, object) for array in arrays]
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


class GroupedRows:
    """The rows of a source that carries a GROUP_KEY. Groups are numbered in the order of their `keys`."""

    def __init__(self, source: Source, drops_empty_rows: bool) -> None:
        chunks, self.names = source.reduce(_collect), source.names
        self.values = _joined([rows.values for rows in chunks])
        self._extras = {name: _joined([rows.extras[name] for rows in chunks]) for name in chunks[0].extras}
        self.weights, (self.keys, self.codes) = self._extras.get(WEIGHT), factorised(self._extras.pop(GROUP_KEY))
        self._order = self.codes.argsort(kind="stable")
        if drops_empty_rows:
            counts = is_observed(Rows(self.values)) & (self.weights is None or self.weights > 0)
            self._order = self._order[counts[self._order]]
        self.sizes = np.bincount(self.codes[self._order], minlength=len(self.keys))
        self._firsts = self.sizes.cumsum() - self.sizes

    def infinities(self) -> dict[int, ValueError]:
        """The error for each group that has one."""
        if not (is_infinite := np.isinf(self.values)).any():
            return {}
        rows, columns = np.nonzero(is_infinite if self.weights is None else is_infinite & (self.weights[:, None] > 0))
        groups, firsts = np.unique(self.codes[rows], return_index=True)
        places = zip(groups.tolist(), rows[firsts].tolist(), columns[firsts].tolist(), strict=True)
        return {group: explained(BadValue(row, j, self.values[row, j]), self.names) for group, row, j in places}

    def padded(self, groups: np.ndarray) -> tuple[Rows, np.ndarray]:
        """Those groups' rows, as `Rows` lays groups out, and each one's number in the source, or -1 for padding."""
        places, is_real = padded_rows(self._firsts[groups], self.sizes[groups])
        numbers, is_real = self._order[places.ravel()], is_real.ravel()
        values = self.values.take(numbers, axis=0)
        values[~is_real] = np.nan
        extras = extras_of(self._extras, numbers)
        if WEIGHT in extras:
            extras[WEIGHT] *= is_real
        return Rows(values, extras, group_sizes=self.sizes[groups]), np.where(is_real, numbers, -1)

    def source_of(self, group: int) -> InMemory:
        numbers = self._order[self._firsts[group] :][: self.sizes[group]]
        return InMemory(Rows(self.values[numbers], extras_of(self._extras, numbers)), self.names)
