"""Vector width and register blocking for the CPU that Numba compiles for."""

import platform

from numba import config

from ....runtime.numba_internals import get_host_cpu_features

_features = set((get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(","))

VECTOR_BYTES = 64 if "+avx512f" in _features else 32 if "+avx2" in _features else 16
_IS_ARM = platform.machine().lower() in ("arm64", "aarch64")  # LLVM lists no features on Apple's
_REGISTERS = 32 if _IS_ARM or "+avx512f" in _features else 16

# A product keeps 4 x DEPTH sums in registers, with DEPTH + 1 left for its operands.
DEPTH = 4 if _REGISTERS == 32 else 3
# Vectors worked on at once where one long chain, such as a polynomial, would leave the units idle.
STRIP = 2 * DEPTH
