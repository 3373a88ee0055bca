"""One step with noise, t components, labels or coupled covariances, against the slow reference."""

import numpy as np
import pytest
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax

from tests import reference
from tests.backends.devices import every_device, examples, stays_on
from tests.backends.test_pass import PRECISION
from tests.reference_covariances import CODES
from tests.reference_mixtures import Mixture


def case(kind, n, d, k, separation=3.0, seed=0, gaps=0.0, dtype=np.float64, device=None, **extensions):
    truth = Mixture.random(kind, k, d, separation, seed, **extensions)
    model, rng = truth.to_fastem().set_params(device=device), np.random.default_rng(seed)
    X, components = model.sample(n, random_state=seed)
    X = np.where(rng.random(X.shape) < gaps * (np.arange(d) < 4), np.nan, X).astype(dtype)
    return truth, model, X, np.where(rng.random(n) < 0.2, np.where(rng.random(n) < 0.9, components, 0), -1)


def assert_step_is_right(truth, model, X, weights, labels, tolerance):
    with stays_on(model.device if truth.freedom is None and not np.isnan(X).any() else None):
        moments = model.moments(X, sample_weight=weights, labels=labels)
    assert moments.score == pytest.approx(truth.score(X.astype(float), weights, labels), rel=tolerance, abs=tolerance)
    truth.step(X.astype(float), weights, labels).assert_equals(model.update(moments), tolerance)


@pytest.mark.parametrize("dtype", PRECISION)
@pytest.mark.parametrize("kind", ["VVV", "VVI"])
def test_portable_step_with_everything(kind, dtype):
    truth, model, X, labels = case(kind, 901, 9, 3, gaps=0.1, dtype=dtype, is_student=True, has_noise=True)
    assert_step_is_right(truth, model, X, np.random.default_rng(0).random(len(X)), labels, 5 * PRECISION[dtype])


@examples(
    150,
    20,
    kind=st.sampled_from(["VVV", "EEE", "VVI", "EEI", "VII", "EII"]),
    dtype=st.sampled_from(list(PRECISION)),
    extra=st.integers(0, 900),
    d=st.sampled_from([1, 2, 3, 4, 7, 9, 17, 26]),
    k=st.integers(1, 6),
    separation=st.sampled_from([1.0, 4.0, 40.0]),
    gaps=st.sampled_from([0.0, 0.0, 0.02, 0.3]),
    switches=st.lists(st.booleans(), min_size=4, max_size=4),
    seed=st.integers(0, 99),
)
def test_any_combination(device, kind, dtype, extra, d, k, separation, gaps, switches, seed):
    is_student, has_noise, is_weighted, is_labelled = switches
    n, extensions = 10 * k * (d + 4) + extra, {"is_student": is_student, "has_noise": has_noise}
    truth, model, X, labels = case(kind, n, d, k, separation, seed, gaps, dtype, device, **extensions)
    weights = np.random.default_rng(seed).exponential(size=n) if is_weighted else None
    assert_step_is_right(truth, model, X, weights, labels if is_labelled else None, 10 * PRECISION[dtype])


@every_device
@pytest.mark.parametrize("dtype", PRECISION)
@pytest.mark.parametrize("kind", CODES)
def test_each_covariance_model_with_noise_weights_and_labels(device, kind, dtype):
    for d in 3, 9:
        truth, model, X, labels = case(kind, 200, d, 2, dtype=dtype, device=device, has_noise=True)
        weights, tolerance = (
            np.random.default_rng(0).random(len(X)),
            max(10 * PRECISION[dtype], 1e-5 * (kind[1:] == "VE")),
        )
        assert_step_is_right(truth, model, X, weights, labels if kind[0] == "E" else None, tolerance)


@pytest.mark.parametrize("kind", CODES)
@pytest.mark.parametrize(
    ("d", "k", "is_extended"), [(1, 2, False), (2, 1, False), (3, 4, True), (5, 2, False), (8, 3, False)]
)
def test_each_covariance_models_step(kind, d, k, is_extended):
    truth, model, X, _ = case(kind, 2000, d, k, gaps=0.1 * is_extended, is_student=is_extended, has_noise=is_extended)
    assert_step_is_right(
        truth, model, X, np.random.default_rng(0).random(len(X)), None, 2e-6 if kind[1:] == "VE" else 1e-8
    )


@pytest.mark.parametrize("dtype", PRECISION)
@pytest.mark.parametrize("gaps", [0, 0.2])
@pytest.mark.parametrize(("kind", "d"), [("VVV", 2), ("VVV", 25), ("EEE", 5), ("VVI", 9)])
@pytest.mark.parametrize(("is_student", "has_noise"), [(True, False), (False, True), (True, True)])
@every_device
def test_results_for_each_row(device, kind, d, is_student, has_noise, gaps, dtype):
    truth, model, X, _ = case(kind, 500, d, 3, 3.0, 0, gaps, dtype, device, is_student=is_student, has_noise=has_noise)
    X, tolerance = X[~np.isnan(X).all(axis=1)], 5 * PRECISION[dtype]
    X[0] = 1e4
    logs = truth.log_joint(X.astype(float))
    assert_allclose(model.score_samples(X), logsumexp(logs, axis=1), rtol=tolerance)
    assert_allclose(model.component_log_densities(X), logs - np.log(truth.weights), rtol=tolerance, atol=tolerance)
    assert_allclose(model.predict_proba(X), softmax(logs, axis=1), atol=tolerance)
    assert_array_equal(model.predict(X), np.array([0, 1, 2, -1])[logs.argmax(axis=1)])
    fills = [
        reference.completed(X.astype(float), *own, np.ones(len(X)))[0]
        for own in zip(truth.means, truth.covariances, strict=True)
    ]
    fills += [np.where(np.isnan(X), truth.box.mean(axis=0), X)] if has_noise else []
    assert_allclose(model.impute(X), np.einsum("nk,knj->nj", softmax(logs, axis=1), fills), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("kind", ["VVV", "EEE", "VVI"])
def test_moments_of_parts_add(kind):
    truth, model, X, _ = case(kind, 900, 3, 3, gaps=0.1, is_student=True, has_noise=True)
    X = X[np.argsort(X[:, 0])]
    truth.step(X).assert_equals(model.update(sum(map(model.moments, np.split(X, [5, 400])))), 1e-10)


@pytest.mark.parametrize("dtype", PRECISION)
def test_a_very_far_row_keeps_its_share_of_a_t_components_scatter(dtype):
    truth, model, X, _ = case("VVV", 400, 12, 2, separation=40, dtype=dtype, is_student=True)
    X[7] = 1e10
    assert_step_is_right(truth, model, X, None, None, 10 * PRECISION[dtype])
