"""What Student's t adds to a Gaussian's algebra.

A row at the squared distance q counts with the tail weight u = (v + D) / (v + q), for v degrees of freedom. Moments
hold each component's mean of u, and as their `tails` its mean of u - 1 - log u. The M-step finds the v under which
that mean is expected. This is Hasannasab, Hertrich, Laus and Steidl's step. Like EM's it cannot lower the likelihood,
and it is far longer where v is large.

A flat direction adds nothing to q, so every row would seem too near, and v would be wrong. During a fit, D therefore
leaves out the model's `flats`.
"""

import math

import numpy as np

from ..runtime.compiling import INTEGERS, TABLE, routine, subroutine
from ..runtime.pointers import read_storage, row_of

# Estimates of 1 / v lie between these. Under v = 1 a component can close in on a few rows and still explain the rest.
LIGHTEST_TAIL, HEAVIEST_TAIL = 1e-3, 1.0
FIRST_TAIL = 0.1


@subroutine
def log_peak_ratio(freedom: float, d: int) -> float:
    """The log of a t density's peak over that of the Gaussian with the same scale."""
    return math.lgamma(0.5 * (freedom + d)) - math.lgamma(0.5 * freedom) - 0.5 * d * math.log(0.5 * freedom)


@subroutine
def _log_less_digamma(x: float) -> float:
    """By digamma's recurrence up to 10, and its asymptotic series from there."""
    total, start = 0.0, x
    while x < 10.0:
        total, x = total + 1.0 / x, x + 1.0
    s = 1.0 / (x * x)
    series = 0.5 / x + s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s / 132))))
    return total - math.log(x / start) + series


@subroutine
def expected_tail(freedom: float, d: int) -> float:
    """The mean of u - 1 - log u over the distribution's own rows."""
    return _log_less_digamma(0.5 * freedom) - _log_less_digamma(0.5 * (freedom + d))


@routine(INTEGERS, TABLE, TABLE)
def expect_tails(fields: np.ndarray, models: np.ndarray, table: np.ndarray) -> None:
    """Turn a copy of the tails of these models into those of moments."""
    storage = read_storage(fields)
    for m in range(table.shape[0]):
        tails = row_of(table, m) + storage.tails
        for c in range(storage.n_components):
            tails[c] = expected_tail(1.0 / tails[c], storage.n_features - int(row_of(models, m)[storage.flats + c]))


@routine(INTEGERS, TABLE, TABLE)
def fit_tails(fields: np.ndarray, models: np.ndarray, table: np.ndarray) -> None:
    """Turn the tails of moments under these models into parameters. A component without rows starts afresh."""
    storage = read_storage(fields)
    for m in range(table.shape[0]):
        tails = row_of(table, m) + storage.tails
        for c in range(storage.n_components):
            tail, d = FIRST_TAIL, storage.n_features - int(row_of(models, m)[storage.flats + c])
            for _ in range(40 if tails[c] > 0.0 else 0):
                # Newton's method on logarithms, with the slope of the expectation's leading term.
                before, slope = tail, 1.0 + 1.0 / (1.0 + d * tail)
                tail *= (tails[c] / expected_tail(1.0 / tail, d)) ** (1.0 / slope)
                tail = min(max(tail, LIGHTEST_TAIL), HEAVIEST_TAIL)
                if abs(tail - before) < 1e-11 * tail:
                    break
            tails[c] = tail
