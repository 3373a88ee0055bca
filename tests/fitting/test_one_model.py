"""The model that a fit returns: maximum likelihood where rows are enough, and shrunk or widened elsewhere."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from tests.data import blobs

from .common import assert_same_groups, fit, triangle, unshared_types

may_warn = pytest.mark.filterwarnings("ignore::fastem.DegenerateWarning")


def test_a_rare_flag_with_rows_enough_keeps_its_own_variance():
    X = np.c_[blobs((5000, [0], 1))[0], np.random.default_rng(1).random(5000) < 0.03]
    np.testing.assert_allclose(fit(X, 1).covariances_[0], np.cov(X.T, bias=True), rtol=1e-9)


def test_too_few_rows_still_label_fresh_ones():
    X, truth = blobs(*[(60, 7 * axis, 1) for axis in np.eye(40)[:3]])
    model = fit(X[::2], 3)
    assert_same_groups(truth[1::2], model.predict(X[1::2]))
    assert model.lower_bound_ == pytest.approx(model.score(X[::2]), abs=1e-9)


@may_warn
@pytest.mark.parametrize("kind", ["full", "diag"])
def test_a_flat_column_borrows_less_the_more_rows_it_has(kind):
    widths = []
    for size in 30, 300, 3000:
        X = blobs((3000, [50, 0], [4, 1]), (size, [0, 20], [0, 0.5]))[0]
        model = fit(X, 2, kind)
        flat = model.means_[:, 0].argmin()
        widths.append(model.marginal(0).covariances_.ravel()[flat] ** 0.5)
        assert model.marginal(1).covariances_.ravel()[flat] == pytest.approx(X[3000:, 1].var(), rel=1e-6)
    assert 4 > widths[0] > 3 * widths[1] > 9 * widths[2] > 1e-3


@may_warn
@unshared_types
def test_a_stray_row_stays_in_its_place_and_the_figures_agree(kind):
    X = np.r_[triangle(600)[0], [[-9999, -9999]]]
    model = fit(X, 4, kind)
    draws, labels = model.sample(100_000)
    assert abs(draws[labels == model.predict(X)[-1]] + 9999).max() < 200
    assert model.lower_bound_ == pytest.approx(model.score(X), abs=1e-9)
    assert f"BIC {model.bic(X):.1f}" in model.summary()


@may_warn
@pytest.mark.parametrize("extra", ["constant", "sum", "one-hot"])
def test_scipy_accepts_the_covariances(extra):
    X = 300 * triangle(900)[0]
    columns = {"constant": np.zeros(900), "sum": X.sum(axis=1), "one-hot": np.eye(3)[np.arange(900) % 3]}[extra]
    X = np.c_[X / 300 if extra == "one-hot" else X, columns]
    model = fit(X, 3)
    parts = zip(model.weights_, model.means_, model.covariances_, strict=True)
    densities = sum(weight * multivariate_normal(mean, covariance).pdf(X) for weight, mean, covariance in parts)
    assert np.log(densities).mean() == pytest.approx(model.score(X), abs=1e-6)


def test_a_chosen_reg_covar_raises_no_warning():
    model = fit(np.c_[triangle(300)[0], np.zeros(300)], 3, reg_covar=1e-4)
    np.testing.assert_allclose(model.covariances_[:, 2, 2], 1e-4)


@may_warn
@unshared_types
@pytest.mark.parametrize("d", [2, 40])
def test_a_stray_row_scores_under_the_ordinary_ones(kind, d):
    X = blobs((700, [0] * d, 1), (800, 10 * np.eye(d)[0], 1), (1, [60] * d, 1))[0]
    scores = fit(X, 3, kind).score_samples(X)
    assert scores[-1] < np.quantile(scores, 0.01)
