"""Whole fits with default settings: the time to the solution, and how good it is."""

import tracemalloc
import warnings

import fastem

from .workloads import LARGE_FITS, SMALL_FITS, WIDE_FITS, Benchmark, Workload, cases, grouped_rows, with_scattered_gaps


class DefaultFit(Benchmark):
    params = (cases(*SMALL_FITS, *LARGE_FITS, *WIDE_FITS),)
    param_names, repeat = ("shape",), 3

    def setup(self, shape):
        if not hasattr(self, "workload"):
            self.workload = Workload(*shape[:4], separation=shape[4])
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


class Groups(Benchmark):
    params = cases(20, 5000), cases(6, 3), cases("K=2", "K=1 to 4")
    param_names, repeat = ("groups", "gap", "components"), 2

    def setup(self, n_groups, gap, components):
        if not hasattr(self, "X"):
            (self.X, self.keys), self.counts = grouped_rows(n_groups, 2, gap), 2 if components == "K=2" else range(1, 5)
            self.time_fit(n_groups, gap, components)
            self.time_predict(n_groups, gap, components)

    def time_fit(self, n_groups, gap, components):
        with warnings.catch_warnings(action="ignore"):
            self.fits = fastem.fit_groups(self.X, self.keys, self.counts, random_state=0)

    def time_predict(self, n_groups, gap, components):
        self.fits.predict(self.X, self.keys)


class FewRowsWithGaps(Benchmark):
    def setup(self):
        self.X = with_scattered_gaps(Workload("full", 30, 4, 240).X, 0.08)
        self.time_fit()

    def time_fit(self):
        fastem.GaussianMixture(4, random_state=0).fit(self.X)


class WideMemory(Benchmark):
    params, param_names = (cases(16, 512),), ("columns",)

    def track_peak_over_model(self, d):
        X, model = Workload("full", d, 4, 12_000, separation=3).X, fastem.GaussianMixture(4, random_state=0)
        model.fit(X)  # compiling takes memory too
        tracemalloc.start()
        model.fit(X)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak / model.covariances_.nbytes

    track_peak_over_model.unit = "times the covariances"
