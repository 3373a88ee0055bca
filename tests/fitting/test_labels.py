"""Rows that are known to belong to a component."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import fastem
from fastem import GaussianMixture
from tests.data import blobs, clusters
from tests.reference_mixtures import Mixture


def some(labels, share, seed=0):
    return np.where(np.random.default_rng(seed).random(len(labels)) < share, labels, -1)


@pytest.mark.parametrize("n", [600, 60_000])
def test_with_every_label_it_is_discriminant_analysis(n):
    X, y = clusters(n, 3, 3, separation=1.5)
    model = GaussianMixture(3).fit(X, labels=y)
    assert_allclose(model.means_, [X[y == k].mean(axis=0) for k in range(3)], atol=1e-12)
    assert_allclose(model.covariances_, [np.cov(X[y == k].T, bias=True) for k in range(3)], atol=1e-12)
    tied, linear = (
        GaussianMixture(3, covariance_type="tied").fit(X, labels=y),
        LinearDiscriminantAnalysis("lsqr").fit(X, y),
    )
    assert_allclose(tied.predict_proba(X), linear.predict_proba(X), atol=1e-10)


@pytest.mark.parametrize("kind", ["full", "VEI"])
def test_the_fit_is_that_of_slow_em(kind):
    X, y = clusters(900, 2, 3, separation=1.5)
    labels, weights = some(y, 0.2), np.random.default_rng(0).integers(1, 4, 900)
    model = GaussianMixture(3, covariance_type=kind, random_state=0).fit(X, labels=labels, sample_weight=weights)
    expected = Mixture.of(GaussianMixture(3, covariance_type=kind).fit(X, labels=y)).after(300, X, weights, labels)
    expected.assert_equals(model, 2e-3)
    assert model.lower_bound_ == pytest.approx(expected.score(X, weights, labels), abs=1e-7)
    assert np.diff(model.lower_bounds_).min() >= 0


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("n", "d"), [(300, 2), (40_000, 2), (1000, 12)])
def test_one_label_names_a_cluster_and_the_others_are_found(n, d, seed):
    centres = np.random.default_rng(seed).permutation(
        np.pad([[0, 0], [9, 0], [0, 9], [9, 9], [20, 5]], ((0, 0), (0, d - 2)))
    )
    X, labels = blobs(*((n, centre, 1) for centre in centres), seed=seed)[0], np.full(5 * n, -1)
    labels[[0, 3 * n, 4 * n]] = 0, 3, 4
    model = GaussianMixture(5, random_state=seed).fit(X, labels=labels)
    assert_allclose(model.means_[[0, 3, 4]], centres[[0, 3, 4]], atol=0.3)
    assert_allclose(model.weights_, 0.2, atol=0.01)


def test_labels_overrule_the_plainest_clusters():
    X, part = blobs(*((500, [x, y], 1) for x in (0, 30) for y in (0, 4)))
    model = GaussianMixture(2, covariance_type="diag", random_state=0).fit(X, labels=some(part % 2, 0.6))
    assert_allclose(model.means_, [[15, 0], [15, 4]], atol=1)


def test_a_column_of_labels_is_no_feature_and_missing_ones_are_unknown(tmp_path):
    X, y = clusters(500, 2, 2)
    labels = some(y, 0.3)
    expected = GaussianMixture(2, random_state=0).fit(X, labels=labels)
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(kind=pd.array(np.where(labels < 0, None, labels), "Int8"))
    frame.to_parquet(tmp_path / "rows.parquet")
    for source in frame, tmp_path / "rows.parquet":
        model = GaussianMixture(2, random_state=0).fit(source, labels="kind")
        assert_array_equal(model.means_, expected.means_)
        assert model.predict(source).shape == (500,)


def test_labels_that_are_all_unknown_change_nothing():
    X = clusters(500, 2, 3)[0]
    fits = (GaussianMixture(3, random_state=0).fit(X, labels=labels) for labels in (None, np.full(500, -1)))
    assert_array_equal(*(model.means_ for model in fits))


def test_select_leaves_out_sizes_that_are_too_small():
    X, y = blobs((300, [9, 0], 1), (300, [0, 0], 1), (300, [0, 9], 1))
    result = fastem.select(X, range(1, 5), "full", labels=np.where(y < 2, some(y, 0.1), -1), random_state=0)
    assert [row["n_components"] for row in result.table_] == [2, 3, 4]
    assert_allclose(result.best_.means_, [[9, 0], [0, 0], [0, 9]], atol=0.2)


@pytest.mark.parametrize("is_reloaded", [False, True])
def test_a_stream_keeps_the_order_that_its_first_labels_gave(is_reloaded, tmp_path):
    X, y = blobs((4000, [9, 0], 1), (4000, [0, 0], 1), (4000, [0, 9], 1))
    order, model = np.random.default_rng(0).permutation(12_000), GaussianMixture(3, random_state=0)
    for number, rows in enumerate(np.split(order, 60)):
        model.partial_fit(X[rows], labels={0: y[rows], 1: np.where(y[rows] == 2, 2, -1)}.get(number))
        if is_reloaded:
            model.save(tmp_path / "model.json")
            model = fastem.load(tmp_path / "model.json")
    assert_allclose(model.means_, [[9, 0], [0, 0], [0, 9]], atol=0.1)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 1, 2, 0], "holds 2 at row 2, but with n_components=2"),
        ([0, -2, 1, 0], "is -2 at row 1"),
        ([0, 0.5, 1, 0], "is 0.5 at row 1"),
        ([0, 0, 1, np.inf], "is inf at row 3"),
        (["a", "b", "a", "b"], "labels does not hold a number at row 0"),
        ([0, 1, 0], r"labels has shape \(3,\)"),
        (np.eye(4), "one value for each row"),
        ("kind", "no column names"),
    ],
)
def test_bad_labels_are_refused(labels, message):
    for method in "fit", "partial_fit":
        with pytest.raises(ValueError, match=message):
            getattr(GaussianMixture(2), method)([1.0, 2.0, 4.0, 8.0], labels=labels)


def test_the_bayesian_model_refuses_labels():
    with pytest.raises(ValueError, match="takes no labels"):
        fastem.BayesianGaussianMixture(2).fit([1.0, 2.0, 4.0], labels=[0, 1, -1])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_labelled_stream_may_come_one_class_at_a_time(dtype):
    (X, y), model = blobs((10_000, [0, 0], 1), (10_000, [2, 2], 1)), GaussianMixture(2, random_state=0)
    for rows in np.split(np.arange(20_000), 10):
        assert model.partial_fit(X[rows].astype(dtype), labels=y[rows]).lower_bound_ > -100
    Mixture.of(GaussianMixture(2).fit(X, labels=y)).assert_equals(model, 2e-3)
