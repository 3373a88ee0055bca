"""Iterations, labels and a default fit on a GPU. They are skipped without PyTorch and a card."""

import importlib.util

import numpy as np

import fastem

from .workloads import DTYPES, GPU_FIT, GPU_SHAPES, Benchmark, Workload, cases


def on_card(X):
    if importlib.util.find_spec("torch") is None or not (torch := importlib.import_module("torch")).cuda.is_available():
        raise NotImplementedError("This needs PyTorch and a GPU.")  # asv skips a benchmark for this class
    return torch.from_numpy(X).cuda()


class Shapes(Benchmark):
    params, param_names = (cases(*GPU_SHAPES), cases(*DTYPES)), ("shape", "dtype")

    def setup(self, shape, dtype):
        if not hasattr(self, "X"):
            on_card(np.zeros(1))  # to skip before the rows are made
            self.workload = Workload(*shape, dtype)
            self.X, self.model = on_card(self.workload.X), self.workload.model()
            self.time_five_iterations(shape, dtype)
            self.time_predict(shape, dtype)

    def time_five_iterations(self, shape, dtype):
        self.workload.iterate(5, self.X)

    def time_predict(self, shape, dtype):
        self.model.predict(self.X)


class DefaultFit(Benchmark):
    def setup(self):
        if not hasattr(self, "X"):
            on_card(np.zeros(1))
            self.X = Workload(*GPU_FIT).X
            self.time_from_the_host()

    def time_from_the_host(self):
        fastem.GaussianMixture(GPU_FIT[2], random_state=0, device="cuda").fit(self.X)
