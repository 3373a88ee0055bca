"""The card that tests run on. Without a real one, Triton's interpreter stands in, made as strict as a card is."""

import os
import warnings

import numpy as np
import torch

IS_REAL = torch.cuda.is_available()
if not IS_REAL:
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it on import

from triton.runtime.interpreter import InterpreterBuilder  # noqa: E402

from fastem.backends.gpu.card import Card, open_card  # noqa: E402


def plain(tensor):
    return torch.Tensor.as_subclass(tensor, torch.Tensor)


class OnCard(torch.Tensor):
    """Host memory that, like a card's, cannot be read by NumPy or mixed with other tensors."""

    is_cuda = True

    def get_device(self):
        return 0

    def cpu(self):
        return plain(self).clone()

    def numpy(self, **_):
        raise TypeError("a tensor on a card must be downloaded first")

    __array__ = numpy

    @classmethod
    def __torch_function__(cls, function, types, arguments=(), settings=None):
        if function is torch.Tensor.copy_:
            super().__torch_function__(function, types, arguments, settings)
            return arguments[0]
        flat = [each for argument in arguments for each in (argument if type(argument) is list else [argument])]
        assert not any(type(each) is torch.Tensor and each.ndim for each in flat), f"{function} mixes two devices"
        return super().__torch_function__(function, types, arguments, settings)


def to_card(array):
    tensor = torch.from_numpy(np.array(array)) if isinstance(array, np.ndarray) else array
    return tensor.cuda() if IS_REAL else tensor.as_subclass(OnCard)


def opened_card(monkeypatch):
    if not IS_REAL:
        _be_strict(monkeypatch)
    return open_card("cuda")


def _be_strict(monkeypatch):
    empty, launch, extents = Card.empty, Card.launch, []

    def poisoned(card, shape, dtype):
        tensor = empty(card, shape, dtype)
        return tensor.fill_(np.nan if tensor.is_floating_point() else -99).as_subclass(OnCard)

    def checked_launch(card, kernel, grid, *arguments, **constants):
        tensors = [each for each in arguments if isinstance(each, torch.Tensor)]
        assert all(type(each) is OnCard and each.is_contiguous() and each.data_ptr() % 16 == 0 for each in tensors)
        assert all(0 < size < 65536 for size in grid[1:])
        bounds = np.array([(each.data_ptr(), each.data_ptr() + each.nbytes) for each in tensors], np.uint64)
        extents.append(bounds)
        try:
            launch(card, kernel, grid, *(plain(a) if isinstance(a, OnCard) else a for a in arguments), **constants)
        finally:
            extents[:] = [each for each in extents if each is not bounds]

    def in_bounds(access, mask_place):
        def checked(builder, pointers, *others):
            if (used := pointers.data[np.broadcast_to(others[mask_place].data, pointers.data.shape)]).size:
                starts, ends = np.concatenate(extents).T
                assert ((starts <= used.min()) & (used.max() < ends)).any(), "a kernel left its arrays"
            return access(builder, pointers, *others)

        return checked

    warnings.filterwarnings("ignore", "All-NaN slice")  # from the interpreter, for a row with a gap
    monkeypatch.setattr(Card, "empty", poisoned)
    monkeypatch.setattr(Card, "launch", checked_launch)
    monkeypatch.setattr(InterpreterBuilder, "create_masked_load", in_bounds(InterpreterBuilder.create_masked_load, 0))
    monkeypatch.setattr(InterpreterBuilder, "create_masked_store", in_bounds(InterpreterBuilder.create_masked_store, 1))
