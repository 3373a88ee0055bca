"""A whole fit: find a start, run it on all rows, repair it if need be, and tailor its regularisation."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..core.lazy import lazy
from ..model.parameters import Parameters
from .degeneracy import diagnose
from .em import Run, batch_size, new_runs, run_em
from .estep import EStep
from .fitted import FitResult, Fitted
from .options import FitOptions, OnPass
from .ordering import canonical_order, inherited_order, keeping_labels
from .problem import weight_scale
from .search.moves import freeable
from .search.race import Search, new_search
from .search.samples import widths_beside_heavy_rows
from .search.trials import Trials, likelihoods
from .steps.textbook import Steps, TextbookSteps
from .tailoring import Tailoring, tailor, untailored

Watch = Callable[[Run], None] | None


class Fit:
    """A maximum-likelihood fit. It can pause, so that `select` spends its passes on the likely winners."""

    def __init__(self, steps: Steps, options: FitOptions) -> None:
        self.steps, self.problem, self.options, self.initial = steps, steps.problem, options, options.initial
        # With every rule spelt out by the user, the iterates are scikit-learn's and nothing is repaired.
        self.is_scikit_learns = isinstance(steps, TextbookSteps) and self.problem.reg_covar is not None
        self.needs_sample = not (self.is_scikit_learns and self.problem.reg_covar and self.initial.is_complete)
        self.estep = self.problem.all_rows if self.needs_sample else EStep(self.problem.source, self.problem.backend)
        if self.needs_sample:
            self.trials = Trials(steps, None)
            self.steps = self.trials.steps
        self._run: Run | None = None

    @lazy
    def search(self) -> Search:
        return new_search(self.steps, self.options.init_params, self.options.max_iter, self.is_scikit_learns)

    def run(
        self,
        on_pass: OnPass = None,
        callback: Callable[[Fitted], object] | None = None,
        pause_after: int | None = None,
    ) -> FitResult:
        """`on_pass` gets the bound after each pass over all rows, and `callback` the state of the final run.

        A fit that pauses after some passes goes on when it is run again.
        """

        def report(run: Run) -> None:
            if on_pass is not None:
                on_pass(run.bounds[-1] * self.steps.bound_unit)
            if callback is not None:
                callback(self._result(run).state)

        watch, run = report if on_pass or callback else None, self._run or self.first_run()
        # Starved covariances are sure to be tailored, and the run that follows is the one to finish.
        is_provisional = self.options.is_searched and self.trials.is_starved and self.problem.reg_covar is None
        if self._run is not None and not is_provisional:  # it has paused, and the user has seen its passes so far
            self._run_em([run], watch, pause_after)
        elif not is_provisional or run.moments is None:
            run = self._finished(run, watch, pause_after)
        self._run = run
        result = self._concluded(run, watch) if self.needs_sample else self._checked_afterwards(run)
        if not np.isfinite(result.state.parameters.table).all():
            raise ValueError("The fit overflowed: X or sample_weight holds values too large to square and add.")
        return result

    def _checked_afterwards(self, run: Run) -> FitResult:
        """A fit that drew no sample has not yet refused too few rows, or a column with nothing observed."""
        if run.moments is not None:
            weight = run.moments.total_weight
            self.problem.check_enough_rows(weight and max(weight, self.problem.source.n_rows or 0))
            if run.moments.saw_gaps:
                self.problem.check_every_column_is_observed()
        return self._result(run)

    def _run_em(self, runs: list[Run], watch: Watch = None, limit: int | None = None) -> None:
        most_passes = min(self.options.max_iter, limit or self.options.max_iter)
        run_em(runs, self.estep, self.steps, self.steps.tolerance(None), most_passes, watch)

    def _finished(self, run: Run, watch: Watch = None, limit: int | None = None) -> Run:
        if watch is not None and run.bounds:  # its passes were made in the search, but the user is to see each one
            (run,) = new_runs(run.start, self.steps)
        self._run_em([run], watch, limit)
        return run

    def first_run(self) -> Run:
        """The run to finish on all rows."""
        if (start := self.initial.start(self.steps)) is not None:
            return new_runs(start, self.steps, self.initial.bound / self.steps.bound_unit)[0]
        if not self.options.is_searched:
            return self._best_of(self.options.n_init or 1)
        run, sample = self.search.best(), self.search.large_sample
        if sample.is_whole:
            return run
        if not self.problem.reg_covar and (widths := widths_beside_heavy_rows(self.problem, run.best)).any():
            regulariser = replace(self.steps.regulariser, least=np.maximum(self.steps.regulariser.least, widths))
            self.trials = Trials(self.steps.regularised(regulariser, self.steps.m_step.shrinkage), None)
            self.steps = self.trials.steps
        return run.moved(len(sample), self.steps)

    def _best_of(self, count: int) -> Run:
        """Run this many starts to their ends."""
        winners: list[Run] = []
        step = batch_size(self.steps)
        for first in range(0, count, step):
            starts = self.steps.start(self.search.starts(min(step, count - first), first))
            runs = [new_runs(self.initial.overriding(starts[m]), self.steps)[0] for m in range(len(starts))]
            if count > 1 and self.options.max_iter:
                self._run_em(runs)
                runs += winners
                scores = [run.bounds[-1] for run in runs] if self.is_scikit_learns else self.trials.scores(runs)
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
        search.large.run_em([trial], 10)
        if (rival := search.improved(trial, only_idle=True, margin=search.clear_gain)) is trial:
            return run
        (rival,) = new_runs(keeping_labels(search.large.estep, run.best, rival.best), self.steps)
        self._run_em([rival])
        return run if self.trials.scores([run, rival]).argmax() == 0 else self._finished(rival, watch)

    def _concluded(self, run: Run, watch: Watch) -> FitResult:
        if run.moments is None or not self.options.max_iter or not np.isfinite(run.best.table).all():
            return self._result(run)
        if self.is_scikit_learns:
            return self._result(run, untailored(self.trials, self.trials.assess([run])))
        if run.converged and not self.options.is_searched:
            run = self._repaired(run, watch)
        assessment = self.trials.assess([run])
        score, tailoring = likelihoods([run], assessment)[0] - assessment.overfit[0], tailor(self.trials, assessment)
        if not run.bounds or (run.converged and not np.array_equal(tailoring.model.table, run.best.table)):
            (run,) = new_runs(tailoring.model, self.steps)
            Trials(tailoring.steps, None).run_em([run], self.options.max_iter, watch)
            run.bounds[-1] = float(self.estep.scores(run.best)[0])  # a shrunk step can change it either way
        elif not run.converged:  # no passes are left
            run = replace(run, best=tailoring.model)
        return replace(
            self._result(run, tailoring),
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
        if not self.initial.fixes_order:
            return canonical_order(model, self.problem.scales)
        if self.initial.model is not None and not self.is_scikit_learns:
            return inherited_order(self.initial.model, model)
        return np.arange(model.shape.n_components)

    def _result(self, run: Run, tailoring: Tailoring | None = None) -> FitResult:
        problem, model, order = self.problem, run.best, self._order(run.best)
        regulariser, cause = problem.regulariser if tailoring is None else tailoring.lasting, ""
        if tailoring is None:
            degenerate = (regulariser.is_binding(model).any(axis=2) | (model.weights == 0))[0, order]
        else:
            is_flat = np.broadcast_to(tailoring.is_flat | tailoring.is_thin, model.means[0].shape)
            degenerate, cause = diagnose(problem, is_flat[order], tailoring.is_stray[order])
        names, bounds = problem.source.names, tuple(run.bounds)
        state = Fitted(model.reordered(order), regulariser, degenerate, names, bounds, run.converged, self._size(run))
        return FitResult(state, "" if problem.reg_covar else cause)
