"""Arrays and lists of every layout, and the errors for those that hold no usable numbers."""

from decimal import Decimal

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal, norm

from fastem import GaussianMixture

from .fits import WEIGHTS, X, assert_same_fit, fitted, with_gaps, with_value


def unaligned(values):
    return np.frombuffer(b"\0" + values.tobytes(), offset=1).reshape(values.shape)


LAYOUTS = {
    "list": np.ndarray.tolist,
    "tuples": lambda values: tuple(map(tuple, values)),
    "objects": lambda values: values.astype(object),
    "decimals": lambda values: [[Decimal(value) for value in row] for row in values.tolist()],
    "fortran": np.asfortranarray,
    "reversed": lambda values: values[::-1, ::-1].copy()[::-1, ::-1],
    "strided": lambda values: values.repeat(2, 0).repeat(3, 1)[::2, ::3],
    "unaligned": unaligned,
    "matrix": lambda values: values.view(np.matrix),
    "unmasked": np.ma.masked_array,
    "structured": lambda values: np.rec.fromarrays(values.T, formats=["<f8", ">f8", "<f8"]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_changes_nothing(layout):
    rows = X[:1001]
    source, expected = LAYOUTS[layout](rows), fitted(rows)
    assert_same_fit(fitted(source), expected)
    for method in "predict", "predict_proba", "score_samples", "score", "bic", "impute":
        assert_allclose(getattr(expected, method)(source), getattr(expected, method)(rows), rtol=1e-12)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("code", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "g"])
def test_every_real_dtype_is_read_to_its_limits(code, order):
    dtype = np.dtype(code).newbyteorder(order)
    low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.kind in "iu" else (0, 1)
    values = np.random.default_rng(0).uniform(low * 0.99, high * 0.99, (300, 3))
    values = (values > 0.5 if code == "?" else values).astype(dtype)
    mean, covariance = np.array([0.1, 0.2, 0.3]) * high, np.diag([1.0, 2.0, 3.0]) * float(high) ** 2
    model = GaussianMixture.from_params([1], [mean], [covariance])
    expected = multivariate_normal(mean, covariance).logpdf(values.astype(float))
    assert_allclose(model.score_samples(values), expected, rtol=1e-6 if code in ("f2", "f4") else 1e-12)


@pytest.mark.parametrize("convert", [np.asarray, list, np.ma.masked_array])
def test_flat_input_is_one_column(convert):
    model = GaussianMixture.from_params([1], [[2.0]], [[[9.0]]])
    assert_allclose(model.score_samples(convert(X[:50, 0])), norm(2, 3).logpdf(X[:50, 0]), rtol=1e-12)


@pytest.mark.parametrize("convert", [list, lambda w: w.astype(">f4"), lambda w: w.repeat(2)[::2], unaligned])
def test_weights_of_any_layout_equal_repeated_rows(convert):
    counts = np.arange(900) % 4
    assert_same_fit(fitted(X[:900], sample_weight=convert(counts * 1.0)), fitted(X[:900].repeat(counts, axis=0)))


def test_masks_and_nones_are_missing_values():
    rows = with_gaps()[:1000]
    gaps, expected = np.isnan(rows), fitted(rows)
    masked = np.ma.masked_array(np.where(gaps, 1e9, rows), gaps)
    for source in masked, list(masked), np.where(gaps, None, rows).tolist():
        assert_same_fit(fitted(source), expected)


def test_array_too_large_to_convert_whole():
    rows = np.tile(X, (50, 1))
    assert_same_fit(fitted(rows.astype(">f8"), max_iter=1), fitted(X, max_iter=1))


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ([], ValueError, "no rows"),
        (np.empty((0, 3)), ValueError, "no rows"),
        (np.empty((5, 0)), ValueError, "0 feature"),
        (np.zeros((4, 3, 2)), ValueError, r"shape \(4, 3, 2\)"),
        ("", ValueError, "single str"),
        (None, ValueError, "NoneType"),
        ([[1, 2, 3], [4, 5]], ValueError, "not rectangular"),
        ([[1, 2, 3], [4, "5", 6]], ValueError, "row 1, column 1.*text '5'"),
        ([[1, 2, 3], [4, 5, 10**400]], ValueError, "row 1, column 2"),
        (["tall", "short"], ValueError, "row 0.*text 'tall'"),
        (with_value(7, 2, {}, object), TypeError, "row 7, column 2"),
        (with_value(7, 2, np.complex128(1j), object), ValueError, "row 7, column 2"),
        (with_value(20_001, 2, np.inf), ValueError, "infinity.*row 20001, column 2"),
        (with_value(29_999, 0, -np.inf, np.float32), ValueError, "infinity.*row 29999, column 0"),
        (X.astype(complex), ValueError, "Complex"),
        (np.zeros((5, 3), "M8[s]"), ValueError, "datetime64"),
        (scipy.sparse.csr_array(X[:9]), TypeError, "sparse"),
        (scipy.sparse.lil_matrix(X[:9]), TypeError, "sparse"),
    ],
)
def test_bad_input_is_named_and_leaves_the_model(source, error, message):
    model = fitted(X[:500])
    means = model.means_.copy()
    for method in model.fit, model.predict, model.score, model.partial_fit, GaussianMixture(2).fit:
        with pytest.raises(error, match=message):
            method(source)
    assert_array_equal(model.means_, means)


@pytest.mark.parametrize(("source", "message"), [(X[:, :2], "2 features.*expecting 3"), (X[0], "Reshape")])
def test_wrong_number_of_columns(source, message):
    with pytest.raises(ValueError, match=message):
        fitted(X[:500]).predict(source)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.r_[WEIGHTS[:17], -1, WEIGHTS[18:]], "-1.0 at row 17"),
        (np.r_[WEIGHTS[:-1], np.nan], "nan at row 29999"),
        (np.r_[np.inf, WEIGHTS[1:]], "inf at row 0"),
        (WEIGHTS[1:], "29999.*30000 rows"),
        (WEIGHTS[:, None], "one value for each row"),
        (2.0, "one value for each row"),
        (0 * WEIGHTS, "every sample_weight is zero"),
        ("w", "no column names"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=message):
        fitted(X, sample_weight=weights)
