"""With every rule spelt out, the iterates and all outputs are scikit-learn's."""

import numpy as np
import pytest
from sklearn import mixture

from fastem import GaussianMixture
from tests.data import TYPES, clusters, start

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::fastem.ConvergenceWarning"
)
ATTRIBUTES = [
    "weights_",
    "means_",
    "covariances_",
    "precisions_",
    "precisions_cholesky_",
    "lower_bound_",
    "n_iter_",
    "converged_",
]
# Rows on both sides of vector, tile and block edges.
SHAPES = [
    (23, 1, 2),
    (49, 2, 3),
    (191, 3, 1),
    (193, 4, 2),
    (383, 5, 3),
    (768, 7, 4),
    (769, 8, 5),
    (1537, 17, 3),
    (12289, 33, 2),
]


def assert_same(ours, theirs, X):
    for name in ATTRIBUTES + ["lower_bounds_"] * hasattr(theirs, "lower_bounds_"):
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name)), name
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-8, atol=1e-8, err_msg=name)
    for method in "predict", "predict_proba", "score", "score_samples", "aic", "bic":
        np.testing.assert_allclose(
            getattr(ours, method)(X), getattr(theirs, method)(X), rtol=1e-8, atol=1e-8, err_msg=method
        )


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize(("n", "d", "k"), SHAPES)
def test_from_the_same_start(kind, n, d, k):
    X = clusters(n, d, k)[0]
    settings = start(X, k, kind) | {"tol": 1e-4, "reg_covar": 1e-5, "max_iter": 12}
    assert_same(GaussianMixture(accelerate=False, **settings).fit(X), mixture.GaussianMixture(**settings).fit(X), X)


@pytest.mark.parametrize("kind", TYPES)
def test_warm_starts_continue_alike(kind):
    X = clusters(400, 4, 3)[0]
    settings = start(X, 3, kind) | {"tol": 1e-3, "reg_covar": 0.0, "max_iter": 4, "warm_start": True}
    ours, theirs = GaussianMixture(accelerate=False, **settings), mixture.GaussianMixture(**settings)
    for _ in range(8):
        np.testing.assert_array_equal(ours.fit_predict(X), theirs.fit_predict(X))
        assert_same(ours, theirs, X)


@pytest.mark.parametrize("kind", TYPES)
def test_integer_weights_are_repeated_rows(kind):
    X, counts = clusters(300, 4, 3)[0], np.random.default_rng(0).integers(0, 4, 300)
    settings, repeated = (
        start(X, 3, kind) | {"tol": 1e-6, "reg_covar": 1e-6, "max_iter": 30},
        np.repeat(X, counts, axis=0),
    )
    ours = GaussianMixture(accelerate=False, **settings).fit(X, sample_weight=counts)
    theirs = mixture.GaussianMixture(**settings).fit(repeated)
    assert_same(ours, theirs, X)
    for method in "score", "aic", "bic":
        assert getattr(ours, method)(X, sample_weight=counts) == pytest.approx(
            getattr(theirs, method)(repeated), rel=1e-9
        )


def test_every_setting_of_theirs_is_ours():
    assert mixture.GaussianMixture().get_params().keys() <= GaussianMixture().get_params().keys()


def test_their_settings_run_kmeans_on_the_raw_columns():
    """A noise column in large units misleads that k-means, so only a start like theirs ends where they do."""
    X = np.random.default_rng(0).normal(size=(600, 2)) * [1, 1e3] + [12, 0] * (np.arange(600) % 2)[:, None]
    settings = {"tol": 1e-3, "reg_covar": 1e-6, "n_init": 1, "init_params": "kmeans", "random_state": 0}
    ours, theirs = GaussianMixture(2, **settings).fit(X), mixture.GaussianMixture(2, **settings).fit(X)
    assert ours.score(X) == pytest.approx(theirs.score(X), abs=0.01)
    assert GaussianMixture(2, random_state=0).fit(X).score(X) > ours.score(X) + 0.5
