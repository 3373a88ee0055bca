"""Default fits beside scikit-learn's: the medians over a few seeds."""

import time
from pathlib import Path

import numpy as np
from sklearn import mixture

import fastem

from ..workloads import LARGE_FITS, SMALL_FITS, WIDE_FITS, Workload
from .timing import figure, header, row


def _seeds(X, k):
    return range(9 if len(X) < 10_000 else 3 if k < 1000 else 1)


def _fit(cls, X, k, kind):
    """Seconds, mean log-likelihood and iterations."""
    results = []
    time.sleep(0.15)
    for seed in _seeds(X, k):
        started = time.perf_counter()
        model = cls(k, covariance_type=kind, random_state=seed).fit(X)
        results.append((time.perf_counter() - started, model.score(X), model.n_iter_))
    return np.median(results, axis=0)


def report(arguments):
    sets = [(Path(path).stem, np.load(path), int(k), kind) for path, k, kind in arguments.set]
    sets += [
        (f"separation {separation}", Workload(kind, d, k, n, separation=separation).X, k, kind)
        for kind, d, k, n, separation in SMALL_FITS + LARGE_FITS + WIDE_FITS
    ]
    header("data", "rows", "D", "K", "type", "fastem, s", "scikit-learn, s", "times faster", "above scikit-learn")
    for name, X, k, kind in sets:
        fastem.GaussianMixture(k, covariance_type=kind).fit(X[: max(50 * k, 50_000 * (X.shape[1] < 100))])
        ours, theirs = (_fit(cls, X, k, kind) for cls in (fastem.GaussianMixture, mixture.GaussianMixture))
        times = f"{ours[0]:.2g}", f"{theirs[0]:.2g}", figure(theirs[0] / ours[0])
        row(name, f"{len(X):,}", X.shape[1], k, kind, *times, f"{ours[1] - theirs[1]:+.4f}")
