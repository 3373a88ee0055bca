"""Taking plain EM steps, and the counting of passes that every kind of step does."""

from functools import lru_cache
from typing import Any

import numpy as np

from ..core.run import BOUND, CONVERGED, MOST_PASSES, N_PASSES, RUN, TOLERANCE
from ..core.storage import Storage
from ..runtime.compiling import INTEGERS, TABLE, helper, routine
from ..runtime.pointers import Address, read_storage, record_reader, row_of
from .dense import copy

_read_places = record_reader("RunPlaces", RUN.names)


@lru_cache(maxsize=256)
def places_in_run(storage: Storage) -> np.ndarray:
    return np.array(list(RUN.starts(storage).values()), np.int64)


@helper
def keep_step(storage: Any, at: Any, run: Address, moments: Address, landed: Address) -> None:
    copy(run + at.moments, moments, storage.total_weight + 1)
    copy(run + at.best, landed, storage.n_parameter_values)


@helper
def count_pass(run: Address, stop: Address, history: Address) -> bool:
    """Returns whether the run is over."""
    history[int(run[N_PASSES])] = run[BOUND]
    run[N_PASSES] += 1.0
    return run[CONVERGED] != 0.0 or run[N_PASSES] >= stop[MOST_PASSES]


@routine(INTEGERS, INTEGERS, TABLE, INTEGERS, INTEGERS, TABLE, TABLE, TABLE, TABLE, TABLE)
def take_plain_steps(
    fields: np.ndarray,
    places: np.ndarray,
    stops: np.ndarray,
    which: np.ndarray,
    groups: np.ndarray,
    moments: np.ndarray,
    scored: np.ndarray,
    stepped: np.ndarray,
    runs: np.ndarray,
    histories: np.ndarray,
) -> bool:
    """Move the runs that `which` lists to their M-steps. Returns whether any of them is over."""
    storage, at, is_any_over = read_storage(fields), _read_places(places), False
    for m in range(len(which)):
        run, stop, bound = row_of(runs, which[m]), row_of(stops, groups[m]), row_of(scored, m)[storage.score]
        keep_step(storage, at, run, row_of(moments, m), row_of(stepped, m))
        copy(run + at.trial, run + at.best, storage.n_parameter_values)
        run[CONVERGED], run[BOUND] = abs(bound - run[BOUND]) < stop[TOLERANCE], bound
        is_any_over |= count_pass(run, stop, row_of(histories, which[m]))
    return is_any_over
