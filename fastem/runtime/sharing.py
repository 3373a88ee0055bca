"""Sharing the work around the pass among threads. Results never depend on how it was shared."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np

from .threads import available_threads, run_in_plain_threads, thread_limit

Item = TypeVar("Item")
T = TypeVar("T")
_PIECE_NANOSECONDS = 1e6  # less work than this does not repay a plain thread
_MOST_PIECES = 64
_WHOLE = [slice(None)]
_limit: ContextVar[int | None] = ContextVar("sharing_limit", default=1)


@contextmanager
def sharing_among(n_threads: int | None) -> Iterator[None]:
    """Outside such a block, nothing is shared. None stands for all the threads that are available."""
    token = _limit.set(n_threads)
    try:
        yield
    finally:
        _limit.reset(token)


def pieces(n_items: int, item_nanoseconds: float) -> list[slice]:
    """Ranges of items that are each worth a thread."""
    if n_items * item_nanoseconds < 2 * _PIECE_NANOSECONDS:
        return _WHOLE
    n_pieces = min(int(n_items * item_nanoseconds / _PIECE_NANOSECONDS), n_items, _MOST_PIECES)
    return [slice(n_items * i // n_pieces, n_items * (i + 1) // n_pieces) for i in range(n_pieces)]


def shared(function: Callable[[Item], T], items: Sequence[Item], is_worthwhile: bool = True) -> list[T]:
    """The function of each item. It gains from threads as far as it releases the GIL."""
    if len(items) == 1:
        return [function(items[0])]
    if not is_worthwhile or (n_threads := min(available_threads(_limit.get()), len(items))) <= 1:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    errors: dict[int, Exception] = {}
    waiting, float_errors = list(enumerate(items))[::-1], np.geterr()

    def work() -> None:
        with np.errstate(**float_errors), sharing_among(1), thread_limit(1):
            try:
                while (task := _next(waiting)) is not None:
                    try:
                        results[task[0]] = function(task[1])
                    except Exception as error:
                        errors[task[0]] = error
                        return
            finally:
                waiting.clear()  # after an error or Ctrl-C, the others stop too

    run_in_plain_threads(work, n_threads)
    if errors:
        raise errors[min(errors)]  # the one that a single thread would have met
    return results


def _next(waiting: list[T]) -> T | None:
    try:
        return waiting.pop()
    except IndexError:
        return None
