"""A pass over each kind of source, against the slower of reading alone and computing alone."""

import tempfile
from pathlib import Path

from ..stores import STORES
from ..workloads import Workload
from .timing import header, iteration_seconds, row, seconds


def _row(name, workload, elapsed, computing, reading=None):
    times = (f"{1e3 * t:.0f}" if t else "-" for t in (elapsed, reading, computing))
    row(name, workload.kind, workload.d, workload.k, *times, f"{100 * max(computing, reading or 0) / elapsed:.0f}")


def report(arguments):
    import dask.array
    from distributed import Client, LocalCluster, wait

    header("source", "type", "D", "K", "pass, ms", "reading alone", "computing alone", "% of the slower")
    for workload in Workload("full", 16, 32, 2_000_000), Workload("full", 2, 3, 16_000_000):
        for name, store in STORES.items():
            with tempfile.TemporaryDirectory() as folder:
                source, read = store(workload.X, Path(folder))
                _row(
                    name,
                    workload,
                    iteration_seconds(workload, source, 2),
                    iteration_seconds(workload),
                    read and seconds(read),
                )
    workload = Workload("full", 16, 32, 5_000_000)
    computing = iteration_seconds(workload)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster),
    ):
        rows = dask.array.from_array(workload.X, chunks=(625_000, -1)).persist()
        wait(rows)
        _row("dask, two workers", workload, iteration_seconds(workload, rows), computing)
