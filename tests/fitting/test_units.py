"""Neither the units nor the origin of a column matter."""

import numpy as np
import pytest

from tests.data import blobs, clusters

from .common import SMALL, assert_finds, both_sizes, every_type, fit, seeds, triangle, unpooled_types, unshared_types


@unpooled_types
@seeds(4)
def test_overlapping_clusters_keep_their_labels_in_any_units(kind, seed):
    X, rng = clusters(SMALL, 3, 3, separation=4, seed=seed)[0], np.random.default_rng(seed)
    scales = 10 ** rng.uniform(-150, 150, 3)
    Z = (X + rng.normal(0, 1000, 3)) * scales
    plain, scaled = fit(X, 3, kind, seed), fit(Z, 3, kind, seed)
    np.testing.assert_array_equal(scaled.predict(Z), plain.predict(X))
    assert scaled.score(Z) + np.log(scales).sum() == pytest.approx(plain.score(X), abs=1e-5)


@every_type
@both_sizes
@pytest.mark.parametrize(("scale", "dtype"), [(1e-150, "f8"), (1e150, "f8"), (1e-37, "f4"), (1e37, "f4")])
def test_the_ends_of_the_range(kind, n_rows, scale, dtype):
    X, truth = triangle(n_rows)
    X = (X * scale).astype(dtype)
    assert_finds(fit(X, 3, kind), X, truth)


@every_type
@both_sizes
@pytest.mark.parametrize(("offset", "dtype"), [(3e10, "f8"), (2e4, "f4")])
def test_far_from_the_origin(kind, n_rows, offset, dtype):
    X, truth = triangle(n_rows)
    X = (X + offset).astype(dtype)
    assert_finds(fit(X, 3, kind), X, truth)


@every_type
@both_sizes
def test_tight_clusters_far_apart_are_not_widened(kind, n_rows):
    X, truth = blobs(*[(n_rows // 3, mean, 1e-3) for mean in ([0, 0], [1e6, 1e6], [1e6, 1e6 + 0.1])])
    assert_finds(fit(X, 3, kind), X, truth)


@unshared_types
@both_sizes
def test_a_tight_cluster_beside_a_wide_one(kind, n_rows):
    X, truth = blobs((n_rows // 2, [0, 0], 1e-6), (n_rows // 2, [1e4, 1e4], 100))
    assert_finds(fit(X, 2, kind), X, truth)


def test_a_variance_that_float64_cannot_hold_is_refused():
    with pytest.raises(ValueError, match=r"column 1 .* Rescale"):
        fit(triangle(SMALL)[0] * [1, 1e-170], 3)
