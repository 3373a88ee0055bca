"""Choosing the number of components and the covariance type."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from .. import plot
from ..errors import ConvergenceWarning, DegenerateWarning, warn
from ..fitting.fit import Fit, Outcome
from ..fitting.problem import Problem
from ..kernels.plan import Task
from ..model.covariance import COVARIANCE_TYPES, n_free_parameters, shape_for
from ..model.criteria import CRITERIA
from ..model.criteria import criterion as criterion_value
from ..sources.opening import open_source
from . import checks
from .gaussian import GaussianMixture
from .limits import heeding_interrupts, require_memory_to_fit
from .progress import OnPass, progress

# On large data, each candidate gets this many passes at a time, for as long as it may still win:
# that is, if its last gains, kept up this many times over, would close its gap to the leader.
_TURN, _BENEFIT_OF_DOUBT = 6, 10


@dataclass(frozen=True)
class Selection:
    """The result of `select`. `pandas.DataFrame(table_)` has a row for each candidate, and `models_` its model."""

    best_: GaussianMixture
    table_: list[dict[str, Any]]
    criterion: str
    models_: list[GaussianMixture]

    def plot(self, ax: Any = None) -> Any:
        """Draw the criterion against the number of components, and return the axes."""
        return plot.criteria(self.table_, self.criterion, self.best_, ax)

    def __repr__(self) -> str:
        return f"Selection(best_={self.best_!r}, criterion={self.criterion!r}, {len(self.table_)} candidates)"


class _Candidate:
    outcome: Outcome
    row: dict[str, Any]

    def __init__(self, model: GaussianMixture, shared: Problem, criterion: str, on_pass: OnPass) -> None:
        self.on_pass = on_pass
        shape = shape_for(model.covariance_type, model.n_components, shared.shape.n_features)
        self.model, self.problem, self.criterion = model, shared.reshaped(shape), criterion
        self.fit = Fit(model._steps(self.problem), model._recipe(shape, None, None))
        self.take_turn()

    def take_turn(self) -> None:
        n_done = len(self.outcome.bounds) if hasattr(self, "outcome") else 0
        pause_after = None if self.problem.sample.is_whole else max(2 * n_done, _TURN)
        self.outcome = self.fit.run(self.on_pass, pause_after=pause_after)
        estep, model, shape = self.fit.estep, self.outcome.parameters, self.problem.shape
        totals = (estep.totals(model, task)[:, 0] * self.problem.count.scale for task in (Task.SCORE, Task.HARD_SCORE))
        (soft, weight), (hard, _) = (total.tolist() for total in totals)
        criteria = {name: criterion_value(name, shape, hard if name == "icl" else soft, weight) for name in CRITERIA}
        refund = 0.0 if self.criterion == "aic" else self.outcome.unused_parameters * np.log(weight)
        self.row = {
            "covariance_type": self.model.covariance_type,
            "n_components": shape.n_components,
            "n_parameters": n_free_parameters(shape),
            "log_likelihood": soft,
            **criteria,
            "adjusted": criteria[self.criterion] + float(2 * weight * self.outcome.overfit - refund),
            "converged": self.outcome.converged,
            "collapsed": bool(self.outcome.degenerate.any()),
        }

    def may_reach(self, value: float) -> bool:
        bounds = self.outcome.bounds
        if self.outcome.converged or len(bounds) >= self.model.max_iter:
            return False
        recent = 2 * (bounds[-1] - bounds[len(bounds) // 2 - 1]) * self.problem.count.size
        return bool(self.row["adjusted"] - _BENEFIT_OF_DOUBT * recent <= value)


def select(
    X: Any,
    n_components: Iterable[int] | int = range(1, 10),
    covariance_type: Iterable[str] | str | None = None,
    criterion: str = "bic",
    random_state: Any = None,
    *,
    sample_weight: Any = None,
    columns: Sequence[Any] | None = None,
    **settings: Any,
) -> Selection:
    """Fit each number of components with each covariance type (all four by default), and pick the best.

    `criterion` is "bic", "aic" or "icl". It is adjusted for what a fit gains by flat covariances or too few rows.
    `sample_weight` and `columns` are those of `fit`, and any other setting of `GaussianMixture` goes to each candidate.
    """
    checks.choice("criterion", criterion, CRITERIA)
    counts = (
        n_components
        if isinstance(n_components, Iterable) and not isinstance(n_components, Integral)
        else [n_components]
    )
    counts = sorted({checks.integer("n_components", count, 1) for count in counts})
    kinds = (
        [covariance_type]
        if isinstance(covariance_type, str)
        else COVARIANCE_TYPES
        if covariance_type is None
        else covariance_type
    )
    kinds = list(dict.fromkeys(checks.choice("covariance_type", kind, COVARIANCE_TYPES) for kind in kinds))
    if not counts or not kinds:
        raise ValueError("n_components and covariance_type must each hold at least one choice.")

    def model(count: int, kind: str) -> GaussianMixture:
        return GaussianMixture(count, covariance_type=kind, random_state=random_state, **settings)

    with np.errstate(all="ignore"), ExitStack() as contexts:
        largest = model(counts[-1], min(kinds, key=list(COVARIANCE_TYPES).index))
        shared = largest._problem(open_source(X, sample_weight, columns), provisional=True)
        require_memory_to_fit(shared, largest._recipe(shared.shape, None, None))
        contexts.enter_context(heeding_interrupts(shared.shape))
        on_pass = contexts.enter_context(progress(shared.source, largest.verbose, largest.verbose_interval))
        shared = shared.reshaped(replace(shared.shape, n_components=counts[0]))
        shared.provisional = False
        shared.check_enough_rows(shared.n_effective)
        shared.survey  # noqa: B018 (measured once, for all candidates)
        candidates = [
            _Candidate(model(count, kind), shared, criterion, on_pass)
            for kind in kinds
            for count in counts
            if count <= shared.n_effective
        ]
        best = _race(candidates)
    if best.outcome.cause:
        warn(f"The chosen fit is degenerate: {best.outcome.cause}", DegenerateWarning)
    if best.outcome.bounds and not best.outcome.converged:
        warn(f"The chosen fit did not converge in {best.model.max_iter} passes.", ConvergenceWarning)
    models = [each.model._with(each.model._kept(each.outcome, each.fit.steps)) for each in candidates]
    return Selection(models[candidates.index(best)], [each.row for each in candidates], criterion, models)


def _race(candidates: list[_Candidate]) -> _Candidate:
    while True:
        # In one column, several types are the same model; rounding must not choose among them.
        best = min(candidates, key=lambda c: round(c.row["adjusted"], 2))
        if not (rivals := [c for c in candidates if c.may_reach(best.row["adjusted"])]):
            return best
        min(rivals, key=lambda c: c.row["adjusted"]).take_turn()
