"""How many threads may run, and plain threads to run things in."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, Generic, TypeVar

from .machine import cpu_quota, openmp_limit
from .numba_internals import pool_threads

T = TypeVar("T")
_inherited_limit = ContextVar("thread_limit", default=sys.maxsize)


def available_threads(limit: int | None) -> int:
    """`limit`, within all other limits that hold in this thread."""
    return min(limit or sys.maxsize, _inherited_limit.get(), pool_threads(), openmp_limit(), cpu_quota())


@contextmanager
def thread_limit(n_threads: int) -> Iterator[None]:
    """For work that one thread does on behalf of another, whose limits it would not see."""
    token = _inherited_limit.set(n_threads)
    try:
        yield
    finally:
        _inherited_limit.reset(token)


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


def run_in_plain_threads(work: Callable[[], None], n_threads: int) -> None:
    """Call `work` in this thread and in others. Each call must take tasks until none is left."""
    helpers = []
    with suppress(RuntimeError):  # no more threads are to be had, and fewer do the same work
        for _ in range(n_threads - 1):
            helpers.append(Background(work))
    work()
    for helper in helpers:
        helper.result()
