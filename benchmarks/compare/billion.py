"""A default fit of a billion float32 rows, sorted by cluster, from an 8 GB file."""

import tempfile
from pathlib import Path

import numpy as np

import fastem

from .timing import header, row, seconds

_BLOCK = 10_000_000
_CLUSTERS = [(50, [0, 0], [1, 1]), (30, [4, 1], [1.5, 0.7]), (20, [1, 5], [0.8, 1.2])]  # blocks, mean, widths


def report(arguments):
    with tempfile.TemporaryDirectory() as folder:
        path, rng = Path(folder) / "rows.npy", np.random.default_rng(0)
        blocks = iter(np.lib.format.open_memmap(path, "w+", np.float32, (100 * _BLOCK, 2)).reshape(100, _BLOCK, 2))
        for n_blocks, mean, widths in _CLUSTERS:
            for _ in range(n_blocks):
                next(blocks)[:] = rng.standard_normal((_BLOCK, 2), np.float32) * np.float32(widths) + np.float32(mean)
        model, rows = fastem.GaussianMixture(3, random_state=0), np.load(path, mmap_mode="r")
        model.fit(rows[::1000].copy())
        one_pass, elapsed = seconds(lambda: model.moments(rows), 2), seconds(lambda: model.fit(path), 1)
    header("fit, s", "one pass, s", "fit in passes", "EM passes", "converged", "weights")
    row(
        f"{elapsed:.1f}",
        f"{one_pass:.2f}",
        f"{elapsed / one_pass:.1f}",
        model.n_iter_,
        model.converged_,
        model.weights_.round(5),
    )
