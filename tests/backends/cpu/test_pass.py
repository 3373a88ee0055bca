"""One pass against the slow reference. `test_other_cpus` runs the portable part for other vector widths."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp

from fastem import GaussianMixture
from tests import reference
from tests.data import TYPES

PRECISION = {np.float64: 1e-10, np.float32: 2e-5}


def assert_step_is_right(model, X, weights=None, tolerance=1e-10):
    *expected, score = reference.em_step(X, *reference.parameters_of(model), model.covariance_type, weights)
    moments = model.moments(X, sample_weight=weights)
    assert moments.score == pytest.approx(score, rel=tolerance, abs=tolerance)
    for found, wanted in zip(reference.parameters_of(model.update(moments)), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=tolerance, atol=tolerance)


def model_and_rows(kind, n, d, k, separation=3.0, seed=0):
    model = GaussianMixture.from_params(*reference.random_model(kind, k, d, separation, seed))
    return model, model.sample(n, random_state=seed)[0]


@pytest.mark.parametrize("dtype", PRECISION)
@pytest.mark.parametrize("kind", ["full", "tied", "diag"])
@pytest.mark.parametrize(("n", "d", "k", "separation"), [(1001, 3, 2, 3), (769, 9, 5, 3), (2500, 27, 7, 60)])
def test_portable_step(kind, n, d, k, separation, dtype):
    model, X = model_and_rows(kind, n, d, k, separation)
    assert_step_is_right(model, X.astype(dtype), tolerance=PRECISION[dtype])


@pytest.mark.parametrize("dtype", PRECISION)
def test_portable_columns_weights_gaps_and_outputs(dtype):
    model, X = model_and_rows("full", 500, 9, 3)
    X, rng = np.asfortranarray(X, dtype), np.random.default_rng(0)
    X[rng.random(X.shape) < 0.05] = np.nan
    logs, tolerance = reference.log_joint(X.astype(float), *reference.parameters_of(model)), PRECISION[dtype]
    np.testing.assert_allclose(model.score_samples(X), logsumexp(logs, axis=1), rtol=tolerance)
    np.testing.assert_array_equal(model.predict(X), logs.argmax(axis=1))
    assert_step_is_right(model, X, rng.random(len(X)), tolerance)


@settings(max_examples=120)
@given(
    kind=st.sampled_from(TYPES),
    dtype=st.sampled_from(list(PRECISION)),
    extra=st.integers(0, 1600),
    d=st.integers(1, 41),
    k=st.integers(1, 9),
    separation=st.sampled_from([1.0, 4.0, 40.0]),
    layout=st.sampled_from(["C", "F", "strided"]),
    is_weighted=st.booleans(),
    seed=st.integers(0, 99),
)
def test_any_shape_and_layout(kind, dtype, extra, d, k, separation, layout, is_weighted, seed):
    model, X = model_and_rows(kind, 5 * k * (d + 4) + extra, d, k, separation, seed)
    X = X.astype(dtype)
    X = np.repeat(X, 2, axis=1)[::-1, ::2] if layout == "strided" else np.asarray(X, order=layout)
    weights = np.random.default_rng(seed).exponential(size=len(X)) if is_weighted else None
    assert_step_is_right(model, X, weights, 5 * PRECISION[dtype])


@pytest.mark.parametrize("kind", ["full", "diag"])
@pytest.mark.parametrize("separation", [6, 9, 14, 25, 100])
def test_skipped_work_changes_nothing_beyond_rounding(kind, separation):
    """From overlap, through rows at the edge of the cutoff, to clusters that share nothing."""
    model, X = model_and_rows(kind, 6000, 40, 8, separation)
    X[:50] = (X[:50] + X[50:100]) / 2  # between clusters, where the likeliest component is hard to guess
    logs = reference.log_joint(X, *reference.parameters_of(model))
    np.testing.assert_allclose(model.score_samples(X), logsumexp(logs, axis=1), rtol=1e-13)
    np.testing.assert_array_equal(model.predict(X), logs.argmax(axis=1))
    assert_step_is_right(model, X, tolerance=1e-12)


@pytest.mark.parametrize("d", [2, 30])
def test_a_component_that_only_skipped_rows_support_still_moves_to_them(d):
    X = np.random.default_rng(0).normal(size=(4000, d))
    means = np.array([np.zeros(d), np.r_[16.0, np.zeros(d - 1)]])
    model = GaussianMixture.from_params([0.5, 0.5], means, np.tile(np.eye(d), (2, 1, 1)))
    weights, wanted, *_ = reference.em_step(X, *reference.parameters_of(model), "full")
    assert weights[1] < 1e-30
    model.update(model.moments(X))
    np.testing.assert_allclose(model.weights_, weights, rtol=1e-9)
    np.testing.assert_allclose(model.means_, wanted, atol=1e-9)


@pytest.mark.parametrize("kind", TYPES)
def test_a_mean_that_moves_by_a_million_widths_loses_no_digits(kind):
    X = 1e9 + np.random.default_rng(0).normal(size=(1000, 5))
    covariances = reference.random_model(kind, 1, 5)[2]
    model = GaussianMixture.from_params([1.0], [np.full(5, 1e9 - 1e6)], covariances, kind)
    wanted = reference.em_step(X - 1e9, [1.0], np.zeros((1, 5)), np.eye(5)[None], kind)[2]
    np.testing.assert_allclose(reference.parameters_of(model.update(model.moments(X)))[2], wanted, atol=1e-9)


def test_float32_rows_get_float64_lanes_when_the_model_needs_them():
    model = GaussianMixture.from_params([0.5, 0.5], [0.0, 1e4], [1e-6, 1.0])
    X = model.sample(2000, random_state=0)[0].astype(np.float32)
    np.testing.assert_allclose(model.score_samples(X), model.score_samples(X.astype(float)), rtol=1e-13)


@pytest.mark.parametrize(("dtype", "huge"), [(np.float32, 3e38), (np.float64, 1e300)])
def test_the_largest_values_score_lowest_and_disturb_no_other_row(dtype, huge):
    model, X = model_and_rows("full", 100, 3, 2)
    X = X.astype(dtype)
    before = model.score_samples(X)
    X[7, 1] = huge
    after = model.score_samples(X)
    assert -np.inf < after[7] < -1e70
    np.testing.assert_allclose(np.delete(after, 7), np.delete(before, 7), rtol=1e-5)
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize("kind", ["full", "tied"])
@pytest.mark.parametrize("d", [3, 6])
def test_a_remote_component_costs_the_others_no_digits(kind, d):
    weights, means, covariances, _ = reference.random_model(kind, 3, d)
    means[:2, 0] = -1.0, 2.0**40  # on both sides of zero, so that centring rounds nothing
    model = GaussianMixture.from_params(weights, means, covariances, kind)
    X = model.sample(900, random_state=0)[0]
    # Brought nearer, exactly, the component shares no more rows than before, and the reference keeps its digits.
    nearer, moved = X.copy(), means.copy()
    nearer[X[:, 0] > 1e9, 0] -= 2.0**40 - 100
    moved[1, 0] = 100
    wanted = reference.em_step(nearer, weights, moved, reference.parameters_of(model)[2], kind)[2]
    np.testing.assert_allclose(reference.parameters_of(model.update(model.moments(X)))[2], wanted, atol=1e-10)
