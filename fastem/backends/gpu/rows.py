"""Rows whose values lie on a GPU."""

import numpy as np
import torch

from ...core.lazy import lazy
from ...core.rows import LABEL, WEIGHT, Extras, Rows, extras_of
from ...runtime.machine import require_memory
from .card import Card

_SIGNED = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}  # CUDA can index only these
_PIECE_VALUES = 1 << 26
ROW_STEP = 1024  # rows are cut at multiples of this, which keeps their addresses aligned


def piece_rows(n_features: int) -> int:
    """Sums are added piece by piece. Streamed and resident rows are cut alike, and so give the same bits."""
    return max(_PIECE_VALUES // n_features // ROW_STEP, 1) * ROW_STEP


def download(tensor: torch.Tensor) -> np.ndarray:
    return (tensor.float() if _is_short_float(tensor) else tensor).cpu().numpy()


def _is_short_float(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() and tensor.element_size() <= 4


class GpuRows(Rows):
    """Code for the host can read them like any others. It gets a copy of as much as it asks for."""

    def __init__(self, card: Card, tensor: torch.Tensor, extras: Extras | None = None, start: int = 0) -> None:
        self.card, self.tensor, self.extras, self.start, self.group_sizes = card, tensor, extras or {}, start, None
        self.weights, self.is_float32 = self.extras.get(WEIGHT), _is_short_float(tensor)
        self.n_rows, self.n_features = tensor.shape
        self.group_rows = self.n_rows

    @lazy
    def values(self) -> np.ndarray:
        require_memory(self.tensor.nbytes, "A copy of the GPU's rows, for the CPU,", "Pass a function of chunks.")
        with self.card.at_work():
            values = download(self.tensor)
        return values.view(np.uint8) if values.dtype == bool else values

    def __getitem__(self, which: slice | np.ndarray) -> "GpuRows":
        extras = extras_of(self.extras, which)
        if isinstance(which, slice):
            return GpuRows(self.card, self.tensor[which], extras, self.start + (which.start or 0))
        with self.card.at_work():
            numbers = self.card.upload(np.flatnonzero(which) if which.dtype == bool else which)
            dtype = self.tensor.dtype
            picked = self.tensor.view(_SIGNED.get(dtype, dtype))[numbers].view(dtype)
            return GpuRows(self.card, picked, extras, self.start)

    def with_extras(self, extras: Extras) -> "GpuRows":
        return GpuRows(self.card, self.tensor, self.extras | extras, self.start)

    def column(self, j: int) -> np.ndarray:
        return GpuRows(self.card, self.tensor[:, j : j + 1]).values[:, 0]

    @lazy
    def pieces(self) -> list["GpuRows"]:
        """They are kept, so that their weights and labels are uploaded once."""
        step = piece_rows(self.n_features)
        return [self[first : first + step] for first in range(0, len(self), step)]

    @lazy
    def weight_unit(self) -> float:
        """The kernels get weights in this unit, which float32 can hold whatever their size."""
        return 1.0 if self.weights is None else float(self.weights.max()) or 1.0

    @lazy
    def total_weight(self) -> float:
        return float(len(self) if self.weights is None else self.weights.sum())

    @lazy
    def uploaded_weights(self) -> torch.Tensor | None:
        return None if self.weights is None else self.card.upload(self.weights / self.weight_unit)

    @lazy
    def uploaded_labels(self) -> torch.Tensor:
        return self.card.upload(self.extras[LABEL])
