"""Real point masses are fitted, marked and named; ordinary data raises no alarm."""

import numpy as np
import pandas as pd
import pytest

from tests.data import blobs, clusters

from .common import (
    SMALL,
    assert_finds,
    assert_same_groups,
    both_sizes,
    every_type,
    fit,
    fit_degenerate,
    seeds,
    triangle,
    unpooled_types,
    unshared_types,
)


@unshared_types
@both_sizes
def test_only_the_point_mass_is_marked(kind, n_rows):
    X, truth = blobs((n_rows * 2 // 3, [0, 0], 1), (n_rows // 3, [3, 3], 0))
    model = fit_degenerate("component 1 has no spread", X, 2, kind)
    np.testing.assert_array_equal(model.predict(X), truth)
    assert model.degenerate_.tolist() == [False, True]
    np.testing.assert_allclose(model.means_[1], 3, atol=1e-6)


@unpooled_types
@both_sizes
@pytest.mark.parametrize("value", [0.0, -273.15])
def test_a_constant_column_is_named(kind, n_rows, value):
    X, truth = triangle(n_rows)
    frame = pd.DataFrame({"x": X[:, 0], "offset": value, "y": X[:, 1]})
    model = fit_degenerate("column 'offset' is constant", frame, 3, kind)
    assert_same_groups(truth, model.predict(frame))
    assert model.degenerate_.all()


@pytest.mark.parametrize("kind", ["full", "tied"])
@both_sizes
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_column_that_others_determine_is_named(kind, n_rows, dtype):
    X, truth = triangle(n_rows)
    X = np.c_[X, X @ [2, -0.5]].astype(dtype)
    assert_same_groups(truth, fit_degenerate("column 2", X, 3, kind).predict(X))


@every_type
@both_sizes
def test_more_components_than_values(kind, n_rows):
    X = np.resize([2.0, 3.0, 7.0], n_rows)
    model = fit_degenerate("degenerate", X, 5, kind)
    mass = [model.weights_[abs(model.means_[:, 0] - value) < 1e-6].sum() for value in (2, 3, 7)]
    np.testing.assert_allclose(mass, 1 / 3, atol=1e-6)


@every_type
def test_identical_rows(kind):
    model = fit_degenerate("constant", np.tile([4.5, 0.0], (50, 1)), 2, kind)
    np.testing.assert_allclose(model.means_, [[4.5, 0]] * 2, atol=1e-9)
    assert model.degenerate_.all()


@every_type
@both_sizes
def test_an_empty_component_is_put_to_work(kind, n_rows):
    X, truth = triangle(n_rows)
    assert_finds(fit(X, 3, kind, init_responsibilities=np.minimum(truth, 1)), X, truth)


@every_type
@both_sizes
def test_a_real_cluster_of_three_rows_is_no_collapse(kind, n_rows):
    X, truth = blobs((n_rows // 2, [0], 1), (n_rows // 2, [14], 1), (3, [45], 1))
    assert_finds(fit(X, 3, kind), X, truth)


@every_type
@both_sizes
def test_rounded_and_duplicated_rows_are_no_collapse(kind, n_rows):
    X, truth = triangle(n_rows // 2)
    X, truth = np.repeat(X.round(), 2, axis=0), np.repeat(truth, 2)
    assert_finds(fit(X, 3, kind), X, truth)


@every_type
@seeds(4)
def test_spare_components_do_not_collapse(kind, seed):
    assert not fit(clusters(SMALL, 1 + seed, 2, seed=seed)[0], 5, kind, seed).degenerate_.any()


@unshared_types
@seeds(4)
def test_spare_components_do_not_sit_on_rounded_values(kind, seed):
    X = blobs((150, [165], 6), (150, [178], 7), seed=seed)[0].round()
    assert fit(X, 4, kind, seed).covariances_.min() > 0.5**2
