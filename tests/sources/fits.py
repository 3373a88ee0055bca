"""The rows, the fixed-start fit and the comparison that the tests of sources share."""

import warnings

import numpy as np
from numpy.testing import assert_allclose

from fastem import ConvergenceWarning, GaussianMixture
from tests.data import clusters, start

X = clusters(30_000, 3, 3, separation=6)[0]
WEIGHTS = np.random.default_rng(1).uniform(0, 2, len(X))
NAMES = ["a", "b", "c"]
X.flags.writeable = WEIGHTS.flags.writeable = False


def settings(covariance_type="full", max_iter=3):
    return {**start(X, 3, covariance_type), "tol": 0, "reg_covar": 1e-6, "max_iter": max_iter}


def fitted(source, covariance_type="full", max_iter=3, **arguments):
    """A few textbook steps from a fixed start."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return GaussianMixture(**settings(covariance_type, max_iter), accelerate=False).fit(source, **arguments)


def assert_same_fit(model, expected, tolerance=1e-9):
    for name in "weights_", "means_", "covariances_", "lower_bounds_":
        assert_allclose(getattr(model, name), getattr(expected, name), rtol=tolerance, atol=tolerance, err_msg=name)


def chunked(values, cuts, weights=None):
    """A function that yields `values` cut at these rows, or into this many parts."""
    parts = np.array_split(values, cuts)
    return lambda: iter(parts) if weights is None else zip(parts, np.array_split(weights, cuts), strict=True)


def with_value(row, column, value, dtype=float):
    changed = X.astype(dtype)
    changed[row, column] = value
    return changed


def with_gaps():
    return np.where(np.random.default_rng(2).random(X.shape) < 0.1, np.nan, X)
