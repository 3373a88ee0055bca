"""Whole fits with default settings: the time to the solution, and how good it is."""

import warnings

import fastem

from .workloads import FIT_SHAPES, Benchmark, Workload, cases


class DefaultFit(Benchmark):
    params = (cases(*FIT_SHAPES),)
    param_names, repeat = ("shape",), 3

    def setup(self, shape):
        if not hasattr(self, "workload"):
            self.workload = Workload(*shape)
            self.model = fastem.GaussianMixture(shape[2], covariance_type=shape[0], random_state=0).fit(self.workload.X)

    def time_fit(self, shape):
        self.model.fit(self.workload.X)

    def track_negative_log_likelihood(self, shape):
        return -self.model.score(self.workload.X)

    def track_passes(self, shape):
        return self.model.n_iter_

    track_negative_log_likelihood.unit, track_passes.unit = "nats per row", "passes"


class OtherFits(Benchmark):
    params, param_names, repeat = (cases("bayesian", "select"), cases(300, 100_000)), ("fit", "rows"), 3

    def setup(self, name, n_rows):
        if not hasattr(self, "X"):
            self.X = Workload("full", 1 if name == "bayesian" else 2, 3, n_rows).X
            self.time_fit(name, n_rows)

    def time_fit(self, name, n_rows):
        with warnings.catch_warnings(action="ignore"):
            if name == "bayesian":
                fastem.BayesianGaussianMixture(10, random_state=0).fit(self.X)
            else:
                fastem.select(self.X, random_state=0)
