"""Accelerated steps never lose likelihood, and need fewer passes."""

import numpy as np
import pytest

from tests.data import TYPES, clusters, start

from .common import (
    LARGE,
    SMALL,
    both_sizes,
    every_type,
    fit,
    fit_degenerate,
    log_likelihood,
    seeds,
    triangle,
    unpooled_types,
)


@every_type
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_each_snapshot_is_as_likely_as_the_last(kind, dtype):
    X, snapshots = clusters(1500, 3, 3, separation=2)[0].astype(dtype), []
    settings = start(X, 3, kind)
    model = fit(X, settings.pop("n_components"), settings.pop("covariance_type"), callback=snapshots.append, **settings)
    exact, slack = np.array([log_likelihood(snapshot, X) for snapshot in snapshots]), 100 * np.finfo(dtype).eps
    assert (np.diff(model.lower_bounds_) >= 0).all()
    assert (model.lower_bounds_ <= exact + slack).all()
    assert (exact[1:] >= np.array(model.lower_bounds_[:-1]) - slack).all()


@unpooled_types
@both_sizes
@seeds(2)
@pytest.mark.filterwarnings("ignore::fastem.DegenerateWarning")  # the rows are one cluster, so two may be left empty
def test_the_bound_does_not_fall_when_a_variance_meets_its_floor(kind, n_rows, seed):
    X = np.random.default_rng(seed).integers(0, 2, (n_rows, 4))
    model = fit(X, 3, kind, seed)
    assert (np.diff(model.lower_bounds_) >= 0).all()
    assert model.lower_bound_ == pytest.approx(model.score(X), abs=1e-4)


@pytest.mark.parametrize("kind", ["full", "tied"])
@seeds(2)
def test_rounding_under_a_singular_covariance_does_not_lower_the_bound(kind, seed):
    X = triangle(LARGE, seed)[0]
    X = np.c_[X, X @ [0.3, 1.7] + 100]
    model = fit_degenerate("no spread in column 2", X, 3, kind, seed)
    assert (np.diff(model.lower_bounds_) >= 0).all()
    assert model.lower_bound_ == pytest.approx(model.score(X), abs=1e-3)


def test_the_bound_does_not_fall_under_a_singular_covariance_with_missing_values():
    for seed in range(3):
        X = triangle(SMALL, seed)[0]
        X = np.c_[X, X @ [0.3, 1.7]]
        X[np.random.default_rng(seed).random(X.shape) < 0.1] = np.nan
        assert (np.diff(fit_degenerate("no spread in column 2", X, 3, "full", seed).lower_bounds_) >= 0).all()


def test_far_fewer_passes_reach_the_same_likelihood():
    X, ratios = clusters(20_000, 2, 3, separation=2)[0], []
    for kind in TYPES:
        settings = start(X, 3, kind)
        arguments = X, settings.pop("n_components"), settings.pop("covariance_type")
        plain = fit(*arguments, accelerate=False, tol=1e-8, reg_covar=0, **settings)
        quick = fit(*arguments, tol=1e-10, reg_covar=0, **settings)
        target = plain.lower_bound_ - 1e-5
        assert quick.lower_bound_ >= target
        ratios.append(np.searchsorted(plain.lower_bounds_, target) / np.searchsorted(quick.lower_bounds_, target))
    assert np.exp(np.log(ratios).mean()) > 2.5
