"""One EM iteration on a GPU, beside the CPU and torchgmm, in nanoseconds per row. Then a default fit."""

import importlib.util

import numpy as np

import fastem

from ..gpu import on_card
from ..workloads import DTYPES, GPU_FIT, GPU_SHAPES, Workload
from . import peers
from .timing import header, iteration_seconds, pair, row, seconds

_ITERATIONS = 3


def measure(workload):
    """Nanoseconds per row on the CPU, on the card, and for torchgmm on the card. All must reach the same means."""
    X, means = on_card(workload.X), workload.iterate(_ITERATIONS).means_
    found, peer = {"fastem on the card": workload.iterate(_ITERATIONS, X).means_}, np.nan
    if importlib.util.find_spec("torchgmm"):
        peer, found["torchgmm"] = [peers.torchgmm(workload, _ITERATIONS, X) for _ in range(2)][-1]
    for name, theirs in found.items():
        peers.check_same_means(name, theirs, means, workload.X.dtype)
    return np.array([iteration_seconds(workload), iteration_seconds(workload, X), peer / _ITERATIONS]) / len(X) * 1e9


def report(arguments):
    on_card(np.zeros(1))
    print("Each cell is float64 / float32. The rows are on the card already.\n")
    header("type", "D", "K", "rows", "CPU", "GPU", "target on an H100", "torchgmm", "times torchgmm")
    ratios = []
    for (kind, d, k, n), target in GPU_SHAPES.items():
        cpu, gpu, peer = np.transpose([measure(Workload(kind, d, k, n, dtype)) for dtype in DTYPES])
        times = (" / ".join(f"{each:.3g}" for each in both) for both in (cpu, gpu, target, peer))
        row(kind, d, k, f"{n:,}", *times, pair(peer / gpu))
        ratios.append(peer / gpu)
    print(f"\nGeometric mean over torchgmm: {pair(np.exp(np.log(ratios).mean(axis=0)))}.\n")

    header("default fit of {3:,} x {1}, K={2}".format(*GPU_FIT), "s", "times the CPU")
    X, times = Workload(*GPU_FIT).X, []
    for name, rows, device in ("CPU", X, None), ("GPU, from the host", X, "cuda"), ("GPU", on_card(X), None):
        model = fastem.GaussianMixture(GPU_FIT[2], random_state=0, device=device)
        times.append(seconds(lambda: model.fit(rows), 2))  # noqa: B023
        row(name, f"{times[-1]:.2g}", f"{times[0] / times[-1]:.2g}")
