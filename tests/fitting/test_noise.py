"""A uniform background."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastem
from fastem import GaussianMixture
from tests.data import blobs
from tests.reference_mixtures import Mixture


def with_debris(n, d=2, seed=0):
    """Three populations, the last of 3%, and 5% of debris."""
    parts = [(int(share * n), [*mean, *[0] * (d - 2)], width) for share, mean, width in POPULATIONS]
    X, labels = blobs(*parts, seed=seed)
    return np.r_[X, np.random.default_rng(seed).uniform(-15, 20, (n // 20, d))], np.r_[labels, [-1] * (n // 20)]


POPULATIONS = (0.6, [0, 0], 1.3), (0.32, [7, 1], 1.0), (0.03, [3, 8], 0.6)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("n", "d", "kind"), [(1000, 2, "full"), (60_000, 4, "full"), (5000, 12, "full"), (5000, 3, "VEI")]
)
def test_a_small_population_is_found_beside_debris(n, d, kind, seed):
    X, labels = with_debris(n, d, seed)
    model = GaussianMixture(3, noise=True, covariance_type=kind, random_state=seed).fit(X)
    assert_allclose(np.sort(model.weights_), [0.03, 0.32, 0.6], atol=0.008)
    assert model.noise_weight_ + model.weights_.sum() == pytest.approx(1)
    assert ((model.predict(X) == -1) == (labels == -1)).mean() > 0.985
    assert_allclose(model.noise_box_, [X.min(axis=0), X.max(axis=0)])
    assert np.diff(model.lower_bounds_).min() >= 0


def test_one_component_finds_a_cluster_under_much_noise():
    rng = np.random.default_rng(0)
    model = GaussianMixture(1, noise=True).fit(np.r_[rng.uniform(0, 100, (1900, 2)), rng.normal(80, 1, (100, 2))])
    assert_allclose(model.means_, [[80, 80]], atol=0.5)


@pytest.mark.parametrize("noise", [True, 0.002])
def test_the_fit_is_that_of_slow_em(noise):
    X = with_debris(1000)[0]
    model = GaussianMixture(3, noise=noise, random_state=0).fit(X)
    assert model.noise_density_ == pytest.approx(1 / np.ptp(X, axis=0).prod() if noise is True else noise, rel=1e-12)
    Mixture.of(model).after(30, X).assert_equals(model, 1e-3)
    assert model.bic(X) == pytest.approx(
        -2000 * Mixture.of(model).score(X) + (19 if noise is True else 18) * np.log(1000)
    )


def test_the_box_leaves_out_rows_without_weight_and_gives_a_constant_column_a_side():
    for n in 1000, 60_000:
        X = np.c_[with_debris(n)[0], np.ones(n)]
        X[0, :2] = 1e6
        with pytest.warns(match="constant"):
            model = GaussianMixture(3, noise=True, random_state=0).fit(X, sample_weight=np.arange(n) > 0)
        assert_allclose(model.noise_box_[:, :2], [X[1:, :2].min(axis=0), X[1:, :2].max(axis=0)])
        assert model.noise_weight_ == pytest.approx(0.05, abs=0.015)


def test_a_far_row_is_noise_even_after_a_fit_to_clean_rows():
    X = blobs((20_000, [0] * 8, 1), (20_000, [9] * 8, 1))[0].astype(np.float32)
    model = GaussianMixture(2, noise=True, random_state=0).fit(X)
    assert model.noise_weight_ < 1e-3
    assert_array_equal(model.predict_proba([[500] * 8]), [[0, 0, 1]])


def test_a_streams_box_grows_unless_the_density_is_stated():
    X = np.random.default_rng(0).permutation(with_debris(20_000)[0])
    X[-1] = 30, -40
    measured, stated = (GaussianMixture(3, noise=noise, random_state=0) for noise in (True, 1e-3))
    for batch in np.split(X, 20):
        measured.partial_fit(batch), stated.partial_fit(batch)
    assert_allclose(measured.noise_box_, [X.min(axis=0), X.max(axis=0)])
    assert stated.noise_density_ == pytest.approx(1e-3)


def test_draws_have_noise_in_its_box():
    model = GaussianMixture.from_params([0.7], [[0, 0]], [[1, 1]], "diag", noise_box=[[10, 20], [12, 26]])
    X, labels = model.sample(400_000, random_state=0)
    assert (labels == -1).mean() == pytest.approx(0.3, abs=0.003)
    assert_allclose(np.quantile(X[labels == -1], [0, 0.25, 1], axis=0), [[10, 20], [10.5, 21.5], [12, 26]], atol=0.03)


def test_starts_and_assigned_weights_may_leave_the_noise_its_share():
    X, labels = with_debris(1000)
    model = GaussianMixture(3, noise=True).fit(X, init_responsibilities=labels)
    for start in model.predict_proba(X), np.eye(3)[np.maximum(labels, 0)]:
        assert_allclose(
            GaussianMixture(3, noise=True).fit(X, init_responsibilities=start).means_, model.means_, atol=0.01
        )
    for weights, share in ([0.5, 0.2, 0.1], 0.2), ([0.5, 0.2, 0.1, 0.2], 0.2), ([0.5, 0.3, 0.2], 0.05):
        assert GaussianMixture(3, noise=True, weights_init=weights, max_iter=0).fit(X).noise_weight_ == pytest.approx(
            share
        )
    box, model.weights_ = model.noise_box_, [0.5, 0.2, 0.1]
    assert model.noise_weight_ == pytest.approx(0.2) and (model.noise_box_ == box).all()


@pytest.mark.parametrize("noise", [0, -1.0, np.nan, np.inf, "yes", None, [0.1]])
def test_a_bad_setting_is_refused(noise):
    with pytest.raises(ValueError, match="noise must be True, False or a density"):
        GaussianMixture(noise=noise).fit([1.0, 2.0, 4.0])


def test_what_cannot_have_noise_says_so():
    X = with_debris(1000)[0]
    model = GaussianMixture(3).fit(X)
    assert model.noise_weight_ == 0 and not hasattr(model, "noise_density_")
    with pytest.raises(ValueError, match="noise come or go"):
        model.set_params(noise=True, warm_start=True).fit(X)
    with pytest.raises(ValueError, match="no mixture with noise"):
        GaussianMixture(3, noise=True).fit(X).to_sklearn()


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("n", [50, 1000])
def test_the_noise_is_not_rewarded_for_emptying_the_components(n, seed):
    rng = np.random.default_rng(seed)
    X = np.r_[rng.normal(size=n * 4 // 5), rng.uniform(-6, 6, n // 5)]
    assert GaussianMixture(1, noise=True, random_state=seed).fit(X).noise_weight_ < 0.6
    assert fastem.select(X, [1, 2], "full", noise=True, random_state=seed).best_.noise_weight_ < 0.6


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("wild", [1e5, 1e9])
def test_a_wild_value_does_no_harm_under_a_stated_density(wild, seed):
    X = with_debris(2000, seed=seed)[0]
    X[np.random.default_rng(seed).random(X.shape) < 0.1 * (seed % 2)] = np.nan
    model = GaussianMixture(3, noise=0.001, random_state=seed).fit(np.r_[X, [[wild, 0]]])
    assert_allclose(np.sort(model.weights_), [0.03, 0.32, 0.6], atol=0.015)
    assert abs(model.impute([[np.nan, 0]])[0, 0]) < 5


@pytest.mark.parametrize("kind", ["EII", "spherical"])
def test_a_constant_column_does_not_make_spheres_noise(kind):
    X = np.c_[with_debris(2000)[0], np.ones(2000)]
    assert GaussianMixture(3, noise=True, covariance_type=kind, random_state=0).fit(X).noise_weight_ < 0.08


def test_a_density_that_is_stated_later_takes_effect():
    X = with_debris(1000)[0]
    one, other = (GaussianMixture(3, noise=True).fit(X).set_params(noise=0.002) for _ in range(2))
    assert_allclose([one.partial_fit(X).noise_density_, other.update(other.moments(X)).noise_density_], 0.002)
