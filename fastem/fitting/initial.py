"""Starting from what the user gave: parameters, some of them, or an assignment of the rows."""

from dataclasses import dataclass

import numpy as np

from ..core.tasks import Task
from ..model.matrices import outer
from ..model.parameters import Parameters, factored
from .estep import EStep
from .search.starts import Starts
from .search.trials import Trials
from .steps.textbook import Steps

_LEAST_WEIGHT = 1e-3  # of an even share


@dataclass
class InitialValues:
    """What the user fixed about the start."""

    model: Parameters | None = None  # a whole earlier fit
    bound: float = -np.inf  # and its bound
    weights: np.ndarray | None = None  # with that of any noise
    means: np.ndarray | None = None
    covariances: np.ndarray | None = None
    assignment: Task | None = None  # the task that reads the labels or memberships that the rows carry

    @property
    def fixes_order(self) -> bool:
        return any(
            part is not None for part in (self.model, self.weights, self.means, self.covariances, self.assignment)
        )

    @property
    def is_complete(self) -> bool:
        return self.model is not None or all(part is not None for part in (self.weights, self.means, self.covariances))

    def start(self, steps: Steps) -> Parameters | None:
        """Each group's start, if what was given places the components."""
        problem = steps.problem
        if self.model is not None:
            return problem.known.revived(self.model, _LEAST_WEIGHT / problem.shape.n_components)
        if self.is_complete:
            return self.overriding(
                Parameters.from_values(problem.shape, 0.0, np.zeros((problem.n_groups, 1, 1)), 0.0, problem.groups)
            )
        if self.assignment is not None:
            broad = problem.broad_models(problem.groups)
            return self.overriding(
                steps.m_step(EStep(problem.source, problem.source_backend).moments(broad, self.assignment))
            )
        if self.means is None:
            return None
        moments = Starts(Trials(steps, problem.sample), problem.groups).nearest(self.means)
        moments.weights[:] = np.maximum(moments.weights, _LEAST_WEIGHT / problem.shape.n_components)
        # Spread about the given means, or a tight cluster beside its mean would lose its rows.
        missed = outer(problem.shape, moments.means - self.means)
        moments.covariances[:] += missed.mean(axis=1, keepdims=True) if problem.shape.is_tied else missed
        moments.weights[:] /= moments.weights.sum(axis=1, keepdims=True)
        return self.overriding(steps.m_step(moments))

    def overriding(self, start: Parameters) -> Parameters:
        """The start, with the given parameters in place of its own."""
        if self.weights is None and self.means is None and self.covariances is None:
            return start
        values = start.copy()
        for block, given in (
            (values.all_weights, self.weights),
            (values.means, self.means),
            (values.covariances, self.covariances),
        ):
            if given is not None:
                block[:] = given
        return factored(values)
