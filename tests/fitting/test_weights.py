"""Row weights in the default fit."""

import numpy as np
import pytest

from tests.data import blobs, clusters

from .common import SMALL, assert_same_groups, both_sizes, every_type, fit, seeds, triangle


@every_type
@both_sizes
def test_integer_weights_equal_repeated_rows(kind, n_rows):
    X, counts = clusters(n_rows, 2, 3, separation=7, seed=1)[0], np.random.default_rng(0).integers(0, 4, n_rows)
    repeated = np.repeat(X, counts, axis=0)
    weighted, plain = fit(X, 3, kind, sample_weight=counts), fit(repeated, 3, kind)
    assert weighted.score(repeated) == pytest.approx(plain.score(repeated), abs=1e-5)
    np.testing.assert_allclose(weighted.means_, plain.means_, atol=0.01)


@both_sizes
@pytest.mark.parametrize("scale", [1e-200, 1e-3, 1e200])
def test_the_scale_of_the_weights_does_not_matter(n_rows, scale):
    (X, truth), weights = triangle(n_rows), np.random.default_rng(0).lognormal(0, 1, n_rows)
    means = [np.average(X[truth == c], axis=0, weights=weights[truth == c]) for c in (0, 2, 1)]
    found = fit(X, 3, sample_weight=scale * weights).means_
    np.testing.assert_allclose(found[np.argsort(found[:, 0])], means, atol=1e-6)


@both_sizes
def test_rows_without_weight_get_no_component(n_rows):
    X, truth = blobs((n_rows // 3, [0], 1), (n_rows // 3, [15], 1), (n_rows // 3, [1e6], 1))
    model = fit(X, 2, sample_weight=truth < 2)
    np.testing.assert_allclose(model.means_[:, 0], [X[truth == c].mean() for c in (0, 1)], atol=1e-6)


@every_type
@seeds(3)
def test_one_heavy_row_is_no_point_mass(kind, seed):
    (X, truth), weights = triangle(SMALL, seed), np.random.default_rng(seed).uniform(0.5, 1.5, SMALL)
    weights[0] = 120.5
    assert_same_groups(truth, fit(X, 3, kind, seed, sample_weight=weights).predict(X))


@pytest.mark.parametrize("total", [1, 1e-9])
def test_small_weights_are_relative(total):
    X, weights = triangle(SMALL)[0], np.random.default_rng(0).uniform(0.2, 1, SMALL)
    model, effective_rows = fit(X, 3), weights.sum() ** 2 / (weights**2).sum()
    expected = -2 * effective_rows * model.score(X, sample_weight=weights) + 17 * np.log(effective_rows)
    assert model.bic(X, sample_weight=total * weights / weights.sum()) == pytest.approx(expected)


@both_sizes
def test_a_row_that_outweighs_all_others_is_no_cluster(n_rows):
    X, weights = triangle(n_rows)[0], np.random.default_rng(0).uniform(0.5, 1.5, n_rows)
    weights[0] = 5.5 * n_rows
    assert (fit(X, 3, sample_weight=weights).predict(X) == fit(X, 3).predict(X)).mean() > 0.999
