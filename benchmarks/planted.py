"""Families of problems with known clusters. A seed draws a problem's sizes and shapes as well as its rows."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

import fastem

LEAST_OVERLAP = 0.75  # of each planted cluster with its component, as intersection over union
JUNK = -1  # the label of rows that are fitted, but not judged


@dataclass
class Planted:
    X: np.ndarray
    labels: np.ndarray
    kind: str | None = "full"  # `select` tries all four for None
    call: str = "fit"  # or "select", or "bayesian"
    n_spare: int = 0  # components beyond the planted ones
    weights: np.ndarray | None = None

    def fitted(self, seed):
        k = self.labels.max() + 1 + self.n_spare
        if self.call == "select":
            return fastem.select(self.X, range(1, k + 5), self.kind, random_state=seed).best_
        estimator = fastem.GaussianMixture if self.call == "fit" else fastem.BayesianGaussianMixture
        return estimator(k, covariance_type=self.kind, random_state=seed).fit(self.X, sample_weight=self.weights)

    def is_found_by(self, model):
        is_judged = self.labels != JUNK
        both = np.zeros((self.labels.max() + 1, max(model.n_components, self.labels.max() + 1)))
        np.add.at(both, (self.labels[is_judged], model.predict(self.X)[is_judged]), 1)
        overlaps = both / (both.sum(axis=1, keepdims=True) + both.sum(axis=0) - both)
        return overlaps[linear_sum_assignment(overlaps, maximize=True)].min() >= LEAST_OVERLAP


def _blobs(rng, sizes, d, gap, **fields):
    """Round clusters of slightly different widths, whose nearest two means are `gap` apart."""
    k, labels = len(sizes), np.repeat(np.arange(len(sizes)), sizes)
    means = rng.normal(size=(k, d)) if d > 2 else rng.permutation(k)[:, None] + rng.uniform(0, 0.3, (k, d))
    distances = np.linalg.norm(means[:, None] - means, axis=2)
    means *= gap / distances[distances > 0].min()
    noise = rng.normal(size=(len(labels), d)) * rng.uniform(0.8, 1.2, (k, 1))[labels]
    return Planted(means[labels] + noise, labels, **fields)


def _usual(rng, widths=(1, 2, 4, 8), **fields):
    return _blobs(rng, rng.integers(150, 900, rng.integers(2, 5)), rng.choice(widths), 8, **fields)


def _with_outliers(rng, problem):
    far = problem.X[: rng.choice([1, 2, 8])] + 300 * np.eye(problem.X.shape[1])[0]
    return replace(problem, X=np.r_[problem.X, far], labels=np.r_[problem.labels, [JUNK] * len(far)])


def mixed_units(rng):
    problem = _usual(rng, kind=str(rng.choice(["full", "tied", "diag"])))
    X = np.c_[problem.X, rng.normal(size=len(problem.X))]
    return replace(problem, X=X * 10 ** rng.uniform(-5, 5, X.shape[1]))


def few_rows_for_each_column(rng):
    d = rng.choice([24, 48, 96])
    return _blobs(rng, rng.integers(d // 2, 3 * d, rng.integers(3, 7)), d, 10)


def wide_with_outliers(rng):
    return _with_outliers(rng, _usual(rng, (24, 40), n_spare=1))


def near_a_subspace(rng):
    """Rows of unit length, as embeddings are."""
    problem, d = _blobs(rng, rng.integers(50, 160, rng.integers(6, 12)), 16, 9), rng.choice([96, 160])
    X = problem.X @ np.linalg.qr(rng.normal(size=(d, 16)))[0].T + 0.5 * rng.normal(size=(len(problem.X), d))
    return replace(problem, X=X / np.linalg.norm(X, axis=1, keepdims=True))


def many_in_many_columns(rng):
    problem = _blobs(rng, rng.integers(150, 350, 16), 80, 5, kind="diag")
    return replace(
        problem, X=problem.X + rng.normal(size=problem.X.shape) * (rng.random((16, 80)) < 0.3)[problem.labels]
    )


def correlated_columns(rng):
    """A few long directions that all clusters share."""
    problem = _blobs(rng, [200] * 4, rng.choice([12, 30]), 11, kind=str(rng.choice(["full", "tied"])))
    n, d = problem.X.shape
    return replace(problem, X=problem.X + rng.normal(size=(n, 3)) @ rng.normal(size=(3, d)) * 6 / np.sqrt(d))


def crossing(rng):
    """Long clusters with one centre."""
    k, d = rng.integers(2, 4), rng.choice([3, 6, 12])
    labels = rng.integers(k, size=500 * k)
    X = rng.normal(size=(len(labels), d)) * (1 + 40 * np.eye(d)[labels])
    return Planted(X @ np.linalg.qr(rng.normal(size=(d, d)))[0], labels)


def one_hot_columns(rng):
    problem = _usual(rng, (3, 6), kind=str(rng.choice(["full", "diag"])))
    return replace(problem, X=np.c_[problem.X, np.eye(4)[rng.integers(4, size=len(problem.X))]])


def rare_clusters(rng):
    d, n_rare = rng.choice([3, 6]), rng.integers(2, 6)
    common, rare = _blobs(rng, [25_000] * 2, d, 7), _blobs(rng, [30] * n_rare, d, 50)
    return Planted(np.r_[common.X, rare.X + 200], np.r_[common.labels, rare.labels + 2])


def many_unequal(rng):
    sizes = np.geomspace(50, 2000, rng.choice([12, 24, 40])).astype(int)
    return _blobs(rng, sizes, rng.choice([3, 6]), 7, kind=str(rng.choice(["full", "tied", "diag", "spherical"])))


def narrow_peak(rng):
    d, n = rng.integers(2, 4), rng.choice([4000, 20_000])
    peak = rng.uniform(-0.7, 0.7, d) + 0.015 * rng.normal(size=(n // 20, d))
    return Planted(np.r_[rng.normal(size=(n, d)), peak], np.repeat([0, 1], [n, n // 20]))


def parallel_layers(rng):
    k, d = rng.integers(2, 5), rng.choice([2, 6, 14])
    labels = rng.integers(k, size=1200 * k)
    X = np.c_[7 * labels + rng.normal(size=len(labels)), 40 * rng.normal(size=(len(labels), d - 1))]
    return Planted(X @ np.linalg.qr(rng.normal(size=(d, d)))[0], labels, str(rng.choice(["full", "tied"])))


def clipped(rng):
    labels = (rng.random(rng.choice([800, 8000])) < rng.uniform(0.15, 0.4)).astype(int)
    return Planted(np.maximum(rng.uniform(0.2, 1.2) + 8 * labels + rng.normal(size=len(labels)), 0)[:, None], labels)


def integers_and_rare_flags(rng):
    problem = _usual(rng, (8, 20), kind=str(rng.choice(["full", "diag"])))
    flags = rng.random((len(problem.X), 12)) < rng.uniform(0.003, 0.04, 12)
    return replace(problem, X=np.c_[(3 * problem.X).round(), flags])


def skewed_weights(rng):
    problem = _blobs(rng, rng.integers(2000, 6000, 3), 4, 8)
    return replace(problem, weights=rng.lognormal(0, 2, len(problem.X)))


def select_with_outliers(rng):
    return _with_outliers(rng, _usual(rng, (1, 2, 3), call="select"))


def select_with_a_point_mass(rng):
    problem = _usual(rng, (2, 3), call="select")
    return replace(problem, X=np.c_[problem.X, (problem.labels > 0) * rng.normal(40, 6, len(problem.X))])


def select_on_few_rows(rng):
    return _blobs(rng, [8] * rng.integers(2, 4), rng.choice([4, 10]), 25, kind=None, call="select")


def bayesian_surplus(rng):
    return _usual(rng, (1, 3, 30), call="bayesian", n_spare=4)


FAMILIES = {
    family.__name__: family
    for family in (
        mixed_units,
        few_rows_for_each_column,
        wide_with_outliers,
        near_a_subspace,
        many_in_many_columns,
        correlated_columns,
        crossing,
        one_hot_columns,
        rare_clusters,
        many_unequal,
        narrow_peak,
        parallel_layers,
        clipped,
        integers_and_rare_flags,
        skewed_weights,
        select_with_outliers,
        select_with_a_point_mass,
        select_on_few_rows,
        bayesian_surplus,
    )
}


def wrong_seeds(name, seeds):
    """The seeds on which a default fit misses a planted cluster."""
    problems = ((seed, FAMILIES[name](np.random.default_rng([seed, *name.encode()]))) for seed in seeds)
    with warnings.catch_warnings(action="ignore", category=fastem.DegenerateWarning):
        return [seed for seed, problem in problems if not problem.is_found_by(problem.fitted(seed))]
