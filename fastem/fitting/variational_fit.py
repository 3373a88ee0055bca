"""A whole Bayesian fit: find the clusters as any fit does, empty the surplus components, and run on all rows."""

from dataclasses import replace

import numpy as np

from ..model.moments import BatchMoments
from ..model.parameters import Parameters, assemble
from ..model.variational import Posterior, Prior
from . import constants
from .em import Run, new_runs
from .fitted import FitResult, Fitted
from .maximum_likelihood import Fit, Watch
from .options import PriorOptions
from .problem import Problem
from .search.mergers import Mergers
from .search.moves import Move, disjoint
from .search.trials import Trials
from .steps.quasi_newton import default_steps
from .steps.variational import variational_steps


class VariationalFit(Fit):
    """The bound does not choose the start: in many columns it would merge plain clusters, to save their parameters."""

    def first_run(self) -> Run:
        if self.is_scikit_learns or self.initial.fixes_order or not self.options.max_iter:
            return super().first_run()
        plain = Fit(default_steps(self.problem), self.options)
        found, sample = plain.first_run().best, plain.search.large_sample
        size = self.problem.count.size if sample.is_whole else len(sample)
        assert self.steps.m_step.prior is not None
        trials = Trials(
            variational_steps(self.problem, self.steps.m_step.prior, None, size, sample.weights.sum()), sample
        )
        (run,) = new_runs(trials.steps.start(trials.estep.moments(found)), trials.steps)
        moments = _pruned(trials, run, size).moments
        assert moments is not None
        moments = moments.scaled(self.problem.count.total_weight / moments.total_weight)
        return new_runs(self.steps.start(moments), self.steps)[0]

    def _concluded(self, run: Run, watch: Watch) -> FitResult:
        return self._result(run)  # the prior keeps every covariance wide

    def _result(self, run: Run, tailoring: object = None) -> FitResult:
        problem, m_step, model = self.problem, self.steps.m_step, run.best
        assert m_step.prior is not None
        if run.moments is None:
            posterior = Posterior(m_step.prior, model.shape, model.weights / model.weights.sum() * problem.count.size)
        else:
            model, posterior = m_step(run.moments, run.best), m_step.posterior(run.moments)
        bounds, degenerate = (
            tuple(bound * self.steps.bound_unit for bound in run.bounds),
            np.zeros(len(model.means[0]), bool),
        )
        state = Fitted(
            model, problem.regulariser, degenerate, problem.source.names, bounds, run.converged, self._size(run)
        )
        return FitResult(replace(state, posterior=posterior))


def completed_prior(problem: Problem, options: PriorOptions) -> Prior:
    """As in scikit-learn, the mean and the unbiased covariance of all rows stand in for those that were not given."""
    shape, broad = replace(problem.shape, n_components=1), problem.broad_models(1)
    moments = problem.all_rows.moments(assemble(shape, 1.0, broad.means[:, :1], broad.covariances[:, :1]))
    covariance = moments.constrained().covariances[0, 0] * problem.count.size / max(problem.count.size - 1, 1)
    from_rows = {"mean": moments.means[0, 0], "covariance": covariance}
    return Prior(**{name: from_rows[name] if value is None else value for name, value in vars(options).items()})


def _pruned(trials: Trials, run: Run, size: float) -> Run:
    """Merge components for as long as that raises the bound. EM alone takes thousands of steps to empty one."""
    trials.run_em([run], constants.LONG_RUN)
    while run.moments is not None and (moves := _mergers_of_surplus(run.best, run.moments.weights[0], size)):
        plans = [together] if len(together := disjoint(moves)) > 1 else []
        plans += [[move] for move in moves[: constants.MOST_MOVES - len(plans)]]
        merged = np.concatenate([_merged(run.moments, plan).table for plan in plans])
        rivals = new_runs(trials.steps.start(BatchMoments(run.best.shape, merged)), trials.steps)
        trials.run_em(rivals, constants.SHORT_RUN)
        rival = max(rivals, key=lambda each: each.bounds[-1])
        trials.run_em([rival], 2 * constants.LONG_RUN)
        if not rival.bounds[-1] > run.bounds[-1] + 1 / size:
            break
        run = rival
    return run


def _mergers_of_surplus(model: Parameters, shares: np.ndarray, size: float) -> list[Move]:
    """Each component that has rows and its partner, unless their means plainly lie apart. The closest come first."""
    if len(live := np.flatnonzero(shares * size > 0.5)) < 2:
        return []
    shape = replace(model.shape, n_components=len(live))
    covariances = model.covariances[0, slice(None) if shape.is_tied else live]
    mergers = Mergers(assemble(shape, shares[live], model.means[:, live], covariances))
    is_close = size * mergers.losses_between_means < shape.n_features + np.log(size)  # a mean gains this by chance
    order = np.argsort(mergers.losses, kind="stable")
    pairs = (sorted(live[[k, mergers.partners[k]]].tolist()) for k in order[is_close[order]])
    return [Move(0.0, freed, kept, kept, np.arange(0)) for kept, freed in dict.fromkeys(map(tuple, pairs))]


def _merged(moments: BatchMoments, moves: list[Move]) -> BatchMoments:
    """The moments after each freed component's rows have gone to its partner."""
    freed, partners = [move.freed for move in moves], [move.partner for move in moves]
    shares, order = moments.weights[0], np.arange(moments.shape.n_components)
    order[partners] = freed
    staying, leaving = moments.scaled(1 - shares[freed].sum()), moments.reordered(order).scaled(shares[freed].sum())
    staying.weights[0, freed], leaving.weights[0] = 0.0, np.where(order != np.arange(len(order)), shares[order], 0.0)
    for part in staying, leaving:
        part.weights[:] /= part.weights.sum()
    return staying + leaving
