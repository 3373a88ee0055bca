"""Parameters that keep their starting values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastem
from fastem import GaussianMixture
from tests.data import blobs
from tests.reference_mixtures import Mixture

ALL = [0, 1, 2]


@pytest.mark.parametrize(
    ("kind", "fixed", "n_free"),
    [
        ("VVV", {"means": [0], "covariances": [0]}, 12),
        ("VVV", {"means": ALL, "covariances": ALL}, 2),
        ("VVV", {"weights": [1], "means": [2]}, 14),
        ("VVI", {"weights": ALL, "covariances": [1, 2]}, 8),
        ("EEE", {"means": [0, 2]}, 7),
        ("EEE", {"covariances": ALL}, 8),
        ("VII", {"means": [1]}, 9),
        ("VEV", {"means": ALL}, 9),
        ("EVE", {"covariances": ALL, "weights": [0, 1]}, 6),
    ],
)
@pytest.mark.parametrize("is_extended", [False, True])
def test_steps_and_fits_are_those_of_slow_em(kind, fixed, n_free, is_extended):
    truth = Mixture.random(kind, 3, 2, separation=5, is_student=is_extended, has_noise=is_extended)
    X, start = 1.1 * truth.to_fastem().sample(1500, random_state=0)[0] + 0.2, truth.to_fastem()
    stepped = truth.to_fastem().set_params(fixed=fixed)
    truth.step(X, fixed=fixed).assert_equals(stepped.update(stepped.moments(X)), 1e-9)

    model = truth.to_fastem().set_params(fixed=fixed, warm_start=True).fit(X)
    Mixture.of(model).step(X, fixed=fixed).assert_equals(model, 2e-3)
    assert model.converged_ and np.diff(model.lower_bounds_).min() >= 0
    for each in model, stepped.partial_fit(X):
        for name, components in fixed.items():
            assert_array_equal(*(getattr(Mixture.of(one), name)[components] for one in (each, start)))
    assert model.n_parameters_ == n_free + (4 if fixed.get("weights") == ALL else 5) * is_extended


def test_a_known_null_beside_a_free_alternative():
    X = blobs((90_000, [0], 1), (10_000, [2.5], 1.4))[0]
    fixed = {"means": [0], "covariances": [0]}
    model = GaussianMixture(2, means_init=[0, 1], precisions_init=[1, 1], fixed=fixed).fit(X)
    assert (model.means_[0, 0], model.covariances_[0, 0, 0]) == (0, 1)
    assert_allclose([model.weights_[1], model.means_[1, 0]], [0.1, 2.5], rtol=0.06)
    assert model.bic(X) == pytest.approx(-2e5 * model.score(X) + 3 * np.log(1e5))


def test_shares_of_known_populations_may_be_zero_in_a_group():
    X = blobs((100, [0], 1), (300, [8], 1), (7, [0], 1), (3, [16], 1))[0]
    settings = {"means_init": [16, 0, 8], "precisions_init": [1, 1, 1], "fixed": ["means", "covariances"]}
    fits = fastem.fit_groups(X, np.arange(410) // 400, 3, **settings)
    assert_allclose([fits[0].weights_, fits[1].weights_], [[0, 0.25, 0.75], [0.3, 0.7, 0]], atol=1e-3)
    assert fits.table_[1]["bic"] == pytest.approx(fits[1].bic(X[400:])) and fits[1].n_parameters_ == 2


@pytest.mark.parametrize("seed", range(5))
def test_fixed_weights_find_the_clusters_that_suit_them(seed):
    X = blobs((100, [0], 1), (600, [8], 1), (300, [16], 1), seed=seed)[0]
    model = GaussianMixture(3, weights_init=[0.3, 0.1, 0.6], fixed="weights", random_state=seed).fit(X)
    assert_allclose(model.means_[:, 0], [16, 0, 8], atol=0.4)


def test_a_fixed_covariance_finds_the_cluster_that_suits_it():
    X = blobs((300, [0], 2), (300, [12], 0.3), (300, [20], 1))[0]
    model = GaussianMixture(3, precisions_init=[10, 1, 1], fixed={"covariances": [0]}, random_state=0).fit(X)
    assert_allclose(model.means_[0], 12, atol=0.1)


def test_a_fixed_covariance_gets_no_regularisation():
    X = np.random.default_rng(0).integers(2, size=(200, 1)) * [1.0, 1.0]
    for reg_covar in "auto", 0.5:
        start = {"means_init": [[0, 0], [1, 1]], "precisions_init": [1e4, 1e4], "covariance_type": "spherical"}
        model = GaussianMixture(2, fixed=["covariances"], reg_covar=reg_covar, **start).fit(X)
        assert_allclose(model.covariances_, 1e-4, rtol=1e-14)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"fixed": ["means"]}, "Pass means_init"),
        ({"fixed": ["covariances"], "means_init": [0, 1]}, "Pass precisions_init"),
        ({"fixed": ["mean"]}, "A name in fixed must be one of"),
        ({"fixed": True}, "A name in fixed must be one of"),
        ({"fixed": {"means": [2]}}, "components from 0 to 1"),
        ({"fixed": {"means": [True, False]}}, "components from 0 to 1"),
        ({"fixed": {"covariances": [0]}, "covariance_type": "tied"}, "of all components, or of none"),
        ({"fixed": {"covariances": [0]}, "covariance_type": "VEV"}, "of all components, or of none"),
        ({"fixed": "covariances", "covariance_type": "EVI", "precisions_init": [1, 2]}, "does not obey"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        GaussianMixture(2, **settings).fit([1.0, 2.0, 4.0])


@pytest.mark.parametrize("gap", [3, 40])
def test_a_population_that_one_sample_lacked_comes_back(gap):
    rng, means = np.random.default_rng(0), [0, gap, 2 * gap]
    model = GaussianMixture.from_params([1 / 3] * 3, means, [1, 1, 1], "diag")
    model.set_params(fixed=["means", "covariances"], warm_start=True).fit(rng.normal(size=3000))
    assert_allclose(model.fit(rng.normal(size=3000) + np.repeat(means, 1000)).weights_, 1 / 3, atol=0.02)
    assert_allclose(model.fit([2.0 * gap]).weights_, [0, 0, 1], atol=0.01)  # shares need no more rows than one


def test_fixed_weights_must_leave_the_noise_its_share():
    X, settings = blobs((300, [0], 1), (600, [8], 1))[0], {"fixed": {"weights": [0]}, "noise": True}
    assert GaussianMixture(2, weights_init=[0.3, 0.6], **settings).fit(X).weights_[0] == 0.3
    with pytest.raises(ValueError, match="leave the noise its share"):
        GaussianMixture(2, weights_init=[0.3, 0.7], **settings).fit(X)


def test_a_young_stream_keeps_its_own_values():
    X = blobs((300, [0], 1), (600, [8], 1))[0]
    means = (model := GaussianMixture(2).partial_fit(X)).means_
    assert_array_equal(model.set_params(fixed="means").partial_fit(X + 1).means_, means)
