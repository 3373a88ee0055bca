"""What holds for random scales, offsets, dtypes, duplicates and shapes."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.data import TYPES, blobs

from .common import assert_finds, fit

repeatable = settings(max_examples=150, derandomize=True, database=None, deadline=None)


@st.composite
def units(draw, n_features):
    """A function that shifts, scales and casts rows."""
    dtype, decades, farthest = draw(st.sampled_from([(np.float32, 30, 1e3), (np.float64, 140, 1e8)]))
    powers = draw(st.lists(st.integers(-decades, decades), min_size=n_features, max_size=n_features))
    offsets = draw(st.lists(st.floats(-farthest, farthest), min_size=n_features, max_size=n_features))
    return lambda X: ((X + offsets) * 10.0 ** np.array(powers)).astype(dtype)


@repeatable
@given(st.data(), st.sampled_from(TYPES), st.integers(1, 4), st.integers(1, 5), st.integers(1, 3), st.integers(0, 999))
def test_separate_clusters_are_found(data, kind, k, d, repeats, seed):
    sizes = data.draw(st.lists(st.integers(40, 150), min_size=k, max_size=k))
    X, truth = blobs(*[(size, [25 * c] * d, 1) for c, size in enumerate(sizes)], seed=seed)
    X = data.draw(units(1 if kind == "spherical" else d))(np.repeat(X, repeats, axis=0))
    assert_finds(fit(X, k, kind, seed), X, np.repeat(truth, repeats))


@repeatable
@given(st.data(), st.sampled_from(TYPES), st.integers(1, 5), st.integers(1, 8), st.integers(0, 999))
def test_any_rows_give_a_usable_model(data, kind, k, d, seed):
    rng, n_rows = np.random.default_rng(seed), data.draw(st.integers(k, 60))
    pool = rng.standard_t(2, (data.draw(st.integers(1, 60)), d)).round(data.draw(st.sampled_from([0, 1, 9])))
    X = data.draw(units(d))(pool[rng.integers(len(pool), size=n_rows)])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = fit(X, k, kind, seed)
    assert [type(warning.message).__name__ for warning in caught] == ["DegenerateWarning"] * int(
        model.degenerate_.any()
    )
    assert np.isfinite(model.score_samples(X)).all()
    assert np.isfinite(model.precisions_cholesky_).all()
    assert model.lower_bound_ == pytest.approx(model.score(X.astype(float)), abs=1e-3)
    np.testing.assert_allclose(model.weights_.sum(), 1)
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1, rtol=1e-5)
