"""scikit-learn's estimator protocol."""

import pickle

import numpy as np
import pytest
import sklearn
from sklearn import exceptions
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import check_is_fitted

import fastem

from ..data import clusters

pytestmark = pytest.mark.parametrize(
    "Model", [fastem.GaussianMixture, fastem.StudentMixture, fastem.BayesianGaussianMixture]
)
X, _ = clusters(300, 2, 3, separation=12)
WEIGHTS = np.random.default_rng(0).uniform(0.1, 3, len(X))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("n_components", [1, 2])
def test_check_estimator(Model, n_components):
    results = check_estimator(Model(n_components), on_fail=None)
    failed = {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}
    assert "Did not raise" in str(failed.pop("check_fit1d"))  # a 1-D array is one column
    if n_components > 1:  # repeated rows draw other random starts than weighted ones
        failed.pop("check_sample_weight_equivalence_on_dense_data", None)
    assert not failed
    assert sum(result["status"] == "passed" for result in results) > 35


def test_clone_keeps_settings_and_drops_the_fit(Model):
    model = Model(3, covariance_type="tied", random_state=4, n_threads=1).fit(X)
    copy = clone(model)
    assert copy.get_params() == model.get_params()
    check_is_fitted(model)
    with pytest.raises(exceptions.NotFittedError):
        check_is_fitted(copy)
    np.testing.assert_array_equal(copy.fit(X).means_, model.means_)


def test_pipeline(Model):
    pipeline, scaled = make_pipeline(StandardScaler(), Model(3, random_state=0)), StandardScaler().fit_transform(X)
    assert Model.__name__ in pipeline._repr_html_()
    alone = Model(3, random_state=0).fit(scaled)
    np.testing.assert_array_equal(pipeline.fit_predict(X), alone.predict(scaled))
    np.testing.assert_array_equal(pipeline.predict_proba(X), alone.predict_proba(scaled))
    np.testing.assert_array_equal(pipeline.score_samples(X), alone.score_samples(scaled))
    assert pipeline.score(X) == alone.score(scaled)
    assert Model.__name__ in pipeline._repr_html_()


def test_grid_search(Model):
    search = GridSearchCV(Model(random_state=0), {"n_components": [1, 3]}, cv=3, error_score="raise").fit(X)
    assert search.best_params_ == {"n_components": 3}
    assert search.score(X) == Model(3, random_state=0).fit(X).score(X)


def test_cross_val_score(Model):
    by_hand = [Model(3, random_state=0).fit(X[train]).score(X[test]) for train, test in KFold(3).split(X)]
    assert cross_val_score(Model(3, random_state=0), X, cv=3).tolist() == by_hand


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_routing_of_sample_weight(Model, in_pipeline):
    by_hand = [
        Model(3, random_state=0).fit(X[train], sample_weight=WEIGHTS[train]).score(X[test], sample_weight=WEIGHTS[test])
        for train, test in KFold(3).split(X)
    ]
    with sklearn.config_context(enable_metadata_routing=True):
        model = Model(3, random_state=0).set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        model = pickle.loads(pickle.dumps(make_pipeline(model) if in_pipeline else model))
        if in_pipeline and hasattr(model, "set_score_request"):  # some versions' pipelines must ask for themselves
            model.set_score_request(sample_weight=True)
        scores = cross_validate(model, X, cv=3, params={"sample_weight": WEIGHTS}, error_score="raise")["test_score"]
    assert scores.tolist() == by_hand


def test_weights_that_nobody_asked_for_are_refused(Model):
    with sklearn.config_context(enable_metadata_routing=True), pytest.raises(exceptions.UnsetMetadataPassedError):
        cross_validate(Model(), X, params={"sample_weight": WEIGHTS})


@pytest.mark.parametrize("method", ["predict", "predict_proba", "score", "score_samples"])
def test_both_not_fitted_errors_catch_ours(Model, method):
    with pytest.raises(exceptions.NotFittedError) as caught:
        getattr(Model(), method)(X)
    for error in caught.value, pickle.loads(pickle.dumps(caught.value)):
        assert isinstance(error, fastem.NotFittedError)
        assert isinstance(error, exceptions.NotFittedError)


def test_both_convergence_warnings_catch_ours(Model):
    with pytest.warns(exceptions.ConvergenceWarning) as caught:
        Model(5, max_iter=1, tol=0, random_state=0).fit(X)
    assert [issubclass(warning.category, fastem.ConvergenceWarning) for warning in caught] == [True]
