"""The questions to a fit. The bootstraps stand beside a loop over scikit-learn."""

import numpy as np
from sklearn.mixture import GaussianMixture

from ..questions import ROW_CALLS, refitting_call, row_call
from ..workloads import Workload, with_scattered_gaps
from .timing import figure, header, row, seconds

_TIMED_LOOPS = 20


def _loop_seconds(name, X):
    """A part of the loop is timed, and scaled."""
    rng, null = np.random.default_rng(0), GaussianMixture(1).fit(X)

    def once():
        if name == "bootstrap":
            return GaussianMixture(2).fit(X[rng.integers(len(X), size=len(X))])
        drawn = null.sample(len(X))[0]
        return [GaussianMixture(k).fit(drawn).score(drawn) for k in (1, 2)]

    return (
        seconds(lambda: [once() for _ in range(_TIMED_LOOPS)], 2) * (999 if name == "bootstrap" else 199) / _TIMED_LOOPS
    )


def report(arguments):
    header("call", "one row, ms", "400,000 rows, ms")
    for name in "score_samples", *ROW_CALLS:
        row(name, *(figure(1000 * seconds(row_call(name, n), 3 if n > 1 else 50)) for n in (1, 400_000)))
    print()
    header("D", "patterns in 5,000 rows", "first call, s")
    for d in 8, 16:
        X = with_scattered_gaps((workload := Workload("full", d, 8, 5000)).X)
        elapsed = seconds(lambda: workload.model().tail_probability(X), 2)  # noqa: B023
        row(d, f"{len(np.unique(np.isnan(X), axis=0)):,}", figure(elapsed))
    print()
    header("call", "rows", "fastem, s", "scikit-learn, s", "times faster")
    sets = [np.load(path) for path, _, _ in arguments.set] + [
        Workload("full", 2, 2, n, separation=2).X for n in (300, 20_000)
    ]
    for name in "bootstrap", "ratio test", "detector", "contaminated detector":
        for X in sets:
            ours = seconds(refitting_call(name, X), 2)
            theirs = None if "detector" in name else _loop_seconds(name, X)
            row(
                name,
                f"{len(X):,}",
                f"{ours:.2g}",
                *(["-", "-"] if theirs is None else map(figure, (theirs, theirs / ours))),
            )
