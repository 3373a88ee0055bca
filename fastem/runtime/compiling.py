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
    SEALED_PIPELINE,
    UNOPTIMISED_PIPELINE,
    WITHOUT_REFERENCE_COUNTS,
    c_address,
    global_compiler_lock,
    use_cache,
)

# No reference counting and no exceptions: kernels allocate nothing and cannot raise.
_OPTIONS = {"error_model": "numpy", **WITHOUT_REFERENCE_COUNTS}
_PIECE = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_OPTIONS}

INTEGER, REAL, FLAG = types.int64, types.float64, types.boolean
INTEGERS = types.int64[::1]
TABLE, INTEGER_TABLE = types.float64[:, ::1], types.int64[:, ::1]

register_jitable(**WITHOUT_REFERENCE_COUNTS)(round_up)


def helper(function: Callable[..., Any]) -> Any:
    """A piece of a kernel, inlined into its callers."""
    return njit(forceinline=True, pipeline_class=UNOPTIMISED_PIPELINE, **_PIECE)(function)


def hot_loop(function: Callable[..., Any]) -> Any:
    """A piece with a register-blocked loop. Optimised on its own first, it keeps its order and does not spill."""
    return njit(forceinline=True, **_PIECE)(function)


def subroutine(function: Callable[..., Any]) -> Any:
    """A piece whose sums may be reordered, so that its loops vectorise."""
    return njit(fastmath={"reassoc", "contract"}, pipeline_class=UNOPTIMISED_PIPELINE, **_PIECE)(function)


def compile_kernel(function: Callable[..., Any], arguments: tuple[Any, ...], **options: Any) -> Any:
    if config.DISABLE_JIT:
        raise RuntimeError("fastem's kernels exist only as machine code. Unset NUMBA_DISABLE_JIT.")
    dispatcher = njit(pipeline_class=SEALED_PIPELINE, **{**_OPTIONS, **options})(function)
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
            options = {"nogil": True, "no_cfunc_wrapper": True, **self.options}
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
