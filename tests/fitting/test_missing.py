import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp
from sklearn.metrics import adjusted_rand_score

from fastem import GaussianMixture
from tests import reference
from tests.backends.test_pass import PRECISION, assert_step_is_right, model_and_rows
from tests.data import TYPES, clusters, start


def with_gaps(X, share, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X).astype(X.dtype)


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize(
    ("d", "share", "dtype"),
    [(2, 0.4, np.float64), (9, 0.02, np.float32), (9, 0.6, np.float64), (26, 0.005, np.float64)],
)
def test_a_step_is_exact_em(kind, d, share, dtype):
    model, X = model_and_rows(kind, 700, d, 3, separation=12 if d > 20 else 3)
    assert_step_is_right(model, with_gaps(X.astype(dtype), share), np.linspace(0, 2, len(X)), PRECISION[dtype])


@pytest.mark.parametrize("kind", TYPES)
def test_outputs_use_the_observed_columns(kind):
    model, X = model_and_rows(kind, 300, 4, 3)
    X, parameters = with_gaps(X, 0.3), reference.parameters_of(model)
    X[5] = np.nan
    shares, is_empty = reference.responsibilities(X, *parameters), np.isnan(X).all(axis=1)
    scores = np.where(is_empty, np.nan, logsumexp(reference.log_joint(X, *parameters), axis=1))
    filled = [reference.completed(X, mean, c, shares[:, 0])[0] for mean, c in zip(*parameters[1:], strict=True)]
    np.testing.assert_allclose(model.predict_proba(X), shares, atol=1e-12)
    np.testing.assert_allclose(model.predict_proba(X)[5], model.weights_)
    np.testing.assert_allclose(model.score_samples(X), scores)
    assert model.score(X) == pytest.approx(np.nanmean(scores))
    assert model.bic(X) == pytest.approx(model.bic(X[~is_empty]))
    np.testing.assert_allclose(model.impute(X), np.einsum("nk,knd->nd", shares, filled), atol=1e-12)
    np.testing.assert_array_equal(model.impute(X)[X == X], X[X == X])


def test_the_fit_maximises_the_observed_likelihood():
    X = clusters(150, 2, 1)[0]
    X[X[:, 0] > np.median(X[:, 0]), 1] = np.nan  # dropping these rows would bias the means

    def loss(p):
        root = np.array([[p[2], 0], [p[3], p[4]]])
        return -reference.log_joint(X, [1.0], p[None, :2], (root @ root.T)[None]).mean()

    optimum, model = minimize(loss, np.r_[np.nanmean(X, axis=0), 1, 0, 1], tol=1e-9), GaussianMixture(tol=1e-12).fit(X)
    assert model.score(X) == pytest.approx(-optimum.fun, abs=1e-9)
    np.testing.assert_allclose(model.means_[0], optimum.x[:2], atol=1e-4)


@pytest.mark.parametrize("kind", TYPES)
def test_default_starts_need_no_complete_row(kind):
    X, labels = clusters(900, 6, 3, separation=25)
    X[np.arange(900), np.arange(900) % 6] = np.nan
    assert adjusted_rand_score(labels, GaussianMixture(3, covariance_type=kind, random_state=0).fit_predict(X)) == 1


def test_empty_rows_do_not_affect_the_fit():
    X = with_gaps(clusters(300, 3, 2)[0], 0.1)
    padded = np.insert(X, [0, 100, 300], np.nan, axis=0)
    plain, other = (GaussianMixture(2, random_state=0).fit(rows) for rows in (X, padded))
    np.testing.assert_array_equal(plain.means_, other.means_)


@pytest.mark.parametrize("n_rows", [50, 60_000])
@pytest.mark.parametrize("is_literal", [False, True])
def test_a_column_with_nothing_observed_is_named(n_rows, is_literal):
    X = clusters(n_rows, 3, 2)[0]
    X[:, 1] = np.nan
    settings = (
        start(X, 2) | {"tol": 1e-3, "reg_covar": 1e-6, "accelerate": False} if is_literal else {"n_components": 2}
    )
    with pytest.raises(ValueError, match="no observed value in column 1"):
        GaussianMixture(**settings).fit(X)


def test_a_rarely_observed_column_is_not_taken_for_empty():
    X = clusters(200_000, 2, 1)[0]
    X[8:, 1] = np.nan
    model = GaussianMixture(covariance_type="diag", tol=1e-13, random_state=0).fit(X)
    assert model.means_[0, 1] == pytest.approx(X[:8, 1].mean(), abs=0.01)
