"""Every call on a fitted model, on one row and on many."""

import importlib
import tempfile
from pathlib import Path

import numpy as np

import fastem

from .workloads import Benchmark, Workload, cases, with_gaps


class PerRow(Benchmark):
    params = (
        cases(
            "predict",
            "predict_proba",
            "score_samples",
            "score",
            "bic",
            "icl",
            "moments",
            "partial_fit",
            "impute",
            "sample",
        ),
        cases(1, 200_000),
    )
    param_names = "call", "rows"

    def setup(self, call, n_rows):
        workload = Workload("full", 8, 16, n_rows)
        self.call, self.n_calls = getattr(workload.model(), call), 200 if n_rows == 1 else 3
        self.argument = {"sample": n_rows, "impute": with_gaps(workload.X, 0.1 if n_rows > 1 else 1)}.get(
            call, workload.X
        )
        self.call(self.argument)

    def time_calls(self, call, n_rows):
        for _ in range(self.n_calls):
            self.call(self.argument)


class PerModel(Benchmark):
    params, param_names = cases("save and load", "condition", "marginal", "summary"), ("call",)

    def setup(self, name):
        self.folder, model = tempfile.TemporaryDirectory(), Workload("full", 8, 16, 1).model()
        path = Path(self.folder.name) / "model.json"
        self.call = {
            "save and load": lambda: (model.save(path), fastem.load(path)),
            "condition": lambda: model.condition({0: 1.0}),
            "marginal": lambda: model.marginal([2, 1]),
            "summary": model.summary,
        }[name]
        self.call()

    def time_twenty_calls(self, name):
        for _ in range(20):
            self.call()


class Plots(Benchmark):
    params, param_names, repeat = (cases("density", "ellipses", "pairs"), cases(300, 2_000_000)), ("plot", "rows"), 2

    def setup(self, name, n_rows):
        import matplotlib

        matplotlib.use("Agg")
        self.workload = Workload("full", 3, 4, n_rows)
        fastem.plot.ellipses(self.workload.model(), self.workload.X[:10])

    def time_draw(self, name, n_rows):
        axes = getattr(fastem.plot, name)(self.workload.model(), self.workload.X)
        np.ravel(axes)[0].figure.canvas.draw()


class SmallCalls(Benchmark):
    """Many calls on a few rows each."""

    params, param_names = cases("pandas row", "polars row", "utterance"), ("rows",)

    def setup(self, name):
        if name == "utterance":
            workload = Workload("diag", 39, 512, 300, "float32")
            self.call, self.rows = workload.model().moments, workload.X
        else:
            library, workload = importlib.import_module(name.split()[0]), Workload("full", 8, 16, 1)
            self.call, self.rows = (
                workload.model().predict,
                library.DataFrame(dict(zip("abcdefgh", workload.X.T, strict=True))),
            )
        self.call(self.rows)

    def time_hundred_calls(self, name):
        for _ in range(100):
            self.call(self.rows)
