"""The covariance model "EEI", which is nothing but its entry in the table."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

import fastem
from fastem import GaussianMixture
from tests import reference
from tests.backends.cpu.test_pass import PRECISION, assert_step_is_right, model_and_rows


@pytest.mark.parametrize("dtype", PRECISION)
@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize(("d", "k", "separation"), [(1, 2, 3), (3, 4, 3), (6, 3, 3), (21, 9, 3), (40, 6, 60)])
def test_a_step_equals_the_reference(d, k, separation, gaps, dtype):
    model, X = model_and_rows("EEI", 900, d, k, separation)
    rng = np.random.default_rng(0)
    X = np.where(rng.random(X.shape) < gaps * (np.arange(d) < 5), np.nan, X).astype(dtype)
    assert model.covariances_.shape == (d,)
    assert_step_is_right(model, X, rng.random(len(X)), 5 * PRECISION[dtype])


@pytest.mark.parametrize("n", [600, 10_000])
def test_a_default_fit_reaches_the_references_fixed_point(n):
    truth, X = model_and_rows("EEI", n, 4, 3, separation=5)
    parameters = reference.parameters_of(truth)
    for _ in range(100):
        *parameters, best = reference.em_step(X, *parameters, "EEI")
    model = GaussianMixture(3, covariance_type="EEI", random_state=0).fit(X)
    assert model.score(X) == pytest.approx(best, abs=1e-5)
    assert (np.diff(model.lower_bounds_) >= 0).all()
    assert model.bic(X) == pytest.approx(-2 * n * model.score(X) + (2 + 12 + 4) * np.log(n))


def test_acceleration_saves_passes():
    truth, X = model_and_rows("EEI", 5000, 3, 3, separation=4)
    fits = [
        GaussianMixture(3, covariance_type="EEI", means_init=truth.means_, accelerate=flag).fit(X)
        for flag in (True, False)
    ]
    assert fits[0].lower_bound_ == pytest.approx(fits[1].lower_bound_, abs=1e-5)
    assert 3 * fits[0].n_iter_ < fits[1].n_iter_


def test_the_rest_of_the_interface(tmp_path):
    truth, X = model_and_rows("EEI", 9000, 3, 2, separation=9)
    expected = logsumexp(reference.log_joint(X, *reference.parameters_of(truth)), axis=1)
    truth.save(tmp_path / "model.json")
    for model in truth, fastem.load(tmp_path / "model.json"), truth.to_sklearn():
        assert_allclose(model.score_samples(X), expected, rtol=1e-10)
    assert_array_equal(truth.marginal([2, 0]).covariances_, truth.covariances_[[2, 0]])
    assert_array_equal(truth.condition({1: 0.0}).covariances_, truth.covariances_[[0, 2]])
    assert fastem.select(X, [1, 2, 3], ["diag", "EEI", "spherical"], random_state=0).best_.covariance_type == "EEI"
    online = GaussianMixture(2, covariance_type="EEI", half_life=3000, random_state=0)
    for batch in np.split(X, 9):
        online.partial_fit(batch)
    assert_allclose(online.covariances_, truth.covariances_, rtol=0.1)
    assert len(fastem.plot.ellipses(truth).lines) == 4
    with pytest.raises(ValueError, match="covariance_type"):
        fastem.BayesianGaussianMixture(covariance_type="EEI").fit(X)
