"""The EM loop, for a batch of runs that share each pass."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ..model.moments import BatchMoments
from ..model.parameters import Parameters
from ..routines.quasi_newton import BOUND, CONVERGED, FAILURES, N_KEPT, N_PAIRS
from .estep import EStep
from .steps.textbook import Steps

_BATCH_VALUES = 1 << 20  # larger models gain nothing from sharing a pass, and their copies would add up


@dataclass(eq=False)
class Run:
    """One start, and how far EM has taken it."""

    start: Parameters
    trial: Parameters  # where the next pass looks
    best: Parameters  # the M-step from the best point so far
    state: np.ndarray
    bounds: list[float] = field(default_factory=list)
    moments: BatchMoments | None = None  # those that `best` was made from
    score: float | None = None  # how well `best` would predict unseen rows, once that has been worked out

    @property
    def converged(self) -> bool:
        return bool(self.state[CONVERGED])

    def moved(self, n_rows: int, steps: Steps) -> "Run":
        """A new run from where this one ended, for more than its `n_rows` of the same data.

        It keeps the curvature that it has learnt, unless those rows were too few to show it.
        """
        if len(self.state) != steps.state_size:
            return new_runs(self.best, steps)[0]
        state = self.state.copy()
        state[BOUND], state[CONVERGED], state[FAILURES], state[N_KEPT] = -np.inf, 0.0, 0.0, 0.0
        if n_rows < 10 * self.best.shape.n_parameters:
            state[N_PAIRS] = 0.0
        return Run(self.best, self.best, self.best, state)


def new_runs(starts: Parameters, steps: Steps, bound: float = -np.inf) -> list[Run]:
    state = np.zeros(steps.state_size)  # runs replace their state, and never write to it
    state[BOUND] = bound
    return [Run(start := starts[m], start, start, state) for m in range(len(starts))]


def stacked(models: list[Parameters]) -> Parameters:
    return Parameters(models[0].shape, np.concatenate([model.table for model in models]))


def batch_size(steps: Steps) -> int:
    """The most runs that share a pass, or that are worth holding at once."""
    return max(_BATCH_VALUES // (steps.state_size + steps.problem.shape.n_values), 1)


def run_em(
    runs: list[Run],
    estep: EStep,
    steps: Steps,
    tolerance: float,
    most_passes: int,
    watch: Callable[[Run], None] | None = None,
) -> None:
    """Go on with each run until it converges or has had `most_passes`. `watch` sees each run after each pass."""
    most_runs = batch_size(steps)
    while batch := [run for run in runs if not run.converged and len(run.bounds) < most_passes][:most_runs]:
        trial, best = stacked([run.trial for run in batch]), stacked([run.best for run in batch])
        state, going = np.stack([run.state for run in batch]), dict(enumerate(batch))
        kept = [run.moments for run in batch]
        while 4 * len(going) > 3 * len(batch):  # a few finished runs cost less than a new batch
            moments = estep.moments(trial)
            steps.advance(moments, trial, best, state, tolerance)
            for m, (bound, converged, failures) in enumerate(state[:, :N_KEPT].tolist()):
                if (run := going.get(m)) is None:
                    continue
                run.bounds.append(bound)
                if not failures:
                    kept[m] = moments[m]
                if converged or len(run.bounds) >= most_passes:
                    del going[m]
                if watch is not None or m not in going:
                    _record(run, m, trial, best, state, kept[m])
                if watch is not None:
                    watch(run)
        for m, run in going.items():
            _record(run, m, trial, best, state, kept[m])


def _record(
    run: Run, m: int, trial: Parameters, best: Parameters, state: np.ndarray, moments: BatchMoments | None
) -> None:
    run.trial, run.best, run.state = trial[m].copy(), best[m].copy(), state[m].copy()
    run.moments, run.score = moments, None
