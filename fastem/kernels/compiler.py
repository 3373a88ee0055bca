"""Decorators that compile a kernel on first use, for one fixed signature, and ways to call one safely."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Generic, TypeVar

from llvmlite.binding import Linkage
from numba import config, njit, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock

from .cache import KernelCache

T = TypeVar("T")
LONG_CALL_BYTES = 1 << 19  # work on smaller arrays is over before Ctrl-C is missed

# No reference counting and no exceptions: kernels allocate nothing and cannot raise.
_OPTIONS = {"error_model": "numpy", "_nrt": False}

INTEGER, REAL, FLAG = types.int64, types.float64, types.boolean
SIZES = types.int64[::1]
TABLE, INTEGER_TABLE = types.float64[:, ::1], types.int64[:, ::1]

# A child forked in the middle of another thread's compilation would inherit the lock, held for ever.
if hasattr(os, "register_at_fork"):
    _lock = global_compiler_lock._lock
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


class lazy(Generic[T]):
    """`cached_property` without the lock that it has in Python 3.11, which all instances share and a fork inherits."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self._name, self.__doc__ = compute, compute.__name__, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self._name] = self._compute(instance)
        return value


def _hears_signals() -> bool:
    return threading.get_ident() == threading.main_thread().ident


class Background(Generic[T]):
    """A call in a thread of its own. Unlike an executor's, it can start after the main thread has ended.

    Raises `RuntimeError` if no more threads are to be had.
    """

    def __init__(self, function: Callable[..., T], *arguments: Any) -> None:
        self._results: list[T] = []
        self._errors: list[BaseException] = []
        self._thread = threading.Thread(
            target=self._attempt, args=(function, arguments), name="fastem-worker", daemon=True
        )
        self._thread.start()

    def _attempt(self, function: Callable[..., T], arguments: tuple[Any, ...]) -> None:
        try:
            self._results.append(function(*arguments))
        except BaseException as error:
            self._errors.append(error)

    def wait(self) -> None:
        while self._thread.is_alive():
            self._thread.join(0.1)  # a signal that another thread takes does not end a wait

    def result(self) -> T:
        self.wait()
        if self._errors:
            raise self._errors.pop()
        return self._results[0]


def interruptibly(function: Callable[..., T], *arguments: Any) -> T:
    """Make a long call that releases the GIL. Ctrl-C ends the wait, and leaves the call to finish on its own."""
    if not _hears_signals():
        return function(*arguments)
    try:
        call = Background(function, *arguments)
    except RuntimeError:
        return function(*arguments)
    return call.result()


def call_numpy(function: Callable[..., T], *arguments: Any) -> T:
    """Call NumPy so that Ctrl-C is heard, if the last argument is large."""
    return interruptibly(function, *arguments) if arguments[-1].nbytes > 4 * LONG_CALL_BYTES else function(*arguments)


class _UnoptimisedLibrary(JITCodeLibrary):
    """Numba would optimise a piece on its own, and again inside each caller. Once, in the kernel, is enough."""

    def _optimize_final_module(self) -> None:
        pass


class _SealedLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """Make the pieces private, or a call could reach another copy of one, which rounds differently."""
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr and function.name.startswith("_ZN6fastem"):
                function.linkage = Linkage.internal
        super()._optimize_final_module()


def _pipeline(library_class: type) -> type:
    class Pipeline(Compiler):
        def __init__(self, typing: Any, target: Any, _: Any, *others: Any) -> None:
            library = library_class(target.codegen(), "fastem")
            library.enable_object_caching()
            super().__init__(typing, target, library, *others)

    return Pipeline


_UNOPTIMISED, _SEALED = _pipeline(_UnoptimisedLibrary), _pipeline(_SealedLibrary)
_PIECE = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_OPTIONS}


def helper(function: Callable[..., Any]) -> Any:
    """A piece of a kernel, inlined into its callers."""
    return njit(forceinline=True, pipeline_class=_UNOPTIMISED, **_PIECE)(function)


def hot_loop(function: Callable[..., Any]) -> Any:
    """A piece with a register-blocked loop. Optimised on its own first, it keeps its order and does not spill."""
    return njit(forceinline=True, **_PIECE)(function)


def subroutine(function: Callable[..., Any]) -> Any:
    """A piece whose sums may be reordered, so that its loops vectorise."""
    return njit(fastmath={"reassoc", "contract"}, pipeline_class=_UNOPTIMISED, **_PIECE)(function)


def _compile(function: Callable[..., Any], arguments: tuple[Any, ...], **options: Any) -> Any:
    if config.DISABLE_JIT:
        raise RuntimeError("fastem's kernels exist only as machine code. Unset NUMBA_DISABLE_JIT.")
    dispatcher = njit(pipeline_class=_SEALED, **{**_OPTIONS, **options})(function)
    dispatcher._cache = KernelCache(function)
    dispatcher.compile(arguments)
    dispatcher.disable_compile()
    return dispatcher


@global_compiler_lock
def compile_to_address(function: Callable[..., Any], record: Any) -> tuple[int, Any]:
    """The C address of `function(record)`, and the object that keeps its code alive."""
    (result,) = _compile(function, (record,), no_cpython_wrapper=True).overloads.values()
    return result.library.get_pointer_to_function(result.fndesc.llvm_cfunc_wrapper_name), result


class Routine:
    """A kernel that Python calls as `routine.run(...)`, without the GIL."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]) -> None:
        self.function, self.arguments, self.options = function, arguments, options
        ROUTINES.append(self)

    @lazy
    def _compiled(self) -> Any:
        return _compile(self.function, self.arguments, nogil=True, no_cfunc_wrapper=True, **self.options)

    @lazy
    def run(self) -> Any:
        return self._compiled


ROUTINES: list[Routine] = []


def _run_watchfully(routine: Routine, *arguments: Any) -> Any:
    if sum(getattr(argument, "nbytes", 0) for argument in arguments) < LONG_CALL_BYTES:
        return routine._compiled(*arguments)
    return interruptibly(routine._compiled, *arguments)


@contextmanager
def interruptible_routines() -> Iterator[None]:
    """Let Ctrl-C through routines on large arrays. Outside the block, calls do not pay for the test."""
    watched = [each for each in ROUTINES if _hears_signals() and not isinstance(vars(each).get("run"), partial)]
    try:
        for each in watched:
            vars(each)["run"] = partial(_run_watchfully, each)
        yield
    finally:
        for each in watched:
            vars(each).pop("run", None)


def routine(*arguments: Any, **options: Any) -> Callable[[Callable[..., Any]], Routine]:
    return lambda function: Routine(function, arguments, options)
