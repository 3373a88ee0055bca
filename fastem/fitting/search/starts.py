"""Varied first assignments of a sample's rows, as moments."""

import math

import numpy as np

from ...core.lazy import lazy
from ...core.padding import ranks_within
from ...core.tasks import Task
from ...model.batch import Batch
from ...model.matrices import from_diagonal, outer
from ...model.moments import BatchMoments
from ...model.parameters import Parameters, factored
from ...routines.seeding import choose_seeds
from ...runtime.interrupts import interruptibly
from ...runtime.sharing import pieces, shared
from .. import constants
from ..runs import leaders
from ..shrinkage import rows_enough
from .directions import centred, least_gaussian_axis, principal_axes
from .trials import Trials

INIT_PARAMS = ("kmeans", "k-means++", "random", "random_from_data")
# A start is a way to place the components, and the metric that says which is nearest to a row.
VARIED = [
    ("kmeans", "standard"),
    ("directions", "extent"),
    ("kmeans", "peak"),
    ("kmeans", "layers"),
    ("kmeans", "white"),
    ("k-means++", "standard"),
    ("random_from_data", "standard"),
    ("random_from_data", "white"),
    ("k-means++", "peak"),
    ("random_from_data", "peak"),
]
Kinds = list[tuple[str, str]]
_SEEDING_ROWS = 12  # for each component
_MOST_LLOYD_STEPS = 300
_SETTLED = 1e-4  # k-means stops when a step gains less than this share of the inertia


