"""Decorators that compile a kernel on first use, for one fixed signature. `docs/internals.md` says which to use."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba import config, njit, types
from numba.extending import register_jitable

from ..core.layout import round_up
from ..core.lazy import lazy
from .cache import KernelCache
from .numba_internals import (
    WITHOUT_REFERENCE_COUNTS,
    KernelLibrary,
    PieceLibrary,
    c_address,
    global_compiler_lock,
    pipeline,
    use_cache,
    without_literals,
)

# No reference counting and no exceptions: kernels allocate nothing and cannot raise.
_OPTIONS = {"error_model": "numpy", **WITHOUT_REFERENCE_COUNTS}
_PIECE = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_OPTIONS}
# Vectorising every small loop of a routine would take most of its time to compile, and gain nothing.
_SCALAR = pipeline(KernelLibrary, 2, vectorises=False)

INTEGER, REAL, FLAG = types.int64, types.float64, types.boolean
INTEGERS = types.int64[::1]
TABLE, FLOAT32_TABLE = types.float64[:, ::1], types.float32[:, ::1]
INTEGER_TABLE = types.int64[:, ::1]

register_jitable(**WITHOUT_REFERENCE_COUNTS)(round_up)


def helper(function: Callable[..., Any]) -> Any:
    """A piece of a kernel, inlined into its callers."""
    return without_literals(njit(forceinline=True, pipeline_class=pipeline(PieceLibrary, 0), **_PIECE)(function))


def hot_loop(function: Callable[..., Any]) -> Any:
    """A piece with a register-blocked loop. Optimised on its own first, it keeps its order and does not spill."""
    return njit(forceinline=True, pipeline_class=pipeline(PieceLibrary, 3), **_PIECE)(function)


def subroutine(function: Callable[..., Any]) -> Any:
    """A piece that is called, so a kernel holds only one copy of it."""
    called = pipeline(PieceLibrary, 0, is_inlined=False)
    return without_literals(njit(forceinline=False, pipeline_class=called, **_PIECE)(function))


def vector_loop(function: Callable[..., Any]) -> Any:
    """A subroutine with a long loop for LLVM to vectorise. Its sums may be reordered."""
    called, rules = pipeline(PieceLibrary, 3, is_inlined=False), {"reassoc", "contract"}
    return without_literals(njit(forceinline=False, pipeline_class=called, fastmath=rules, **_PIECE)(function))


def compile_kernel(function: Callable[..., Any], arguments: tuple[Any, ...], **options: Any) -> Any:
    if config.DISABLE_JIT:
        raise RuntimeError("fastem's kernels exist only as machine code. Unset NUMBA_DISABLE_JIT.")
    dispatcher = njit(**{"pipeline_class": pipeline(KernelLibrary, 3), **_OPTIONS, **options})(function)
    use_cache(dispatcher, KernelCache(function))
    dispatcher.compile(arguments)
    dispatcher.disable_compile()
    return dispatcher


@global_compiler_lock
def compile_to_address(function: Callable[..., Any], record: Any) -> tuple[int, Any]:
    """The C address of `function(record)`, and the object that keeps its code alive."""
    (result,) = compile_kernel(function, (record,), no_cpython_wrapper=True).overloads.values()
    return c_address(result), result


class Routine:
    """A kernel that Python calls as `routine.run(...)`, without the GIL."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]) -> None:
        self.function, self.arguments, self.options = function, arguments, options
        self.caller: Callable[..., Any] | None = None
        self._compiled: Any = None
        ROUTINES.append(self)

    def compile(self) -> Any:
        """The compiled function, which is made or loaded only once."""
        if self._compiled is None:
            options = {"nogil": True, "no_cfunc_wrapper": True, "pipeline_class": _SCALAR, **self.options}
            self._compiled = compile_kernel(self.function, self.arguments, **options)
        return self._compiled

    @lazy
    def run(self) -> Any:
        return self.compile() if self.caller is None else partial(self.caller, self.compile())

    def call_through(self, caller: Callable[..., Any] | None) -> None:
        """From now on, `run(...)` is `caller(compiled, ...)`, or the compiled code itself for None."""
        self.caller = caller
        vars(self).pop("run", None)


ROUTINES: list[Routine] = []


def routine(*arguments: Any, **options: Any) -> Callable[[Callable[..., Any]], Routine]:
    """A kernel for Python to call, with arguments of these types."""
    return lambda function: Routine(function, arguments, options)
