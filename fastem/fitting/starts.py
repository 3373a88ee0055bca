"""Varied first assignments of a sample's rows, as moments."""

from collections import Counter
from collections.abc import Callable
from itertools import cycle, islice
from typing import Any

import numpy as np

from ..kernels.compiler import LONG_CALL_BYTES, interruptibly, lazy
from ..kernels.plan import Task
from ..kernels.seeding import choose_seeds
from ..model.covariance import from_diagonal
from ..model.moments import Moments
from ..model.parameters import Parameters, assemble
from .problem import Problem
from .sampling import Sample

INIT_PARAMS = ("kmeans", "k-means++", "random", "random_from_data")
# A start is a way to place the components, and the metric that says which is nearest to a row.
_VARIED = [
    ("kmeans", "standard"),
    ("kmeans", "half-white"),
    ("kmeans", "white"),
    ("kmeans", "peak"),
    ("quantiles", "standard"),
    ("k-means++", "standard"),
    ("random_from_data", "standard"),
    ("k-means++", "half-white"),
    ("quantiles", "white"),
    ("random_from_data", "white"),
    ("k-means++", "peak"),
    ("random_from_data", "peak"),
]
_TAMED = 8.0  # spreads from the centre, beyond which a row is no more attractive to some starts


def _heedful(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call NumPy so that Ctrl-C is heard, if the last argument is large."""
    return interruptibly(function, *arguments) if arguments[-1].nbytes > 4 * LONG_CALL_BYTES else function(*arguments)


class Starts:
    def __init__(self, problem: Problem, sample: Sample) -> None:
        self.problem, self.sample, self.estep = problem, sample, problem.estep(sample)
        self.shape, self.generator, self.survey = problem.shape, problem.generator, problem.survey
        self.shares = sample.weights / sample.weights.sum()
        self.standard = np.ascontiguousarray(((sample.values - self.survey.centre) / self.survey.spread).T)
        self._views: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def make(self, count: int, init_params: str | None, lloyd_steps: int, n_made: int = 0) -> Moments:
        """`count` starts of the named kind, or of the varied kinds that follow the `n_made` so far."""
        kinds = Counter(
            islice(cycle(_VARIED if init_params is None else [(init_params, "standard")]), n_made, n_made + count)
        )
        seeds, metrics, labels, n_refined = [], [], [], 0
        for (kind, metric), n in sorted(kinds.items(), key=lambda item: item[0][0] != "kmeans"):
            columns, covariance = self._view(metric)
            if kind == "random":
                labels.append(self.generator.integers(self.shape.n_components, size=(n, len(self.sample))))
            elif kind == "quantiles":
                labels.append(self._quantile_labels(columns, n))
            else:
                # A sample holds extra rare rows at a low weight, where only unweighted seeding would start a component.
                is_even = kind == "k-means++" and init_params is None and not self.sample.is_whole
                shares = np.full_like(self.shares, 1 / len(self.sample)) if is_even else self.shares
                seeds.append(
                    self._random_seeds(n) if kind == "random_from_data" else self._far_seeds(columns, shares, n)
                )
                metrics += [covariance] * n
                n_refined += n * (kind == "kmeans")
        parts = []
        if seeds:
            means = self.sample.values[np.concatenate(seeds)]
            parts.append(
                self.nearest(np.where(means == means, means, self.survey.centre), metrics, n_refined, lloyd_steps)
            )
        if labels:
            given = np.concatenate(labels)
            parts.append(self.estep.moments(self.problem.broad_models(len(given)), Task.MOMENTS_OF_LABELS, given))
        return Moments(self.shape, np.concatenate([part.table for part in parts]))

    def nearest(
        self, means: np.ndarray, metrics: list[np.ndarray] | None = None, n_refined: int = 0, steps: int = 0
    ) -> Moments:
        """Give each row to its nearest mean, after Lloyd's steps for the first `n_refined` models."""
        covariances = np.array(metrics or [self._view("standard")[1]])[:, None]
        models = assemble(self.shape, 1 / self.shape.n_components, means, covariances, self.survey.floor**2)
        refined: Parameters = models[:n_refined]
        for _ in range(steps if n_refined else 0):
            moved = self.estep.moments(refined, Task.HARD_MOMENTS).means
            if (abs(moved - refined.means) <= 1e-3 * self.survey.peak).all():
                break
            refined.means[:] = moved
        return self.estep.moments(models, Task.HARD_MOMENTS)

    def _view(self, metric: str) -> tuple[np.ndarray, np.ndarray]:
        """The sample's columns in a metric, and the covariance that measures the same distances."""
        if metric not in self._views:
            spread = self.survey.spread
            if "white" in metric and self._axes is not None:
                variances, axes = self._axes
                variances = variances ** (1.0 if metric == "white" else 0.5)
                columns = _heedful(np.einsum, "ji,jn->in", axes / np.sqrt(variances), self._tamed)
                covariance = _heedful(np.einsum, "ik,jk->ij", axes * variances, axes) * spread * spread[:, None]
            else:
                width = (
                    spread
                    if metric == "standard"
                    else self.survey.peak
                    if metric == "peak"
                    else np.sqrt(spread * self.survey.peak)
                )
                if self.shape.is_pooled and metric != "peak":
                    width = np.full_like(spread, spread.max())
                columns = (self.standard if metric == "standard" else self._tamed) * (spread / width)[:, None]
                covariance = from_diagonal(self.shape, width**2)
            self._views[metric] = np.ascontiguousarray(np.clip(columns, -1e100, 1e100)), covariance
        return self._views[metric]

    @lazy
    def _tamed(self) -> np.ndarray:
        return np.nan_to_num(np.clip(self.standard, -_TAMED, _TAMED))

    @lazy
    def _axes(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The principal variances and axes of the standardised sample, if the model can use them."""
        if not self.shape.is_matrix or len(self.sample) < 4 * self.shape.n_features:
            return None
        centred = self._tamed - (self._tamed * self.shares).sum(axis=1, keepdims=True)
        variances, axes = _heedful(np.linalg.eigh, _heedful(np.einsum, "in,jn->ij", centred * self.shares, centred))
        return np.maximum(variances, 1e-4), axes

    def _far_seeds(self, columns: np.ndarray, shares: np.ndarray, count: int) -> np.ndarray:
        k = self.shape.n_components
        seeds, work = np.empty((count, k), np.int64), np.tile(shares, (4, 1))
        choose_seeds.run(columns, self.generator.random((count * k, 2 + int(np.log(k)))), work, seeds)
        return seeds

    def _random_seeds(self, count: int) -> np.ndarray:
        k, n = self.shape.n_components, len(self.sample)
        waits = self.generator.exponential(size=(count, n)) / self.shares
        return np.argpartition(waits, min(k, n) - 1, axis=1)[:, np.arange(k) % n]

    def _quantile_labels(self, columns: np.ndarray, count: int) -> np.ndarray:
        """Slices along random directions: equal ones for the first start, uneven for the rest."""
        k, columns = self.shape.n_components, np.nan_to_num(columns)
        labels = np.empty((count, len(self.sample)), np.int64)
        for m in range(count):
            mixture = self.generator.normal(size=columns.shape[1])  # of rows, so that the axes' signs do not matter
            along = np.einsum("j,jn->n", np.einsum("jn,n->j", columns, mixture), columns)
            order = np.argsort(along, kind="stable")
            sizes = self.generator.dirichlet(np.full(k, 3.0)) if m else np.full(k, 1 / k)
            middles = np.cumsum(self.shares[order]) - self.shares[order] / 2
            labels[m, order] = np.searchsorted(np.cumsum(sizes)[:-1] + 1e-9, middles)
        return labels
