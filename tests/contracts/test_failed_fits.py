"""A fit that fails leaves the model as it was, and warnings point at the caller."""

import pickle
import sys
import warnings

import numpy as np
import pytest

import fastem

from ..data import clusters

X, _ = clusters(400, 2, 2, separation=8)
CONSTANT = np.c_[X[:, 0], np.ones(len(X))]


def stop(_):
    raise KeyboardInterrupt


def broken_chunks():
    yield X
    raise OSError("the disk has gone")


FAILURES = {
    "infinity": (ValueError, lambda model: model.fit(np.r_[X, [[0, np.inf]]])),
    "too few rows": (ValueError, lambda model: model.fit(X[:1])),
    "no weight": (ValueError, lambda model: model.fit(X, sample_weight=np.zeros(len(X)))),
    "overflow": (ValueError, lambda model: model.fit(X * 1e200)),
    "bad labels": (ValueError, lambda model: model.fit(X, init_responsibilities=[0, 1])),
    "callback": (KeyboardInterrupt, lambda model: model.fit(X + 1, callback=stop)),
    "source": (OSError, lambda model: model.fit(broken_chunks)),
}


@pytest.mark.parametrize("failure", FAILURES)
@pytest.mark.parametrize("history", ["new", "fitted", "warm"])
@pytest.mark.parametrize("Model", [fastem.GaussianMixture, fastem.BayesianGaussianMixture])
def test_an_error(Model, history, failure):
    model = Model(2, random_state=0, warm_start=history == "warm")
    before, (error, attempt) = pickle.dumps(model if history == "new" else model.fit(X)), FAILURES[failure]
    with pytest.raises(error):
        attempt(model)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("n_seen", [10, 400])
def test_an_error_in_partial_fit(n_seen):
    model = fastem.GaussianMixture(2, random_state=0).partial_fit(X[:n_seen])
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="infinity"):
        model.partial_fit(np.r_[X, [[0, np.inf]]])
    assert pickle.dumps(model) == before


WARNINGS = [(fastem.DegenerateWarning, CONSTANT, {}), (fastem.ConvergenceWarning, X + 1, {"max_iter": 1, "tol": 0})]


@pytest.mark.parametrize(("category", "rows", "settings"), WARNINGS)
def test_a_warning_that_was_made_an_error(category, rows, settings):
    model = fastem.GaussianMixture(2, random_state=0).fit(X).set_params(**settings)
    before = pickle.dumps(model)
    with warnings.catch_warnings(action="error"), pytest.raises(category):
        model.fit(rows)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("method", ["fit", "fit_predict"])
@pytest.mark.parametrize(("category", "rows", "settings"), WARNINGS)
def test_a_warning_points_at_the_call(method, category, rows, settings):
    call = getattr(fastem.GaussianMixture(2, random_state=0, **settings), method)
    with pytest.warns(category) as caught:
        _, line = call(rows), sys._getframe().f_lineno
    assert [(warning.filename, warning.lineno) for warning in caught] == [(__file__, line)]


def test_a_warning_from_select_points_at_the_call():
    with pytest.warns(fastem.DegenerateWarning) as caught:
        _, line = fastem.select(CONSTANT, [1, 2], "full", random_state=0), sys._getframe().f_lineno
    assert [(warning.filename, warning.lineno) for warning in caught] == [(__file__, line)]
