"""A fit needs nothing of a back end but the protocol. Here the slow reference is one."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax

from fastem import GaussianMixture
from fastem.backends.cpu.passes import Pass
from fastem.core.tasks import Task
from fastem.estimators.mixture import fit_options
from fastem.fitting.fit import fit
from fastem.model.moments import BatchMoments
from fastem.sources.opening import open_source
from tests import reference
from tests.data import clusters


def log_joint(rows, parameters):
    with np.errstate(divide="ignore"):
        return reference.log_joint(rows.matrix(), parameters.weights[0], parameters.means[0], parameters.covariances[0])


class PlainBackend:
    """For full covariances and rows without weights."""

    n_threads, takes_gaps = 1, False

    def bound_to(self, source, storage, is_sample):
        return self

    def moments(self, source, parameters, task, labels=None):
        def of_model(rows, m):
            logs, k = log_joint(rows, parameters[m]), parameters.shape.n_components
            own = labels[m] if task is Task.MOMENTS_OF_LABELS else logs.argmax(axis=1)
            shares, X = softmax(logs, axis=1) if task is Task.MOMENTS else np.eye(k)[own], rows.matrix()
            means = np.array([np.average(X, 0, share + 1e-300) for share in shares.T])
            covariances = [np.cov(X.T, aweights=share + 1e-300, bias=True) for share in shares.T]
            moments = BatchMoments.from_values(parameters.shape, shares.mean(axis=0), means[None], covariances)
            moments.scores[:], moments.total_weights[:] = logsumexp(logs, axis=1).mean(), len(X)
            return moments.table

        def fold(chunks):
            (rows,) = chunks
            return BatchMoments(parameters.shape, np.vstack([of_model(rows, m) for m in range(len(parameters))]))

        return source.reduce(fold)

    def per_row(self, rows, parameters, task, out):
        assert task is Task.DRAWN_LABELS
        below = softmax(log_joint(rows, parameters), axis=1).cumsum(axis=1)[:, :-1]
        out[:] = (below < np.random.default_rng(0).random((len(rows), 1))).sum(axis=1)

    def pass_bytes(self, storage):
        return 0


def test_a_default_fit_on_another_back_end(monkeypatch):
    X = clusters(600, 2, 3, separation=3)[0]
    expected = GaussianMixture(3, random_state=0).fit(X)
    monkeypatch.setattr(Pass, "over", lambda *_: pytest.fail("the CPU's pass was used"))
    found = fit(open_source(X), replace(fit_options(expected, open_source(X)), backend=PlainBackend())).state
    assert_allclose(found.parameters.means[0], expected.means_, atol=1e-4)
    assert found.bounds[-1] == pytest.approx(expected.lower_bound_, abs=1e-7)
