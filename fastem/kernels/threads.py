"""The one place that starts threads.

Numba's pool is fastest, but not always safe: GNU OpenMP kills a forked child that enters it, and
`workqueue` aborts when two threads do. Wherever that could happen, plain threads run the same worker.
"""

import ctypes
import multiprocessing
import os
import threading
from functools import cache
from typing import Any

import numba
from numba.np.ufunc import parallel as numba_pool

from .compiler import INTEGER, routine
from .simd.values import call
from .worker import work

_IMPORTED_IN = os.getpid()
# A pool that is older than this import may have been inherited through a fork.
_POOL_IS_OLDER = numba_pool._is_initialized


@routine(INTEGER, INTEGER, INTEGER, parallel=True, _nrt=True)
def _run_in_pool(worker: int, job: int, n_threads: int) -> None:
    for _ in numba.prange(n_threads):
        call(worker, job)


@cache
def _worker() -> tuple[int, Any]:
    address = work.address(8, 0)
    return address, ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)


def available_threads(limit: int | None) -> int:
    """`limit`, within what Numba's settings allow. Asking does not start Numba's pool."""
    allowed = numba.get_num_threads() if numba_pool._is_initialized else numba.config.NUMBA_NUM_THREADS
    return allowed if limit is None else min(limit, allowed)


def _pool_is_safe() -> bool:
    if _POOL_IS_OLDER or os.getpid() != _IMPORTED_IN or multiprocessing.parent_process() is not None:
        return False
    if threading.current_thread() is not threading.main_thread():
        return False
    if not numba_pool._is_initialized:
        start_method = multiprocessing.get_start_method(allow_none=True)
        numba_pool._launch_threads()
        multiprocessing.set_start_method(start_method, force=True)  # starting the pool pins it
    return numba.threading_layer() != "workqueue" or threading.active_count() == 1


def precompile() -> None:
    _worker()
    if _pool_is_safe():
        _run_in_pool.run  # noqa: B018


def launch(job: int, n_threads: int) -> None:
    """Run the job at this address to its end, without the GIL."""
    address, run = _worker()
    if n_threads == 1:
        run(job)
    elif _pool_is_safe():
        _run_in_pool.run(address, job, n_threads)
    else:
        _run_in_plain_threads(run, job, n_threads)


def _run_in_plain_threads(run: Any, job: int, n_threads: int) -> None:
    helpers = [threading.Thread(target=run, args=(job,), name="fastem-worker") for _ in range(n_threads - 1)]
    try:
        for helper in helpers:
            helper.start()
        run(job)
    finally:  # even after Ctrl-C: the job's memory must outlive its workers
        for helper in helpers:
            if helper.ident is not None:
                helper.join()
