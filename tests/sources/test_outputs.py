"""Per-row results through `out=`."""

import os

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastem import GaussianMixture

from .fits import X, chunked, fitted, with_value

sources = pytest.mark.parametrize("source", [X, chunked(X, 7)], ids=["array", "stream"])


@sources
@pytest.mark.parametrize("method", ["predict", "predict_proba", "score_samples", "impute"])
def test_out_gets_the_same_results(tmp_path, source, method):
    call = getattr(fitted(X), method)
    expected = call(X)
    array = np.empty_like(expected, order="F")
    assert call(source, out=array) is array
    assert_array_equal(array, expected)
    assert_array_equal(call(source, out=tmp_path / "out.npy"), expected)
    assert_array_equal(np.load(tmp_path / "out.npy"), expected, strict=True)
    with h5py.File(tmp_path / "out.h5", "w") as file:
        assert_array_equal(call(source, out=file.create_dataset("out", expected.shape, expected.dtype)), expected)


def test_file_appears_only_when_complete(tmp_path):
    path, seen = tmp_path / "out.npy", []

    def read():
        for _ in range(25):
            yield X
            seen.append(path.exists())

    assert len(fitted(X).predict(read, out=path)) == 25 * len(X)
    assert seen == [False] * 25


def test_failure_keeps_the_old_file(tmp_path):
    np.save(tmp_path / "out.npy", [1, 2])
    with pytest.raises(ValueError, match="infinity"):
        fitted(X).predict(chunked(with_value(-1, 0, np.inf), 7), out=tmp_path / "out.npy")
    assert os.listdir(tmp_path) == ["out.npy"]
    assert_array_equal(np.load(tmp_path / "out.npy"), [1, 2])


def test_out_may_replace_its_source(tmp_path):
    path, model = tmp_path / "rows.npy", fitted(X)
    np.save(path, X)
    assert_array_equal(model.predict(path, out=path), model.predict(X))


@sources
@pytest.mark.parametrize(
    ("out", "error", "message"),
    [
        (np.empty(len(X) - 1), ValueError, "29999"),
        (np.empty(len(X) + 1), ValueError, "30001"),
        (np.empty((len(X), 1)), ValueError, "shape"),
        (np.empty(len(X), int), ValueError, "cannot hold"),
        (np.broadcast_to(0.0, len(X)), ValueError, "read-only"),
        ([], TypeError, "list"),
        ("scores.csv", ValueError, r"\.npy"),
    ],
)
def test_unusable_out(source, out, error, message):
    with pytest.raises(error, match=message):
        fitted(X).score_samples(source, out=out)


def test_labels_never_wrap_around():
    model = GaussianMixture.from_params(np.full(200, 0.005), np.arange(200.0), np.ones(200))
    with pytest.raises(ValueError, match="label 199"):
        model.predict([199.0], out=np.empty(1, np.int8))
