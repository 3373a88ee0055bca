"""The one place that runs a job on several threads.

Numba's pool is fastest, but not always safe: GNU OpenMP kills a forked child that enters it, and
`workqueue` aborts when two threads do. Wherever that could happen, plain threads run the same worker.
"""

import ctypes
import multiprocessing
import os
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba

from ...runtime.compiling import INTEGER, routine
from ...runtime.interrupts import interruptibly
from ...runtime.numba_internals import (
    WITH_REFERENCE_COUNTS,
    openmp_library,
    pool_is_started,
    pool_threads,
    set_pool_threads,
    start_pool,
)
from ...runtime.pointers import call
from ...runtime.threads import available_threads, run_in_plain_threads
from .worker import work

_FORKED_WITHOUT_EXEC = 0x40  # one of Linux's process flags


def _may_have_inherited_a_pool() -> bool:
    """Any library may have started OpenMP's threads in a parent."""
    with suppress(OSError, ValueError, IndexError):
        if int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]) & _FORKED_WITHOUT_EXEC:
            return True
    return pool_is_started()


_POOL_OWNER = None if _may_have_inherited_a_pool() else os.getpid()
_launching: set[int] = set()  # the threads that are in a parallel job now
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_launching.clear)


@routine(INTEGER, INTEGER, INTEGER, parallel=True, **WITH_REFERENCE_COUNTS)
def _run_in_pool(worker: int, job: int, n_threads: int) -> None:
    for _ in numba.prange(n_threads):
        call(worker, job)


@cache
def _worker() -> tuple[int, Any]:
    address = work.address(8, 0)
    return address, ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)


def _start_pool_quietly() -> None:
    """Starting it pins the multiprocessing start method and resets OpenMP's thread count, so put both back."""
    with ExitStack() as restore:
        restore.callback(multiprocessing.set_start_method, multiprocessing.get_start_method(allow_none=True), True)
        with suppress(ImportError, OSError, AttributeError):
            if numba.config.THREADING_LAYER not in ("workqueue", "tbb"):
                openmp = openmp_library()
                restore.callback(openmp.omp_set_num_threads, openmp.omp_get_max_threads())
        start_pool()


def _pool_is_safe() -> bool:
    if os.getpid() != _POOL_OWNER or multiprocessing.parent_process() is not None:
        return False
    if threading.get_ident() != threading.main_thread().ident:
        return False
    if not pool_is_started():
        _start_pool_quietly()
    # `threading` does not count the threads that others started.
    return numba.threading_layer() != "workqueue" or len(sys._current_frames()) == 1


def precompile_driver() -> None:
    _worker()
    if not pool_is_started():
        _start_pool_quietly()  # compiling its driver would, less carefully
    _run_in_pool.compile()


def launch(job: int, n_threads: int, limit: int | None, is_long: bool, memory: object) -> None:
    """Run the job at this address to its end, without the GIL.

    Ctrl-C can leave workers running, so each holds on to `memory`: all that the job points at.
    """
    address, run = _worker()
    if n_threads == 1 and not is_long:
        run(job)
        return
    try:
        # Callers that run at once, such as Dask's tasks, share the cores.
        _launching.add(threading.get_ident())
        allowed = min(limit or sys.maxsize, max(available_threads(None) // len(_launching), 1))
        n_threads = min(n_threads, allowed)
        if is_long:
            interruptibly(run_in_plain_threads, partial(_run_holding, run, job, memory), n_threads, is_long=True)
        elif _pool_is_safe():
            _run_in_part_of_pool(address, job, n_threads, allowed)
        else:
            run_in_plain_threads(partial(_run_holding, run, job, memory), n_threads)
    finally:
        _launching.discard(threading.get_ident())


def _run_holding(run: Callable[[int], None], job: int, memory: object) -> None:
    """While this frame lives, so does `memory`."""
    run(job)


def _run_in_part_of_pool(worker: int, job: int, n_threads: int, allowed: int) -> None:
    """Threads of the pool beyond those `allowed` would wake and spin."""
    pool_size = pool_threads()
    try:
        set_pool_threads(allowed)
        _run_in_pool.run(worker, job, n_threads)
    finally:
        set_pool_threads(pool_size)
