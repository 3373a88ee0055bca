"""Looking for cliffs: nanoseconds per row and component over many widths, counts and layouts."""

import numpy as np

from ..workloads import DTYPES, Workload
from .timing import header, operations_per_row, pair, row, seconds

_WIDTHS = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 23, 24, 31, 32, 33, 63, 64, 65, 127, 128, 255, 256, 511, 512]
_COUNTS = [1, 2, 3, 4, 5, 7, 8, 17, 32, 63, 129, 256, 513, 1024]
_LAYOUTS = {
    "rows": np.asarray,
    "columns": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "int16": lambda X: X.round().astype(np.int16),
    "weighted": np.asarray,
}


def _nanoseconds(kind, d, k, dtype, layout="rows"):
    n = int(np.clip(3e8 / (operations_per_row(kind, d, k) + 100 * k), 12_288 if d < 200 else 6144, 1e6))
    workload = Workload(kind, d, k, n, dtype, equal_widths=True)
    X, model, weights = (
        _LAYOUTS[layout](workload.X),
        workload.model(),
        np.linspace(1, 2, n) if layout == "weighted" else None,
    )
    return seconds(lambda: model.moments(X, sample_weight=weights), 3, pause=0) / n / k * 1e9


def report(arguments):
    kinds = "full", "tied", "diag"
    header("D", "K", *kinds)
    for d, k in [(d, 8) for d in _WIDTHS] + [(8, k) for k in _COUNTS]:
        row(d, k, *(pair([_nanoseconds(kind, d, k, dtype) for dtype in DTYPES]) for kind in kinds))
    print()
    header("type", "D", "K", *_LAYOUTS)
    for shape in ("full", 2, 2), ("full", 8, 16), ("diag", 64, 8):
        row(*shape, *(pair([_nanoseconds(*shape, dtype, layout) for dtype in DTYPES]) for layout in _LAYOUTS))
