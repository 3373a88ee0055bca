"""One pass as a plain parallel Numba loop, and as fastem's vector stages."""

from ..plain_loop import SHAPES, both_passes
from ..workloads import Workload
from .timing import figure, header, row, seconds


def report(arguments):
    header("type", "D", "K", "plain loop, ns per row", "vector stages", "times faster")
    for kind, d, k, n in SHAPES:
        plain, staged = (1e9 * seconds(each) / n for each in both_passes(Workload(kind, d, k, n)))
        row(kind, d, k, figure(plain), figure(staged), figure(plain / staged))
