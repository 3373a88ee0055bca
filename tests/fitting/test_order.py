"""Components come in an order that refits keep."""

import numpy as np

from tests.data import blobs

from .common import both_sizes, every_type, fit


@every_type
def test_one_column_is_ordered_by_mean(kind):
    X = blobs((50, [30], 1), (200, [-20], 2), (100, [5], 0.5))[0]
    np.testing.assert_allclose(fit(X, 3, kind).means_[:, 0], [-20, 5, 30], atol=0.5)


@every_type
@both_sizes
def test_equal_clusters_on_a_grid_keep_their_labels(kind, n_rows):
    X = blobs(*[(n_rows // 6, [14 * i, 14 * j], 1) for i in range(3) for j in range(2)])[0]
    labels = fit(X, 6, kind).predict(X)
    for seed in (1, 2):
        most = np.random.default_rng(seed).permutation(X)[: n_rows * 9 // 10]
        np.testing.assert_array_equal(fit(most, 6, kind, seed).predict(X), labels)
