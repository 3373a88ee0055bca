"""Other calls and start-up, beside scikit-learn."""

import tempfile
from functools import partial

import numpy as np
import pandas as pd
from sklearn.mixture import GaussianMixture

from ..workloads import FIRST_FIT, Workload, process_seconds
from .timing import figure, header, row, seconds


def _compare(name, ours, theirs, per=1):
    row(name, f"{1e3 * ours / per:.3g}", f"{1e3 * theirs / per:.3g}", figure(theirs / ours))


def _repeated(call, argument, n_calls):
    for _ in range(n_calls):
        call(argument)


def report(arguments):
    header("call", "fastem, ms", "scikit-learn, ms", "times faster")
    workload = Workload("full", 8, 16, 400_000)
    X, models = workload.X, (workload.iterate(2), GaussianMixture(**workload.settings(2)).fit(workload.X))
    for name, argument in ("predict", X), ("predict_proba", X), ("score_samples", X), ("sample", len(X)):
        _compare(f"`{name}`, 400,000 rows", *(seconds(partial(getattr(model, name), argument), 5) for model in models))
    _compare(
        "`predict`, one row", *(seconds(partial(_repeated, model.predict, X[:1], 500)) for model in models), per=500
    )
    frame = pd.DataFrame(X[:5000], columns=list("abcdefgh"))
    named = workload.iterate(2, frame), GaussianMixture(**workload.settings(2)).fit(frame)
    times = (seconds(partial(_repeated, model.predict, frame[:1], 500)) for model in named)
    _compare("`predict`, one row of a pandas frame", *times, per=500)
    small = Workload("full", 4, 3, 300)
    theirs = seconds(lambda: GaussianMixture(**small.settings(100)).fit(small.X), 9)
    _compare("an iteration on 300 rows (D=4, K=3)", seconds(lambda: small.iterate(100), 9), theirs, per=100)
    ours, theirs = (
        min(process_seconds(FIRST_FIT.format(module=name)) for _ in range(5)) for name in ("fastem", "sklearn.mixture")
    )
    _compare("new process: import, fit 1,000 rows, predict", ours, theirs)
    with tempfile.TemporaryDirectory() as empty:
        _compare(
            "the same, with nothing compiled yet",
            process_seconds(FIRST_FIT.format(module="fastem"), NUMBA_CACHE_DIR=empty),
            theirs,
        )
    speech = Workload("diag", 39, 512, 900_000, "float32")
    model, utterances = speech.model(), np.split(speech.X, 3000)
    apart, at_once = (
        seconds(lambda: all(map(model.moments, utterances)), 2),
        seconds(lambda: model.moments(speech.X), 2),
    )
    print(f"\n`moments` of 3,000 utterances takes {apart / at_once:.1f} times one pass over them all.")
