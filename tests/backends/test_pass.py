"""One pass of each back end, against the slow reference. `test_other_cpus` runs the portable part again."""

import numpy as np
import pytest
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax

from fastem import GaussianMixture
from fastem.core.tasks import Task
from fastem.estimators.using import backend_of
from fastem.fitting.estep import EStep
from fastem.model.batch import stacked
from fastem.sources.opening import open_source
from tests import reference
from tests.backends.devices import every_device, examples, stays_on
from tests.data import TYPES

PRECISION = {np.float64: 1e-10, np.float32: 2e-5}


def assert_step_is_right(model, X, weights=None, tolerance=1e-10):
    *expected, score = reference.em_step(X, *reference.parameters_of(model), model.covariance_type, weights)
    with stays_on(None if np.isnan(X).any() else model.device):
        moments = model.moments(X, sample_weight=weights)
    assert moments.score == pytest.approx(score, rel=tolerance, abs=tolerance)
    for found, wanted in zip(reference.parameters_of(model.update(moments)), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=tolerance, atol=tolerance)


def model_and_rows(kind, n, d, k, separation=3.0, seed=0, device=None):
    model = GaussianMixture.from_params(*reference.random_model(kind, k, d, separation, seed)).set_params(device=device)
    return model, model.sample(n, random_state=seed)[0]


@pytest.mark.parametrize("dtype", PRECISION)
@pytest.mark.parametrize("kind", ["full", "tied", "diag"])
@pytest.mark.parametrize(("n", "d", "k", "separation"), [(1001, 3, 2, 3), (769, 9, 5, 3), (2500, 27, 7, 60)])
@every_device
def test_portable_step(device, kind, n, d, k, separation, dtype):
    model, X = model_and_rows(kind, n, d, k, separation, device=device)
    assert_step_is_right(model, X.astype(dtype), tolerance=PRECISION[dtype])


@pytest.mark.parametrize("dtype", PRECISION)
@every_device
def test_portable_columns_weights_gaps_and_outputs(device, dtype):
    model, X = model_and_rows("full", 500, 9, 3, device=device)
    X, rng = np.asfortranarray(X, dtype), np.random.default_rng(0)
    X[rng.random(X.shape) < 0.05] = np.nan
    logs, tolerance = reference.log_joint(X.astype(float), *reference.parameters_of(model)), PRECISION[dtype]
    np.testing.assert_allclose(model.score_samples(X), logsumexp(logs, axis=1), rtol=tolerance)
    np.testing.assert_array_equal(model.predict(X), logs.argmax(axis=1))
    assert_step_is_right(model, X, rng.random(len(X)), tolerance)


