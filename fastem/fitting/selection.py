"""Fitting many candidates to the same rows, and choosing one by a criterion."""

from dataclasses import replace

import numpy as np

from ..core.lazy import lazy
from ..core.tasks import Task
from ..model.covariance import CLASSIC_TYPES, CovarianceModel
from ..model.criteria import criterion
from ..sources.source import Source
from . import constants
from .fit import new_fit, opened_problem
from .initial import InitialValues
from .options import FitOptions, OnPass
from .problem import Problem
from .search.leader import Leader
from .search.partitions import Partitions

# On large data, each candidate gets this many passes at a time, for as long as it may still win:
# that is, if its last gains, kept up this many times over, would close its gap to the leader.
_TURN, _BENEFIT_OF_DOUBT = 6, 10
# How well a candidate does on one group.
STANDING = np.dtype([("adjusted", float), ("n_components", float), ("score", float)])


class Candidate:
    """One model's fit to each of a problem's groups, as far as it has got.

    `best_so_far` is the `standing` of each group's best smaller model. With `partitions`, it makes no search.
    """

    def __init__(
        self,
        problem: Problem,
        options: FitOptions,
        criterion_name: str,
        best_so_far: np.ndarray | None,
        on_pass: OnPass = None,
        partitions: Partitions | None = None,
    ) -> None:
        self.options, self._criterion, self._on_pass, self._problem = options, criterion_name, on_pass, problem
        self._fit, size = new_fit(problem, options), problem.count.size
        self._fit.partitions, self.is_borrowed = partitions, partitions is not None
        if best_so_far is not None:
            to_beat = (criterion(criterion_name, options.n_parameters, 0.0, size) - best_so_far["adjusted"]) / (
                2 * size
            )
            self._fit.leader = Leader(best_so_far["n_components"], best_so_far["score"], to_beat)
        self._take_turn(n_done=0)

    def new_partitions(self) -> Partitions:
        return Partitions(self._fit.race.large)

    def refined(self) -> "Candidate":
        """The better of a search of its own, and of this fit taken to its end."""
        best = Candidate(self._problem, self.options, self._criterion, None, self._on_pass)
        if _rank(best) > _rank(self):
            onward = replace(self.options, initial=InitialValues(self.results.parameters))
            best = min(best, Candidate(self._problem, onward, self._criterion, None, self._on_pass), key=_rank)
            best.options = self.options
        return best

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
        choices = [options for options in choices if options.known.fewest_rows(options.shape) <= shared.n_effective[0]]
        candidates = _first_fits(shared, choices, criterion_name, on_pass)
        while True:
            best = min(candidates, key=_rank)
            if rivals := [each for each in candidates if each.may_reach(best.adjusted[0])]:
                min(rivals, key=_rank).go_on()
            elif (nearest := min((each for each in candidates if each.is_borrowed), key=_rank, default=None)) and (
                _rank(nearest) < _rank(best) + constants.CONTENDER
            ):
                candidates[candidates.index(nearest)] = nearest.refined()
            else:
                return best, candidates


def _rank(candidate: Candidate) -> float:
    """In one column, several types are the same model; rounding must not choose among them."""
    return round(candidate.adjusted.item(), 2)


def _first_fits(problem: Problem, choices: list[FitOptions], criterion_name: str, on_pass: OnPass) -> list[Candidate]:
    """The four classic types differ most, so they are searched first. Then the others can start from their fits."""
    fits: dict[FitOptions, Candidate] = {}
    partitions: dict[int, Partitions] = {}
    leaders: dict[CovarianceModel, Candidate] = {}
    may_lend = len({options.shape.covariance for options in choices}) > len(CLASSIC_TYPES)
    for options in sorted(choices, key=lambda options: options.shape.covariance.classic_name is None):
        shape, lent = options.shape, partitions.get(options.shape.n_components)
        borrowed = lent if lent is not None and len(lent) >= len(CLASSIC_TYPES) else None
        leader = leaders.get(shape.covariance)
        best_so_far = leader.standing if leader and borrowed is None else None
        reshaped = problem.reshaped(shape, options.known)
        fits[options] = fit = Candidate(reshaped, options, criterion_name, best_so_far, on_pass, borrowed)
        leaders[shape.covariance] = min(leader or fit, fit, key=_rank)
        if may_lend and options.is_searched and shape.n_weights > 1 and not options.known.has_labels:
            partitions[shape.n_components] = lent = fit.new_partitions() if lent is None else lent
            lent.add(fit.results.parameters)
    return [fits[options] for options in choices]
