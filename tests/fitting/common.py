"""Fits, data and independent answers that the tests of the defaults share."""

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from fastem import DegenerateWarning, GaussianMixture
from tests.data import TYPES, blobs

SMALL, LARGE = 300, 105_000  # rows: the search reads all of the first, and a sample of the second

every_type = pytest.mark.parametrize("kind", TYPES)
unshared_types = pytest.mark.parametrize("kind", ["full", "diag", "spherical"])
unpooled_types = pytest.mark.parametrize("kind", ["full", "tied", "diag"])
both_sizes = pytest.mark.parametrize("n_rows", [SMALL, LARGE])


def seeds(count):
    return pytest.mark.parametrize("seed", range(count))


def fit(X, k, kind="full", seed=0, *, sample_weight=None, init_responsibilities=None, callback=None, **settings):
    """The project's pytest settings turn any warning from this fit into an error."""
    model = GaussianMixture(k, covariance_type=kind, random_state=seed, **settings)
    return model.fit(X, sample_weight=sample_weight, init_responsibilities=init_responsibilities, callback=callback)


def fit_degenerate(cause, *arguments, **settings):
    """A fit that must warn exactly once, naming `cause`."""
    with pytest.warns(DegenerateWarning, match=cause) as caught:
        model = fit(*arguments, **settings)
    assert len(caught) == 1
    return model


def triangle(n_rows, seed=0):
    """Three round, separate clusters, in sorted rows."""
    return blobs(*[(n_rows // 3, mean, 1) for mean in ([0, 0], [14, 0], [5, 15])], seed=seed)


def assert_same_groups(truth, labels):
    pairs = np.unique(truth * (labels.max() + 1) + labels)
    assert len(pairs) == len(np.unique(truth)) == len(np.unique(labels))


def matrices(model):
    """K x D x D covariances, whatever the type."""
    (k, d), covariances = model.means_.shape, model.covariances_
    if model.covariance_type in ("full", "tied"):
        return np.broadcast_to(covariances, (k, d, d))
    return covariances.reshape(k, -1, 1) * np.eye(d)


def log_likelihood(model, X):
    parts = zip(model.weights_, model.means_, matrices(model), strict=True)
    return logsumexp([np.log(w) + multivariate_normal(mean, c).logpdf(X) for w, mean, c in parts], axis=0).mean()


def assert_finds(model, X, truth):
    """Clusters that lie far apart are best fitted by their own shares, means and variances."""
    labels = model.predict(X)
    assert_same_groups(truth, labels)
    groups = [X[labels == c].astype(float) for c in range(model.n_components)]
    shares, variances = np.bincount(labels) / len(X), np.array([group.var(axis=0) for group in groups])
    if model.covariance_type == "tied":
        variances[:] = shares @ variances
    if model.covariance_type == "spherical":
        variances[:] = variances.mean(axis=1, keepdims=True)
    assert model.converged_
    np.testing.assert_allclose(model.weights_, shares, rtol=1e-3)
    np.testing.assert_allclose(np.einsum("kii->ki", matrices(model)), variances, rtol=1e-3)
    assert (abs(model.means_ - [group.mean(axis=0) for group in groups]) <= 1e-3 * np.sqrt(variances)).all()
