"""Coupled covariances, noise, t components, labels, fixed parameters and adaptation."""

import warnings

import numpy as np

import fastem

from .workloads import Benchmark, Workload, cases

COUPLED = "VEI", "EVI", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV"
VARIANTS = "noise", "student", "labels", "fixed"


def default_fit(name, workload):
    """A function that fits the workload's rows with one covariance model or variant."""
    X, k, arguments = workload.X, workload.k, {}
    if name == "labels":
        arguments["labels"] = np.where(np.arange(len(X)) % 20, -1, workload.model().predict(X))
    settings = {
        "noise": {"noise": True},
        "student": {},
        "labels": {},
        "fixed": {"means_init": workload.means, "fixed": {"means": [0]}},
    }.get(name, {"covariance_type": name})
    estimator = fastem.StudentMixture if name == "student" else fastem.GaussianMixture
    return lambda: estimator(k, random_state=0, **settings).fit(X, **arguments)


def with_variant(name, workload):
    """The workload's true model, with a twentieth of noise or with t components."""
    weights, rest = np.full(workload.k, 1 / workload.k), (workload.means, workload.identity, workload.kind)
    if name == "student":
        return fastem.StudentMixture.from_params(weights, *rest, degrees_of_freedom=5)
    return fastem.GaussianMixture.from_params(
        0.95 * weights, *rest, noise_box=[workload.X.min(axis=0), workload.X.max(axis=0)]
    )


class Fits(Benchmark):
    params = cases(*COUPLED, "EII", "EEI", *VARIANTS), cases(300, 200_000)
    param_names, repeat = ("model", "rows"), 3

    def setup(self, name, n_rows):
        if not hasattr(self, "fit"):
            self.fit = default_fit(name, Workload("full", 4, 3, n_rows, separation=3))
            self.time_fit(name, n_rows)

    def time_fit(self, name, n_rows):
        with warnings.catch_warnings(action="ignore"):
            self.fit()


class Passes(Benchmark):
    params, param_names = (cases("noise", "student"), cases((2, 2, 1_000_000), (8, 16, 200_000))), ("model", "shape")

    def setup(self, name, shape):
        workload = Workload("full", *shape)
        self.X, self.model = workload.X, with_variant(name, workload)
        self.time_pass(name, shape)

    def time_pass(self, name, shape):
        self.model.moments(self.X)


class SelectAll(Benchmark):
    params, param_names, repeat = (cases(150, 10_000),), ("rows",), 2

    def setup(self, n_rows):
        self.X = Workload("full", 4, 3, n_rows, separation=3).X
        fastem.select(self.X, 2, "all", random_state=0)

    def time_select(self, n_rows):
        with warnings.catch_warnings(action="ignore"):
            fastem.select(self.X, covariance_type="all", random_state=0)


class Adapt(Benchmark):
    params, param_names = (cases(300, 100_000), cases("means", "weights means covariances")), ("rows", "update")

    def setup(self, n_rows, update):
        workload = Workload("diag", 39, 512, n_rows, "float32")
        self.X, self.model = workload.X, workload.model()
        self.time_adapt(n_rows, update)

    def time_adapt(self, n_rows, update):
        self.model.adapt(self.X, update=update.split())
