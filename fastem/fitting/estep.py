"""The E-step over a source."""

from functools import partial

import numpy as np

from ..kernels.passes import Policy
from ..kernels.plan import Task
from ..model.expectation import PerRow, doubtful, expect, total_scores
from ..model.moments import Moments
from ..model.parameters import Parameters
from ..sources.source import Source


class EStep:
    def __init__(self, source: Source, policy: Policy) -> None:
        self.source, self.policy = source, policy

    def moments(self, parameters: Parameters, task: Task = Task.MOMENTS, given: np.ndarray | None = None) -> Moments:
        """`given` holds each model's labels or memberships, for the tasks that read them."""
        moments = self.source.reduce(partial(expect, parameters, task, self.policy, None, given))
        models = np.array(doubts) if (doubts := doubtful(parameters, parameters.table, moments)) else None
        for _ in range(2):  # sums about the new means win back the digits that a long move lost
            if models is None or not len(models):
                break
            some, anchors, their = parameters[models], moments.table[models], None if given is None else given[models]
            again = self.source.reduce(partial(expect, some, task, self.policy, anchors, their))
            moments.table[models] = again.table
            models = models[doubtful(some, anchors, again)]
        return moments

    def totals(self, parameters: Parameters, task: Task = Task.SCORE) -> np.ndarray:
        """Each model's total log-likelihood and total weight, as two rows."""
        return self.source.reduce(partial(total_scores, parameters, task, self.policy))

    def scores(self, parameters: Parameters) -> np.ndarray:
        total, weight = self.totals(parameters)
        return total / weight

    def per_row(self, parameters: Parameters, task: Task) -> np.ndarray:
        return self.source.map(PerRow(parameters, task, self.policy))
