"""A stream that misbehaves gets an error that names the cause and the chunk."""

import threading
from itertools import count

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from fastem import BayesianGaussianMixture, GaussianMixture

from .fits import NAMES, WEIGHTS, X, chunked, fitted, with_value

FRAME = pd.DataFrame(X, columns=NAMES)


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        (chunked(X, 3)(), TypeError, "one-shot.*lambda"),
        (lambda: X, TypeError, "iterator of chunks"),
        (lambda: None, TypeError, "iterator of chunks"),
        (lambda: [], ValueError, "no rows"),
        (lambda: [X[:0], X[:0]], ValueError, "no rows"),
        (lambda: [X, X[0]], ValueError, "chunk 1.*1-D"),
        (lambda: [(X[:9, 0], WEIGHTS[:9])] * 5, ValueError, "chunk 0.*1-D"),
        (lambda: [X, X[:0], X[:, :2]], ValueError, "chunk 2.*2 columns"),
        (lambda: [FRAME, FRAME.rename(columns={"b": "z"})], ValueError, "chunk 1.*'z'"),
        (lambda: [FRAME, X], ValueError, "chunk 1.*columns"),
        (lambda: [(X, WEIGHTS), X], ValueError, "chunk 1.*weights"),
        (lambda: [(X, WEIGHTS), (X, WEIGHTS[1:])], ValueError, "chunk 1.*29999"),
        (lambda: [(X, WEIGHTS), (X, -WEIGHTS)], ValueError, "chunk 1.*negative.*row 30000"),
        (lambda: [X, [[1, 2, "n/a"]]], ValueError, "chunk 1.*row 30000, column 2"),
        (lambda: [X, [[1, 2, {}]]], TypeError, "chunk 1.*row 30000, column 2"),
        (chunked(with_value(25_000, 1, np.inf), 7), ValueError, "row 25000, column 1"),
        ("rows.csv", ValueError, r"fit\(lambda: pd.read_csv\('rows.csv', chunksize=100_000\)\)"),
        (["ROWS.TSV.gz"], ValueError, "read_csv"),
    ],
)
def test_bad_stream_leaves_the_model(source, error, message):
    model, threads = GaussianMixture(3, random_state=0).fit(X[:300]), threading.active_count()
    means = model.means_.copy()
    with pytest.raises(error, match=message):
        model.fit(source)
    assert_array_equal(model.means_, means)
    assert threading.active_count() == threads


@pytest.mark.parametrize("n_rows", [100, len(X)])
@pytest.mark.parametrize("later", [2, 4])
def test_row_count_must_not_change(n_rows, later):
    passes = count()
    with pytest.raises(ValueError, match=f"{3 * n_rows} rows on its first pass.*chunk {later - 1}"):
        GaussianMixture(3, random_state=0).fit(lambda: [X[:n_rows]] * (later if next(passes) else 3))


def test_function_that_returns_a_spent_iterator():
    chunks = chunked(X, 3)()
    with pytest.raises(ValueError, match="fresh iterator"):
        fitted(lambda: chunks)


@pytest.mark.parametrize("weights", [WEIGHTS[1:], np.r_[WEIGHTS, 1]])
def test_weights_must_match_the_stream(weights):
    with pytest.raises(ValueError, match=f"sample_weight has {len(weights)} values"):
        fitted(chunked(X, 3), sample_weight=weights)


def test_weights_cannot_be_given_twice():
    with pytest.raises(ValueError, match="carry weights already"):
        fitted(chunked(X, 3, WEIGHTS), sample_weight=WEIGHTS)


def test_bayesian_fit_names_the_missing_value():
    with pytest.raises(ValueError, match="NaN at row 25000, column 1"):
        BayesianGaussianMixture(3).fit(chunked(with_value(25_000, 1, np.nan), 7))


@pytest.mark.parametrize("failure", [ValueError("mine"), OSError("mine"), KeyboardInterrupt()])
@pytest.mark.parametrize("failing_chunk", [0, 14, 20])
def test_readers_own_error_arrives_as_it_is(failure, failing_chunk):
    chunks = count()

    def read():
        for _ in range(15):
            if next(chunks) == failing_chunk:
                raise failure
            yield X

    with pytest.raises(type(failure)) as caught:
        fitted(read)
    assert caught.value is failure
