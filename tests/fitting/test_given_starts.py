"""What the user says about the start is kept, and the rest is filled in well."""

import numpy as np
import pytest

from tests.data import clusters, start

from .common import SMALL, assert_finds, both_sizes, every_type, fit, triangle

ORDER = np.array([2, 0, 1])


@every_type
@both_sizes
def test_rough_means_fix_the_order(kind, n_rows):
    X, truth = triangle(n_rows)
    model = fit(X, 3, kind, means_init=[[11, 3], [4, 11], [2, 2]])
    assert_finds(model, X, truth)
    np.testing.assert_array_equal(model.predict(X), ORDER[truth])


@every_type
@both_sizes
def test_a_mean_far_from_all_rows_is_brought_back(kind, n_rows):
    X, truth = triangle(n_rows)
    assert_finds(fit(X, 3, kind, means_init=[[0, 0], [14, 0], [1e4, 1e4]]), X, truth)


@every_type
@both_sizes
@pytest.mark.parametrize("name", ["weights_init", "precisions_init"])
def test_weights_or_precisions_alone(kind, n_rows, name):
    X, truth = triangle(n_rows)
    given = np.array([0.2, 0.3, 0.5]) if name == "weights_init" else start(X, 3, kind)[name]
    assert_finds(fit(X, 3, kind, **{name: given}), X, truth)
    unmoved = fit(X, 3, kind, max_iter=0, **{name: given})
    np.testing.assert_allclose(getattr(unmoved, name.removesuffix("init")), given, atol=1e-12)


@every_type
@both_sizes
@pytest.mark.parametrize("is_soft", [False, True])
def test_responsibilities_fix_the_order(kind, n_rows, is_soft):
    X, truth = triangle(n_rows)
    given = 0.2 + 0.4 * np.eye(3)[ORDER[truth]] if is_soft else ORDER[truth]
    np.testing.assert_array_equal(fit(X, 3, kind, init_responsibilities=given).predict(X), ORDER[truth])


@every_type
@both_sizes
def test_a_warm_start_follows_a_cluster_that_left(kind, n_rows):
    X, truth = triangle(n_rows)
    model = fit(X, 3, kind, warm_start=True)
    before = model.predict(X)
    X[truth == 0] -= 300
    assert_finds(model.fit(X), X, truth)
    np.testing.assert_array_equal(model.predict(X), before)


@every_type
@pytest.mark.parametrize("init_params", ["kmeans", "k-means++", "random", "random_from_data"])
@pytest.mark.parametrize("n_init", ["auto", 5])
def test_every_kind_of_start(kind, init_params, n_init):
    X, truth = triangle(SMALL)
    assert_finds(fit(X, 3, kind, init_params=init_params, n_init=n_init), X, truth)


@every_type
def test_no_passes_leave_the_moments_of_the_given_labels(kind):
    X, truth = clusters(SMALL, 2, 3)
    model = fit(X, 3, kind, max_iter=0, init_responsibilities=truth)
    assert (model.n_iter_, model.converged_, model.lower_bounds_) == (0, False, [])
    np.testing.assert_allclose(model.means_, [X[truth == c].mean(axis=0) for c in range(3)])


@every_type
@pytest.mark.filterwarnings("ignore::fastem.DegenerateWarning")
def test_an_absent_class_changes_no_other_label(kind):
    levels, truth = np.array([[0.0], [10], [20], [30]]), np.repeat([0, 2, 3], [700, 300, 150])
    X = levels[truth] + np.random.default_rng(0).normal(size=(len(truth), 1))
    np.testing.assert_array_equal(fit(X, 4, kind, means_init=levels).predict(X), truth)


@pytest.mark.filterwarnings("ignore::fastem.ConvergenceWarning")
def test_single_warm_steps_converge():
    X = clusters(SMALL, 2, 2, separation=4)[0]
    model = fit(X, 2, warm_start=True, max_iter=1, tol=1e-4)
    assert any(model.fit(X).converged_ for _ in range(200))
