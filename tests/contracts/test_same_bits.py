"""The number of threads, and how they are started, changes no bit."""

import pickle

import numpy as np
import pytest

import fastem
from fastem.backends.cpu import job, launching

from ..data import TYPES, clusters, start
from .workload import digest

pytestmark = pytest.mark.filterwarnings("ignore::fastem.ConvergenceWarning", "ignore::fastem.DegenerateWarning")


@pytest.fixture(autouse=True)
def many_threads_and_short_launches(monkeypatch):
    monkeypatch.setattr(launching, "available_threads", lambda limit: limit or 1)
    monkeypatch.setattr(job, "_LAUNCH_NANOSECONDS", 3e5)


def outcomes(monkeypatch, compute):
    found = {compute(1), compute(2), compute(3)}
    monkeypatch.setattr(launching, "_pool_is_safe", lambda: False)
    found |= {compute(2), compute(7)}
    monkeypatch.setattr(job, "_LONG_NANOSECONDS", 0)
    monkeypatch.setattr("fastem.backends.cpu.passes._idle", {})
    return found | {compute(5)}


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize("Model", [fastem.GaussianMixture, fastem.BayesianGaussianMixture])
def test_a_default_fit(monkeypatch, Model, kind):
    X, _ = clusters(45_001, 9, 3, separation=6)
    weights = np.random.default_rng(0).uniform(0, 2, len(X))

    def compute(n_threads):
        model = Model(3, covariance_type=kind, max_iter=10, random_state=0, n_threads=n_threads)
        model.fit(X, sample_weight=weights)
        return digest(model.means_, model.covariances_, np.array(model.lower_bounds_), model.predict_proba(X))

    assert len(outcomes(monkeypatch, compute)) == 1


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize("surprises", [[], [np.nan], [1e15], [1e15, np.nan], [np.nan, 1e15]], ids=str)
def test_a_pass_that_changes_its_code_part_way(monkeypatch, kind, surprises):
    X = clusters(100_000, 9, 3)[0].astype(np.float32)
    settings = start(X, 3, kind) | {"max_iter": 1, "tol": 0, "reg_covar": 1e-6, "accelerate": False}
    known = fastem.GaussianMixture(**settings).fit(X)
    for row, value in zip([70_000, 74_000], surprises, strict=False):
        X[row, 2] = value

    def compute(n_threads):
        known.set_params(n_threads=n_threads)
        return digest(
            np.frombuffer(pickle.dumps(known.moments(X)), np.uint8), known.score_samples(X), np.array(known.score(X))
        )

    assert len(outcomes(monkeypatch, compute)) == 1
    exact = X.astype(np.float64)
    np.testing.assert_allclose(known.moments(X).means, known.moments(exact).means, rtol=1e-4, atol=1e-4)
    assert known.moments(X).total_weight == len(X)


def test_the_error_for_values_too_large(monkeypatch):
    X, _ = clusters(100_000, 9, 3)
    model = fastem.GaussianMixture(3, random_state=0).fit(X[:500])
    X[50_000::700, 1] = 1e200

    def compute(n_threads):
        with pytest.raises(ValueError, match="row 50000, column 1") as caught:
            model.set_params(n_threads=n_threads).moments(X)
        return str(caught.value)

    assert len(outcomes(monkeypatch, compute)) == 1
