"""Textbook EM iterations through the public class."""

import numpy as np

from .workloads import DTYPES, PEAK_SHAPES, SHAPES, TYPES, Benchmark, Workload, cases, with_gaps, with_scattered_gaps


class Shapes(Benchmark):
    params = cases(*dict.fromkeys(SHAPES + PEAK_SHAPES)), cases(*DTYPES)
    param_names = "shape", "dtype"

    def setup(self, shape, dtype):
        if not hasattr(self, "workload"):  # asv calls this before every sample
            self.workload = Workload(*shape, dtype)
            self.workload.iterate(1)

    def time_five_iterations(self, shape, dtype):
        self.workload.iterate(5)


class Threads(Benchmark):
    params = cases(*TYPES), cases(1, 2)
    param_names = "type", "threads"

    def setup(self, kind, n_threads):
        self.workload = Workload(kind, 8, 16, 200_000)
        self.workload.iterate(1, n_threads=n_threads)

    def time_five_iterations(self, kind, n_threads):
        self.workload.iterate(5, n_threads=n_threads)


class Small(Benchmark):
    params, param_names = cases(*TYPES), ("type",)

    def setup(self, kind):
        self.workload = Workload(kind, 4, 3, 300)
        self.workload.iterate(1)

    def time_thousand_iterations(self, kind):
        self.workload.iterate(1000)


class ManyGaps(Benchmark):
    params, param_names = cases(*TYPES), ("type",)

    def setup(self, kind):
        self.workload = Workload(kind, 16, 16, 50_000)
        self.X = with_scattered_gaps(self.workload.X)
        self.workload.iterate(1, self.X)

    def time_five_iterations(self, kind):
        self.workload.iterate(5, self.X)


class Inputs(Benchmark):
    params, param_names = cases("weighted", "column-major", "strided", "integers", "gaps", "separated"), ("input",)

    def setup(self, form):
        self.workload = (
            Workload("full", 32, 16, 50_000, separation=10) if form == "separated" else Workload("full", 8, 16, 200_000)
        )
        X = self.workload.X
        converters = {
            "column-major": np.asfortranarray,
            "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
            "integers": lambda X: X.round().astype(np.int16),
            "gaps": with_gaps,
        }
        self.X, self.weights = (
            converters.get(form, np.asarray)(X),
            np.linspace(1, 2, len(X)) if form == "weighted" else None,
        )
        self.workload.iterate(1, self.X, sample_weight=self.weights)

    def time_five_iterations(self, form):
        self.workload.iterate(5, self.X, sample_weight=self.weights)
