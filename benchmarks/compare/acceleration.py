"""Plain and accelerated EM, from the same k-means start."""

import numpy as np

import fastem

from ..workloads import Workload
from .timing import figure, header, row

_N_ROWS = 20_000


def _passes_saved(X, k, kind):
    """Plain EM's passes over accelerated EM's, from one start to the lower of their two optima."""
    ratios = []
    for seed in range(3):
        settings = {"covariance_type": kind, "n_init": 1, "init_params": "kmeans", "random_state": seed}
        curves = [
            np.array(fastem.GaussianMixture(k, accelerate=flag, **settings).fit(X).lower_bounds_)
            for flag in (False, True)
        ]
        plain, fast = (1 + np.argmax(curve >= min(c[-1] for c in curves) - 1e-5) for curve in curves)
        ratios.append(plain / fast)
    return np.exp(np.log(ratios).mean())


def report(arguments):
    header("type", "D", "K", "rows", "plain EM's passes over ours")
    for kind, d, k in ("full", 2, 3), ("full", 8, 8), ("diag", 16, 32):
        row(kind, d, k, f"{_N_ROWS:,}", figure(_passes_saved(Workload(kind, d, k, _N_ROWS).X, k, kind)))
