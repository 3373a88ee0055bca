"""New processes."""

import tempfile

from .workloads import FIRST_FIT, Benchmark, cases, process_seconds


class Startup(Benchmark):
    params, param_names = cases("import", "cached fit", "cold fit"), ("work",)

    def track_seconds(self, work):
        code = "import fastem" if work == "import" else FIRST_FIT.format(module="fastem")
        if work != "cold fit":
            return min(process_seconds(code) for _ in range(5))
        with tempfile.TemporaryDirectory() as empty:
            return process_seconds(code, NUMBA_CACHE_DIR=empty)

    track_seconds.unit = "seconds"
