"""pandas, Polars and Arrow tables."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastem import GaussianMixture

from .fits import NAMES, WEIGHTS, X, assert_same_fit, fitted, with_value

COLUMNS = dict(zip(NAMES, X.T, strict=True))
libraries = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])


@libraries
def test_frame_equals_array(frame):
    model = fitted(frame(COLUMNS))
    assert_same_fit(model, fitted(X))
    assert list(model.feature_names_in_) == NAMES


@libraries
def test_columns_are_found_by_name_in_a_wider_table(frame):
    wide = frame({"id": ["x"] * len(X), "c": X[:, 2], "w": WEIGHTS, "a": X[:, 0], "b": X[:, 1]})
    model = fitted(wide, columns=NAMES, sample_weight="w")
    assert_same_fit(model, fitted(X, sample_weight=WEIGHTS))
    assert_allclose(model.score_samples(wide), model.score_samples(X), rtol=1e-12)
    assert model.score(wide, sample_weight="w") == pytest.approx(np.average(model.score_samples(X), weights=WEIGHTS))


@libraries
def test_weight_column_is_no_feature(frame):
    assert_same_fit(fitted(frame({"w": WEIGHTS, **COLUMNS}), sample_weight="w"), fitted(X, sample_weight=WEIGHTS))


@libraries
def test_errors_name_the_column(frame):
    with pytest.raises(ValueError, match=r"lacks the columns \['b'\]"):
        fitted(frame(COLUMNS)).predict(frame({"a": X[:, 0], "B": X[:, 1], "c": X[:, 2]}))
    with pytest.raises(ValueError, match=r"Column 'b'.*text '1\.5'"):
        fitted(frame({**COLUMNS, "b": ["1.5"] * len(X)}))
    with pytest.raises(ValueError, match=r"Column 'b'.*not a number"):
        fitted(frame({**COLUMNS, "b": np.zeros(len(X), "M8[ms]")}))
    with pytest.raises(ValueError, match="row 77, column 'b'"):
        fitted(frame({**COLUMNS, "b": with_value(77, 1, np.inf)[:, 1]}))
    with pytest.raises(ValueError, match="no rows"):
        fitted(frame({name: np.empty(0) for name in NAMES}))


VALUES = [1, None, 0, 1]
NULLABLE = {
    **{
        f"pandas {kind}": pd.DataFrame({"b": pd.Series(VALUES, dtype=kind)})
        for kind in ["Int8", "UInt64", "Float32", "boolean", "object", "category", "int32[pyarrow]", "Sparse[float]"]
    },
    "pandas NA": pd.DataFrame({"b": [Decimal(1), pd.NA, False, 1.0]}),
    **{
        f"polars {kind}": pl.DataFrame({"b": pl.Series(VALUES).cast(kind)})
        for kind in [pl.Int8, pl.UInt64, pl.Int128, pl.Float32, pl.Boolean, pl.Decimal(9, 2)]
    },
    **{
        f"arrow {kind}": pa.table({"b": pa.chunked_array([VALUES[:1], VALUES[1:]]).cast(kind)})
        for kind in [pa.int8(), pa.uint64(), pa.float32(), pa.bool_(), pa.decimal128(25, 2)]
    },
    "arrow dictionary": pa.table({"b": pa.array(VALUES).dictionary_encode()}),
    "arrow bool8": pa.table({"b": pa.array([9, None, 0, 1], pa.int8()).cast(pa.bool8())}),
    "arrow dictionary array": pa.array(VALUES).dictionary_encode(),
    "pandas series": pd.Series(VALUES, [9, 7, 5, 3], "Int64", "b"),
    "polars series": pl.Series(VALUES),
    "arrow array": pa.array(VALUES),
    "arrow chunks": pa.chunked_array([VALUES]),
}


@pytest.mark.parametrize("kind", NULLABLE)
def test_nulls_are_missing_values(kind):
    model = GaussianMixture.from_params([1], [[7.0]], [[[1.0]]])
    assert_array_equal(model.impute(NULLABLE[kind], out=np.empty((4, 1)))[:, 0], [1, 7, 0, 1])


@libraries
def test_mixed_columns_keep_their_precision(frame):
    columns = {"a": X[:, 0].astype(np.float32), "b": X[:, 1], "c": (3 * X[:, 2]).astype(np.int16)}
    assert_same_fit(fitted(frame(columns)), fitted(np.column_stack(list(columns.values()))))


@pytest.mark.parametrize("labels", [[2, 0, 1], pd.MultiIndex.from_tuples([("x", 1), ("x", 2), ("y", 1)])])
def test_labels_need_not_be_text(labels):
    frame = pd.DataFrame(X, np.arange(len(X))[::-1], labels)
    model = fitted(frame)
    assert_same_fit(model, fitted(X))
    assert_array_equal(model.predict(frame.iloc[:, ::-1]), model.predict(X))


def test_rows_taken_from_a_frame_keep_their_labels():
    frame = pd.DataFrame(COLUMNS)
    model, rows = fitted(frame), [frame.loc[0, NAMES[::-1]], frame.loc[1]]
    assert_allclose(model.score_samples(rows), model.score_samples(X[:2]), rtol=1e-12)


def test_pandas_index_in_an_arrow_table_is_no_feature():
    table = pa.Table.from_pandas(pd.DataFrame(COLUMNS, pd.Index(WEIGHTS, name="id")))
    assert_same_fit(fitted(table), fitted(X))


@pytest.mark.parametrize("convert", [lambda names: (name for name in names), pd.Index, np.array])
def test_columns_may_be_any_iterable(convert):
    assert list(fitted(pd.DataFrame(COLUMNS), columns=convert(["c", "a", "b"])).feature_names_in_) == ["c", "a", "b"]


@pytest.mark.parametrize(
    ("source", "columns", "error", "message"),
    [
        (pd.DataFrame(X, columns=["a", "b", "a"]), None, ValueError, "'a'"),
        (pd.DataFrame(COLUMNS), ["a", "a"], ValueError, "each once"),
        (pd.DataFrame(COLUMNS), [], ValueError, "at least one"),
        (pd.DataFrame(COLUMNS), set(NAMES), TypeError, "order"),
        (X, NAMES, ValueError, "no column names"),
        (pl.DataFrame(COLUMNS).lazy(), None, TypeError, "lazy"),
    ],
)
def test_unusable_choice_of_columns(source, columns, error, message):
    with pytest.raises(error, match=message):
        fitted(source, columns=columns)


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame, _: frame,
        lambda frame, _: pa.table(frame),
        lambda _, path: path,
        lambda _, path: pl.read_parquet(path),
        lambda _, path: pd.read_parquet(path, dtype_backend="pyarrow"),
    ],
)
def test_periods_are_no_numbers(tmp_path, convert):
    frame = pd.DataFrame({"a": X[:9, 0], "month": pd.period_range("1999-01", periods=9, freq="M")})
    frame.to_parquet(tmp_path / "rows.parquet")
    source = convert(frame, tmp_path / "rows.parquet")
    if isinstance(source, pl.DataFrame) and source["month"].dtype == pl.Int64:
        pytest.skip("this Polars has dropped the type")
    with pytest.raises((TypeError, ValueError), match=r"'month'.*columns="):
        GaussianMixture().fit(source)
    assert GaussianMixture().fit(source, columns=["a"]).means_.item() == pytest.approx(X[:9, 0].mean())


def test_an_extension_type_that_no_library_knows_is_no_number(tmp_path):
    field = pa.field("code", pa.int64(), metadata={"ARROW:extension:name": "other.code"})
    pa.parquet.write_table(pa.table([np.arange(9)], pa.schema([field])), tmp_path / "rows.parquet")
    with pytest.raises(ValueError, match=r"'code' has type other\.code"):
        GaussianMixture().fit(tmp_path / "rows.parquet")


@pytest.mark.parametrize("kind", [kind for kind, values in NULLABLE.items() if not hasattr(values, "columns")])
def test_a_null_weight_is_refused(kind):
    with pytest.raises(ValueError, match=r"sample_weight.*row 1"):
        GaussianMixture().fit(X[:4, 0], sample_weight=NULLABLE[kind])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_without_names_goes_by_position(frame):
    model = fitted(frame(COLUMNS))
    assert_allclose(model.score_samples(frame(X.copy())), model.score_samples(X), rtol=1e-12)
    with pytest.raises(ValueError, match="2 features"):
        model.predict(frame(X[:, :2].copy()))
    with pytest.raises(ValueError, match="lacks"):
        fitted(frame(X.copy()), columns=NAMES)


@pytest.mark.parametrize("is_arrow", [False, True])
def test_unused_columns_may_share_a_name(is_arrow):
    names, columns = ["id", *NAMES, "id"], [WEIGHTS, *with_value(5, 1, np.nan).T, 2 * WEIGHTS]
    frame = pa.table(columns, names) if is_arrow else pd.DataFrame(np.transpose(columns), columns=names)
    model = fitted(frame, columns=NAMES)
    assert_same_fit(model, fitted(with_value(5, 1, np.nan)))
    assert_array_equal(model.impute(frame), np.c_[WEIGHTS, model.impute(with_value(5, 1, np.nan)), 2 * WEIGHTS])


@libraries
def test_impute_returns_the_callers_table(frame):
    model = GaussianMixture.from_params([1], [[7.5, 8.0]], [[1.0, 1.0]], "diag", columns=["a", "b"])
    columns = {"note": ["x", "y"], "b": [3, 4], "a": [None, 2]}
    given = frame(columns)
    result = model.impute(given)
    assert type(result) is type(given)
    assert pa.table(result).to_pydict() == {**columns, "a": [7.5, 2.0]}
    assert pa.table(result).schema.field("b").type == pa.int64()
    assert pa.table(given).to_pydict() == columns


def test_impute_keeps_the_index():
    model = GaussianMixture.from_params([1], [7.5], [1.0], "diag", columns=["a"])
    series = pd.Series([None, 2], pd.Index(["p", "p"], name="id"), "Int64", "a")
    expected = pd.Series([7.5, 2.0], series.index, name="a")
    pd.testing.assert_series_equal(model.impute(series), expected)
    pd.testing.assert_frame_equal(model.impute(series.to_frame()), expected.to_frame())
    pd.testing.assert_frame_equal(model.impute(pa.table(series.to_frame())).to_pandas(), expected.to_frame())
    assert model.impute(pl.Series("a", [None, 2])).equals(pl.Series("a", [7.5, 2.0]), check_names=True)
    assert model.impute(pa.array([None, 2])).to_pylist() == [7.5, 2.0]


def test_partial_fit_takes_columns():
    frame = pd.DataFrame(COLUMNS).assign(note="text")
    by_name, by_position = GaussianMixture(3, random_state=0), GaussianMixture(3, random_state=0)
    for part in slice(500), slice(500, 9000):
        assert_same_fit(by_name.partial_fit(frame[part], columns=NAMES), by_position.partial_fit(X[part]))
