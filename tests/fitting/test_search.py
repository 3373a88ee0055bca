"""The default search finds clusters that a single k-means start misses."""

import numpy as np
import pytest

from tests.data import blobs

from .common import LARGE, assert_finds, assert_same_groups, both_sizes, every_type, fit, seeds, unpooled_types


@every_type
@both_sizes
@seeds(3)
def test_a_dozen_far_rows_at_the_end(kind, n_rows, seed):
    X, truth = blobs((n_rows, [0, 0, 0], 1), (12, [-30, 0, 0], 1), seed=seed)
    assert_finds(fit(X, 2, kind, seed), X, truth)


@every_type
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@seeds(2)
def test_the_farthest_cluster_does_not_hide_nearer_ones(kind, dtype, seed):
    far = [(15, mean, 1) for mean in ([-30, 0, 0], [0, 1e3, 0], [0, 0, 1e5])]
    X, truth = blobs((LARGE, [0, 0, 0], 1), *far, seed=seed)
    X = X.astype(dtype)
    assert_finds(fit(X, 4, kind, seed), X, truth)


@every_type
def test_small_clusters_on_every_side(kind):
    X, truth = blobs((LARGE, [0, 0, 0], 1), *[(20, 40 * axis, 1) for axis in np.r_[np.eye(3), -np.eye(3)]])
    assert_finds(fit(X, 7, kind), X, truth)


@every_type
@both_sizes
def test_a_small_far_cluster_with_missing_values(kind, n_rows):
    X, truth = blobs((n_rows, [0, 0, 0], 1), (n_rows // 3, [14, 14, 14], 1), (25, [-50, -50, -50], 1))
    X[np.arange(0, len(X), 3), np.arange(0, len(X), 3) // 3 % 3] = np.nan
    assert_same_groups(truth, fit(X, 3, kind).predict(X))


@every_type
@pytest.mark.parametrize(("side", "each"), [(5, 40), (7, 30), (10, 30), (5, 4200)])
def test_a_grid_has_one_component_on_each_cluster(kind, side, each):
    X, truth = blobs(*[(each, [12 * i, 12 * j], 1) for i in range(side) for j in range(side)])
    assert_finds(fit(X, side**2, kind), X, truth)


@unpooled_types
@both_sizes
def test_noise_columns_in_large_units(kind, n_rows):
    widths = [1] + [500] * 6
    X, truth = blobs((n_rows // 2, [0] * 7, widths), (n_rows // 2, [14] + [0] * 6, widths))
    assert_finds(fit(X, 2, kind), X, truth)


@pytest.mark.parametrize(("kind", "angle"), [("diag", 0), ("full", 0), ("full", 0.7), ("tied", 0.7)])
@both_sizes
def test_parallel_elongated_clusters(kind, angle, n_rows):
    X, truth = blobs(*[(n_rows // 3, [0, 12 * i], [100, 1]) for i in range(3)])
    X = X @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    assert_finds(fit(X, 3, kind), X, truth)


@seeds(8)
def test_faint_peaks_on_a_background(seed):
    X = blobs((50_000, [0], 1), (1000, [0.4], 0.02), (1000, [-0.9], 0.02), seed=seed)[0]
    model = fit(X, 3, seed=seed)
    np.testing.assert_allclose(model.means_.ravel(), [-0.9, 0, 0.4], atol=0.02)
