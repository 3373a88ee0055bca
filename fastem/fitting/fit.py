"""A whole fit: find a start, run it on all rows, and repair what went wrong."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ..kernels.plan import Task
from ..model.covariance import outer
from ..model.moments import Moments
from ..model.parameters import Parameters, Regulariser, assemble
from .climbing import Run, climb, new_runs
from .collapse import Flaws, describe, diagnose, flaws_without_sample, judge, tamed
from .estep import EStep
from .ordering import canonical_order, inherited_order
from .repair import Mergers, faults
from .search import Search
from .starts import Starts
from .steps import Steps, TextbookSteps

_BATCH_VALUES = 1 << 24  # bounds the memory of runs that climb together


@dataclass
class Given:
    """What the user fixed about the start."""

    model: Parameters | None = None  # a whole earlier fit
    bound: float = -np.inf  # and its bound
    weights: np.ndarray | None = None
    means: np.ndarray | None = None
    covariances: np.ndarray | None = None
    assignment: np.ndarray | None = None  # N labels or N x K memberships

    @property
    def fixes_order(self) -> bool:
        return any(
            part is not None for part in (self.model, self.weights, self.means, self.covariances, self.assignment)
        )

    @property
    def is_complete(self) -> bool:
        return self.model is not None or all(part is not None for part in (self.weights, self.means, self.covariances))


@dataclass
class Recipe:
    max_iter: int
    n_init: int | None = None
    init_params: str | None = None
    given: Given = field(default_factory=Given)


@dataclass
class Outcome:
    parameters: Parameters
    regulariser: Regulariser
    bounds: list[float]
    converged: bool
    flaws: Flaws
    cause: str  # of the flaws
    moments: Moments | None  # of the last pass, in the run's own order


class Fit:
    def __init__(self, steps: Steps, recipe: Recipe) -> None:
        self.steps, self.problem, self.recipe, self.given = steps, steps.problem, recipe, recipe.given
        # With every rule spelt out by the user, the iterates are scikit-learn's and nothing is repaired.
        self.is_literal = isinstance(steps, TextbookSteps) and self.problem.reg_covar is not None
        self.needs_sample = not (self.is_literal and self.problem.reg_covar and self.given.is_complete)
        self.estep = self.problem.all_rows if self.needs_sample else EStep(self.problem.source, self.problem.policy)
        self._run: Run | None = None
        self._search: Search | None = None

    def run(
        self,
        on_pass: Callable[[float], None] | None = None,
        callback: Callable[[Outcome], object] | None = None,
        pause_after: int | None = None,
    ) -> Outcome:
        """`on_pass` gets the bound after each pass over all rows, and `callback` the state of the final run.

        A fit that pauses after some passes goes on when it is run again.
        """

        def report(run: Run) -> None:
            if on_pass is not None:
                on_pass(run.bounds[-1])
            if callback is not None:
                callback(self._outcome(run))

        watch, run = report if on_pass or callback else None, self._run or self._first_run()
        if watch is not None and run.bounds:  # it won unwatched, so it runs again
            (run,) = new_runs(run.start, self.steps)
        self._finish([run], watch, pause_after)
        if self.needs_sample:
            run = self._repaired(run, watch) if self.steps.can_collapse and not self.is_literal else run
        elif run.moments is not None:
            weight = run.moments.total_weight
            self.problem.check_enough_rows(weight and max(weight, self.problem.source.n_rows or 0))
            if run.moments.saw_gaps:
                self.problem.sample  # noqa: B018 (refuses a column with nothing observed)
        self._run = run
        return self._outcome(run)

    def _finish(self, runs: list[Run], watch: Callable[[Run], None] | None = None, limit: int | None = None) -> None:
        most_passes = min(self.recipe.max_iter, limit or self.recipe.max_iter)
        climb(runs, self.estep, self.steps, self.steps.tolerance(None), most_passes, watch)

    def _first_run(self) -> Run:
        given, recipe, problem = self.given, self.recipe, self.problem
        if given.is_complete or given.assignment is not None or given.means is not None:
            return new_runs(self._given_start(), self.steps, given.bound)[0]
        search = Search(self.steps, recipe.init_params, recipe.max_iter)
        if recipe.n_init is None and not given.fixes_order and recipe.max_iter:
            self._search = search
            return search.best()
        count = recipe.n_init or 1
        winners: list[Run] = []
        step = max(_BATCH_VALUES // (self.steps.state_size + 8 * problem.shape.n_values), 1)
        for first in range(0, count, step):
            runs = [
                new_runs(self._overridden(run.start), self.steps)[0]
                for run in search.starts(min(step, count - first), first)
            ]
            if count > 1:
                self._finish(runs)
                runs += winners
                runs = [runs[int(judge(runs, self.steps, problem.sample, on_all_rows=True).argmax())]]
            winners = runs
        return winners[0]

    def _given_start(self) -> Parameters:
        given, problem = self.given, self.problem
        if given.model is not None:
            return given.model
        if given.means is not None and given.weights is not None and given.covariances is not None:
            return assemble(problem.shape, given.weights, given.means[None], given.covariances)
        if given.assignment is not None:
            if len(given.assignment) != problem.source.n_rows:
                raise ValueError(
                    f"init_responsibilities has {len(given.assignment)} rows, but X has {problem.source.n_rows}."
                )
            task = Task.MOMENTS_OF_LABELS if given.assignment.ndim == 1 else Task.MOMENTS_OF_MEMBERSHIPS
            moments = EStep(problem.source, problem.policy).moments(
                problem.broad_models(1), task, given.assignment[None]
            )
            return self._overridden(self.steps.maximize(moments))
        assert given.means is not None
        moments = Starts(problem, problem.sample).nearest(given.means[None])
        moments.weights[:] = np.maximum(moments.weights, 1e-3 / problem.shape.n_components)
        # Spread about the given means, or a tight cluster beside its mean would lose its rows.
        missed = outer(problem.shape, moments.means - given.means)
        moments.covariances[:] += missed.mean(axis=1, keepdims=True) if problem.shape.is_shared else missed
        moments.weights[:] /= moments.weights.sum()
        return self._overridden(self.steps.maximize(moments))

    def _overridden(self, start: Parameters) -> Parameters:
        given = self.given
        if given.weights is None and given.means is None and given.covariances is None:
            return start
        return assemble(
            start.shape,
            start.weights if given.weights is None else given.weights,
            start.means if given.means is None else given.means[None],
            start.covariances if given.covariances is None else given.covariances,
        )

    def _repaired(self, run: Run, watch: Callable[[Run], None] | None) -> Run:
        """A run that ended with an empty, collapsed or twin component gets one second chance."""
        problem, steps, search = self.problem, self.steps, self._search
        if problem.shape.n_components == 1 or not run.converged:
            return run
        if search is not None and search.large.is_whole:
            return run
        flaws = diagnose(problem, run.best, problem.sample, on_all_rows=True)
        if not (faults(run.best, flaws, Mergers(run.best)) if search is None else flaws.stray).any():
            return run
        search = search or Search(steps, None, self.recipe.max_iter)
        trial = run if search.large.is_whole else run.moved(len(problem.sample))
        climb([trial], problem.estep(search.large), steps, steps.tolerance(search.large), 10)
        rival = search.improved(trial, always=False)
        if rival is trial:
            return run
        if not search.large.is_whole:
            rival = rival.moved(len(search.large))
            self._finish([rival])
            if judge([run, rival], steps, problem.sample, on_all_rows=True).argmax() == 0:
                return run
        if watch is not None:
            (rival,) = new_runs(rival.start, steps)
            self._finish([rival], watch)
        return rival

    def _ordered(self, model: Parameters) -> Parameters:
        if not self.given.fixes_order:
            return model.reordered(canonical_order(model, self.problem.survey))
        if self.given.model is not None and not self.is_literal:
            return model.reordered(inherited_order(self.given.model, model))
        return model

    def _outcome(self, run: Run) -> Outcome:
        problem, model = self.problem, run.best
        if not self.steps.can_collapse:
            flaws = Flaws.none(model)
        elif not self.needs_sample:
            flaws = flaws_without_sample(problem, model)
        else:
            model = self._ordered(model)
            flaws = diagnose(problem, model, problem.sample, on_all_rows=True)
            model = model if self.is_literal else tamed(problem, model, flaws)
        cause = describe(problem, flaws, self.needs_sample) if flaws.degenerate.any() else ""
        return Outcome(model, problem.regulariser, list(run.bounds), run.converged, flaws, cause, run.moments)
