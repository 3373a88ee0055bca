"""PyTorch's and CuPy's arrays on a GPU. Neither library is imported until such an array shows that it is there."""

import sys
from typing import Any

import numpy as np


def _is_cupy(values: Any) -> bool:
    cupy = sys.modules.get("cupy")
    return cupy is not None and isinstance(values, cupy.ndarray)


def is_on_gpu(values: Any) -> bool:
    torch = sys.modules.get("torch")
    return (torch is not None and isinstance(values, torch.Tensor) and values.is_cuda) or _is_cupy(values)


def as_tensor(array: Any) -> Any:
    """PyTorch's view of the same memory. It has no negative strides, so only a reversed array is copied."""
    from ..backends.gpu.extra import required

    torch = required("torch")
    if _is_cupy(array):
        return torch.from_dlpack(array.copy() if min(array.strides, default=0) < 0 else array)
    if array.layout != torch.strided:
        raise TypeError("X is sparse, but a Gaussian mixture needs dense rows. Pass `X.to_dense()`.")
    return array.detach()


def of_the_same_kind(tensor: Any, like: Any) -> Any:
    return sys.modules["cupy"].from_dlpack(tensor) if _is_cupy(like) else tensor


def downloaded(array: Any) -> np.ndarray:
    if _is_cupy(array):
        return array.get()
    from ..backends.gpu.rows import download

    return download(as_tensor(array))


class Uploading:
    """Lets an array on a GPU be filled from the host, as a NumPy array is."""

    def __init__(self, array: Any) -> None:
        self._array, self.shape = array, tuple(array.shape)
        self.dtype = downloaded(array[:0] if self.shape else array).dtype

    def __setitem__(self, place: slice, values: np.ndarray) -> None:
        if _is_cupy(self._array):
            self._array[place] = sys.modules["cupy"].asarray(values)
        else:
            self._array.detach()[place].copy_(sys.modules["torch"].from_numpy(values))
