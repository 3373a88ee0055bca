"""Varied first assignments of a sample's rows, as moments."""

from collections import Counter
from itertools import cycle, islice

import numpy as np

from ...core.lazy import lazy
from ...core.tasks import Task
from ...model.batch import Batch
from ...model.matrices import from_diagonal
from ...model.moments import BatchMoments
from ...model.parameters import Parameters, factored
from ...routines.seeding import choose_seeds
from ...runtime.interrupts import interruptibly
from .. import constants
from ..shrinkage import rows_enough
from .directions import least_gaussian_axis, principal_axes
from .trials import Trials

INIT_PARAMS = ("kmeans", "k-means++", "random", "random_from_data")
# A start is a way to place the components, and the metric that says which is nearest to a row.
VARIED = [
    ("kmeans", "standard"),
    ("kmeans", "extent"),
    ("kmeans", "layers"),
    ("kmeans", "white"),
    ("kmeans", "peak"),
    ("k-means++", "standard"),
    ("random_from_data", "standard"),
    ("random_from_data", "white"),
    ("k-means++", "peak"),
    ("random_from_data", "peak"),
]
_MOST_LLOYD_STEPS = 300
_SETTLED = 1e-4  # k-means stops when a step gains less than this share of the inertia


def varied(count: int, n_made: int = 0, kinds: list[tuple[str, str]] = VARIED) -> list[tuple[str, str]]:
    """The next few kinds of start."""
    return list(islice(cycle(kinds), n_made, n_made + count))


class Starts:
    """Makes starts on the sample of some trials."""

    def __init__(self, trials: Trials) -> None:
        assert trials.sample is not None
        self.trials, self.sample, problem = trials, trials.sample, trials.problem
        self.shape, self.generator, self.scales = problem.shape, problem.generator, problem.scales
        self.shares = self.sample.weights / self.sample.weights.sum()
        self.standard = np.ascontiguousarray(((self.sample.values - self.scales.centre) / self.scales.spread).T)

    def make(self, kinds: list[tuple[str, str]], runs_kmeans: bool = True) -> BatchMoments:
        """One start of each listed kind, in no particular order. A race needs no k-means, since EM does its work."""
        if kinds[0][0] == "random":
            labels = self.generator.integers(self.shape.n_components, size=(len(kinds), len(self.sample)))
            return self.trials.moments_of(labels)
        kinds = sorted(kinds, key=lambda kind: kind[0] != "kmeans")
        models = self.seeds(kinds)
        if runs_kmeans:
            self._lloyd(models[: sum(way == "kmeans" for way, _ in kinds)])
        return self.trials.estep.moments(models, Task.HARD_MOMENTS)

    def seeds(self, kinds: list[tuple[str, str]]) -> Parameters:
        """Models whose most probable component is the nearest seed. Like kinds come together."""
        views, rows, metrics = {name: self._view(name) for name in {metric for _, metric in kinds}}, [], []
        for (way, metric), count in Counter(kinds).items():
            columns, covariance = views[metric]
            rows.append(
                self._random_seeds(count) if way == "random_from_data" else self._far_seeds(columns, way, count)
            )
            metrics += [covariance] * count
        means = self.sample.values[np.concatenate(rows)]
        return self._in_metrics(np.where(means == means, means, self.scales.centre), np.array(metrics))

    def best_kmeans(self, models: Parameters) -> Parameters:
        """Run k-means from each of these models, which share a metric, and keep the one with the least inertia."""
        self._lloyd(models)
        return models[int(self.trials.estep.totals(models, Task.HARD_SCORE)[0].argmax())]

    def _lloyd(self, models: Parameters) -> None:
        moving = np.arange(len(models))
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
        """Give each row to the nearest of these K means."""
        models = self._in_metrics(means[None], self._view("standard")[1][None])
        return self.trials.estep.moments(models, Task.HARD_MOMENTS)

    def _in_metrics(self, means: np.ndarray, metrics: np.ndarray) -> Parameters:
        return factored(
            Batch.from_values(self.shape, 1 / self.shape.n_components, means, metrics[:, None]).constrained()
        )

    def _view(self, metric: str) -> tuple[np.ndarray, np.ndarray]:
        """The sample's columns in a metric, and the covariance that measures the same distances."""
        spread = self.scales.spread
        if metric in ("white", "layers") and self._axes is not None:
            variances, axes = self._axes
            whitener = axes / np.sqrt(variances)
            covariance = interruptibly(np.einsum, "ik,jk->ij", axes * variances, axes)
            if metric == "layers":  # every other direction is made too long to matter
                whitener = least_gaussian_axis(self._tamed, self.shares)[:, None]
                across = np.einsum("ij,j->i", covariance, whitener[:, 0])
                covariance -= 0.999 * np.outer(across, across) / ((across * whitener[:, 0]).sum() + 1e-300)
            return interruptibly(np.einsum, "ji,jn->in", whitener, self._tamed), covariance * spread * spread[:, None]
        width = {"extent": self.scales.extent, "peak": self.scales.peak}.get(metric, spread)
        if metric == "raw" or (self.shape.is_isotropic and metric != "peak"):
            width = np.full_like(spread, spread.max())
        columns = (self.standard if metric in ("standard", "raw") else self._tamed) * (spread / width)[:, None]
        return np.clip(columns, -1e100, 1e100), from_diagonal(self.shape, np.minimum(width, 1e153) ** 2)

    @lazy
    def _tamed(self) -> np.ndarray:
        return np.nan_to_num(np.clip(self.standard, -constants.FARTHEST_SEED, constants.FARTHEST_SEED))

    @lazy
    def _axes(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The principal variances and axes of the standardised sample, if the model can use them."""
        if not self.shape.is_matrix or len(self.sample) < rows_enough(self.shape):
            return None
        centred = self._tamed - (self._tamed * self.shares).sum(axis=1, keepdims=True)
        variances, axes = principal_axes(centred, self.shares)
        return np.maximum(variances, 1e-8), axes

    def _far_seeds(self, columns: np.ndarray, way: str, count: int) -> np.ndarray:
        """By greedy k-means++ (Arthur and Vassilvitskii)."""
        k, n = self.shape.n_components, len(self.sample)
        # A sample holds extra rare rows at a low weight, where only unweighted seeding would start a component.
        shares = np.full(n, 1 / n) if way == "k-means++" and not self.sample.is_whole else self.shares
        seeds, uniforms = np.empty((count, k), np.int64), self.generator.random((count * k, 2 + int(np.log(k))))
        choose_seeds.run(np.ascontiguousarray(columns), uniforms, np.tile(shares, (2 + uniforms.shape[1], 1)), seeds)
        return seeds

    def _random_seeds(self, count: int) -> np.ndarray:
        k, n = self.shape.n_components, len(self.sample)
        waits = self.generator.exponential(size=(count, n)) / self.shares
        return np.argpartition(waits, min(k, n) - 1, axis=1)[:, np.arange(k) % n]
