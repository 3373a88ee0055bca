"""Wild values neither widen the real clusters nor look normal."""

import numpy as np
import pytest

from tests.data import blobs

from .common import LARGE, SMALL, assert_same_groups, both_sizes, every_type, fit, matrices, triangle, unshared_types

# A component may rest on the wild rows or not, and the fit rightly warns if it does.
pytestmark = pytest.mark.filterwarnings("ignore::fastem.DegenerateWarning")


@every_type
@both_sizes
@pytest.mark.parametrize("value", [1e4, -1e12])
def test_one_wild_value_widens_no_cluster(kind, n_rows, value):
    X, truth = triangle(n_rows)
    model = fit(np.r_[X, [[value, 0]]], 4, kind)
    labels = model.predict(X)
    assert_same_groups(truth, labels)
    np.testing.assert_allclose(np.einsum("kii->ki", matrices(model))[np.unique(labels)], 1, atol=0.4)


@every_type
@pytest.mark.parametrize("value", [1e20, 9.969209968386869e36])
def test_a_fill_value_does_not_stop_the_fit_early(kind, value):
    X = blobs((200, [0, 0], 1), (200, [3, 0], 1), (200, [0, 3], 1))[0]
    model = fit(np.r_[X, [[value, 0.3]]], 4, kind)
    assert model.score(X) > fit(X, 3, kind).score(X) - 0.005 and model.lower_bound_ > -10


@unshared_types
@pytest.mark.parametrize(("n_rows", "n_wild"), [(SMALL, 1), (SMALL, 3), (SMALL, 6), (LARGE, 1), (LARGE, 30)])
@pytest.mark.parametrize("columns", [[0], [0, 1]], ids=["cell", "row"])
@pytest.mark.parametrize("k", [3, 4])
def test_sentinels_score_as_outliers(kind, n_rows, n_wild, columns, k):
    X = triangle(n_rows)[0]
    wild = np.random.default_rng(0).choice(n_rows, n_wild, replace=False)
    X[np.ix_(wild, columns)] = -9999
    scores = fit(X, k, kind).score_samples(X)
    assert scores[wild].max() < np.quantile(np.delete(scores, wild), 0.01)


@pytest.mark.parametrize("kind", ["full", "diag"])
def test_a_rare_flag_is_no_sentinel(kind):
    X, truth = blobs((5000, [0, 0], [1, 0]), (30, [20, 1], [0.5, 0]))
    model = fit(X, 2, kind)
    np.testing.assert_array_equal(model.predict(X), truth)
    assert matrices(model)[1, 0, 0] == pytest.approx(X[5000:, 0].var(), rel=1e-3)
