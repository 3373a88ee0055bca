"""Converting to and from scikit-learn, and subclassing as one would there."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal
from sklearn import mixture
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import fastem
from fastem import BayesianGaussianMixture, GaussianMixture
from tests.data import TYPES, clusters

X = clusters(900, 3, 3, separation=8)[0]
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
every_type = pytest.mark.parametrize("kind", TYPES)
both_classes = pytest.mark.parametrize("name", ["GaussianMixture", "BayesianGaussianMixture"])


@every_type
@both_classes
def test_to_sklearn(name, kind):
    ours = getattr(fastem, name)(3, covariance_type=kind, random_state=np.random.default_rng(0)).fit(FRAME)
    theirs = ours.to_sklearn()
    assert type(theirs) is getattr(mixture, name)
    assert_allclose(theirs.score_samples(FRAME), ours.score_samples(FRAME), rtol=1e-10)
    assert theirs.sample(5)[0].shape == (5, 3)
    theirs.means_ += 0.1
    assert theirs.set_params(warm_start=True).fit(FRAME).score(FRAME) == pytest.approx(ours.score(X), abs=1e-3)


@every_type
@both_classes
def test_from_sklearn(tmp_path, name, kind):
    theirs = getattr(mixture, name)(n_components=3, covariance_type=kind, random_state=0).fit(FRAME)
    fastem.from_sklearn(theirs).save(tmp_path / "model.json")
    ours = fastem.load(tmp_path / "model.json")
    assert_allclose(ours.score_samples(FRAME[["c", "a", "b"]]), theirs.score_samples(FRAME), rtol=1e-10)
    assert_allclose(ours.weights_, theirs.weights_, rtol=1e-10)
    assert ours.get_params().items() >= theirs.get_params().items()
    assert (ours.converged_, ours.lower_bound_) == (True, theirs.lower_bound_)
    assert "Converged" in ours.summary()


def test_from_sklearn_of_other_things():
    assert fastem.from_sklearn(mixture.GaussianMixture(3)).fit(X).means_.shape == (3, 3)
    edited = mixture.BayesianGaussianMixture(n_components=3, random_state=0).fit(X)
    edited.weights_ = np.array([0.9, 0.05, 0.05])
    with pytest.raises(ValueError, match="do not agree"):
        fastem.from_sklearn(edited)
    with pytest.raises(TypeError, match="not str"):
        fastem.from_sklearn("model")


@every_type
@pytest.mark.parametrize("d", [1, 3, 30])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_component_log_densities(kind, d, dtype):
    rows = clusters(2000, d, 3, separation=40)[0].astype(dtype)
    theirs = mixture.GaussianMixture(3, covariance_type=kind, random_state=0).fit(rows.astype(float))
    ours = fastem.from_sklearn(theirs)
    assert ours.n_parameters_ == theirs._n_parameters()
    ours.weights_ = [0.0, 0.2, 0.8]
    expected = theirs._estimate_log_prob(rows.astype(float))
    assert_allclose(ours.component_log_densities(rows), expected, rtol=1e-9 if dtype is np.float64 else 1e-4)


def test_component_log_densities_use_the_observed_columns():
    model = GaussianMixture(3, random_state=0).fit(X)
    parts = zip(model.means_, model.covariances_, strict=True)
    expected = [multivariate_normal(mean[1:], covariance[1:, 1:]).logpdf(X[:, 1:]) for mean, covariance in parts]
    assert_allclose(model.component_log_densities(X * [np.nan, 1, 1]).T, expected, rtol=1e-9)


@pytest.mark.parametrize("base", [GaussianMixture, BayesianGaussianMixture])
def test_overriding_a_private_method_of_theirs_is_refused(base):
    theirs = getattr(mixture, base.__name__)
    owners = [cls for cls in theirs.__mro__ if cls.__module__.startswith("sklearn.mixture")]
    hooks = {
        name for cls in owners for name, member in vars(cls).items() if callable(member) and name[0] == "_" != name[1]
    }
    assert "_m_step" in hooks
    for hook in hooks:
        assert not hasattr(base, hook)
        with pytest.raises(TypeError, match=hook):
            type("Custom", (type("Mixin", (), {hook: lambda self: None}), base), {})


class Forwarding(GaussianMixture):
    def __init__(self, n_components=1, cutoff=0.5, **settings):
        super().__init__(n_components, **settings)
        self.cutoff = cutoff


class Fixed(GaussianMixture):
    def __init__(self, size, rule=len):
        super().__init__(size, covariance_type="diag", random_state=0)
        self.size, self.rule = size, rule


def test_starred_arguments_are_not_lost():
    class Starred(GaussianMixture):
        def __init__(self, *arguments, cutoff=1, **settings):
            super().__init__(*arguments, **settings)
            self.cutoff = cutoff

    assert clone(Starred(3, tol=0.1)).get_params() == {"cutoff": 1, "n_components": 3, "tol": 0.1}


def test_forwarded_settings_are_not_lost():
    model = Forwarding(3, cutoff=0.9, covariance_type="diag")
    for same in clone(model), pickle.loads(pickle.dumps(model)):
        assert repr(same) == "Forwarding(n_components=3, cutoff=0.9, covariance_type='diag')"
    search = GridSearchCV(model, {"reg_covar": [1e-3, 100.0]}, cv=2).fit(X)
    assert clone(search.best_estimator_).reg_covar == 1e-3
    with pytest.raises(ValueError, match="colour"):
        model.set_params(colour=1)


@pytest.mark.parametrize("model", [Forwarding(3, 0.9, covariance_type="spherical"), Fixed(3)])
def test_subclasses_derive_and_save(tmp_path, model):
    model = clone(model).fit(X)
    for derived in model.marginal([0, 2]), model.condition({1: 0.0}):
        assert type(derived) is type(model) and clone(derived).fit(X[:, :2]).means_.shape == (3, 2)
    model.save(tmp_path / "model.json")
    loaded = fastem.load(tmp_path / "model.json")
    assert loaded.covariance_type == model.covariance_type
    assert_array_equal(loaded.score_samples(X), model.score_samples(X))
