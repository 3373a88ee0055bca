"""Wide shapes against the matrix-product rate, with nothing to skip; then with separated clusters, and one thread."""

from ..workloads import DTYPES, PEAK_SHAPES, Workload
from .timing import header, iteration_seconds, matrix_product_gflops, operations_per_row, pair, row


def report(arguments):
    header("type", "D", "K", "% of peak", "speed-up when separated", "speed-up of all threads over one")
    for kind, d, k, n in PEAK_SHAPES:
        shares, skipping, threads = [], [], []
        for dtype in DTYPES:
            overlapping, separated = (
                Workload(kind, d, k, n, dtype, separation, equal_widths=True) for separation in (1, 10)
            )
            elapsed = iteration_seconds(overlapping, budget=1)
            shares.append(100 * operations_per_row(kind, d, k) * n / elapsed / 1e9 / matrix_product_gflops(dtype))
            skipping.append(elapsed / iteration_seconds(separated))
            threads.append(iteration_seconds(overlapping, n_threads=1, budget=1) / elapsed)
        row(kind, d, k, pair(shares), pair(skipping), " / ".join(f"{ratio:.2f}" for ratio in threads))