class Starts:
    """Makes starts on the sample of some trials, for some of its groups.

    Starts are numbered. A start's number says which of the kinds it is, in turn, and which random numbers it has.
    """

    def __init__(self, trials: Trials, groups: np.ndarray) -> None:
        assert trials.sample is not None
        self.trials, self.sample, self.problem, self.groups = trials, trials.sample, trials.problem, groups
        self.shape, self.scales = self.problem.shape, self.problem.scales[groups]
        self.values, self.shares = self.sample.by_group(self.sample.values), self.sample.shares[groups]
        # Seeding costs K times the rows, so many components choose among only some, in no regular steps.
        self._rows: np.ndarray | None = None
        n_rows, most = self.shares.shape[1], max(_SEEDING_ROWS * self.shape.n_components, 2 * constants.SMALL_SAMPLE)
        if n_rows >= 2 * most:
            self._rows = np.flatnonzero(self.problem.draws_from(1 << 100).random(n_rows) * n_rows < most)
            self.shares = self.shares[:, self._rows] / self.shares[:, self._rows].sum(axis=1, keepdims=True)

    def make(
        self, kinds: Kinds, first: np.ndarray | int, counts: np.ndarray | int, runs_kmeans: bool = True
    ) -> BatchMoments:
        """For each group, `counts` starts from number `first` on. A race needs no k-means, since EM does its work."""
        owners, numbers = self._numbered(first, counts)
        if kinds[0][0] == "random":
            return self.trials.moments_of(self._random_labels(numbers), self.groups[owners])
        models = self.seeds(kinds, first, counts)
        if runs_kmeans:
            is_kmeans = np.array([way in ("kmeans", "directions") for way, _ in kinds])
            self._lloyd(models, np.flatnonzero(is_kmeans[numbers % len(kinds)]))
        return self.trials.estep.moments(models, Task.HARD_MOMENTS)

    def _random_labels(self, numbers: np.ndarray) -> np.ndarray:
        distinct, places = np.unique(numbers, return_inverse=True)
        draws = (self.problem.draws_from((number + 1) << 64) for number in distinct.tolist())
        uniforms = np.array([each.random(self.values.shape[1]) for each in draws])
        return (uniforms * self.shape.n_components).astype(int)[places]

    def _numbered(self, first: np.ndarray | int, counts: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
        """For each start, the position of its group among these, and its number."""
        owners = np.arange(len(self.groups)).repeat(counts)
        return owners, ranks_within(owners) + (first if isinstance(first, int) else first[owners])

    def seeds(self, kinds: Kinds, first: np.ndarray | int, counts: np.ndarray | int) -> Parameters:
        """Models whose most probable component is the nearest seed."""
        (owners, numbers), k = self._numbered(first, counts), self.shape.n_components
        least, most = int(numbers.min()), int(numbers.max())
        ways, metrics = zip(*(kinds[number % len(kinds)] for number in range(least, most + 1)), strict=True)
        names, turns = list(dict.fromkeys(metrics)), numbers - least
        columns, covariances = (np.concatenate(parts) for parts in zip(*map(self._view, names), strict=True))
        views = np.array([names.index(metric) for metric in metrics])[turns] * len(self.groups) + owners
        way, weights = np.array(ways)[turns], self.shares[owners]
        if "k-means++" in ways and not self.sample.is_whole:
            # A sample holds extra rare rows at a low weight, where only unweighted seeding would start a component.
            weights = np.where((way == "k-means++")[:, None], weights > 0, weights)
        n_trials = 2 + int(math.log(k))
        uniforms = self.problem.uniforms(least, len(ways), k * n_trials)[turns]
        rows = _far_seeds(columns, views, weights, np.where(way == "random_from_data", 1, n_trials), uniforms, k)
        rows = rows if self._rows is None else self._rows[rows]
        groups = self.groups[owners]
        means = self.values[groups[:, None], rows]
        means = np.where(means == means, means, centres := self.problem.scales.centre[groups])
        if (pull := constants.SEED_COLUMNS / self.shape.n_features) < 1:
            # In many columns, the seed that happens to be nearest the centre would take most of the rows.
            means = np.where((way == "directions")[:, None, None], centres + pull * (means - centres), means)
        return self._in_metrics(means, covariances[views], groups)

    def best_kmeans(self, models: Parameters) -> Parameters:
        """Run k-means from each of these models, which share a metric, and keep each group's with the least inertia."""
        self._lloyd(models, np.arange(len(models)))
        total, weight = self.trials.estep.totals(models, Task.HARD_SCORE)
        return models[leaders(models.groups, np.nan_to_num(total / weight, nan=-np.inf), 1)]

    def _lloyd(self, models: Parameters, moving: np.ndarray) -> None:
        for _ in range(_MOST_LLOYD_STEPS):
            if not moving.size:
                break
            before = models[moving]
            after = self.trials.estep.moments(before, Task.HARD_MOMENTS)
            models.means[moving] = after.means
            units = after.weights[..., None] / before.variances
            shift, inertia = (after.means - before.means) ** 2 * units, after.variances * units
            moving = moving[shift.sum(axis=(1, 2)) > _SETTLED * inertia.sum(axis=(1, 2))]

    def nearest(self, means: np.ndarray) -> BatchMoments:
        """Give each row to the nearest of these K means, which may differ by group."""
        metrics = from_diagonal(self.shape, self._widths("standard") ** 2)
        models = self._in_metrics(np.broadcast_to(means, (len(self.groups), *means.shape[-2:])), metrics, self.groups)
        return self.trials.estep.moments(models, Task.HARD_MOMENTS)

    def _in_metrics(self, means: np.ndarray, metrics: np.ndarray, groups: np.ndarray) -> Parameters:
        weight = 1 / self.shape.n_components
        return factored(Batch.from_values(self.shape, weight, means, metrics, groups).averaged())

    def _widths(self, metric: str) -> np.ndarray:
        spread = self.scales.spread
        if metric == "raw" or (self.shape.is_isotropic and metric != "peak"):
            return spread.max(axis=2, keepdims=True).repeat(self.shape.n_features, axis=2)
        return np.minimum({"extent": self.scales.extent, "peak": self.scales.peak}.get(metric, spread), 1e153)

    def _view(self, metric: str) -> tuple[np.ndarray, np.ndarray]:
        """Each group's columns in a metric, and the covariance that measures the same distances."""
        spread = self.scales.spread
        if metric in ("white", "layers") and self.shape.row_length > 1 and self._has_rows.any():
            whitener, covariance = self._whitening
            if metric == "layers":  # every other direction is made too long to matter
                axis = least_gaussian_axis(self._tamed, self.shares) * self._has_rows[:, None]
                across = np.einsum("gij,gj->gi", covariance, axis)
                across /= np.sqrt((across * axis).sum(axis=1, keepdims=True) + 1e-300)
                columns = np.zeros_like(self._tamed)
                columns[:, 0] = np.einsum("gj,gjn->gn", axis, self._tamed)
                covariance = covariance - 0.999 * outer(self.shape, across)
            else:
                columns = interruptibly(np.einsum, "gji,gjn->gin", whitener.astype(np.float32), self._tamed)
            columns[~self._has_rows] = self._tamed[~self._has_rows]
            return columns, covariance[:, None] * outer(self.shape, spread)
        widths = self._widths(metric)
        stretch = (spread / widths).swapaxes(1, 2)
        columns = self._standard if metric in ("standard", "raw") else self._tamed
        return columns * (stretch / stretch.max(axis=1, keepdims=True)).astype(np.float32), from_diagonal(
            self.shape, widths**2
        )

    @lazy
    def _standard(self) -> np.ndarray:
        """Groups x D x rows."""
        values = self.values if len(self.values) == len(self.groups) else self.values[self.groups]
        values = values if self._rows is None else values[:, self._rows]
        standard = ((values - self.scales.centre) / self.scales.spread).swapaxes(1, 2).astype(np.float32, order="C")
        return standard.clip(-1e15, 1e15, out=standard)

    @lazy
    def _tamed(self) -> np.ndarray:
        tamed = self._standard.clip(-constants.FARTHEST_SEED, constants.FARTHEST_SEED)
        tamed[np.isnan(tamed)] = 0.0
        return tamed

    @lazy
    def _has_rows(self) -> np.ndarray:
        return self.sample.sizes[self.groups] >= rows_enough(self.shape.row_length)

    @lazy
    def _whitening(self) -> tuple[np.ndarray, np.ndarray]:
        """A whitener and the covariance of each group's standardised rows, or the identity if those are too few."""
        variances, axes = principal_axes(centred(self._tamed, self.shares), self.shares)
        roots = np.where(self._has_rows[:, None], np.sqrt(np.maximum(variances, 1e-8)), 1.0)[:, None]
        return axes / roots, interruptibly(np.einsum, "gik,gjk->gij", axes * roots, axes * roots)


def _far_seeds(
    columns: np.ndarray, views: np.ndarray, weights: np.ndarray, n_trials: np.ndarray, uniforms: np.ndarray, k: int
) -> np.ndarray:
    """K row numbers for each start. `columns` is views x D x rows."""
    (n_views, d, n), seeds = columns.shape, np.empty((len(views), k), np.int64)
    weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)

    def choose(some: slice) -> None:
        work, sets = np.empty((1 + uniforms.shape[1] // k, n), np.float32), columns.reshape(n_views, -1)
        choose_seeds.run(sets, views[some], weights[some], n_trials[some], uniforms[some], work, seeds[some])

    shared(choose, pieces(len(views), 0.2 * uniforms.shape[1] * n * (d + 3)))
    return seeds
