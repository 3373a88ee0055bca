"""Timing and printing."""

import time

import numpy as np


def seconds(function, repeat=3, pause=0.15):
    """The least of a few timings. The pause lets other libraries' threads stop spinning."""
    time.sleep(pause)
    times = []
    for _ in range(repeat):
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
    return min(times)


def iteration_seconds(workload, X=None, budget=0.3, **arguments):
    """A whole `fit` divided by its iterations, so fastem's fixed costs count against it."""
    once = seconds(lambda: workload.iterate(1, X, **arguments), 2)
    n_iterations = int(np.clip(budget / once, 3, 20))
    return seconds(lambda: workload.iterate(n_iterations, X, **arguments)) / n_iterations


def matrix_product_gflops(dtype):
    square = np.ones((2400, 2400), dtype)
    return 2 * 2400**3 / seconds(lambda: square @ square) / 1e9


def operations_per_row(kind, d, k):
    return k * (2 * d * (d + 1) + 4 * d if kind == "full" else 8 * d)


def header(*names):
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def figure(value):
    return f"{value:,.0f}" if value >= 20 else f"{value:.1f}" if value >= 1 else f"{value:.2f}"


def pair(values):
    return " / ".join(map(figure, values))
