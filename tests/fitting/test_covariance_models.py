"""Whole fits of mclust's 14 covariance models."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastem
from fastem import GaussianMixture
from fastem.fitting.estep import EStep
from tests.data import clusters
from tests.reference_covariances import ALIASES, CODES, assert_obeys
from tests.reference_mixtures import Mixture

COUPLED = [code for code in CODES if "E" in code and "V" in code]
every_code, every_coupled = pytest.mark.parametrize("code", CODES), pytest.mark.parametrize("code", COUPLED)


def truth_and_rows(code, n, d=3, k=3, separation=5.0, seed=0):
    truth = Mixture.random(code, k, d, separation, seed)
    return truth, truth.to_fastem().sample(n, random_state=seed)[0]


def test_the_parameters_are_counted_as_in_mclust():
    counts = [GaussianMixture(3, covariance_type=code).fit(clusters(300, 4, 3)[0]).n_parameters_ for code in CODES]
    assert counts == [15, 17, 18, 20, 24, 26, 24, 26, 30, 32, 36, 38, 42, 44]


@every_code
def test_a_default_fit_is_a_fixed_point_of_slow_em_and_as_good(code):
    truth, X = truth_and_rows(code, 900, separation=7)
    model = GaussianMixture(3, covariance_type=code, random_state=0).fit(X)
    assert model.score(X) >= truth.after(15, X).score(X) - 1e-7
    Mixture.of(model).step(X).assert_equals(model, 2e-3)
    assert_obeys(code, Mixture.of(model).covariances)


@every_coupled
@pytest.mark.parametrize("accelerate", [True, False])
def test_every_pass_obeys_the_model_and_the_likelihood_never_falls(code, accelerate, monkeypatch):
    X, original, tried = clusters(3000, 3, 3, separation=2)[0], EStep.moments, []
    monkeypatch.setattr(
        EStep, "moments", lambda *given: tried.append(given[1].covariances[0].copy()) or original(*given)
    )
    scores, settings = [], {"covariance_type": code, "means_init": X[:3], "accelerate": accelerate}
    model = GaussianMixture(3, **settings).fit(X, callback=lambda snapshot: scores.append(snapshot.score(X)))
    assert len(scores) > 8 and np.diff(model.lower_bounds_).min() >= 0
    assert (np.array(scores) > np.array(model.lower_bounds_) - 1e-11).all()  # no M-step loses
    for covariances in tried:
        assert_obeys(code, covariances if code[2] != "I" else covariances * np.eye(3))


@every_coupled
def test_acceleration_saves_passes(code):
    truth, X = truth_and_rows(code, 5000, separation=2.5)
    fast, slow = (
        GaussianMixture(3, covariance_type=code, means_init=truth.means, accelerate=flag).fit(X)
        for flag in (True, False)
    )
    assert fast.lower_bound_ >= slow.lower_bound_ - 1e-6 and 2 * fast.n_iter_ < slow.n_iter_


@every_coupled
@pytest.mark.filterwarnings("ignore::fastem.DegenerateWarning")
@pytest.mark.parametrize("trouble", ["units", "constant", "few rows", "outlier", "integers", "dependent", "reg_covar"])
def test_limits_do_not_break_what_is_shared(code, trouble):
    X = truth_and_rows("VVV", 600, separation=9)[1]
    X = {
        "units": X * [1e-3, 1, 1e3] + 1e6,
        "constant": np.c_[X, np.full(600, 7)],
        "few rows": X[:9],
        "outlier": np.r_[X, [[1e3, 0, 0]]],
        "integers": (X / 4).round(),
        "dependent": np.c_[X, X[:, 0] - X[:, 1]],
    }.get(trouble, X)
    model = GaussianMixture(
        3, covariance_type=code, reg_covar=0.5 if trouble == "reg_covar" else "auto", random_state=0
    ).fit(X)
    assert model.converged_ and np.isfinite(model.score_samples(X)).all()
    assert_obeys(code, Mixture.of(model).covariances, 1e-5)


@pytest.mark.parametrize("name", ALIASES)
def test_the_classic_types_are_aliases(name):
    X = clusters(400, 3, 2)[0]
    one, other = (GaussianMixture(2, covariance_type=kind, random_state=0).fit(X) for kind in (name, ALIASES[name]))
    assert_array_equal(one.covariances_, other.covariances_)
    assert other.covariance_type_ == ALIASES[name] and other.to_sklearn().covariance_type == name
    assert one.set_params(covariance_type=ALIASES[name], warm_start=True).fit(X).converged_
    assert len(fastem.select(X, 2, [name, ALIASES[name]]).table_) == 1
    assert (
        fastem.BayesianGaussianMixture(2, covariance_type=ALIASES[name]).fit(X).covariances_.shape
        == one.covariances_.shape
    )


@every_code
def test_other_forms_of_a_model_score_alike(code):
    truth, X = truth_and_rows(code, 50)
    model = truth.to_fastem()
    again = GaussianMixture.from_params(model.weights_, model.means_, model.covariances_, code)
    assert_allclose(again.score_samples(X), model.to_sklearn().score_samples(X), rtol=1e-10)
    joint = model.marginal([2]).score_samples(X[:1, 2]) + model.condition({2: X[0, 2]}).score_samples(X[:1, :2])
    assert_allclose(joint, truth.score(X[:1]), rtol=1e-10)


@pytest.mark.parametrize("code", CODES[:-1])
def test_covariances_of_another_type_are_refused(code):
    free = Mixture.random("VVV", 3, 3)
    with pytest.raises(ValueError, match=f"does not obey covariance_type='{code}'"):
        GaussianMixture.from_params(free.weights, free.means, free.covariances, code)


@pytest.mark.parametrize("n", [1500, 20_000])
@pytest.mark.parametrize("code", ["EII", "VEI", "EEV", "EVE"])
def test_select_finds_the_planted_model_among_all(code, n):
    truth, X = truth_and_rows(code, n, d=4, separation=9, seed=2)
    if code == "VEI":  # its shape is nearly a sphere
        X[:, 0] *= 2
        truth = Mixture(code, truth.weights, truth.means * [2, 1, 1, 1], truth.covariances * [4, 1, 1, 1])
    result = fastem.select(X, range(2, 5), "all", random_state=0)
    assert [(row["covariance_type"], row["n_components"]) for row in result.table_] == [
        (c, k) for c in CODES for k in (2, 3, 4)
    ]
    assert (result.best_.covariance_type, result.best_.n_components) == (code, 3)
    assert result.best_.score(X) >= truth.after(10, X).score(X) - 1e-5
    for row, model in zip(result.table_, result.models_, strict=True):
        assert row["bic"] == pytest.approx(model.bic(X), rel=1e-9)


def test_the_bayesian_model_has_only_the_classic_types():
    with pytest.raises(ValueError, match="covariance_type"):
        fastem.BayesianGaussianMixture(covariance_type="EEI").fit([1.0, 2.0, 4.0])
