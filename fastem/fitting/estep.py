"""The E-step over a source."""

from functools import partial

import numpy as np

from ..kernels.passes import Policy
from ..kernels.plan import Task
from ..model.expectation import Expectation, PerRow, expect, total_scores
from ..model.moments import Moments
from ..model.parameters import Parameters
from ..sources.source import Source


class EStep:
    def __init__(self, source: Source, policy: Policy) -> None:
        self.source, self.policy = source, policy
        self.saw_gaps = False

    def _expect(
        self, parameters: Parameters, task: Task, anchors: np.ndarray | None, given: np.ndarray | None
    ) -> Expectation:
        return self.source.reduce(partial(expect, parameters, task, self.policy, anchors, given))

    def moments(self, parameters: Parameters, task: Task = Task.MOMENTS, given: np.ndarray | None = None) -> Moments:
        """`given` holds each model's labels or memberships, for the tasks that read them."""
        result = self._expect(parameters, task, None, given)
        self.saw_gaps |= result.saw_gaps
        moments, models = result.moments, None
        for _ in range(2):  # sums about the new means win back the digits that a long move lost
            if result.doubtful is None:
                break
            models = np.flatnonzero(result.doubtful) if models is None else models[result.doubtful]
            result = self._expect(
                parameters[models], task, moments.table[models], None if given is None else given[models]
            )
            moments.table[models] = result.moments.table
        return moments

    def totals(self, parameters: Parameters, task: Task = Task.SCORE) -> np.ndarray:
        """Each model's total log-likelihood and total weight, as two rows."""
        return self.source.reduce(partial(total_scores, parameters, task, self.policy))

    def scores(self, parameters: Parameters) -> np.ndarray:
        total, weight = self.totals(parameters)
        return total / weight

    def per_row(self, parameters: Parameters, task: Task) -> np.ndarray:
        return self.source.map(PerRow(parameters, task, self.policy))
