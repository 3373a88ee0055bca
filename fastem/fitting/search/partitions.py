"""Starts from the way that models of other covariance types divide the rows."""

import numpy as np

from ...core.tasks import Task
from ...model.parameters import Parameters
from .. import constants
from ..runs import Runs
from .trials import Trials


def _labels(trials: Trials, models: Parameters) -> np.ndarray:
    return trials.estep.per_row(models, Task.LABELS) % models.shape.n_weights  # noise comes last


def _runs_from(trials: Trials, labels: np.ndarray, groups: np.ndarray) -> Runs:
    """Equal labellings count once."""
    assert trials.sample is not None
    k, new = trials.problem.shape.n_weights, np.arange(len(labels))
    if len(labels) > len(set(groups.tolist())):
        marks = np.arange(labels.shape[1]) ** 1.5 * (trials.sample.shares[groups] > 0)
        sums = np.bincount((labels + k * new[:, None]).ravel(), marks.ravel(), k * len(labels))
        keys = np.c_[groups, np.sort(sums.reshape(-1, k), axis=1)]  # they ignore the order of the components
        new = np.sort(np.unique(keys, axis=0, return_index=True)[1])
    return trials.started(trials.moments_of(labels[new], groups[new]))


def partitioned_by(trials: Trials, models: Parameters) -> Runs:
    """Runs from the labels of these models."""
    return _runs_from(trials, _labels(trials, models), models.groups)


class Partitions:
    """How the fits of one size that `select` has made so far label the sample of the first of them."""

    def __init__(self, trials: Trials) -> None:
        assert trials.sample is not None
        self._trials, self.sample, self._labels = trials, trials.sample, list[np.ndarray]()

    def __len__(self) -> int:
        return len(self._labels)

    def add(self, model: Parameters) -> None:
        self._labels.append(_labels(self._trials, model))

    def best_run(self, trials: Trials, most_passes: int) -> Runs:
        """For another covariance type, on the same sample."""
        runs = _runs_from(trials, np.concatenate(self._labels), np.zeros(len(self), np.int64))
        trials.run_em(runs, min(constants.SHORT_RUN - 2, most_passes))
        trials.run_em(runs := trials.best_of(runs, 1), min(constants.LONG_RUN, most_passes))
        return runs
