"""A whole Bayesian fit: find the clusters as any fit does, empty the surplus components, and run on all rows."""

from dataclasses import replace

import numpy as np

from ..model.batch import stacked
from ..model.moments import BatchMoments
from ..model.parameters import Parameters, assemble
from ..model.variational import Posterior, Prior
from . import constants
from .em import Watch
from .fitted import FitResults
from .maximum_likelihood import Fit
from .options import PriorOptions
from .problem import Problem
from .runs import Runs
from .search.mergers import Mergers
from .search.trials import Trials
from .steps.quasi_newton import default_steps
from .steps.variational import variational_steps

Pair = tuple[int, int]  # a component that stays, and one that is merged into it


class VariationalFit(Fit):
    """The bound does not choose the start: in many columns it would merge plain clusters, to save their parameters."""

    def first_runs(self) -> Runs:
        if self.is_scikit_learns or self.initial.fixes_order or not self.options.max_iter:
            return super().first_runs()
        plain, count = Fit(default_steps(self.problem), self.options), self.problem.count
        found, sample = plain.first_runs().best, plain.race.large.sample
        assert sample is not None
        size = count.size[0] if sample.is_whole else len(sample)
        assert self.steps.m_step.prior is not None
        trials = Trials(
            variational_steps(self.problem, self.steps.m_step.prior, None, size, sample.weights.sum()), sample
        )
        moments = _pruned(trials, Runs.new(trials.steps.start(trials.estep.moments(found)), trials.steps), size).moments
        return Runs.new(self.steps.start(moments.scaled(count.total_weight[0] / moments.total_weight)), self.steps)

    def _concluded(self, runs: Runs, watch: Watch) -> FitResults:
        return self._results(runs)  # the prior keeps every covariance wide

    def _order(self, models: Parameters) -> np.ndarray:
        return np.arange(models.shape.n_components)

    def _results(self, runs: Runs, tailoring: object = None) -> FitResults:
        m_step, model, results = self.steps.m_step, runs.best.copy(), super()._results(runs)
        assert m_step.prior is not None
        if runs.has_moments:
            model, posterior = m_step(runs.moments, model), m_step.posterior(runs.moments)
        else:
            counts = model.weights / model.weights.sum() * self.problem.count.size
            posterior = Posterior(m_step.prior, model.shape, counts)
        return replace(results, parameters=model, degenerate=np.zeros_like(results.degenerate), posterior=posterior)


def completed_prior(problem: Problem, options: PriorOptions) -> Prior:
    """As in scikit-learn, the mean and the unbiased covariance of all rows stand in for those that were not given."""
    shape, broad, size = (
        replace(problem.shape, n_components=1),
        problem.broad_models(problem.groups),
        problem.count.size[0],
    )
    moments = problem.all_rows.moments(assemble(shape, 1.0, broad.means[:, :1], broad.covariances[:, :1]))
    from_rows = {
        "mean": moments.means[0, 0],
        "covariance": moments.averaged().covariances[0, 0] * size / max(size - 1, 1),
    }
    return Prior(**{name: from_rows[name] if value is None else value for name, value in vars(options).items()})


def _pruned(trials: Trials, run: Runs, size: float) -> Runs:
    """Merge components for as long as that raises the bound. EM alone takes thousands of steps to empty one."""
    trials.run_em(run, constants.LONG_RUN)
    while pairs := _mergers_of_surplus(run.best, run.moments.weights[0], size):
        plans = [together] if len(together := _disjoint(pairs)) > 1 else []
        plans += [[pair] for pair in pairs[: constants.MOST_MOVES - len(plans)]]
        rivals = Runs.new(trials.steps.start(stacked([_merged(run.moments, plan) for plan in plans])), trials.steps)
        trials.run_em(rivals, constants.SHORT_RUN)
        rival = rivals[rivals.bounds.argmax(axis=0, keepdims=True)]
        trials.run_em(rival, 2 * constants.LONG_RUN)
        if not rival.bounds[0] > run.bounds[0] + 1 / size:
            break
        run = rival
    return run


def _disjoint(pairs: list[Pair]) -> list[Pair]:
    """Each pair that shares no component with those kept before it."""
    kept: list[Pair] = []
    for pair in pairs:
        if all(set(pair).isdisjoint(other) for other in kept):
            kept.append(pair)
    return kept


def _mergers_of_surplus(model: Parameters, shares: np.ndarray, size: float) -> list[Pair]:
    """Each component that has rows and its partner, unless their means plainly lie apart. The closest come first."""
    if len(live := np.flatnonzero(shares * size > 0.5)) < 2:
        return []
    shape = replace(model.shape, n_components=len(live))
    covariances = model.covariances[0, slice(None) if shape.is_tied else live]
    mergers = Mergers(assemble(shape, shares[live], model.means[:, live], covariances))
    order = np.argsort(mergers.losses[0], kind="stable")
    close = order[~mergers.have_distinct_means(np.array([size]))[0, order]]
    pairs = np.sort(live[[close, mergers.partners[0, close]]], axis=0)
    return list(dict.fromkeys(zip(*pairs.tolist(), strict=True)))


def _merged(moments: BatchMoments, pairs: list[Pair]) -> BatchMoments:
    """The moments after each freed component's rows have gone to its partner."""
    partners, freed = np.array(pairs).T
    shares, order = moments.weights[0], np.arange(moments.shape.n_components)
    order[partners] = freed
    staying, leaving = moments.scaled(1 - shares[freed].sum()), moments.reordered(order).scaled(shares[freed].sum())
    staying.weights[0, freed], leaving.weights[0] = 0.0, np.where(order != np.arange(len(order)), shares[order], 0.0)
    for part in staying, leaving:
        part.weights[:] /= part.weights.sum()
    return staying + leaving
