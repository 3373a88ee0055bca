"""A whole fit: find a start, run it on all rows, repair it if need be, and tailor its regularisation."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..core.lazy import lazy
from ..core.run import SAW_GAPS
from ..model.fixed import Fixed
from ..model.parameters import Parameters
from . import constants
from .degeneracy import diagnose
from .em import Watch, batch_size, run_em
from .fitted import FitResults, Fitted
from .initial import InitialValues
from .options import FitOptions, OnPass
from .ordering import canonical_order, cheapest_orders, inherited_order, keeping_labels
from .problem import weight_scale
from .runs import Runs, leaders
from .search.improving import improve
from .search.labelled import labelled_runs
from .search.leader import Leader
from .search.moves import freeable
from .search.partitions import Partitions
from .search.race import Race
from .search.samples import widths_beside_heavy_rows
from .search.search import best_runs, new_race
from .search.starts import Starts
from .search.trials import Trials, likelihoods
from .steps.quasi_newton import default_steps
from .steps.textbook import Steps, TextbookSteps
from .tailoring import Tailoring, tailor, untailored


class Fit:
    """A maximum-likelihood fit of each of a problem's groups.

    It can pause, so that `select` spends its passes on the likely winners.
    """

    def __init__(self, steps: Steps, options: FitOptions) -> None:
        self.steps, self.problem, self.options, self.initial = steps, steps.problem, options, options.initial
        # With every rule spelt out by the user, the iterates are scikit-learn's and nothing is repaired.
        self.is_scikit_learns = isinstance(steps, TextbookSteps) and self.problem.reg_covar is not None
        is_all_given = self.is_scikit_learns and self.problem.reg_covar and self.initial.is_complete
        self.needs_sample = not is_all_given or self.problem.n_groups > 1 or self.problem.shape.has_noise
        self.estep = self.problem.all_rows if self.needs_sample else self.problem.estep_over(self.problem.source)
        if self.needs_sample:
            self.trials = Trials(steps, None)
            self.steps = self.trials.steps
        self._runs: Runs | None = None
        self.leader: Leader | None = None  # if this fit is one candidate among several
        self.partitions: Partitions | None = None  # to start from, roughly, in place of a search

    @lazy
    def race(self) -> Race:
        race = new_race(self.steps, self.options.init_params, self.options.max_iter, self.is_scikit_learns)
        race.budget.left *= self.options.effort
        return race

    def run(
        self,
        on_pass: OnPass = None,
        callback: Callable[[Fitted], object] | None = None,
        pause_after: int | None = None,
    ) -> FitResults:
        """`on_pass` gets the bound after each pass over all rows, and `callback` the state of the final run.

        A fit that pauses after some passes goes on when it is run again.
        """

        def report(runs: Runs) -> None:
            if on_pass is not None:
                on_pass(float(runs.bounds[0]) * self.steps.bound_unit)
            if callback is not None:
                callback(self._results(runs)[0].state)

        watch, runs = report if on_pass or callback else None, self._runs or self.first_runs()
        # Starved covariances are sure to be tailored, and the run that follows is the one to finish.
        is_provisional = self.options.is_searched and self.trials.is_starved and self.problem.reg_covar is None
        if self._runs is not None and not is_provisional:  # it has paused, and the user has seen its passes so far
            self._run_em(runs, watch, pause_after)
        elif not is_provisional or not runs.has_moments:
            runs = self._finished(runs, watch, pause_after)
        self._runs = runs
        results = self._concluded(runs, watch) if self.needs_sample else self._checked_afterwards(runs)
        if not np.isfinite(results.parameters.table).all():
            raise ValueError("The fit overflowed: X or sample_weight holds values too large to square and add.")
        return results

    def _checked_afterwards(self, runs: Runs) -> FitResults:
        """A fit that drew no sample has not yet refused too few rows, or a column with nothing observed."""
        if runs.has_moments:
            weight = runs.moments.total_weight
            self.problem.check_enough_rows(weight and max(weight, self.problem.source.n_rows or 0))
            if runs.table[:, SAW_GAPS].any():
                self.problem.check_every_column_is_observed()
        return self._results(runs)

    def _run_em(self, runs: Runs, watch: Watch = None, limit: int | None = None) -> None:
        stops = self.steps.stops(None, min(self.options.max_iter, limit or self.options.max_iter))
        run_em(runs, self.estep, self.steps, stops, watch)

    def _finished(self, runs: Runs, watch: Watch = None, limit: int | None = None) -> Runs:
        if watch is not None and runs.n_passes.any():  # they were made in the search, but the user is to see each one
            runs = Runs.new(runs.parameters("start"), self.steps)
        self._run_em(runs, watch, limit)
        return runs

    def first_runs(self) -> Runs:
        """Each group's run to finish on all rows."""
        if (start := self.initial.start(self.steps)) is not None:
            self.steps.regulariser.mark_flats(start)
            return Runs.new(self.steps.m_step.constrain(start), self.steps, self.initial.bound / self.steps.bound_unit)
        if self.problem.known.has_labels:
            return labelled_runs(self.steps, self.options.max_iter, self._ordinary_fit)
        if self.problem.known.fixed.masks:
            return Runs.new(self.steps.m_step.constrain(self.initial.overriding(self._ordinary_fit())), self.steps)
        if not self.options.is_searched:
            return self._best_of(self.options.n_init or 1)
        if self.partitions is None:
            runs, large = best_runs(self.race, self.leader), self.race.large
        else:
            large = Trials(replace(self.steps, is_outrun=np.ones(1, bool)), self.partitions.sample)
            runs = self.partitions.best_run(large, self.options.max_iter)
        if large.steps.is_outrun is not None:
            self.trials = self.trials.outrun(large.steps.is_outrun)
            self.steps = self.trials.steps
        if large.is_all:
            return runs
        if not self.problem.reg_covar and (widths := widths_beside_heavy_rows(self.problem, runs.best)).any():
            regulariser = replace(self.steps.regulariser, least=np.maximum(self.steps.regulariser.least, widths))
            self.trials = Trials(self.steps.regularised(regulariser, self.steps.m_step.shrinkage), None)
            self.steps = self.trials.steps
        return runs.moved(large.n_rows, self.steps)

    def _ordinary_fit(self) -> Parameters:
        """One without labels or fixed parameters. Its components are in the order that suits the fixed ones."""
        problem, fixed = self.problem, self.problem.known.fixed
        known = replace(problem.known, has_labels=False, fixed=Fixed(tail=fixed.tail))
        steps = default_steps(problem.reshaped(problem.shape, known))
        models = Fit(steps, replace(self.options, initial=InitialValues(), known=known)).first_runs().best
        models = models.reordered(canonical_order(models, problem.scales))
        return models.reordered(cheapest_orders(fixed.losses(models))) if fixed.masks else models

    def _best_of(self, count: int) -> Runs:
        """Run this many starts to their ends."""
        winners, step = None, max(batch_size(self.steps) // self.problem.n_groups, 1)
        for first in range(0, count, step):
            moments = Starts(self.race.large, self.problem.groups).make(
                self.race.kinds, first, min(step, count - first)
            )
            starts = self.steps.start(moments)
            runs = Runs.new(self.steps.m_step.constrain(self.initial.overriding(starts)), self.steps)
            if count > 1 and self.options.max_iter:
                self._run_em(runs)
                scores = runs.scores if self.is_scikit_learns else self.trials.scores(runs)
                runs.scores[:] = np.nan_to_num(runs.bounds if self.is_scikit_learns else scores, nan=-np.inf)
            runs = runs if winners is None else winners + runs
            winners = runs[leaders(runs.groups, np.nan_to_num(runs.scores), 1)]
        assert winners is not None
        return winners

    def _repair(self, runs: Runs, watch: Watch) -> None:
        """A start that the user gave or counted is changed only where it leaves a component idle."""
        if self.problem.shape.n_weights == 1 or self.problem.known.tells_components_apart:
            return
        is_idle = freeable(self.trials.assess(runs), only_idle=True)[2].any(axis=1)
        if not (groups := np.flatnonzero(is_idle & runs.converged)).size:
            return
        large, before = self.race.large, runs[groups]
        trial = before.copy() if large.is_all else before.moved(self.problem.sample.sizes, large.steps)
        large.run_em(trial, constants.LONG_RUN // 2)
        has_moved = improve(large, self.race.budget, trial, margin=large.clear_gain, only_idle=True)
        if not (moved := np.flatnonzero(has_moved)).size:
            return
        before = before[moved]
        rivals = Runs.new(keeping_labels(large.estep, before.best, trial[moved].best), self.steps)
        self._run_em(rivals)
        if (better := np.flatnonzero(self.trials.scores(rivals) > self.trials.scores(before))).size:
            runs[rivals.groups[better]] = self._finished(rivals[better], watch)

    def _concluded(self, runs: Runs, watch: Watch) -> FitResults:
        if not runs.has_moments or not self.options.max_iter or not np.isfinite(runs.best.table).all():
            return self._results(runs)
        if self.is_scikit_learns:
            return self._results(runs, untailored(self.trials, self.trials.assess(runs)))
        if not self.options.is_searched and self.options.repairs:
            self._repair(runs, watch)
        assessment = self.trials.assess(runs)
        scores, tailoring = likelihoods(runs, assessment) - assessment.overfit, tailor(self.trials, assessment)
        is_changed = (tailoring.model.table != assessment.models.table).any(axis=1)
        is_rerun, unused_parameters = (runs.n_passes == 0) | (runs.converged & is_changed), assessment.unused_parameters
        if (is_changed & ~is_rerun).any():  # these have no passes left, or have paused and will go on untailored
            runs = runs.copy()
            runs.table[:, runs.blocks["best"]] = tailoring.model.table
        if (groups := np.flatnonzero(is_rerun)).size:
            again = runs[groups].restarted(tailoring.model[groups])
            Trials(tailoring.steps, None).run_em(again, self.options.max_iter, watch)
            if not again.have_come_to_rest:  # a shrunk step can change the likelihood either way
                again.correct_bounds(self.estep.scores(again.best))
            runs[groups] = again
        return replace(
            self._results(runs, tailoring), overfit=runs.bounds - scores, unused_parameters=unused_parameters
        )

    @lazy
    def _weight_scale(self) -> np.ndarray | float:
        return self.problem.count.scale if self.needs_sample else weight_scale(self.problem.source)

    def _order(self, models: Parameters) -> np.ndarray:
        if self.problem.known.tells_components_apart:
            return np.arange(models.shape.n_components)
        if not self.initial.fixes_order:
            return canonical_order(models, self.problem.scales)
        if self.initial.model is not None and not self.is_scikit_learns:
            return inherited_order(self.initial.model, models)
        return np.arange(models.shape.n_components)

    def _results(self, runs: Runs, tailoring: Tailoring | None = None) -> FitResults:
        problem, models = self.problem, runs.best
        order = self._order(models)
        picks, causes = (problem.groups[:, None], order), dict[int, str]()
        regulariser = problem.regulariser if tailoring is None else tailoring.lasting
        if tailoring is None:
            degenerate = (regulariser.is_binding(models).any(axis=2) | (models.weights == 0))[picks]
        else:
            is_flat = np.broadcast_to(tailoring.is_flat | tailoring.is_thin, models.means.shape)
            degenerate, causes = diagnose(problem, is_flat[picks], tailoring.is_stray[picks])
        models = models.reordered(order)
        models.flats[:] = 0.0  # the user's model is a plain t mixture
        return FitResults(
            models,
            regulariser,
            degenerate,
            problem.source.names,
            runs.histories * self.steps.bound_unit,
            runs.n_passes.astype(int),
            runs.converged,
            runs.moments.total_weights * self._weight_scale,
            {} if problem.reg_covar else causes,
            n_known=problem.known.n_parameters(models.shape),
        )
