"""`fit_groups` on 5,000 groups of 200 rows, beside a loop over scikit-learn that is timed on the first 100."""

from functools import partial

from sklearn.mixture import GaussianMixture

import fastem

from ..workloads import grouped_rows
from .timing import figure, header, row, seconds

_N_GROUPS, _N_LOOPED, _N_ROWS = 5000, 100, 200


def _loop(X, counts):
    for rows in X[: _N_LOOPED * _N_ROWS].reshape(_N_LOOPED, _N_ROWS, -1):
        models = [GaussianMixture(k, random_state=0).fit(rows) for k in counts]
        if len(models) > 1:
            min(models, key=lambda model, rows=rows: model.bic(rows))


def report(arguments):
    header("D", "gap, in widths", "K", "fastem, s", "scikit-learn, s", "times faster")
    for d, gap in (1, 4), (2, 6), (2, 3), (5, 6):
        X, keys = grouped_rows(_N_GROUPS, d, gap, _N_ROWS)
        for counts, name in ([2], "2"), ([1, 2, 3, 4], "1 to 4"):
            fastem.fit_groups(X[:20_000], keys[:20_000], counts)
            ours = seconds(partial(fastem.fit_groups, X, keys, counts, random_state=0), 1)
            theirs = seconds(partial(_loop, X, counts), 1) * _N_GROUPS / _N_LOOPED
            row(d, gap, name, f"{ours:.2g}", f"{theirs:.0f}", figure(theirs / ours))
