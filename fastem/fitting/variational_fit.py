"""A whole Bayesian fit: find the clusters as any fit does, empty the surplus components, and run on all rows."""

from dataclasses import replace

import numpy as np

from ..model.moments import Moments
from ..model.parameters import Parameters, assemble
from . import constants
from .climbing import Run, new_runs
from .fit import Fit, Outcome, Watch
from .search.mergers import Mergers
from .search.moves import Move, disjoint
from .steps import GuidedSteps
from .trials import Trials
from .variational import GuidedVariationalSteps, VariationalSteps


class VariationalFit(Fit):
    """The bound does not choose the start: in many columns it would merge plain clusters, to save their parameters."""

    steps: VariationalSteps

    def first_run(self) -> Run:
        if self.is_literal or self.given.fixes_order or not self.recipe.max_iter:
            return super().first_run()
        plain = Fit(GuidedSteps(self.problem, None, True), self.recipe)
        found, sample = plain.first_run().best, plain.search.large_sample
        size = self.problem.count.size if sample.is_whole else len(sample)
        trials = Trials(GuidedVariationalSteps(self.problem, self.steps.prior, size, sample.weights.sum()), sample)
        (run,) = new_runs(trials.steps.start(trials.estep.moments(found)), trials.steps)
        moments = _pruned(trials, run, size).moments
        assert moments is not None
        moments = moments.scaled(self.problem.count.total_weight / moments.total_weight)
        return new_runs(self.steps.start(moments), self.steps)[0]

    def _concluded(self, run: Run, watch: Watch) -> Outcome:
        return self._outcome(run)  # the prior keeps every covariance wide

    def _outcome(self, run: Run, tailoring: object = None) -> Outcome:
        model = run.best if run.moments is None else self.steps.maximize(run.moments)
        bounds, none = [bound * self.steps.bound_unit for bound in run.bounds], np.zeros(len(model.weights[0]), bool)
        return Outcome(model, self.problem.regulariser, bounds, run.converged, run.moments, self._size(run), none)


def _pruned(trials: Trials, run: Run, size: float) -> Run:
    """Merge components for as long as that raises the bound. EM alone takes thousands of steps to empty one."""
    trials.climb([run], constants.LONG_RUN)
    while run.moments is not None and (moves := _mergers_of_surplus(run.best, run.moments.weights[0], size)):
        plans = [together] if len(together := disjoint(moves)) > 1 else []
        plans += [[move] for move in moves[: constants.MOST_MOVES - len(plans)]]
        merged = np.concatenate([_merged(run.moments, plan).table for plan in plans])
        rivals = new_runs(trials.steps.start(Moments(run.best.shape, merged)), trials.steps)
        trials.climb(rivals, constants.SHORT_RUN)
        rival = max(rivals, key=lambda each: each.bounds[-1])
        trials.climb([rival], 2 * constants.LONG_RUN)
        if not rival.bounds[-1] > run.bounds[-1] + 1 / size:
            break
        run = rival
    return run


def _mergers_of_surplus(model: Parameters, shares: np.ndarray, size: float) -> list[Move]:
    """Each component that has rows and its partner, unless their means plainly lie apart. The closest come first."""
    if len(live := np.flatnonzero(shares * size > 0.5)) < 2:
        return []
    shape = replace(model.shape, n_components=len(live))
    covariances = model.covariances[0, slice(None) if shape.is_shared else live]
    mergers = Mergers(assemble(shape, shares[live], model.means[:, live], covariances))
    is_close = size * mergers.losses_between_means < shape.n_features + np.log(size)  # a mean gains this by chance
    order = np.argsort(mergers.losses, kind="stable")
    pairs = (sorted(live[[k, mergers.partners[k]]].tolist()) for k in order[is_close[order]])
    return [Move(0.0, freed, kept, kept, np.arange(0)) for kept, freed in dict.fromkeys(map(tuple, pairs))]


def _merged(moments: Moments, moves: list[Move]) -> Moments:
    """The moments after each freed component's rows have gone to its partner."""
    freed, partners = [move.freed for move in moves], [move.partner for move in moves]
    shares, order = moments.weights[0], np.arange(moments.shape.n_components)
    order[partners] = freed
    staying, leaving = moments.scaled(1 - shares[freed].sum()), moments.reordered(order).scaled(shares[freed].sum())
    staying.weights[0, freed], leaving.weights[0] = 0.0, np.where(order != np.arange(len(order)), shares[order], 0.0)
    for part in staying, leaving:
        part.weights[:] /= part.weights.sum()
    return staying + leaving
