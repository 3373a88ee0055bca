"""What a search may spend on each group, and running and culling within that."""

import numpy as np

from .. import constants
from ..problem import Problem, row_work
from ..runs import Runs
from .trials import Trials

_STEP_WORK = 150  # for each value of a model


class Budget:
    """What is left for each group, in the units of `row_work`."""

    def __init__(self, problem: Problem, most_passes: int) -> None:
        self.shape, self.most_passes = problem.shape, most_passes
        self.left = constants.LEAST_BUDGET + constants.BUDGET_PASSES * problem.count.n_rows * row_work(self.shape)
        self._prices: dict[Trials, np.ndarray] = {}

    def _price(self, trials: Trials) -> np.ndarray:
        """Of one run's pass."""
        if trials not in self._prices:
            assert trials.sample is not None
            reading = trials.sample.sizes * row_work(self.shape) * (1.0 if trials.sample.is_whole else 0.5)
            self._prices[trials] = reading + _STEP_WORK * self.shape.n_values
        return self._prices[trials]

    def affordable(self, trials: Trials, fewest: np.ndarray | int, most: np.ndarray | int) -> np.ndarray:
        """How many runs each group can still pay for."""
        count = self.left / (constants.PRICE_OF_A_RUN * self._price(trials))
        return np.maximum(np.minimum(count, most), fewest).astype(int)

    def run(self, trials: Trials, runs: Runs, n_passes: np.ndarray | int) -> Runs:
        """Take the runs on until they have had `n_passes`, which may differ by group."""
        before = runs.n_passes.copy()
        trials.run_em(runs, np.minimum(n_passes, self.most_passes))
        self.left -= np.bincount(runs.groups, runs.n_passes - before, len(self.left)) * self._price(trials)
        return runs

    def race(self, trials: Trials, runs: Runs, n_passes: np.ndarray | int) -> Runs:
        """As `run`. But where a group cannot pay for all its runs, their first few passes must tell them apart."""
        counts = np.bincount(runs.groups, minlength=len(self.left))
        paid_for = np.maximum(self.left / (2 * counts * self._price(trials)), constants.SHORT_RUN // 2)
        return self.run(trials, runs, np.where(counts > 1, np.minimum(n_passes, paid_for), n_passes))

    def narrow(self, trials: Trials, runs: Runs, n_passes: int, n_kept: np.ndarray | int) -> Runs:
        """Each group's best few after a race."""
        return trials.best_of(self.race(trials, runs, n_passes), n_kept)

    def last_passes(self, trials: Trials) -> int:
        """A run on all the rows may as well be finished."""
        assert trials.sample is not None
        return self.most_passes if trials.sample.is_whole else constants.LONG_RUN
