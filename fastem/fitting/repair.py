"""Moves out of the usual local optimum: free a component by merging it, and use it to split another."""

from dataclasses import replace

import numpy as np

from ..kernels.plan import Task
from ..model.covariance import outer
from ..model.parameters import Parameters, assemble
from .collapse import Flaws, rows_needed
from .problem import Problem
from .sampling import Sample

# Two components are twins, and the fit may be on a saddle, when merging them loses less than this per row.
_TWINS = 0.03


def _entropy(share: np.ndarray) -> np.ndarray:
    return np.nan_to_num(-share * np.log(share) - (1 - share) * np.log1p(-share))


class Mergers:
    """Each component's best partner, and the log-likelihood per row of the data that their merger loses."""

    def __init__(self, model: Parameters) -> None:
        shape = replace(model.shape, is_shared=False, is_pooled=False)
        weights, means = model.weights[0] + 1e-300, model.means[0]
        variances = np.broadcast_to(model.variances[0], means.shape)
        own = np.broadcast_to(np.log(model.pivots[0]).sum(axis=1), weights.shape)
        self.partners = np.array([self._partner(k, weights, means, variances) for k in range(len(weights))])
        both = weights + weights[self.partners]
        share, covariances = weights / both, np.broadcast_to(model.covariances[0], shape.covariance_shape)
        between = outer(shape, (means - means[self.partners]) * np.sqrt(share * (1 - share))[:, None])
        mixed = share[:, None, None] * covariances + (1 - share)[:, None, None] * covariances[self.partners] + between
        merged = np.log(assemble(shape, both, means[None], mixed).pivots[0]).sum(axis=1)
        widening = 0.5 * (merged - share * own - (1 - share) * own[self.partners])
        self.are_twins = widening < _TWINS * 4 * share * (1 - share)
        # Overlap is free to a mixture, so only a widening beyond what overlap explains is a sure loss.
        self.losses = both * np.maximum(widening - 0.7 * _entropy(share), 0.05 * widening)

    @staticmethod
    def _partner(k: int, weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> int:
        share = (weights[k] / (weights[k] + weights))[:, None]
        mixed = share * variances[k] + (1 - share) * (variances + share * (means - means[k]) ** 2)
        widening = (share * np.log(mixed / variances[k]) + (1 - share) * np.log(mixed / variances)).sum(axis=1)
        losses = np.nan_to_num((weights[k] + weights) * widening, nan=1e300)
        losses[k] = np.inf
        return int(losses.argmin())


def _best_cut(points: np.ndarray, weights: np.ndarray, fewest: int) -> tuple[float, np.ndarray]:
    """The gain from cutting these rows in two across their longest axis, and the rows on one side."""
    if len(points) < 2 * fewest:
        return -np.inf, np.zeros(len(points), bool)
    points = points - np.einsum("n,nj->j", weights, points) / weights.sum()
    along = np.einsum("nj,j->n", points, points[np.einsum("nj,nj->n", points, points).argmax()])
    for _ in range(4):
        along = np.einsum("nj,j->n", points, np.einsum("n,nj->j", along * weights / abs(along).max(), points))
    order = np.argsort(along)
    values = along[order] / abs(along).max()
    below = np.cumsum(weights[order] * [np.ones(len(values)), values, values**2], axis=1)
    total = below[:, -1]
    variance = total[2] / total[0]
    # Cuts are tried at even steps, and ever closer towards both ends, where a small cluster would lie.
    ends = np.geomspace(fewest, len(values) / 2, 24).astype(int)
    cuts = np.r_[ends, np.linspace(fewest, len(values) - fewest, 24).astype(int), len(values) - ends]
    cuts = np.r_[cuts, np.clip(np.diff(values).argmax() + 1, fewest, len(values) - fewest)]
    below = below[:, cuts - 1]
    gains = 0.5 * total[0] * np.log(1.001 * variance)
    for weight, first, second in (below, total[:, None] - below):
        gains = gains - 0.5 * weight * np.log(second / weight - (first / weight) ** 2 + 1e-3 * variance)
    # Cutting a true Gaussian loses about 0.27 of the entropy, which a mixture would not.
    gains = gains - 0.73 * total[0] * _entropy(below[0] / total[0])
    gains[~(gains > -np.inf) | (values[cuts - 1] == values[-1])] = -np.inf
    best = int(np.round(gains / total[0], 9).argmax())
    return float(gains[best]), along > along[order[cuts[best] - 1]]


def faults(model: Parameters, flaws: Flaws, mergers: Mergers) -> np.ndarray:
    """The components that do no honest work. A flaw that all share is the data's."""
    thin = flaws.thin[0] & ~flaws.thin[0].all(axis=0)
    return flaws.starved[0] | thin.any(axis=1) | mergers.are_twins


def repairs(
    problem: Problem, sample: Sample, model: Parameters, faulty: np.ndarray, mergers: Mergers, count: int, least: float
) -> Parameters | None:
    """Up to `count` new starts that promise over `least`, the best first. Other components keep their places."""
    estep, k = problem.estep(sample), model.shape.n_components
    labels, shares = estep.per_row(model, Task.LABELS), sample.weights / sample.weights.sum()
    points = np.where(np.isnan(sample.values), model.means[0, labels], sample.values) - problem.survey.centre
    points /= np.sqrt(np.median(model.variances[0], axis=0))
    points, fewest = np.clip(points, -1e50, 1e50), int(rows_needed(model.shape) + 0.5)

    def cut(members: np.ndarray) -> tuple[float, np.ndarray]:
        rows = np.flatnonzero(members)
        gain, side = _best_cut(points[rows], shares[rows], fewest)
        return gain, rows[side]

    cuts = [cut(labels == c) for c in range(k)]
    plans = _plans(np.array([gain for gain, _ in cuts]), mergers, faulty, count, least)
    if not plans:
        return None
    edited, touched = np.tile(labels, (len(plans), 1)), np.zeros((len(plans), k), bool)
    for m, plan in enumerate(plans):
        for freed, split in plan:
            partner = mergers.partners[freed]
            edited[m, labels == freed] = partner
            edited[m, (cut(edited[m] == split) if split == partner else cuts[split])[1]] = freed
            touched[m, [freed, partner, split]] = True
    starts = model[[0] * len(plans)]
    fresh = estep.moments(problem.broad_models(len(plans)), Task.MOMENTS_OF_LABELS, edited)
    fresh_models = problem.regulariser.maximize(fresh)
    starts.weights[touched], starts.means[touched] = fresh.weights[touched], fresh.means[touched]
    starts.weights[:] /= starts.weights.sum(axis=1, keepdims=True)
    replaced = slice(None) if model.shape.is_shared else touched
    starts.covariances[replaced], starts.whiteners[replaced] = (
        fresh_models.covariances[replaced],
        fresh_models.whiteners[replaced],
    )
    return starts


def _plans(
    gains: np.ndarray, mergers: Mergers, faulty: np.ndarray, count: int, least: float
) -> list[list[tuple[int, int]]]:
    """Each plan is a list of (component to free, component to split)."""
    partners, indices = mergers.partners, np.arange(len(gains))
    worth = gains - np.where(faulty, 0.0, mergers.losses)[:, None]
    worth[indices, indices] = -np.inf
    worth[indices, partners] = np.where(faulty, np.maximum(worth[indices, partners], 0.0), -np.inf)
    worth[
        (partners[partners] == indices) & (partners < indices) & (faulty == faulty[partners])
    ] = -np.inf  # a pair counts once
    ranked = np.argsort(-worth, axis=None, kind="stable")[: min((worth > least).sum(), 50 * len(gains))]
    moves = [divmod(int(move), len(gains)) for move in ranked]
    apart: list[tuple[int, int]] = []
    used: set[int] = set()
    for freed, split in moves:
        if used.isdisjoint(involved := {freed, int(partners[freed]), split}):
            apart.append((freed, split))
            used |= involved
    n_sure = sum(worth[move] > 0 or faulty[move[0]] for move in apart)
    plans = [apart[:n] for n in sorted({n_sure, n_sure // 3}, reverse=True) if n > 1]
    singles = dict.fromkeys(apart[: count // 2] + moves[:count])
    return (plans + [[move] for move in singles])[:count]
