"""Default fits beside scikit-learn's: the medians over a few seeds."""

import time
from pathlib import Path

import numpy as np
from sklearn import mixture

import fastem

from ..workloads import FIT_SHAPES, Workload
from .timing import figure, header, row

_SEEDS = range(3)


def _fit(cls, X, k, kind):
    """Seconds, mean log-likelihood and iterations."""
    results = []
    for seed in _SEEDS:
        time.sleep(0.15)
        started = time.perf_counter()
        model = cls(k, covariance_type=kind, random_state=seed).fit(X)
        results.append((time.perf_counter() - started, model.score(X), model.n_iter_))
    return np.median(results, axis=0)


def _passes_saved(X, k, kind):
    """Plain EM's passes over accelerated EM's, from one start to the lower of their two optima."""
    ratios = []
    for seed in _SEEDS:
        settings = {"covariance_type": kind, "n_init": 1, "init_params": "kmeans", "random_state": seed}
        curves = [
            np.array(fastem.GaussianMixture(k, accelerate=flag, **settings).fit(X).lower_bounds_)
            for flag in (False, True)
        ]
        plain, fast = (1 + np.argmax(curve >= min(c[-1] for c in curves) - 1e-5) for curve in curves)
        ratios.append(plain / fast)
    return np.exp(np.log(ratios).mean())


def report(arguments):
    sets = [(Path(path).stem, np.load(path), int(k), kind) for path, k, kind in arguments.set]
    sets += [("synthetic", Workload(kind, d, k, n).X, k, kind) for kind, d, k, n in FIT_SHAPES]
    header(
        "data",
        "rows",
        "D",
        "K",
        "type",
        "fastem, s",
        "scikit-learn, s",
        "times faster",
        "log-likelihood",
        "above scikit-learn",
        "plain EM's passes over ours",
    )
    for name, X, k, kind in sets:
        fastem.GaussianMixture(k, covariance_type=kind).fit(X)
        ours, theirs = (_fit(cls, X, k, kind) for cls in (fastem.GaussianMixture, mixture.GaussianMixture))
        times = f"{ours[0]:.2g}", f"{theirs[0]:.3g}", figure(theirs[0] / ours[0])
        row(
            name,
            f"{len(X):,}",
            X.shape[1],
            k,
            kind,
            *times,
            f"{ours[1]:.4f}",
            f"{ours[1] - theirs[1]:+.4f}",
            figure(_passes_saved(X, k, kind)),
        )
