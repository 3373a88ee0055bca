"""The data and starts that all benchmarks share."""

import os
import subprocess
import sys
import time
import warnings

import numpy as np

import fastem

# A smoke run only checks that each benchmark works.
IS_SMOKE = bool(os.environ.get("FASTEM_BENCHMARK_SMOKE"))
TYPES = ["full", "tied", "diag", "spherical"]
DTYPES = ["float64", "float32"]
# Covariance type, columns, components, rows.
SHAPES = [
    ("full", 1, 2, 2_000_000),
    ("full", 2, 2, 2_000_000),
    ("full", 3, 8, 1_000_000),
    ("full", 8, 16, 400_000),
    ("full", 32, 16, 100_000),
    ("full", 128, 8, 30_000),
    ("diag", 16, 32, 400_000),
    ("diag", 39, 256, 100_000),
    ("diag", 384, 32, 40_000),
    ("tied", 16, 32, 400_000),
    ("spherical", 16, 32, 400_000),
]
# Those, and the separation: at 1 the clusters overlap heavily, and at 3 to 10 they stand more or less apart.
SMALL_FITS = [
    ("full", 1, 2, 200, 1),
    ("full", 1, 2, 200, 10),
    ("full", 4, 3, 300, 1),
    ("full", 4, 3, 300, 5),
    ("full", 3, 3, 3000, 1),
    ("full", 3, 3, 3000, 5),
]
LARGE_FITS = [
    ("full", 2, 3, 20_000, 2),
    ("diag", 32, 8, 20_000, 2),
    ("full", 24, 6, 40_000, 3),
    ("tied", 16, 8, 50_000, 1),
    ("full", 2, 3, 500_000, 1),
    ("full", 8, 8, 200_000, 1),
    ("full", 8, 8, 200_000, 4),
    ("full", 32, 16, 100_000, 1),
    ("diag", 16, 32, 200_000, 1),
]
WIDE_FITS = [("full", 128, 8, 30_000, 1), ("diag", 384, 32, 20_000, 1), ("diag", 16, 1024, 100_000, 10)]
PEAK_SHAPES = [shape for shape in SHAPES if shape[1] >= 32] + [("full", 512, 4, 12_288), ("full", 768, 4, 12_288)]
# With the nanoseconds per row, in float64 and float32, that a prototype of the kernels took on an H100.
GPU_SHAPES = {
    ("full", 2, 3, 100_000_000): (0.037, 0.012),
    ("full", 3, 8, 40_000_000): (0.10, 0.041),
    ("full", 8, 16, 10_000_000): (0.72, 0.36),
    ("full", 32, 16, 4_000_000): (4.2, 2.3),
    ("full", 128, 8, 1_000_000): (25, 26),
    ("diag", 16, 32, 10_000_000): (0.51, 0.27),
    ("diag", 39, 256, 2_000_000): (7.0, 5.5),
    ("diag", 384, 32, 1_000_000): (5.8, 4.4),
}
GPU_FIT = "full", 32, 16, 4_000_000
FIRST_FIT = """
import numpy as np
from {module} import GaussianMixture
X = np.random.default_rng(0).normal(size=(1000, 4)) + 5 * (np.arange(1000) % 3)[:, None]
GaussianMixture(3, random_state=0).fit(X).predict(X)
"""


class Workload:
    """Rows from K Gaussians with means N(0, 9 / D) times `separation`, and widths of 0.7 to 1.3 or all 1."""

    def __init__(self, kind, d, k, n, dtype="float64", separation=1.0, equal_widths=False, seed=0):
        rng = np.random.default_rng(seed)
        self.kind, self.k, self.d = kind, k, d
        self.means = rng.normal(0, separation * 3 / np.sqrt(d), (k, d))
        widths = np.ones((k, d)) if equal_widths else rng.uniform(0.7, 1.3, (k, d))
        labels = rng.integers(k, size=n)
        self.X = (self.means[labels] + widths[labels] * rng.standard_normal((n, d))).astype(dtype, copy=False)

    @property
    def identity(self):
        k, d = self.k, self.d
        return {
            "full": np.tile(np.eye(d), (k, 1, 1)),
            "tied": np.eye(d),
            "diag": np.ones((k, d)),
            "spherical": np.ones(k),
        }[self.kind]

    def settings(self, n_iterations):
        """For exactly this many textbook iterations from the true means, in fastem or scikit-learn."""
        start = {
            "weights_init": np.full(self.k, 1 / self.k),
            "means_init": self.means,
            "precisions_init": self.identity,
        }
        return {
            "n_components": self.k,
            "covariance_type": self.kind,
            "tol": 0,
            "reg_covar": 1e-6,
            "max_iter": n_iterations,
            **start,
        }

    def iterate(self, n_iterations, X=None, n_threads=None, **arguments):
        model = fastem.GaussianMixture(accelerate=False, n_threads=n_threads, **self.settings(n_iterations))
        with warnings.catch_warnings(action="ignore"):
            return model.fit(self.X if X is None else X, **arguments)

    def model(self):
        return fastem.GaussianMixture.from_params(np.full(self.k, 1 / self.k), self.means, self.identity, self.kind)


def grouped_rows(n_groups, n_features, gap, n_rows=200):
    """Rows and their keys. Each group has two clusters, `gap` standard deviations apart, in a place of its own."""
    rng, shape = np.random.default_rng(0), (n_groups, 1, n_features)
    is_second = rng.random((n_groups, n_rows, 1)) < rng.uniform(0.3, 0.7, (n_groups, 1, 1))
    direction, noise = rng.normal(size=shape), rng.normal(size=(n_groups, n_rows, n_features))
    second = noise * rng.uniform(0.7, 1.3, shape) + gap * direction / np.linalg.norm(direction, axis=2, keepdims=True)
    X = np.where(is_second, second, noise) + 10 * rng.normal(size=shape)
    return X.reshape(-1, n_features), np.repeat(np.arange(n_groups), n_rows)


def with_scattered_gaps(X, share=0.2):
    return np.where(np.random.default_rng(0).random(X.shape) < share, np.nan, X)


def with_gaps(X, share_of_rows=0.1):
    rng, X = np.random.default_rng(0), X.copy()
    rows = np.flatnonzero(rng.random(len(X)) < share_of_rows)
    X[rows, rng.integers(X.shape[1], size=len(rows))] = np.nan
    return X


def process_seconds(code, **environment):
    started = time.perf_counter()
    subprocess.run([sys.executable, "-P", "-c", code], env=os.environ | environment, check=True)
    return time.perf_counter() - started


def cases(*values):
    return list(values[:1] if IS_SMOKE else values)


class Benchmark:
    """One round of a few samples, in one process. Each `setup` ends with a call that loads the kernels."""

    number, repeat, rounds, warmup_time, timeout = 1, 5, 1, 0, 300
