"""A function that yields chunks gives the fit that its rows would give in memory."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import mixture

import fastem
from fastem.core.rows import GRID
from tests.data import TYPES, blobs

from .fits import NAMES, WEIGHTS, X, assert_same_fit, chunked, fitted, settings, with_gaps

RAGGED = [0, 0, 1, 2, 2, 700, GRID - 1, GRID, GRID + 1, 29_999, 30_000]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kind", TYPES)
def test_stream_equals_scikit_learn(kind):
    expected = mixture.GaussianMixture(**settings(kind), init_params="random").fit(X)
    model = fitted(chunked(X, RAGGED), kind)
    for name in "weights_", "means_", "covariances_", "lower_bound_":
        assert_allclose(getattr(model, name), getattr(expected, name), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("cuts", [1, 300, RAGGED])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("rows", "tolerance"), [(X, 1e-9), (X.astype(np.float32), 1e-6), (with_gaps(), 1e-9)], ids=["f8", "f4", "gaps"]
)
def test_chunking_changes_nothing(rows, tolerance, weights, cuts):
    expected = fitted(rows, sample_weight=weights)
    assert_same_fit(fitted(chunked(rows, cuts, weights)), expected, tolerance)
    assert_same_fit(fitted(chunked(rows, cuts), sample_weight=weights), expected, tolerance)


def test_reader_may_reuse_its_buffers():
    rows, weights = np.tile(X, (15, 1)), np.tile(WEIGHTS, 15)

    def read():
        buffers = np.empty((25_000, 3)), np.empty(25_000)
        for buffers[0][:], buffers[1][:] in chunked(rows, 18, weights)():
            yield buffers

    assert_same_fit(fitted(read), fitted(X, sample_weight=WEIGHTS))


def test_chunks_may_differ_in_type_and_column_order():
    rows = np.round(4 * X)
    parts = [pd.DataFrame(part, columns=NAMES) for part in np.array_split(rows, 3)]
    chunks = [parts[0].astype("f4"), [], pl.from_pandas(parts[1].astype(int)), parts[2][NAMES[::-1]]]
    assert_same_fit(fitted(lambda: chunks), fitted(rows))


@pytest.mark.parametrize(
    "convert", [np.ndarray.tolist, lambda rows: pl.DataFrame(rows, NAMES), lambda rows: np.rec.fromarrays(rows.T)]
)
def test_pairs_may_hold_any_table(convert):
    chunks = [(convert(rows), weights) for rows, weights in chunked(X[:900], 3, WEIGHTS[:900])()]
    assert_same_fit(fitted(lambda: chunks), fitted(X[:900], sample_weight=WEIGHTS[:900]))


def test_two_database_rows_are_no_pair():
    chunks = [tuple(map(tuple, rows)) for rows in chunked(X[:200], 100)()]
    assert_same_fit(fitted(lambda: chunks), fitted(X[:200]))


@pytest.mark.parametrize("method", ["score", "bic", "predict", "predict_proba", "score_samples", "impute"])
def test_every_method_takes_a_stream(method):
    rows, call = with_gaps(), getattr(fitted(X), method)
    assert_allclose(call(chunked(rows, RAGGED)), call(rows), rtol=1e-12)


def test_start_from_labels():
    labels = fitted(X).predict(X)
    assert_same_fit(fitted(chunked(X, RAGGED), init_responsibilities=labels), fitted(X, init_responsibilities=labels))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("place", range(3))
def test_default_fit_finds_a_small_far_cluster_in_a_sorted_file(tmp_path, place, seed):
    parts = [(200_000, [0, 0, 0], 1), (100_000, [6, 0, 0], 1)]
    parts.insert(place, (40, [60, 60, -60], 1))
    rows, labels = blobs(*parts)
    np.save(tmp_path / "rows.npy", rows)
    model = fastem.GaussianMixture(3, random_state=seed).fit(tmp_path / "rows.npy")
    found = np.argsort(model.weights_)
    expected = [rows[labels == k].mean(axis=0) for k in np.argsort(np.bincount(labels))]
    assert_allclose(model.means_[found], expected, atol=0.01)


@pytest.mark.parametrize(
    ("estimator", "rows"),
    [(fastem.GaussianMixture, X), (fastem.GaussianMixture, with_gaps()), (fastem.BayesianGaussianMixture, X)],
)
def test_default_fit_equals_the_one_in_memory(estimator, rows):
    model, expected = (estimator(3, random_state=0).fit(source) for source in (chunked(rows, RAGGED), rows))
    assert_same_fit(model, expected)


def test_select_takes_a_stream():
    found, expected = (fastem.select(source, [2, 3, 4], "full", random_state=0) for source in (chunked(X, 7), X))
    assert found.best_.n_components == 3
    assert_allclose([row["bic"] for row in found.table_], [row["bic"] for row in expected.table_], rtol=1e-9)
    assert_array_equal(found.best_.predict(X), expected.best_.predict(X))
