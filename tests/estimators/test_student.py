"""Mixtures of t distributions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from sklearn.base import clone

import fastem
from fastem import StudentMixture
from tests.data import blobs
from tests.reference_mixtures import Mixture


def heavy_rows(sizes, d, freedom, gap=12, seed=0):
    rng, labels = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    centres = (
        gap * np.eye(max(d, len(sizes)))[: len(sizes), :d]
        if d >= len(sizes)
        else gap * np.outer(range(len(sizes)), np.ones(d))
    )
    return centres[labels] + stats.multivariate_t(np.zeros(d), np.eye(d), freedom, seed=rng).rvs(len(labels)).reshape(
        -1, d
    ), labels


def test_one_component_is_scipys_maximum_likelihood_fit():
    X = stats.t(4, 10, 3).rvs(5000, random_state=0)
    best = optimize.minimize(lambda values: -stats.t.logpdf(X, *values).mean(), [4, 10, 3], tol=1e-10).x
    model = StudentMixture(1).fit(X)
    assert_allclose([model.degrees_of_freedom_[0], model.means_.item(), model.scales_.item() ** 0.5], best, rtol=1e-3)
    assert_allclose(model.covariances_.item(), stats.t(*best).var(), rtol=1e-3)


def test_a_fit_with_gaps_has_no_slope_left():
    X = heavy_rows([2000], 3, 3)[0]
    X[np.random.default_rng(0).random(X.shape) < 0.3] = np.nan
    found = Mixture.of(StudentMixture(1).fit(X))
    for name in "freedom", "covariances":
        for factor in 0.995, 1.005:
            assert Mixture(**vars(found) | {name: getattr(found, name) * factor}).score(X) < found.score(X)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("d", "freedom", "kind"), [(2, 1, "full"), (16, 2, "diag"), (12, 3, "full"), (3, 3, "VEE")])
def test_no_component_is_spent_on_the_tails(d, freedom, kind, seed):
    X, labels = heavy_rows([2500, 1500, 500, 500], d, freedom, seed=seed)
    model = StudentMixture(4, covariance_type=kind, random_state=seed).fit(X)
    assert model.score(X) > StudentMixture(4, covariance_type=kind).fit(X, init_responsibilities=labels).score(X) - 1e-4
    assert_allclose(model.degrees_of_freedom_, freedom, rtol=0.3)
    assert np.diff(model.lower_bounds_).min() >= 0


@pytest.mark.parametrize("kind", ["full", "tied", "EVI"])
def test_plain_steps_never_lower_the_likelihood(kind):
    X, scores = heavy_rows([300, 200], 3, 4, gap=3)[0], []
    X[np.random.default_rng(0).random(X.shape) < 0.2] = np.nan
    StudentMixture(2, covariance_type=kind, accelerate=False, n_init=1, random_state=0).fit(
        X, callback=lambda now: scores.append(now.score(X))
    )
    assert len(scores) > 20 and np.diff(scores).min() > -1e-12


def test_select_finds_two_clusters_where_gaussians_need_more():
    X = heavy_rows([1500, 1500], 2, 3)[0]
    assert fastem.select(X, random_state=0).best_.n_components > 3
    best = fastem.select(X, random_state=0, estimator=StudentMixture).best_
    assert isinstance(best, StudentMixture) and best.n_components == 2


def test_gaussian_rows_get_light_tails():
    X = blobs((30_000, [0, 0, 0], 1), (20_000, [5, 0, 0], 1))[0]
    model = StudentMixture(2, random_state=0).fit(X)
    assert model.converged_ and model.n_iter_ < 60 and model.degrees_of_freedom_.min() > 80
    assert model.score(X) > fastem.GaussianMixture(2).fit(X).score(X) - 3e-5


@pytest.mark.parametrize("freedom", [0.5, 49, 1e5])
def test_stated_degrees_of_freedom_stay_and_are_not_counted(freedom):
    X = heavy_rows([500, 500], 2, 5)[0]
    model = clone(StudentMixture(2, degrees_of_freedom=freedom, random_state=0)).fit(X)
    assert model.degrees_of_freedom_.tolist() == [freedom] * 2
    assert (model.n_parameters_, StudentMixture(2).fit(X).n_parameters_) == (11, 13)
    Mixture.of(model).step(X, fixed={"degrees_of_freedom": [0, 1]}).assert_equals(model, 1e-3)


@pytest.mark.parametrize("has_noise", [False, True])
@pytest.mark.parametrize("kind", ["VVV", "EEE", "VVI", "EII", "VEV"])
def test_a_marginal_times_a_conditional_is_the_joint_density(kind, has_noise):
    truth = Mixture.random(kind, 3, 4, is_student=True, has_noise=has_noise)
    model, row = truth.to_fastem(), np.array([[1.0, -4.0, 0.5, 2.0]])
    parts = model.marginal([3, 1]).score(row[:, [3, 1]]), model.condition({3: 2.0, 1: -4.0}).score(row[:, [0, 2]])
    assert sum(parts) == pytest.approx(truth.score(row), rel=1e-11)


def test_draws_follow_the_t_distribution():
    model = StudentMixture.from_params(
        [0.5, 0.5], [[0, 0], [9, 9]], [[4, 1], [1, 2]], "tied", degrees_of_freedom=[1.5, 7]
    )
    X, labels = model.sample(300_000, random_state=0)
    for k in 0, 1:
        offsets = X[labels == k] - model.means_[k]
        squares = (offsets @ model.precisions_ * offsets).sum(axis=1)
        assert stats.kstest(squares / 2, stats.f(2, model.degrees_of_freedom_[k]).cdf).pvalue > 0.001
    assert_allclose(model.covariances_, [np.full((2, 2), np.inf), 1.4 * model.scales_])


@pytest.mark.parametrize("freedom", [0, -2, np.inf, np.nan, 1e9, "many", None, [3, 4]])
def test_bad_degrees_of_freedom_are_refused(freedom):
    with pytest.raises(ValueError, match="degrees_of_freedom must be"):
        StudentMixture(2, degrees_of_freedom=freedom).fit([1.0, 2.0, 4.0])


def test_what_it_cannot_do_is_refused_by_name():
    model = StudentMixture.from_params([1], [0], [1], "diag", degrees_of_freedom=3)
    with pytest.raises(ValueError, match="t components"):
        model.to_sklearn()
    with pytest.raises(AttributeError, match="from_params"):
        model.means_ = [[1.0]]
    with pytest.raises(TypeError, match="estimator must be the class"):
        fastem.select([1.0, 2.0], estimator=model)


@pytest.mark.filterwarnings("ignore::fastem.DegenerateWarning")
@pytest.mark.parametrize("freedom", [3, 1e4])
@pytest.mark.parametrize("extra", ["constant", "sum"])
def test_flat_directions_do_not_change_the_other_columns(freedom, extra):
    X = heavy_rows([3000, 3000], 2, freedom)[0]
    wider = np.c_[X, np.ones((6000, 3)) if extra == "constant" else X.sum(axis=1)]
    expected, model = (StudentMixture(2, random_state=0).fit(each) for each in (X, wider))
    for found, tolerance in (model.marginal([0, 1]), 2e-3), (model.partial_fit(wider).marginal([0, 1]), 0.01):
        assert found.score(X) == pytest.approx(expected.score(X), abs=1e-5)
        assert_allclose(
            np.sort(1 / found.degrees_of_freedom_), np.sort(1 / expected.degrees_of_freedom_), atol=tolerance
        )
