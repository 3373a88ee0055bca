"""One GPU. Every allocation, upload and launch goes through here."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch

from ...core.layout import round_up
from ...core.lazy import lazy
from .extra import required

_TYPES = {np.dtype(name): getattr(torch, name) for name in ("float32", "float64", "int64", "int32")}
_ALIGNMENT = 16  # values; Triton compiles another kernel for a pointer that is not aligned
_launching = threading.Lock()  # Triton's interpreter keeps its state in globals


class Card:
    """Without one, the host's memory stands in for it, and only Triton's interpreter can run the kernels."""

    def __init__(self, index: int) -> None:
        self.name, self._is_real = f"cuda:{index}", torch.cuda.is_available()
        self._index, self._device = index if self._is_real else -1, torch.device(self.name if self._is_real else "cpu")
        self._runtime = torch.get_device_module(self._device)
        self.n_programs = 4096 if self._is_real else 4  # enough to fill it several times
        self.shared_bytes = (
            torch.cuda.get_device_properties(index).shared_memory_per_multiprocessor if self._is_real else 1 << 18
        )
        self.checked: set[object] = set()  # the variants of kernels that have agreed with the CPU

    def __reduce__(self) -> tuple[Any, tuple[str]]:
        return open_card, (self.name,)

    @contextmanager
    def at_work(self) -> Iterator[None]:
        """All else must be called in such a block. It makes this the thread's current card, as Triton needs."""
        try:
            with torch.cuda.device(self._index), np.errstate(all="ignore"):
                yield
        except RuntimeError as error:
            if "out of memory" not in str(error):  # PyTorch's allocator, CUDA and Triton each have their own class
                raise
            raise MemoryError(f"{self.name} ran out of memory. Free some, or use device='cpu'. {error}") from None

    def empty(self, shape: tuple[int, ...], dtype: Any) -> torch.Tensor:
        return torch.empty(shape, dtype=_TYPES[np.dtype(dtype)], device=self._device)

    def upload(self, array: np.ndarray) -> torch.Tensor:
        return self.empty(array.shape, array.dtype).copy_(torch.from_numpy(np.require(array, None, ["C", "W"])))

    def upload_all(self, dtype: type, *arrays: np.ndarray) -> list[torch.Tensor]:
        """Flat, and in one copy, since each copy waits for the card."""
        starts = np.cumsum([0, *(round_up(array.size, _ALIGNMENT) for array in arrays)]).tolist()
        packed: np.ndarray = np.zeros(starts.pop(), dtype)
        for start, array in zip(starts, arrays, strict=True):
            packed[start : start + array.size].reshape(array.shape)[:] = array
        uploaded = self.upload(packed)
        return [uploaded[start : start + array.size] for start, array in zip(starts, arrays, strict=True)]

    def launch(self, kernel: Any, grid: tuple[int, ...], *arguments: Any, **constants: Any) -> None:
        with _launching:
            kernel[grid](*arguments, **constants, enable_fp_fusion=True)  # it is off by default from Triton 3.10

    def pinned(self, shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
        """Host memory that the card can read while it works. PyTorch reuses it only when that is over."""
        return torch.empty(shape, dtype=dtype, device="cpu", pin_memory=self._is_real)

    def mark(self) -> Any:
        """An event, which comes when the work that has been queued so far is done."""
        event = self._runtime.Event()
        event.record()
        return event

    def send(self, pinned: torch.Tensor, target: torch.Tensor, after: Any) -> Any:
        """Copy beside the work that was queued since the mark `after`, and before any more. Returns the copy's mark."""
        with self._runtime.stream(self._copying):
            after.wait()
            target.copy_(pinned, non_blocking=True)
            arrived = self.mark()
        arrived.wait()
        return arrived

    @lazy
    def _copying(self) -> Any:
        return self._runtime.Stream()


_card_at = cache(Card)


def open_card(name: str) -> Card:
    """Plain "cuda" is PyTorch's current card."""
    number = name.partition(":")[2]
    if not torch.cuda.is_available():
        return _card_at(int(number or 0))
    index, count = int(number or torch.cuda.current_device()), torch.cuda.device_count()
    if index >= count:
        raise ValueError(f"There is no device {name!r}. The GPUs end at 'cuda:{count - 1}'.")
    return _card_at(index)


def card_for_kernels(name: str) -> Card:
    """As `open_card`, if the kernels can run there."""
    if required("triton").knobs.runtime.interpret:
        return open_card(name)
    if torch.version.cuda is None or not torch.cuda.is_available():
        raise RuntimeError(
            f"device={name!r} needs an NVIDIA GPU, its driver and a CUDA build of PyTorch, but PyTorch "
            f"{torch.__version__} finds no GPU. Install them, or set device='cpu'."
        )
    if torch.cuda.get_device_capability((card := open_card(name)).name) < (8, 0):
        raise RuntimeError(f"The kernels need compute capability 8.0 (Ampere), which {name!r} lacks. Set device='cpu'.")
    return card
