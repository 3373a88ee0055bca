"""Keeping Ctrl-C alive. Python hears it only between calls, so a long call runs in another thread."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from .compiling import ROUTINES
from .threads import Background

T = TypeVar("T")
_LONG_CALL_BYTES = 1 << 20  # work on smaller arrays is over before Ctrl-C is missed
_LONG_FIT_OPERATIONS = 4e6  # for one model, in a routine that may take a hundred at once


def _hears_signals() -> bool:
    return threading.get_ident() == threading.main_thread().ident


def interruptibly(function: Callable[..., T], *arguments: Any, is_long: bool = False) -> T:
    """Make a call that releases the GIL. Ctrl-C ends the wait for a long one, and leaves it to finish on its own.

    A call is long if its arrays are large, or if the caller knows that it `is_long`.
    """
    is_long = is_long or sum(getattr(argument, "nbytes", 0) for argument in arguments) >= _LONG_CALL_BYTES
    if not (is_long and _hears_signals()):
        return function(*arguments)
    try:
        call = Background(function, *arguments)
    except RuntimeError:
        return function(*arguments)
    return call.result()


@contextmanager
def interruptible_routines(n_operations: float) -> Iterator[None]:
    """Within the block, call every routine `interruptibly`. A model of few operations does not pay for the test."""
    is_needed = n_operations > _LONG_FIT_OPERATIONS and _hears_signals()
    wrapped = [each for each in ROUTINES if each.caller is None] if is_needed else []
    try:
        for each in wrapped:
            each.call_through(interruptibly)
        yield
    finally:
        for each in wrapped:
            each.call_through(None)
