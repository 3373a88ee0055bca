"""Tail probabilities, explanations, regression, imputation, the detector and the bootstraps."""

import warnings

import numpy as np

import fastem

from .workloads import Benchmark, Workload, cases, with_gaps, with_scattered_gaps

ROW_CALLS = (
    "tail_probability",
    "explain",
    "regress",
    "regress with quantiles",
    "drawn imputation",
    "cdf",
    "ppf",
    "detector",
)


def row_call(name, n_rows):
    """A function that makes one call on rows with D=8 and K=16."""
    workload = Workload("full", 8, 16, max(n_rows, 5000))
    model, X = workload.model(), workload.X[:n_rows]
    holed, column, chances = (
        with_gaps(X, 1.0 if n_rows == 1 else 0.1),
        model.marginal(0),
        np.linspace(0.001, 0.999, n_rows),
    )
    detector = fastem.MixtureDetector(16, random_state=0).fit(workload.X[:5000]) if name == "detector" else None
    return {
        "score_samples": lambda: model.score_samples(X),
        "tail_probability": lambda: model.tail_probability(X),
        "explain": lambda: model.explain(X),
        "regress": lambda: model.regress(X, 0, return_std=True),
        "regress with quantiles": lambda: model.regress(X, 0, quantiles=[0.05, 0.95]),
        "drawn imputation": lambda: model.impute(holed, random_state=0),
        "cdf": lambda: column.cdf(X[:, 0]),
        "ppf": lambda: column.ppf(chances),
        "detector": lambda: detector.predict(X),
    }[name]


class RowCalls(Benchmark):
    params, param_names, repeat = (cases(*ROW_CALLS), cases(1, 400_000)), ("call", "rows"), 3

    def setup(self, name, n_rows):
        if not hasattr(self, "call"):
            self.call = row_call(name, n_rows)
            self.call()

    def time_call(self, name, n_rows):
        self.call()


class NewPatterns(Benchmark):
    params, param_names, repeat = (cases(8, 16),), ("columns",), 2

    def setup(self, d):
        self.workload = Workload("full", d, 8, 5000)
        self.X = with_scattered_gaps(self.workload.X)
        self.workload.model().tail_probability(self.X[:10])

    def time_tail_probability(self, d):
        self.workload.model().tail_probability(self.X)


class Refits(Benchmark):
    params = cases("bootstrap", "ratio test", "detector", "contaminated detector"), cases(300, 20_000)
    param_names, repeat = ("call", "rows"), 2

    def setup(self, name, n_rows):
        if not hasattr(self, "call"):
            self.call = refitting_call(name, Workload("full", 2, 2, n_rows, separation=2).X)
            self.time_call(name, n_rows)

    def time_call(self, name, n_rows):
        with warnings.catch_warnings(action="ignore"):
            self.call()


def refitting_call(name, X):
    model = fastem.GaussianMixture(2, random_state=0).fit(X)
    return {
        "bootstrap": lambda: model.bootstrap(X),
        "ratio test": lambda: fastem.likelihood_ratio_test(X, 1, 2, random_state=0),
        "detector": lambda: fastem.MixtureDetector(2, random_state=0).fit(X),
        "contaminated detector": lambda: fastem.MixtureDetector(2, contamination=0.1, random_state=0).fit(X),
    }[name]


class Summary(Benchmark):
    params, param_names = (cases(3, 512),), ("components",)

    def setup(self, k):
        self.model = Workload("diag", 39, k, 10).model()

    def time_summary(self, k):
        self.model.summary()
