"""A whole Bayesian fit: find the clusters as any fit does, empty the surplus components, and run on all rows."""

from dataclasses import replace

import numpy as np

from ..model.covariance import outer
from ..model.moments import Moments
from ..model.parameters import assemble
from . import constants
from .climbing import Run, new_runs
from .fit import Fit, Outcome, Watch
from .search.mergers import Mergers
from .search.splits import entropy
from .steps import GuidedSteps
from .trials import Trials
from .variational import GuidedVariationalSteps, VariationalSteps


class VariationalFit(Fit):
    """The bound does not choose the start: in many columns it would merge plain clusters, to save their parameters."""

    steps: VariationalSteps

    @property
    def _is_sure_to_be_tailored(self) -> bool:
        return False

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
        size = 0.0 if run.moments is None else self.problem.size(run.moments)
        return Outcome(model, self.problem.regulariser, bounds, run.converged, run.moments, size, none)


def _pruned(trials: Trials, run: Run, size: float) -> Run:
    """Merge components for as long as that raises the bound. EM alone takes thousands of steps to empty one."""
    trials.climb([run], constants.LONG_RUN)
    while run.moments is not None and (pairs := _surplus_pairs(run, size)):
        apart: list[tuple[int, int]] = []
        for pair in pairs:
            if not set(pair) & set(np.ravel(apart)):
                apart.append(pair)
        plans = [[pair] for pair in pairs[: constants.MOST_MOVES]]
        if len(apart) > 1:
            plans = [apart, *plans[:-1]]
        merged = np.concatenate([_merged(run.moments, plan).table for plan in plans])
        rivals = new_runs(trials.steps.start(Moments(run.best.shape, merged)), trials.steps)
        trials.climb(rivals, constants.SHORT_RUN)
        rival = max(rivals, key=lambda each: each.bounds[-1])
        trials.climb([rival], 2 * constants.LONG_RUN)
        if not rival.bounds[-1] > run.bounds[-1] + 1 / size:
            break
        run = rival
    return run


def _surplus_pairs(run: Run, size: float) -> list[tuple[int, int]]:
    """Each component that has rows and its partner, unless their means plainly lie apart. The closest come first."""
    assert run.moments is not None
    shape, shares = run.best.shape, run.moments.weights[0]
    if len(live := np.flatnonzero(shares * size > 0.5)) < 2:
        return []
    covariances = np.broadcast_to(run.best.covariances[0], (shape.n_components, *shape.covariance_shape[1:]))[live]
    shape, shares, means = (
        replace(shape, n_components=len(live), is_shared=False),
        shares[live],
        run.best.means[0, live],
    )
    mergers = Mergers(assemble(shape, shares, means[None], covariances))
    partners, both = mergers.partners, shares + shares[mergers.partners]
    own = shares / both
    pooled = own[:, None, None] * covariances + (1 - own)[:, None, None] * covariances[partners]
    whiteners, apart = assemble(shape, both, means[None], pooled).whiteners[0], (means - means[partners])[..., None]
    distances = ((np.einsum("kij,kjo->kio", whiteners, apart) if shape.is_matrix else whiteners * apart) ** 2).sum(
        (1, 2)
    )
    # What the rows lose along the line between the means, against what one more mean gains by chance.
    losses = size * both * (0.5 * np.log1p(own * (1 - own) * distances) - entropy(own))
    order = [k for k in np.argsort(mergers.losses, kind="stable") if losses[k] < shape.n_features + np.log(size)]
    return list(dict.fromkeys((int(live[max(k, partners[k])]), int(live[min(k, partners[k])])) for k in order))


def _merged(moments: Moments, pairs: list[tuple[int, int]]) -> Moments:
    """The rows of the first component of each pair go to the second."""
    shape, merged = moments.shape, moments.scaled(1.0)
    shares, means, covariances = merged.weights[0], merged.means[0], merged.covariances[0]
    for freed, kept in pairs:
        both, apart = shares[freed] + shares[kept], means[freed] - means[kept]
        part = shares[freed] / both
        between = outer(shape, apart) * part * (1 - part)
        if shape.is_shared:
            covariances[0] += both * between
        else:
            covariances[kept] += part * (covariances[freed] - covariances[kept]) + between
        means[kept] += part * apart
        shares[freed], shares[kept] = 0.0, both
    return merged
