"""Passes over files, streams and Dask, and the memory that they allocate."""

import tempfile
import tracemalloc
from pathlib import Path

import fastem

from .stores import STORES
from .workloads import Benchmark, Workload, cases


class Stored(Benchmark):
    params, param_names, repeat = cases(*STORES, "dask"), ("source",), 3

    def setup(self, name):
        if hasattr(self, "source"):
            return
        self.folder, self.workload = tempfile.TemporaryDirectory(), Workload("diag", 16, 32, 500_000)
        if name == "dask":
            import dask.array

            self.source = dask.array.from_array(self.workload.X, chunks=(125_000, -1))
        else:
            self.source = STORES[name](self.workload.X, Path(self.folder.name))[0]
        self.workload.iterate(1, self.source)

    def time_three_iterations(self, name):
        self.workload.iterate(3, self.source)


class Memory(Benchmark):
    params, param_names = (cases("array", "function"), cases(200_000, 2_000_000)), ("source", "rows")

    def track_default_fit_megabytes(self, name, n_rows):
        X = Workload("diag", 16, 32, n_rows, separation=3).X
        source = X if name == "array" else STORES[name](X, None)[0]
        model = fastem.GaussianMixture(32, covariance_type="diag", random_state=0).fit(X[:50_000])
        tracemalloc.start()
        model.fit(source)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak / 1e6

    track_default_fit_megabytes.unit = "MB"
