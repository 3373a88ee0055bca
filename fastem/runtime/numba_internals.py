"""Every name of Numba's that is not part of its documented interface.

A release of Numba can change any of them. `tests/runtime/test_numba_internals.py` checks that each takes effect.
"""

import ctypes
import os
import pickle
from importlib import import_module
from typing import Any

import numba
from llvmlite import binding as llvm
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
_OURS = "_ZN6fastem"  # how the machine name of each of this package's functions starts
# These serve closures, array expressions and variables that change their type. Kernels have none.
NEEDLESS_PASSES = {
    "inline_closure_likes",
    "inline_overloads",
    "nopython_rewrites",
    "dead_branch_prune",
    "reconstruct_ssa",
    "strip_phis",
}

# A child forked in the middle of another thread's compilation would inherit the lock, held for ever.
if hasattr(os, "register_at_fork"):
    _lock = global_compiler_lock._lock
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


class _Library(JITCodeLibrary):
    """Numba optimises each function three times over. Once is enough."""

    level, vectorises, is_inlined = 3, True, True

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if not self.is_inlined and function.blocks and function.name.startswith(_OURS):
                function.attributes.add("noinline")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        if self.level:
            options = llvm.create_pipeline_tuning_options(self.level)
            options.loop_vectorization, options.slp_vectorization = self.vectorises, False
            builder = llvm.create_pass_builder(self._codegen._tm, options)
            builder.getModulePassManager().run(self._final_module, builder)


class PieceLibrary(_Library):
    """Code that only ever runs inside a kernel, so it needs no machine code of its own."""

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # keeps a copy for the kernels
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = llvm.Linkage.available_externally
        super()._finalize_final_module()


class KernelLibrary(_Library):
    """Makes a kernel's pieces private, or a call could reach another copy of one, which rounds differently."""

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr and function.name.startswith(_OURS):
                function.linkage = llvm.Linkage.internal
        super()._optimize_final_module()


def pipeline(library_class: type[_Library], level: int, vectorises: bool = True, is_inlined: bool = True) -> type:
    """A `pipeline_class` for `njit`, with LLVM's `level` of optimisation, from 0 to 3."""

    class Pipeline(Compiler):
        """Numba's compiler, writing to another kind of library."""

        def __init__(self, typing: Any, target: Any, _: Any, *others: Any) -> None:
            library = library_class(target.codegen(), "fastem")
            library.level, library.vectorises, library.is_inlined = level, vectorises, is_inlined
            library.enable_object_caching()
            super().__init__(typing, target, library, *others)

        def define_pipelines(self) -> list[Any]:
            (manager,) = super().define_pipelines()
            if not self.state.flags.auto_parallel.enabled:
                manager.passes = [each for each in manager.passes if each[0].name() not in NEEDLESS_PASSES]
                manager.finalize()
            return [manager]

    return Pipeline


def without_literals(dispatcher: Any) -> Any:
    """Numba would compile the function again for each constant that it is called with."""
    if numba.config.DISABLE_JIT:  # it is a plain function, and the first kernel will say what is wrong
        return dispatcher
    resolve = dispatcher.get_call_template
    dispatcher.get_call_template = lambda kinds, named: resolve(tuple(map(numba.types.unliteral, kinds)), named)
    return dispatcher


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
