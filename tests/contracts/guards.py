"""For scripts: arrays that touch a page which kills the process when it is read or written."""

import ctypes
import mmap
import sys
from functools import partial

import numpy as np

_PAGE = mmap.PAGESIZE
_protect = ctypes.CDLL(None).mprotect
_protect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
_MAKERS = "empty", "zeros", "array", "require", "ascontiguousarray", "concatenate", "stack", "tile", "atleast_2d"


class Guards:
    at_end = True  # which side of each new array touches its guard
    leftovers = 0xFF  # the byte that fills new scratch: it is used again, so no result may depend on what it held

    def bytes(self, size):
        room = -(-size // _PAGE) * _PAGE
        memory = np.frombuffer(mmap.mmap(-1, room + 2 * _PAGE), np.uint8)
        for offset in 0, _PAGE + room:
            assert _protect(memory.ctypes.data + offset, _PAGE, 0) == 0
        first = _PAGE + (room - size) * self.at_end
        return memory[first : first + size]

    def strided(self, values, strides):
        """A copy with any strides, in a buffer that has not one byte to spare."""
        reaches = [(length - 1) * stride for length, stride in zip(values.shape, strides, strict=True)]
        memory = self.bytes(sum(map(abs, reaches)) + values.itemsize)
        copy = np.ndarray(values.shape, values.dtype, memory, -sum(min(reach, 0) for reach in reaches), strides)
        copy[...] = values
        return copy

    def copy(self, values):
        is_plain = values.size and values.flags.c_contiguous and values.dtype.kind in "iuf"
        return self.strided(values, values.strides) if is_plain else values

    def _aligned(self, shape, dtype, is_zeroed=True):
        array = self.copy(np.zeros(shape, dtype))
        assert array.ctypes.data % 64 == 0
        if dtype is np.uint8:
            array.fill(self.leftovers)
        return array

    def install(self):
        """Guard what fastem allocates from now on: panels, sums, scratch, tables and results."""
        from fastem.backends.cpu import job, passes

        numpy = type(np)("numpy")
        vars(numpy).update(vars(np))
        for name in _MAKERS:
            setattr(numpy, name, partial(self._made, getattr(np, name)))
        python_side = (
            "fastem.model.",
            "fastem.fitting.",
            "fastem.sources.",
            "fastem.backends.backend",
            "fastem.backends.cpu.backend",
        )
        for name, module in list(sys.modules.items()):
            if name.startswith(python_side) or name in (job.__name__, passes.__name__, "fastem.core.rows"):
                module.np = numpy
        job.aligned = passes.aligned = self._aligned
        passes._idle.clear()
        passes._KEPT_BYTES = 0  # a kept pass has buffers that are larger than it needs

    def _made(self, make, source, *arguments, **options):
        made = make(source, *arguments, **options)
        is_view = isinstance(source, np.ndarray) and np.may_share_memory(made, source)
        return made if is_view else self.copy(made)
