"""Drawn rows follow the model, in random order."""

import numpy as np
import pytest

from fastem import GaussianMixture

from .common import every_type, matrices

MATRIX = np.array([[4.0, -1.5], [-1.5, 1.0]])
COVARIANCES = {"full": [MATRIX, MATRIX[::-1, ::-1]], "tied": MATRIX, "diag": [[4, 1], [0.5, 2]], "spherical": [3, 0.5]}


def known(kind):
    return GaussianMixture.from_params([0.3, 0.7], [[0, 5], [10, -5]], COVARIANCES[kind], kind)


@every_type
def test_each_component_has_its_share_mean_and_covariance(kind):
    model = known(kind)
    rows, labels = model.sample(200_000, random_state=0)
    assert labels.mean() == pytest.approx(0.7, abs=0.005)
    for c in range(2):
        np.testing.assert_allclose(rows[labels == c].mean(axis=0), model.means_[c], atol=0.03)
        np.testing.assert_allclose(np.cov(rows[labels == c].T), matrices(model)[c], atol=0.08)


def test_neighbouring_rows_are_independent():
    labels = known("full").sample(100_000, random_state=0)[1]
    assert (labels[1:] != labels[:-1]).mean() == pytest.approx(2 * 0.3 * 0.7, abs=0.01)


def test_the_seed_of_the_call_overrides_that_of_the_model():
    model = known("diag").set_params(random_state=1)
    np.testing.assert_array_equal(model.sample(5)[0], known("diag").sample(5, random_state=1)[0])
    np.testing.assert_array_equal(model.sample(5, random_state=2)[0], known("diag").sample(5, random_state=2)[0])
    assert not np.array_equal(model.sample(5, random_state=2)[0], model.sample(5)[0])
