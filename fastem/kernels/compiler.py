"""Decorators that compile a kernel on first use, for one fixed signature."""

import os
from collections.abc import Callable
from functools import cached_property
from typing import Any

from numba import njit, types
from numba.core.compiler_lock import global_compiler_lock

from .cache import KernelCache

# No reference counting and no exceptions: kernels allocate nothing and cannot raise.
_OPTIONS = {"error_model": "numpy", "_nrt": False}

INTEGER, REAL, FLAG = types.int64, types.float64, types.boolean
SIZES = types.int64[::1]
TABLE, INTEGER_TABLE = types.float64[:, ::1], types.int64[:, ::1]

# A child forked in the middle of another thread's compilation would inherit the lock, held for ever.
if hasattr(os, "register_at_fork"):
    _lock = global_compiler_lock._lock
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def helper(function: Callable[..., Any]) -> Any:
    """A piece of a kernel, inlined into its callers."""
    return njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, **_OPTIONS)(function)


def subroutine(function: Callable[..., Any]) -> Any:
    """Dense algebra whose sums may be reordered, so that its loops vectorise."""
    return njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, fastmath={"reassoc", "contract"}, **_OPTIONS)(function)


def _compile(function: Callable[..., Any], arguments: tuple[Any, ...], **options: Any) -> Any:
    dispatcher = njit(**{**_OPTIONS, **options})(function)
    dispatcher._cache = KernelCache(function.__name__)
    dispatcher.compile(arguments)
    dispatcher.disable_compile()
    return dispatcher


def compile_to_address(function: Callable[..., Any], record: Any) -> tuple[int, Any]:
    """The C address of `function(record)`, and the object that keeps its code alive."""
    (result,) = _compile(function, (record,), no_cpython_wrapper=True).overloads.values()
    return result.library.get_pointer_to_function(result.fndesc.llvm_cfunc_wrapper_name), result


class Routine:
    """A kernel that Python calls as `routine.run(...)`, without the GIL."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]) -> None:
        self.function, self.arguments, self.options = function, arguments, options

    @cached_property
    def run(self) -> Any:
        return _compile(self.function, self.arguments, nogil=True, no_cfunc_wrapper=True, **self.options)


def routine(*arguments: Any, **options: Any) -> Callable[[Callable[..., Any]], Routine]:
    return lambda function: Routine(function, arguments, options)
