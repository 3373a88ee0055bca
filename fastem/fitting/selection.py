"""Fitting many candidates to the same rows, and choosing one by a criterion."""

import numpy as np

from ..core.lazy import lazy
from ..core.tasks import Task
from ..model.criteria import criterion
from ..sources.source import Source
from .fit import new_fit, opened_problem
from .options import FitOptions, OnPass
from .problem import Problem
from .search.leader import Leader

# On large data, each candidate gets this many passes at a time, for as long as it may still win:
# that is, if its last gains, kept up this many times over, would close its gap to the leader.
_TURN, _BENEFIT_OF_DOUBT = 6, 10
# How well a candidate does on one group.
STANDING = np.dtype([("adjusted", float), ("n_components", float), ("score", float)])


class Candidate:
    """One model's fit to each of a problem's groups, as far as it has got.

    `best_so_far` is the `standing` of each group's best smaller model.
    """

    def __init__(
        self,
        problem: Problem,
        options: FitOptions,
        criterion_name: str,
        best_so_far: np.ndarray | None,
        on_pass: OnPass = None,
    ) -> None:
        self.options, self._criterion, self._on_pass, self._problem = options, criterion_name, on_pass, problem
        self._fit, size = new_fit(problem, options), problem.count.size
        if best_so_far is not None:
            to_beat = (criterion(criterion_name, options.n_parameters, 0.0, size) - best_so_far["adjusted"]) / (
                2 * size
            )
            self._fit.leader = Leader(best_so_far["n_components"], best_so_far["score"], to_beat)
        self._take_turn(n_done=0)

    def go_on(self) -> None:
        self._take_turn(int(self.results.n_passes[0]))

    def _take_turn(self, n_done: int) -> None:
        pause_after = None if self._problem.sample.is_whole else max(2 * n_done, _TURN)
        self.results = results = self._fit.run(self._on_pass, pause_after=pause_after)
        soft, weight = self._totals(Task.SCORE)
        self.log_likelihood, self._weight = soft, weight
        vars(self).pop("_hard_likelihood", None)
        refund = 0.0 if self._criterion == "aic" else results.unused_parameters * np.log(weight)
        self.adjusted = self.value_of(self._criterion) + 2 * weight * results.overfit - refund

    @property
    def standing(self) -> np.ndarray:
        """A STANDING for each group."""
        standing = np.empty(len(self.adjusted), STANDING)
        standing["adjusted"], standing["n_components"] = self.adjusted, self.options.shape.n_components
        standing["score"] = self.log_likelihood / self._weight - self.results.overfit
        return standing

    def _totals(self, task: Task) -> np.ndarray:
        return self._fit.estep.totals(self.results.parameters, task) * self._problem.count.scale

    @lazy
    def _hard_likelihood(self) -> np.ndarray:
        return self._totals(Task.HARD_SCORE)[0]

    def value_of(self, name: str) -> np.ndarray:
        """One of the criteria, for each group."""
        return criterion(
            name,
            self.options.n_parameters,
            self._hard_likelihood if name == "icl" else self.log_likelihood,
            self._weight,
        )

    def may_reach(self, value: float) -> bool:
        """For a problem with one group."""
        bounds = self.results.histories[0, : self.results.n_passes[0]]
        if self.results.converged[0] or not 0 < len(bounds) < self.options.max_iter:
            return False
        recent = 2 * (bounds[-1] - bounds[len(bounds) // 2 - 1]) * self._problem.count.size[0]
        return bool(self.adjusted[0] - _BENEFIT_OF_DOUBT * recent <= value)


def choose(
    source: Source, choices: list[FitOptions], criterion_name: str, on_pass: OnPass
) -> tuple[Candidate, list[Candidate]]:
    """The best candidate, and all that there are rows enough for. They share one sample, sized for the largest.

    Within a covariance type, the choices must come in rising order of their components.
    """
    largest = max(choices, key=lambda options: options.shape.n_values)
    with opened_problem(source, largest, provisional=True) as opened:
        shared = opened.reshaped(min((options.shape for options in choices), key=lambda shape: shape.n_components))
        shared.provisional = False
        shared.check_enough_rows(shared.n_effective[0])
        shared.check_every_column_is_observed()
        candidates: list[Candidate] = []
        for options in choices:
            if options.shape.n_components <= shared.n_effective[0]:
                alike = (
                    each.standing for each in candidates if each.options.shape.covariance is options.shape.covariance
                )
                best_so_far = min(alike, key=lambda standing: standing["adjusted"][0], default=None)
                candidates.append(
                    Candidate(
                        shared.reshaped(options.shape, options.known), options, criterion_name, best_so_far, on_pass
                    )
                )
        while True:
            # In one column, several types are the same model; rounding must not choose among them.
            best = min(candidates, key=lambda each: each.adjusted.round(2)[0])
            if not (rivals := [each for each in candidates if each.may_reach(best.adjusted[0])]):
                return best, candidates
            min(rivals, key=lambda each: each.adjusted[0]).go_on()
