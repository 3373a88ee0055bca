"""A whole fit: find a start, run it on all rows, repair it if need be, and tailor its regularisation."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from ..kernels.compiler import lazy
from ..model.moments import Moments
from ..model.parameters import Parameters, Regulariser
from .climbing import Run, climb, new_runs
from .degeneracy import diagnose
from .estep import EStep
from .given import Given
from .ordering import canonical_order, inherited_order, keeping_labels
from .problem import weight_scale
from .search.moves import freeable
from .search.race import Search, new_search
from .search.samples import widths_beside_heavy_rows
from .steps import Steps, TextbookSteps
from .tailoring import Tailoring, tailor, untailored
from .trials import Trials, likelihoods

Watch = Callable[[Run], None] | None
_BATCH_VALUES = 1 << 24  # bounds the memory of runs that climb together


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
    moments: Moments | None  # that the parameters were made from, in the run's own order
    size: float  # the number of rows, as the criteria count them
    degenerate: np.ndarray
    cause: str = ""  # of the degeneracy, with its remedy
    overfit: float = 0.0  # what the mean log-likelihood exceeds the score by
    unused_parameters: float = 0.0  # how many of the free parameters the score does not charge for


class Fit:
    """A maximum-likelihood fit."""

    def __init__(self, steps: Steps, recipe: Recipe) -> None:
        self.steps, self.problem, self.recipe, self.given = steps, steps.problem, recipe, recipe.given
        # With every rule spelt out by the user, the iterates are scikit-learn's and nothing is repaired.
        self.is_literal = isinstance(steps, TextbookSteps) and self.problem.reg_covar is not None
        self.needs_sample = not (self.is_literal and self.problem.reg_covar and self.given.is_complete)
        self.estep = self.problem.all_rows if self.needs_sample else EStep(self.problem.source, self.problem.policy)
        if self.needs_sample:
            self.trials = Trials(steps, None)
            self.steps = self.trials.steps
        self._is_searched = recipe.n_init is None and not self.given.fixes_order and recipe.max_iter > 0
        self._run: Run | None = None

    @lazy
    def search(self) -> Search:
        return new_search(self.steps, self.recipe.init_params, self.recipe.max_iter, self.is_literal)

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
                on_pass(run.bounds[-1] * self.steps.bound_unit)
            if callback is not None:
                callback(self._outcome(run))

        watch, run = report if on_pass or callback else None, self._run or self.first_run()
        # Starved covariances are sure to be tailored, and the run that follows is the one to finish.
        is_provisional = self._is_searched and self.trials.is_starved and self.problem.reg_covar is None
        if not is_provisional or run.moments is None:
            run = self._finished(run, watch, pause_after)
        self._run = run
        if self.needs_sample:
            return self._concluded(run, watch)
        if run.moments is not None:
            weight = run.moments.total_weight
            self.problem.check_enough_rows(weight and max(weight, self.problem.source.n_rows or 0))
            if run.moments.saw_gaps:
                self.problem.sample  # noqa: B018 (refuses a column with nothing observed)
        return self._outcome(run)

    def _climb(self, runs: list[Run], watch: Watch = None, limit: int | None = None) -> None:
        most_passes = min(self.recipe.max_iter, limit or self.recipe.max_iter)
        climb(runs, self.estep, self.steps, self.steps.tolerance(None), most_passes, watch)

    def _finished(self, run: Run, watch: Watch = None, limit: int | None = None) -> Run:
        if watch is not None and run.bounds:  # the user saw none of its passes, so it starts again
            (run,) = new_runs(run.start, self.steps)
        self._climb([run], watch, limit)
        return run

    def first_run(self) -> Run:
        """The run to finish on all rows."""
        if (start := self.given.start(self.steps)) is not None:
            return new_runs(start, self.steps, self.given.bound / self.steps.bound_unit)[0]
        if not self._is_searched:
            return self._best_of(self.recipe.n_init or 1)
        run, sample = self.search.best(), self.search.large_sample
        if sample.is_whole:
            return run
        if not self.problem.reg_covar and (widths := widths_beside_heavy_rows(self.problem, run.best)).any():
            regulariser = replace(self.steps.regulariser, least=np.maximum(self.steps.regulariser.least, widths))
            self.trials = Trials(self.steps.regularised(regulariser, self.steps.shrinkage), None)
            self.steps = self.trials.steps
        return run.moved(len(sample), self.steps)

    def _best_of(self, count: int) -> Run:
        """Run this many starts to their ends."""
        winners: list[Run] = []
        step = max(_BATCH_VALUES // (self.steps.state_size + 8 * self.problem.shape.n_values), 1)
        for first in range(0, count, step):
            starts = self.steps.start(self.search.starts(min(step, count - first), first))
            runs = [new_runs(self.given.overriding(starts[m]), self.steps)[0] for m in range(len(starts))]
            if count > 1 and self.recipe.max_iter:
                self._climb(runs)
                runs += winners
                scores = [run.bounds[-1] for run in runs] if self.is_literal else self.trials.scores(runs)
                runs = [runs[int(np.nan_to_num(scores, nan=-np.inf).argmax())]]
            winners = runs
        return winners[0]

    def _repaired(self, run: Run, watch: Watch) -> Run:
        """A start that the user gave or counted is changed only where it leaves a component idle."""
        if self.problem.shape.n_components == 1 or not freeable(self.trials.assess([run]), only_idle=True)[2].size:
            return run
        search = self.search
        is_whole = search.large_sample.is_whole
        trial = run if is_whole else run.moved(len(self.problem.sample), search.large.steps)
        search.large.climb([trial], 10)
        if (rival := search.improved(trial, only_idle=True, margin=search.clear_gain)) is trial:
            return run
        (rival,) = new_runs(keeping_labels(search.large.estep, run.best, rival.best), self.steps)
        self._climb([rival])
        return run if self.trials.scores([run, rival]).argmax() == 0 else self._finished(rival, watch)

    def _concluded(self, run: Run, watch: Watch) -> Outcome:
        if run.moments is None or not self.recipe.max_iter or not np.isfinite(run.best.table).all():
            return self._outcome(run)
        if self.is_literal:
            return self._outcome(run, untailored(self.trials, self.trials.assess([run])))
        if run.converged and not self._is_searched:
            run = self._repaired(run, watch)
        assessment = self.trials.assess([run])
        score, tailoring = likelihoods([run], assessment)[0] - assessment.overfit[0], tailor(self.trials, assessment)
        if not run.bounds or (run.converged and not np.array_equal(tailoring.model.table, run.best.table)):
            (run,) = new_runs(tailoring.model, self.steps)
            Trials(tailoring.steps, None).climb([run], self.recipe.max_iter, watch)
            run.bounds[-1] = float(self.estep.scores(run.best)[0])  # a shrunk step can change it either way
        elif not run.converged:  # no passes are left
            run = replace(run, best=tailoring.model)
        return replace(
            self._outcome(run, tailoring),
            overfit=run.bounds[-1] - score,
            unused_parameters=assessment.unused_parameters[0],
        )

    @lazy
    def _weight_scale(self) -> float:
        return self.problem.count.scale if self.needs_sample else weight_scale(self.problem.source)

    def _size(self, run: Run) -> float:
        """The number of rows, as the criteria count them."""
        return 0.0 if run.moments is None else run.moments.total_weight * self._weight_scale

    def _order(self, model: Parameters) -> np.ndarray:
        if not self.given.fixes_order:
            return canonical_order(model, self.problem.survey)
        if self.given.model is not None and not self.is_literal:
            return inherited_order(self.given.model, model)
        return np.arange(model.shape.n_components)

    def _outcome(self, run: Run, tailoring: Tailoring | None = None) -> Outcome:
        problem, model, order = self.problem, run.best, self._order(run.best)
        regulariser, cause = problem.regulariser if tailoring is None else tailoring.lasting, ""
        if tailoring is None:
            degenerate = (regulariser.is_binding(model).any(axis=2) | (model.weights == 0))[0, order]
        else:
            is_flat = np.broadcast_to(tailoring.is_flat | tailoring.is_thin, model.means[0].shape)
            degenerate, cause = diagnose(problem, is_flat[order], tailoring.is_stray[order])
        bounds, cause = list(run.bounds), "" if problem.reg_covar else cause
        return Outcome(
            model.reordered(order), regulariser, bounds, run.converged, run.moments, self._size(run), degenerate, cause
        )
