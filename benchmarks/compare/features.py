"""Selection and Bayesian fits beside scikit-learn, and missing values beside complete data."""

from functools import partial

from sklearn import mixture

import fastem

from ..workloads import DTYPES, TYPES, Workload, with_gaps, with_scattered_gaps
from .timing import figure, header, iteration_seconds, pair, row, seconds


def _sklearn_select(X):
    return min(
        mixture.GaussianMixture(k, covariance_type=kind, random_state=0).fit(X).bic(X)
        for kind in TYPES
        for k in range(1, 10)
    )


def report(arguments):
    header("task", "rows", "fastem, s", "scikit-learn, s", "times faster")
    for n in 300, 100_000:
        X, column = Workload("full", 4, 4, n).X, Workload("full", 1, 4, n).X
        bayesian = (
            partial(m.BayesianGaussianMixture(n_components=10, random_state=0).fit, column) for m in (fastem, mixture)
        )
        tasks = {
            "`select`, D=4": (partial(fastem.select, X, random_state=0), partial(_sklearn_select, X)),
            "Bayesian, D=1, K=10": bayesian,
        }
        for name, (ours, theirs) in tasks.items():
            times = seconds(ours), seconds(theirs, 1 if n > 1000 else 3)
            row(name, f"{n:,}", *(f"{elapsed:.2g}" for elapsed in times), figure(times[1] / times[0]))
    print()
    header("type", "10% of rows incomplete, D=8", "20% of values missing, D=16")
    for kind in TYPES:
        few, many = [], []
        for dtype in DTYPES:
            narrow, wide = Workload(kind, 8, 16, 200_000, dtype), Workload(kind, 16, 16, 50_000, dtype)
            scattered = with_scattered_gaps(wide.X)
            few.append(iteration_seconds(narrow, with_gaps(narrow.X)) / iteration_seconds(narrow))
            many.append(iteration_seconds(wide, scattered) / iteration_seconds(wide))
        row(kind, pair(few), pair(many))
