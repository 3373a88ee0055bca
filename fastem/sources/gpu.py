"""The source that is one array on a GPU."""

from typing import Any

import numpy as np

from ..backends.backend import PerRow
from ..backends.gpu.card import open_card
from ..backends.gpu.rows import GpuRows
from ..core.rows import RowFunction
from .columns import Wanted
from .gpu_arrays import as_tensor, downloaded, of_the_same_kind
from .numbers import with_checked_extras
from .source import InMemory, NoRows, Source
from .tables import Table


class GpuSource(InMemory):
    """The rows stay where they are. Their extras come to the host, which checks them and draws samples by them."""

    def __init__(self, array: Any, wanted: Wanted, extras: dict[str, Any]) -> None:
        self._array, tensor = array, as_tensor(array)
        # A blank of the same shape and type is refused for the same reasons as any other array.
        blank = Table(np.broadcast_to(downloaded(tensor.new_zeros(())), tensor.shape))
        if not len(blank):
            raise NoRows
        blank.rows(wanted, part=slice(1))
        self._card = open_card(f"cuda:{tensor.get_device()}")
        super().__init__(with_checked_extras(GpuRows(self._card, tensor[:, None] if blank.is_flat else tensor), extras))
        self.device = self._card.name

    def as_given(self, results: np.ndarray) -> Any:
        with self._card.at_work():
            return of_the_same_kind(self._card.upload(results), self._array)

    def map(self, function: RowFunction, out: Any = None) -> Any:
        """The results of a pass never leave the card. Any others are made on the host, a chunk at a time."""
        if out is not None:
            return Source.map(self, function, out)
        with self._card.at_work():  # DLPack, too, wants the card to be the current one
            results = self._card.empty((len(self.rows), *function.row_shape), function.dtype)
            is_done = (
                isinstance(function, PerRow)
                and hasattr(function.backend, "tries_per_row")
                and function.backend.tries_per_row(self.rows, function.parameters, function.task, results)
            )
            return of_the_same_kind(results if is_done else Source.map(self, function, results), self._array)
