"""Assigning the fitted parameters, as code for scikit-learn does."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import mixture

from fastem import BayesianGaussianMixture, GaussianMixture, NotFittedError
from tests.data import TYPES, clusters

X = clusters(900, 3, 3, separation=8)[0]
WIDTHS = ["covariances_", "precisions_", "precisions_cholesky_"]
every_type = pytest.mark.parametrize("kind", TYPES)


def fitted(kind="full", rows=X):
    return GaussianMixture(3, covariance_type=kind, random_state=0).fit(rows)


@pytest.mark.filterwarnings("ignore::fastem.DegenerateWarning")
@every_type
@pytest.mark.parametrize("widths", [WIDTHS, WIDTHS[:1], WIDTHS[1:]])
@pytest.mark.parametrize("rows", [X, np.c_[X, X.sum(axis=1)], X * [1e-9, 1, 1e9]], ids=["plain", "singular", "units"])
def test_reordering(kind, widths, rows):
    model, order = fitted(kind, pd.DataFrame(rows).add_prefix("x")), [2, 0, 1]
    before = model.predict_proba(rows)
    for name in ["weights_", "means_"] + widths * (kind != "tied"):
        setattr(model, name, getattr(model, name)[order])
        assert name == "weights_" or model.feature_names_in_[0] == "x0"  # looking is no use
    assert_allclose(model.predict_proba(rows), before[:, order], atol=1e-7)
    assert model.converged_ or "covariances_" not in widths


@every_type
@pytest.mark.parametrize("widths", [WIDTHS, *([name] for name in WIDTHS)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_blank_model_takes_scikit_learns_parameters(kind, widths, dtype):
    theirs = mixture.GaussianMixture(3, covariance_type=kind, random_state=0).fit(X.astype(dtype))
    model = GaussianMixture(3, covariance_type=kind)
    for name in [*widths, "means_", "weights_"]:
        with pytest.raises(NotFittedError):
            model.predict(X)
        setattr(model, name, getattr(theirs, name))
    assert_allclose(model.score_samples(X), theirs.score_samples(X), rtol=1e-10 if dtype is np.float64 else 1e-4)
    for name in WIDTHS:
        assert_allclose(getattr(model, name), getattr(theirs, name), rtol=1e-3, atol=1e-5)


def test_a_lower_cholesky_factor_serves():
    model = fitted()
    before = model.score_samples(X)
    model.precisions_cholesky_ = np.linalg.cholesky(model.precisions_)
    assert_allclose(model.score_samples(X), before, rtol=1e-10)


@every_type
def test_one_form_of_the_covariances_updates_the_others(kind):
    model = fitted(kind)
    precisions = model.precisions_
    model.covariances_ = wider = 4 * model.covariances_
    expected = GaussianMixture.from_params(model.weights_, model.means_, wider, kind)
    wider *= 0  # the model has its own copy
    assert_array_equal(model.score_samples(X), expected.score_samples(X))
    assert_allclose(model.precisions_, precisions / 4, atol=1e-12)
    assert not model.converged_


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: {"covariances_": m.covariances_ * 1.1, "precisions_": m.precisions_}, "disagree"),
        (lambda m: {"covariances_": m.covariances_, "precisions_cholesky_": m.precisions_cholesky_[::-1]}, "disagree"),
        (lambda m: {"weights_": [0.5, 0.5]}, "shape"),
        (lambda m: {"weights_": [0.5, 0.5, 0.5]}, "sum to 1"),
        (lambda m: {"weights_": [0.5, 0.5], "means_": m.means_[:2]}, "covariances_ must be assigned"),
        (lambda m: {"precisions_": -m.precisions_}, "positive definite"),
    ],
)
def test_values_that_disagree_are_refused_at_each_use(tmp_path, change, message):
    model = fitted()
    for name, value in change(model).items():
        setattr(model, name, value)
    for use in (
        model.predict,
        model.bic,
        model.partial_fit,
        lambda _: model.sample(),
        lambda _: model.save(tmp_path / "m"),
    ):
        with pytest.raises(ValueError, match=message):
            use(X)
    assert_array_equal(model.fit(X).means_, fitted().means_)


def test_a_disagreement_along_the_longest_axis_is_seen():
    model = GaussianMixture.from_params([1], [[0, 0]], [[[1, 0.9999], [0.9999, 1]]])
    model.covariances_, model.precisions_ = model.covariances_, model.precisions_ + 10
    with pytest.raises(ValueError, match="disagree"):
        model.sample()


def test_a_warm_start_goes_on_from_them():
    model, expected = GaussianMixture(3, warm_start=True), fitted()
    for name in "weights_", "means_", "covariances_":
        setattr(model, name, getattr(expected, name)[::-1])
    assert_allclose(model.fit(X).means_, expected.means_[::-1], atol=1e-3)


def test_what_cannot_be_assigned_says_so():
    with pytest.raises(AttributeError, match="Only these can: weights_"):
        fitted().n_iter_ = 3
    with pytest.raises(AttributeError, match="posterior"):
        BayesianGaussianMixture().means_ = [[0.0]]
    with pytest.raises(ValueError, match="read-only"):
        fitted().means_[0] = 0
