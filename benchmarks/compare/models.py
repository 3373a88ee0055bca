"""What noise, tails, labels, fixed parameters and coupled covariances cost, beside plain Gaussians."""

from functools import partial

from ..models import COUPLED, VARIANTS, default_fit, with_variant
from ..workloads import DTYPES, Workload
from .timing import header, pair, row, seconds

_SHAPES = [("full", 1, 2), ("full", 2, 2), ("full", 4, 3), ("full", 8, 16), ("full", 32, 8), ("diag", 16, 32)]
_FITS = [(4, 3, 300), (4, 3, 200_000), (32, 8, 50_000)]


def _ratios(workload):
    models = [workload.model(), with_variant("noise", workload), with_variant("student", workload)]
    plain, *others = (seconds(partial(model.moments, workload.X), 15) for model in models)
    return [each / plain for each in others]


def report(arguments):
    header("type", "D", "K", "with noise", "with t components")
    for kind, d, k in _SHAPES:
        ratios = zip(*(_ratios(Workload(kind, d, k, 8_000_000 // (d * k), dtype)) for dtype in DTYPES), strict=True)
        row(kind, d, k, *(" / ".join(f"{ratio:.2f}" for ratio in both) for both in ratios))
    print()
    workloads = [Workload("full", *shape, separation=3) for shape in _FITS]
    header("model", *(f"{n:,} x {d}, K={k}" for d, k, n in _FITS))
    for name in "full", *COUPLED, *VARIANTS:
        row(name, *(f"{1000 * seconds(default_fit(name, workload)):,.0f}" for workload in workloads))
    print()
    header("rows", "a pass, ms", "adapting means", "adapting all")
    for n in 300, 100_000:
        model, X = (workload := Workload("diag", 39, 512, n, "float32")).model(), workload.X
        calls = (
            partial(model.moments, X),
            partial(model.adapt, X),
            partial(model.adapt, X, 16, ("weights", "means", "covariances")),
        )
        row(f"{n:,}", *(pair([1000 * seconds(call, 5)]) for call in calls))
