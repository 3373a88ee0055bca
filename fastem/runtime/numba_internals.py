"""Every name of Numba's that is not part of its documented interface.

A release of Numba can change any of them. `tests/runtime/test_numba_internals.py` checks that each takes effect.
"""

import ctypes
import os
import pickle
from importlib import import_module
from typing import Any

import numba
from llvmlite.binding import Linkage
from numba.core import cgutils
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary, get_host_cpu_features
from numba.core.compiler import Compiler, CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.core.typing.templates import AttributeTemplate
from numba.misc.appdirs import user_cache_dir
from numba.np.ufunc import parallel

__all__ = [
    "AttributeTemplate",
    "NullCache",
    "cgutils",
    "get_host_cpu_features",
    "global_compiler_lock",
    "lower_getattr_generic",
    "lower_setattr_generic",
    "user_cache_dir",
]

# Compiling

WITHOUT_REFERENCE_COUNTS, WITH_REFERENCE_COUNTS = {"_nrt": False}, {"_nrt": True}

# A child forked in the middle of another thread's compilation would inherit the lock, held for ever.
if hasattr(os, "register_at_fork"):
    _lock = global_compiler_lock._lock
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


class _UnoptimisedLibrary(JITCodeLibrary):
    """Numba would optimise a piece on its own, and again inside each caller. Once, in the kernel, is enough."""

    def _optimize_final_module(self) -> None:
        pass


class _SealedLibrary(JITCodeLibrary):
    """Makes a kernel's pieces private, or a call could reach another copy of one, which rounds differently."""

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr and function.name.startswith("_ZN6fastem"):
                function.linkage = Linkage.internal
        super()._optimize_final_module()


def _pipeline(library_class: type) -> type:
    class Pipeline(Compiler):
        """Numba's compiler, writing to another kind of library."""

        def __init__(self, typing: Any, target: Any, _: Any, *others: Any) -> None:
            library = library_class(target.codegen(), "fastem")
            library.enable_object_caching()
            super().__init__(typing, target, library, *others)

    return Pipeline


UNOPTIMISED_PIPELINE, SEALED_PIPELINE = _pipeline(_UnoptimisedLibrary), _pipeline(_SealedLibrary)


def c_address(compiled: CompileResult) -> int:
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_cfunc_wrapper_name)


# Caching


def use_cache(dispatcher: Any, cache: NullCache) -> None:
    dispatcher._cache = cache


def target_of(codegen: Any) -> tuple[str, ...]:
    """The system, the CPU and its features."""
    return codegen.magic_tuple()


def dump_compiled(compiled: CompileResult) -> bytes:
    return dumps(compiled._reduce())


def load_compiled(context: Any, payload: bytes) -> CompileResult:
    rtsys.initialize(context)  # all that loaded code needs; refreshing the whole context takes far longer
    return CompileResult._rebuild(context, *pickle.loads(payload))


# The pool of threads. Its public functions would start it, and take a lock that forked processes share.


def pool_is_started() -> bool:
    return bool(parallel._is_initialized)


def start_pool() -> None:
    parallel._launch_threads()


def pool_threads() -> int:
    """What `numba.get_num_threads` gives."""
    return parallel._get_num_threads() if pool_is_started() else numba.config.NUMBA_NUM_THREADS


def set_pool_threads(n_threads: int) -> None:
    """For a pool that is started."""
    parallel._set_num_threads(n_threads)


def openmp_library() -> ctypes.CDLL:
    """The OpenMP that the pool would use."""
    return ctypes.CDLL(import_module("numba.np.ufunc.omppool").__file__)
