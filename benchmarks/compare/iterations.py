"""One EM iteration beside each installed peer, in nanoseconds per row."""

import numpy as np

from ..workloads import DTYPES, SHAPES, Workload
from . import peers
from .timing import figure, header, iteration_seconds, matrix_product_gflops, operations_per_row, pair, row

_ITERATIONS = 2


def measure(workload):
    """Nanoseconds per row for fastem and each peer that reaches the same means."""
    n_rows, means = len(workload.X), workload.iterate(_ITERATIONS).means_
    times = {"fastem": iteration_seconds(workload) / n_rows * 1e9}
    for name, run in peers.installed().items():
        results = [run(workload, _ITERATIONS) for _ in range(2)]
        if results[0] is None:
            continue
        peers.check_same_means(name, results[0][1], means, workload.X.dtype)
        times[name] = min(elapsed for elapsed, _ in results) / _ITERATIONS / n_rows * 1e9
    return times


def report(arguments):
    peak = [matrix_product_gflops(dtype) for dtype in DTYPES]
    print(f"Each cell is float64 / float32. Matrix product: {pair(peak)} GFLOP/s.\n")
    names, ratios = list(peers.installed()), {}
    header("type", "D", "K", "rows", "fastem", *names, "times scikit-learn", "times fastest peer", "% of peak")
    for kind, d, k, n in SHAPES:
        both = [measure(Workload(kind, d, k, n, dtype)) for dtype in DTYPES]
        cells = [
            " / ".join(figure(times[name]) if name in times else "-" for times in both) for name in ("fastem", *names)
        ]
        over_sklearn = [times.get("scikit-learn", np.nan) / times["fastem"] for times in both]
        over_best = [
            min((times[name] for name in names if name in times), default=np.nan) / times["fastem"] for times in both
        ]
        shares = [100 * operations_per_row(kind, d, k) / t["fastem"] / rate for t, rate in zip(both, peak, strict=True)]
        row(kind, d, k, f"{n:,}", *cells, pair(over_sklearn), pair(over_best), "-" if kind == "tied" else pair(shares))
        ratios[f"{kind}, D={d}, K={k}"] = over_best
    print(f"\nGeometric mean over the fastest peer: {pair(np.exp(np.log(list(ratios.values())).mean(axis=0)))}.")
    if arguments.chart:
        _draw(ratios, arguments.chart)


def _draw(ratios, path):
    from matplotlib import pyplot

    chart, ax = pyplot.subplots(figsize=(7, 4.5), layout="constrained")
    for offset, dtype, values in zip((-0.2, 0.2), DTYPES, zip(*ratios.values(), strict=True), strict=True):
        ax.bar_label(
            ax.barh(np.arange(len(ratios)) + offset, values, 0.4, label=dtype), fmt=figure, padding=2, fontsize=8
        )
    ax.set_yticks(range(len(ratios)), list(ratios))
    ax.set_xlabel("one EM iteration: times faster than the fastest peer")
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    chart.savefig(path, dpi=100)
