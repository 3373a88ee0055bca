"""The laws of `moments`, `+` and `update`."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import mixture

from fastem import GaussianMixture
from tests import reference
from tests.data import TYPES
from tests.sources.fits import WEIGHTS, X, chunked, fitted, settings, with_gaps

CUTS = [1, 700, 20_000]


def assert_same_moments(found, expected, tolerance=1e-11):
    for name in "total_weight", "score", "counts", "means", "covariances":
        assert_allclose(getattr(found, name), getattr(expected, name), rtol=tolerance, atol=tolerance, err_msg=name)


def test_moments_are_weighted_means_and_covariances():
    model = fitted(X)
    moments, shares = model.moments(X, sample_weight=WEIGHTS), model.predict_proba(X).T * WEIGHTS
    assert moments.total_weight == pytest.approx(WEIGHTS.sum(), rel=1e-12)
    assert moments.score == pytest.approx(np.average(model.score_samples(X), weights=WEIGHTS), rel=1e-12)
    assert_allclose(moments.counts, shares.sum(axis=1), rtol=1e-9)
    assert_allclose(moments.means, [np.average(X, 0, share) for share in shares], atol=1e-9)
    assert_allclose(moments.covariances, [np.cov(X.T, aweights=share, bias=True) for share in shares], atol=1e-9)


@pytest.mark.parametrize(("kind", "rows"), [*((kind, X) for kind in TYPES), ("full", with_gaps())])
def test_parts_add_up_in_any_order(kind, rows):
    model = fitted(X, kind)
    a, b, c, d = (model.moments(part, sample_weight=weights) for part, weights in chunked(rows, CUTS, WEIGHTS)())
    for total in sum([a, b, c, d]), (d + b) + (c + a):
        assert_same_moments(total, model.moments(rows, sample_weight=WEIGHTS))


def test_parts_far_from_the_origin_and_from_each_other():
    near, far = X[:500] + 1e8, X[500:2000] + 1e8 + 1e3
    model = GaussianMixture.from_params([0.5, 0.5], [near[0], far[0]], [np.eye(3)] * 2)
    model.update(model.moments(near) + model.moments(far))
    assert_allclose(model.weights_, [0.25, 0.75])
    assert_allclose(model.covariances_, [np.cov(part.T, bias=True) for part in (near, far)], atol=1e-9)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kind", TYPES)
def test_driving_em_by_hand_equals_scikit_learn(kind):
    model = fitted(X, kind, max_iter=1)
    for _ in range(3):
        remote = pickle.loads(pickle.dumps(model))
        sent = [pickle.dumps(remote.moments(part)) for part in np.split(X, CUTS)]
        assert max(map(len, sent)) < 2000
        model.update(sum(map(pickle.loads, sent)))
    expected = mixture.GaussianMixture(**settings(kind, 4), init_params="random").fit(X)
    for name in "weights_", "means_", "covariances_", "lower_bound_", "n_iter_":
        assert_allclose(getattr(model, name), getattr(expected, name), rtol=1e-9, atol=1e-9)


def test_empty_and_weightless_parts_add_nothing():
    model = fitted(X)
    whole = model.moments(X)
    for nothing in model.moments(X[:0]), model.moments([]), model.moments(X[:5], sample_weight=np.zeros(5)):
        assert_same_moments(nothing + whole + nothing, whole, 0)
        with pytest.raises(ValueError, match="no rows"):
            model.update(nothing + nothing)


def test_component_without_rows_stays_usable():
    model = GaussianMixture.from_params([0.5, 0.5], [[0, 0, 0], [1e4, 0, 0]], [np.eye(3)] * 2)
    model.update(model.moments(X))
    assert model.score(X) == pytest.approx(mixture.GaussianMixture(reg_covar=0).fit(X).score(X), rel=1e-9)


def test_moments_under_other_parameters_are_refused():
    model = fitted(X)
    stale = model.moments(X)
    means = model.update(stale).means_.copy()
    for other in stale, fitted(X, "diag").moments(X):
        with pytest.raises(ValueError, match="different parameters"):
            model.moments(X) + other
        with pytest.raises(ValueError, match="other parameters"):
            model.update(other)
    with pytest.raises(TypeError, match="Moments"):
        model.update(X)
    assert_array_equal(model.means_, means)


@pytest.mark.parametrize("kind", TYPES)
def test_attributes_have_the_shapes_of_the_models(kind):
    model = GaussianMixture.from_params(*reference.random_model(kind, 3, 3))
    moments = model.moments(X)
    weights, means, covariances, _ = reference.em_step(X, *reference.parameters_of(model), kind)
    assert moments.covariances.shape == model.covariances_.shape
    assert_allclose(reference.as_matrices(moments.covariances, kind, 3, 3), covariances, atol=1e-10)
    assert_allclose(np.c_[moments.weights, moments.counts / len(X), moments.means], np.c_[weights, weights, means])
