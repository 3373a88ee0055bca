"""The EM loop, for runs that share each pass."""

from collections.abc import Callable

import numpy as np

from ..core.run import MOST_PASSES, SAW_GAPS
from .estep import EStep
from .runs import Runs
from .steps.textbook import Steps

_BATCH_VALUES = 1 << 20  # larger models gain nothing from sharing a pass, and their copies would add up
Watch = Callable[[Runs], None] | None


def batch_size(steps: Steps) -> int:
    """The most runs that share a pass, or that are worth holding at once."""
    return max(_BATCH_VALUES // steps.run_length, 1)


def run_em(runs: Runs, estep: EStep, steps: Steps, stops: np.ndarray, watch: Watch = None) -> None:
    """Go on with each run until its group's row of `stops` ends it. `watch` sees the runs after each pass."""
    most_runs, most_passes = batch_size(steps), stops[runs.groups, MOST_PASSES]
    room, is_any_over, is_first = 0, True, True
    while True:
        if is_any_over:
            going = np.flatnonzero((runs.n_passes < most_passes) & ~runs.converged)
            if not going.size:
                return
            if is_first:
                runs.scores[going], is_first = np.nan, False
            going, room = going[:most_runs], 0
        if not room:
            n_done = int(runs.n_passes[going].max())
            if n_done >= runs.histories.shape[1]:
                runs.make_room(2 * n_done + 16)
            room = runs.histories.shape[1] - n_done
        trial = runs.parameters("trial", going if len(runs) > 1 else slice(None))
        moments = estep.moments(trial)
        is_any_over, room = steps.advance(runs, going, trial, moments, stops), room - 1
        if moments.saw_gaps:
            runs.table[going, SAW_GAPS] = True
        if watch is not None:
            watch(runs)