@examples(
    120,
    12,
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
def test_any_shape_and_layout(device, kind, dtype, extra, d, k, separation, layout, is_weighted, seed):
    model, X = model_and_rows(kind, 5 * k * (d + 4) + extra, d, k, separation, seed, device=device)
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
@every_device
def test_a_component_that_only_skipped_rows_support_still_moves_to_them(device, d):
    X = np.random.default_rng(0).normal(size=(4000, d))
    means = np.array([np.zeros(d), np.r_[16.0, np.zeros(d - 1)]])
    model = GaussianMixture.from_params([0.5, 0.5], means, np.tile(np.eye(d), (2, 1, 1))).set_params(device=device)
    weights, wanted, *_ = reference.em_step(X, *reference.parameters_of(model), "full")
    assert weights[1] < 1e-30
    model.update(model.moments(X))
    np.testing.assert_allclose(model.weights_, weights, rtol=1e-9)
    np.testing.assert_allclose(model.means_, wanted, atol=1e-9)


@pytest.mark.parametrize("kind", TYPES)
@every_device
def test_a_mean_that_moves_by_a_million_widths_loses_no_digits(device, kind):
    X = 1e9 + np.random.default_rng(0).normal(size=(1000, 5))
    covariances = reference.random_model(kind, 1, 5)[2]
    model = GaussianMixture.from_params([1.0], [np.full(5, 1e9 - 1e6)], covariances, kind).set_params(device=device)
    wanted = reference.em_step(X - 1e9, [1.0], np.zeros((1, 5)), np.eye(5)[None], kind)[2]
    np.testing.assert_allclose(reference.parameters_of(model.update(model.moments(X)))[2], wanted, atol=1e-9)


@every_device
def test_float32_rows_get_float64_lanes_when_the_model_needs_them(device):
    model = GaussianMixture.from_params([0.5, 0.5], [0.0, 1e4], [1e-6, 1.0]).set_params(device=device)
    X = model.sample(2000, random_state=0)[0].astype(np.float32)
    np.testing.assert_allclose(model.score_samples(X), model.score_samples(X.astype(float)), rtol=1e-13)


@pytest.mark.parametrize(("dtype", "huge"), [(np.float32, 3e38), (np.float64, 1e300)])
@every_device
def test_the_largest_values_score_lowest_and_disturb_no_other_row(device, dtype, huge):
    model, X = model_and_rows("full", 100, 3, 2, device=device)
    X = X.astype(dtype)
    before = model.score_samples(X)
    X[7, 1] = huge
    after = model.score_samples(X)
    assert -np.inf < after[7] < -1e70
    np.testing.assert_allclose(np.delete(after, 7), np.delete(before, 7), rtol=1e-5)
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize("kind", ["full", "tied"])
@pytest.mark.parametrize("d", [3, 6])
@every_device
def test_a_remote_component_costs_the_others_no_digits(device, kind, d):
    weights, means, covariances, _ = reference.random_model(kind, 3, d)
    means[:2, 0] = -1.0, 2.0**40  # on both sides of zero, so that centring rounds nothing
    model = GaussianMixture.from_params(weights, means, covariances, kind).set_params(device=device)
    X = model.sample(900, random_state=0)[0]
    # Brought nearer, exactly, the component shares no more rows than before, and the reference keeps its digits.
    nearer, moved = X.copy(), means.copy()
    nearer[X[:, 0] > 1e9, 0] -= 2.0**40 - 100
    moved[1, 0] = 100
    wanted = reference.em_step(nearer, weights, moved, reference.parameters_of(model)[2], kind)[2]
    np.testing.assert_allclose(reference.parameters_of(model.update(model.moments(X)))[2], wanted, atol=1e-10)


@every_device
@pytest.mark.parametrize("gaps", [0, 0.3])
@pytest.mark.parametrize(("kind", "d"), [("full", 2), ("full", 26), ("diag", 9)])
def test_rows_on_a_fill_value_get_their_exact_scores(device, kind, d, gaps):
    weights, means, covariances, _ = reference.random_model(kind, 2, d)
    means[:, 1], rng = 0.0, np.random.default_rng(0)
    X, is_far = rng.normal(size=(100, d)), np.arange(100) < 20
    X[is_far, 1], X[rng.random(100) < gaps, 0] = 0.0, np.nan
    logs = reference.log_joint(X, weights, means, reference.as_matrices(covariances, kind, 2, d))
    X[is_far, 1] = means[1, 1] = 1e30
    model = GaussianMixture.from_params(weights, means, covariances, kind).set_params(device=device)
    np.testing.assert_allclose(model.score_samples(X), np.where(is_far, logs[:, 1], logs[:, 0]), rtol=1e-12)


@every_device
@pytest.mark.parametrize("dtype", PRECISION)
@pytest.mark.parametrize(("kind", "d"), [("full", 2), ("full", 70), ("tied", 17), ("diag", 3), ("diag", 70)])
def test_results_for_each_row(device, kind, d, dtype):
    model, X = model_and_rows(kind, 301, d, 3, device=device)
    X, tolerance = X.astype(dtype), 5 * PRECISION[dtype]
    logs = reference.log_joint(X.astype(float), *reference.parameters_of(model))
    with stays_on(device):
        np.testing.assert_allclose(model.score_samples(X), logsumexp(logs, axis=1), rtol=tolerance)
        np.testing.assert_allclose(model.predict_proba(X), softmax(logs, axis=1), atol=tolerance)
        np.testing.assert_array_equal(model.predict(X), logs.argmax(axis=1))
        assert model.score(X) == pytest.approx(logsumexp(logs, axis=1).mean(), rel=tolerance)
        hard = -2 * logs.max(axis=1).sum() + model.n_parameters_ * np.log(len(X))
        assert model.icl(X) == pytest.approx(hard, rel=tolerance)


@every_device
@pytest.mark.parametrize(("dtype", "origin"), [(np.float32, 1e5), (np.float64, 1e12)])
@pytest.mark.parametrize("separation", [3, 40, 1e4])
@pytest.mark.parametrize(("kind", "d"), [("full", 3), ("full", 9), ("diag", 3), ("diag", 9)])
def test_no_digits_are_lost_far_from_the_origin_or_from_other_clusters(device, kind, d, separation, dtype, origin):
    weights, means, covariances, _ = reference.random_model(kind, 2, d, separation)
    model = GaussianMixture.from_params(weights, origin + means, covariances, kind).set_params(device=device)
    X, matrices = model.sample(200, random_state=0)[0].astype(dtype), reference.parameters_of(model)[2]
    near = X.astype(float) - origin, weights, model.means_ - origin, matrices  # both differences are exact
    wanted, tolerance = reference.em_step(*near, kind), 10 * PRECISION[dtype]
    with stays_on(device):
        np.testing.assert_allclose(model.score_samples(X), logsumexp(reference.log_joint(*near), axis=1), tolerance)
        found = reference.parameters_of(model.update(model.moments(X)))
    np.testing.assert_allclose(found[2], wanted[2], atol=tolerance)


@every_device
@pytest.mark.parametrize(("dtype", "unit"), [(np.float32, 1e-25), (np.float32, 1e25), (np.float64, 1e-140)])
@pytest.mark.parametrize(("kind", "d"), [("full", 2), ("diag", 9)])
def test_units_and_the_size_of_weights_change_nothing(device, kind, d, dtype, unit):
    weights, means, covariances, _ = reference.random_model(kind, 2, d)
    plain = GaussianMixture.from_params(weights, means, covariances, kind)
    scaled = GaussianMixture.from_params(weights, unit * means, unit**2 * covariances, kind).set_params(device=device)
    X, row_weights = plain.sample(200, random_state=0)[0], np.random.default_rng(0).random(200)
    found = scaled.moments((unit * X).astype(dtype), sample_weight=1e-60 * row_weights)
    wanted = plain.moments(X, sample_weight=row_weights)
    np.testing.assert_allclose(found.covariances / unit**2, wanted.covariances, atol=PRECISION[dtype])


@every_device
@pytest.mark.parametrize("dtype", PRECISION)
@pytest.mark.parametrize(("kind", "d"), [("full", 2), ("full", 9), ("diag", 9)])
@pytest.mark.parametrize("bad", [np.inf, -np.inf])
def test_a_bad_value_is_named_even_in_a_row_without_weight(device, kind, d, dtype, bad):
    model, X = model_and_rows(kind, 200, d, 2, device=device)
    X = X.astype(dtype)
    X[150, 1] = bad
    for call in model.predict, model.score, lambda X: model.moments(X, sample_weight=np.arange(200) != 150):
        with pytest.raises(ValueError, match="row 150, column 1"):
            call(X)


@every_device
@pytest.mark.parametrize(("kind", "d"), [("full", 2), ("full", 9), ("diag", 9)])
def test_a_component_without_weight_gets_no_row(device, kind, d):
    _, means, covariances, _ = reference.random_model(kind, 3, d)
    model = GaussianMixture.from_params([0, 0.4, 0.6], means, covariances, kind).set_params(device=device)
    X = np.random.default_rng(0).normal(size=(100, d))
    wanted = GaussianMixture.from_params([0.4, 0.6], means[1:], covariances[1:], kind).moments(X)
    with stays_on(device):
        np.testing.assert_allclose(model.moments(X).weights, [0, *wanted.weights], atol=1e-12)
        assert model.predict(X).min() == 1


@every_device
@pytest.mark.parametrize("task", [Task.MOMENTS, Task.HARD_MOMENTS, Task.MOMENTS_OF_LABELS])
@pytest.mark.parametrize(("kind", "d", "k"), [("full", 2, 3), ("full", 9, 2), ("diag", 9, 3), ("diag", 9, 20)])
def test_a_batch_of_models_shares_one_pass(device, kind, d, k, task):
    models, rng = (
        [model_and_rows(kind, 1, d, k, seed=seed, device=device)[0] for seed in range(3)],
        np.random.default_rng(0),
    )
    X, weights, labels = rng.normal(size=(150, d)), rng.random(150), rng.integers(k, size=(3, 150))
    source, batch = open_source(X, {"sample_weight": weights}), stacked([each._fitted.parameters for each in models])
    with stays_on(device):
        estep = EStep(source, backend_of(models[0], source))
        found = estep.moments(batch, task, labels if task is Task.MOMENTS_OF_LABELS else None)
        predicted = estep.per_row(batch, Task.LABELS)
    for m, model in enumerate(models):
        shares = reference.responsibilities(X, *reference.parameters_of(model))
        np.testing.assert_array_equal(predicted[m], shares.argmax(axis=1))
        if task is not Task.MOMENTS:
            shares = np.eye(k)[labels[m] if task is Task.MOMENTS_OF_LABELS else predicted[m]]
        np.testing.assert_allclose(found.counts[m], weights @ shares, atol=1e-10)
        np.testing.assert_allclose(found.counts[m, :, None] * found.means[m], (weights * shares.T) @ X, atol=1e-10)


@every_device
def test_a_fit_starts_from_given_memberships(device):
    X, memberships = model_and_rows("full", 120, 3, 2)[1], np.random.default_rng(0).dirichlet([0.3, 0.3], 120)
    with stays_on(device):
        model = GaussianMixture(2, max_iter=0, device=device).fit(X, init_responsibilities=memberships)
    np.testing.assert_allclose(model.means_, memberships.T @ X / memberships.sum(axis=0)[:, None], atol=1e-10)
