"""The stages that only diagonal models use, against the slow reference."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from fastem import GaussianMixture
from fastem.backends.cpu.backend import CpuBackend
from fastem.core.tasks import Task
from fastem.fitting.estep import EStep
from fastem.sources.opening import open_source
from tests import reference


def case(k, d, n, dtype, spread=1.0, offset=0.0, seed=0):
    rng = np.random.default_rng(seed)
    means, variances = offset + spread * rng.uniform(0, 1, (k, d)), rng.uniform(0.5, 1.5, (k, d))
    model = GaussianMixture.from_params(rng.dirichlet(np.full(k, 9)), means, variances, "diag")
    return model, model.sample(n, random_state=seed)[0].astype(dtype), rng.random(n)


def assert_moments_are_right(model, X, weights, tolerance):
    found, parameters = model.moments(X, sample_weight=weights), reference.parameters_of(model)
    is_observed = ~np.isnan(X).all(axis=1)
    shares, means, covariances = reference.em_step(
        X[is_observed].astype(float), *parameters, "diag", weights[is_observed]
    )[:3]
    assert_allclose(found.weights, shares, rtol=tolerance)
    assert_allclose(found.means, means, rtol=0, atol=tolerance)
    assert_allclose(found.covariances, np.einsum("kii->ki", covariances), rtol=tolerance)


def is_shared(model, X):
    return EStep(open_source(X), CpuBackend()).moments(model._fitted.parameters).shared_an_anchor


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-10), ("float32", 1e-4)])
@pytest.mark.parametrize(("k", "d"), [(4, 8), (7, 13), (9, 39), (5, 50)])
def test_portable_sums_about_one_centre(k, d, dtype, tolerance):
    model, X, weights = case(k, d, 1001, dtype, offset=30.0)
    assert is_shared(model, X)
    assert_moments_are_right(model, X, weights, tolerance)


@pytest.mark.parametrize(("dtype", "spread", "tolerance"), [("float64", 1e4, 1e-9), ("float32", 20, 1e-4)])
def test_means_that_lie_far_apart_keep_their_own_anchors(dtype, spread, tolerance):
    model, X, weights = case(4, 8, 500, dtype, spread)
    assert not is_shared(model, X)
    assert_moments_are_right(model, X, weights, tolerance)


@pytest.mark.parametrize(("dtype", "width"), [("float64", 1e-8), ("float32", 1e-4)])
def test_a_column_far_tighter_than_the_model_keeps_its_digits(dtype, width):
    means = np.tile(np.arange(4.0)[:, None], 8)
    means[:, 0] = 0.0, 1.0, 1.0, 1.0
    model = GaussianMixture.from_params(np.full(4, 0.25), means, np.ones((4, 8)), "diag")
    X = model.sample(800, random_state=0)[0]
    X[:, 0] = 1 + width * np.random.default_rng(0).normal(size=800)
    X = X.astype(dtype)
    shares = reference.responsibilities(X.astype(float), *reference.parameters_of(model))
    expected = [np.cov(X[:, 0].astype(float) - 1, aweights=each, bias=True) for each in shares.T]
    assert_allclose(model.moments(X).covariances[:, 0], expected, rtol=1e-4)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-10), ("float32", 1e-4)])
@pytest.mark.parametrize(("k", "d", "spread"), [(1, 1, 1), (3, 2, 5), (5, 9, 1), (6, 17, 30)])
def test_portable_masked_gaps(k, d, spread, dtype, tolerance):
    model, X, weights = case(k, d, 2000, dtype, spread)
    # Tiles with many gaps, with few and with none take different stages.
    chances = np.repeat([0.3, 0.002, 0.0, 0.9], 500)[:, None]
    X[np.random.default_rng(1).random(X.shape) < chances] = np.nan
    X[7] = np.nan
    assert_moments_are_right(model, X, weights, tolerance)
    is_observed, scores = ~np.isnan(X).all(axis=1), model.score_samples(X)
    expected = logsumexp(reference.log_joint(X[is_observed].astype(float), *reference.parameters_of(model)), axis=1)
    assert_allclose(scores[is_observed], expected, rtol=tolerance, atol=tolerance)
    assert np.isnan(scores[~is_observed]).all()


def test_portable_drawn_labels_follow_their_probabilities():
    model = GaussianMixture.from_params([0.2, 0.5, 0.3], [-1, 0, 2], [1, 2, 1], "diag")
    X = np.repeat([[-1.0], [1.5]], 2000, axis=0)
    labels = EStep(open_source(X), CpuBackend()).per_row(model._fitted.parameters, Task.DRAWN_LABELS).reshape(2, -1)
    expected = reference.responsibilities(X[[0, -1]], *reference.parameters_of(model))
    assert_allclose([np.bincount(each) / 2000 for each in labels], expected, atol=0.003)
