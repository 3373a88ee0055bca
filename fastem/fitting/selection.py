"""Fitting many candidates to the same rows, and choosing one by a criterion."""

import numpy as np

from ..core.tasks import Task
from ..model.criteria import CRITERIA, criterion
from ..sources.source import Source
from .fit import new_fit, opened_problem
from .options import FitOptions, OnPass
from .problem import Problem

# On large data, each candidate gets this many passes at a time, for as long as it may still win:
# that is, if its last gains, kept up this many times over, would close its gap to the leader.
_TURN, _BENEFIT_OF_DOUBT = 6, 10


class Candidate:
    """One fit, as far as it has got, and its row of the table."""

    def __init__(self, shared: Problem, options: FitOptions, criterion_name: str, on_pass: OnPass) -> None:
        self.options, self._criterion, self._on_pass = options, criterion_name, on_pass
        self._problem = shared.reshaped(options.shape)
        self._fit = new_fit(self._problem, options)
        self._take_turn(n_done=0)

    def go_on(self) -> None:
        self._take_turn(len(self.result.state.bounds))

    def _take_turn(self, n_done: int) -> None:
        pause_after = None if self._problem.sample.is_whole else max(2 * n_done, _TURN)
        results = self._fit.run(self._on_pass, pause_after=pause_after)
        self.result = result = results[0]
        estep, model, shape = self._fit.estep, result.state.parameters, self.options.shape
        totals = (estep.totals(model, task)[:, 0] * self._problem.count.scale for task in (Task.SCORE, Task.HARD_SCORE))
        (soft, weight), (hard, _) = (total.tolist() for total in totals)
        criteria = {name: float(criterion(name, shape, hard if name == "icl" else soft, weight)) for name in CRITERIA}
        refund = 0.0 if self._criterion == "aic" else np.sum(results.unused_parameters) * np.log(weight)
        self.adjusted = criteria[self._criterion] + float(2 * weight * np.sum(results.overfit) - refund)
        self.row = {
            "covariance_type": shape.covariance.name,
            "n_components": shape.n_components,
            "n_parameters": shape.n_parameters,
            "log_likelihood": soft,
            **criteria,
            "adjusted": self.adjusted,
            "converged": result.state.converged,
            "collapsed": bool(result.state.degenerate.any()),
        }

    def may_reach(self, value: float) -> bool:
        bounds = self.result.state.bounds
        if self.result.state.converged or len(bounds) >= self.options.max_iter:
            return False
        recent = 2 * (bounds[-1] - bounds[len(bounds) // 2 - 1]) * self._problem.count.size[0]
        return bool(self.adjusted - _BENEFIT_OF_DOUBT * recent <= value)


def choose(
    source: Source, choices: list[FitOptions], criterion_name: str, on_pass: OnPass
) -> tuple[Candidate, list[Candidate]]:
    """The best candidate, and all that there are rows enough for. They share one sample, sized for the largest."""
    largest = max(choices, key=lambda options: options.shape.n_values)
    with opened_problem(source, largest, provisional=True) as opened:
        shared = opened.reshaped(min((options.shape for options in choices), key=lambda shape: shape.n_components))
        shared.provisional = False
        shared.check_enough_rows(shared.n_effective[0])
        shared.check_every_column_is_observed()
        possible = [options for options in choices if options.shape.n_components <= shared.n_effective[0]]
        candidates = [Candidate(shared, options, criterion_name, on_pass) for options in possible]
        while True:
            # In one column, several types are the same model; rounding must not choose among them.
            best = min(candidates, key=lambda each: round(each.adjusted, 2))
            if not (rivals := [each for each in candidates if each.may_reach(best.adjusted)]):
                return best, candidates
            min(rivals, key=lambda each: each.adjusted).go_on()
