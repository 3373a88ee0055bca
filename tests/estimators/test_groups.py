"""`fit_groups` against a loop over single fits, and against SciPy."""

import datetime
import json
import pickle
import warnings
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

import fastem
from fastem import GaussianMixture, fit_groups
from fastem.estimators import saving
from tests import reference
from tests.data import TYPES, clusters

pytestmark = pytest.mark.filterwarnings("ignore::fastem.DegenerateWarning")


def grouped(sizes, d=2, separation=5, seed=0):
    """Shuffled rows, and their groups' numbers. Each group has its own place and scale."""
    rng = np.random.default_rng(seed)
    parts = [
        clusters(n, d, 2, separation, seed=100 * seed + g)[0] * 10.0 ** (g % 5 - 2) + g for g, n in enumerate(sizes)
    ]
    order = rng.permutation(sum(sizes))
    return np.vstack(parts)[order], np.repeat(np.arange(len(sizes)), sizes)[order]


def assert_as_alone(X, keys, k, weights=None, **settings):
    fits = fit_groups(X, keys, k, sample_weight=weights, random_state=3, **settings)
    assert list(fits) == sorted(set(keys.tolist()))
    for key, model in fits.items():
        rows, own = X[keys == key], None if weights is None else weights[keys == key]
        alone = GaussianMixture(k, random_state=3, **settings).fit(rows, sample_weight=own)
        assert model.score(rows, sample_weight=own) == pytest.approx(alone.score(rows, sample_weight=own), abs=1e-3)
        assert_array_equal(model.degenerate_, alone.degenerate_)
        assert_allclose(model.means_, alone.means_, atol=0.05 * np.nanstd(rows, axis=0).max())


@pytest.mark.parametrize("kind", [*TYPES, "EEI"])
@pytest.mark.parametrize("d", [1, 3, 12])
def test_each_group_gets_the_fit_that_it_would_get_alone(kind, d):
    assert_as_alone(*grouped([9, 30, 31, 120, 200, 200, 900, 5000], d), 2, covariance_type=kind)


@pytest.mark.parametrize("seed", range(6))
def test_groups_of_every_sort_in_one_call(seed):
    rng, (X, keys) = np.random.default_rng(seed), grouped([60, 150, 90, 200, 120, 180, 100, 140], 3, 7, seed)
    weights = np.select(
        [keys == 0, keys == 1, keys == 2],
        [rng.integers(4, size=len(X)), rng.random(len(X)) * 1e-6, np.exp(2.5 * rng.normal(size=len(X)))],
        1.0,
    )
    X[keys == 3] = X[keys == 3].round()
    X[keys == 4, 1] = 7.0
    X[(keys == 5)[:, None] & (rng.random(X.shape) < 0.2)] = np.nan
    X[np.argmax(keys == 6)] = 1e5
    assert_as_alone(X, keys, 2, weights, covariance_type=TYPES[seed % 4])


@pytest.mark.parametrize(
    "settings",
    [
        {"n_init": 3},
        {"n_init": 2, "init_params": "random", "max_iter": 3, "tol": 1e3},
        {"init_params": "random_from_data"},
        {"n_init": 2, "init_params": "kmeans", "reg_covar": 1e-6, "tol": 1e-3},
        {"means_init": [[0, 0], [1, 1]]},
        {"max_iter": 0},
        {"accelerate": False},
    ],
)
def test_settings_reach_every_group(settings):
    assert_as_alone(*grouped([80, 100, 300]), 2, **settings)


def test_a_range_chooses_as_select_does():
    rng, sizes = np.random.default_rng(0), [2, 150, 150, 240, 240]
    X = np.vstack([rng.normal(size=(n, 2)) + 9 * (np.arange(n) % max(g, 1))[:, None] for g, n in enumerate(sizes)])
    keys = np.repeat(np.arange(5), sizes)
    table = fit_groups(X, keys, range(1, 6), random_state=0).table_
    assert [row["n_components"] for row in table[1:]] == [1, 2, 3, 4]
    for row in table:
        rows = X[keys == row["group"]]
        best = fastem.select(rows, range(1, 6), "full", random_state=0).best_
        assert (row["n_components"], row["n_rows"]) == (best.n_components, len(rows))
        assert (row["bic"], row["log_likelihood"]) == pytest.approx((best.bic(rows), len(rows) * best.score(rows)))


def test_threads_change_no_bit():
    X, keys = grouped([20] * 30 + [3000] * 70, separation=3)
    one, two = (fit_groups(X, keys, 2, random_state=0, n_threads=n) for n in (1, 2))
    assert one.table_ == two.table_


def test_a_group_that_cannot_be_fitted_spoils_no_other():
    X, keys = grouped([100] * 7 + [1])
    clean, weights = fit_groups(X, keys, 2, random_state=0), 1.0 * (keys != 1)
    X[row := np.argmax(keys == 2), 1] = np.inf
    X[keys == 3, 0], X[keys == 4] = np.nan, X[keys == 4] * 1e200
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fits = fit_groups(X, keys, 2, sample_weight=weights, random_state=0)
    assert [str(each.message)[:35] for each in caught] == ["Of 8 groups, 5 could not be fitted."]
    causes = {
        1: "nothing to fit",
        2: f"infinity (inf) at row {row}, column 1",
        3: "no observed",
        4: "Rescale",
        7: "only 1",
    }
    for entry in fits.table_:
        assert causes.get(entry["group"], "") in entry["cause"]
        assert entry["fitted"] == (entry["group"] in fits) == (entry["group"] not in causes)
    for key in fits:
        assert_allclose(fits[key].means_, clean[key].means_)
    with pytest.raises(KeyError, match="could not be fitted: n_components=2 needs"):
        fits[7]
    assert_array_equal(fits.predict(X, keys) < 0, np.isin(keys, list(causes)))
    assert_array_equal(np.isnan(fits.score_samples(X, keys)), np.isin(keys, list(causes)))


def test_one_warning_for_groups_that_did_not_converge():
    with pytest.warns(fastem.ConvergenceWarning, match="3 did not converge") as caught:
        fits = fit_groups(*grouped([200] * 3, separation=1), 2, max_iter=2, tol=0)
    assert len(caught) == 1
    assert not any(row["converged"] for row in fits.table_)


@pytest.mark.parametrize("kind", TYPES)
def test_predictions_are_those_of_each_groups_own_model(kind):
    fits = fit_groups(*grouped([50, 300, 80, 700], 3), range(1, 4), covariance_type=kind, random_state=0)
    X, keys = grouped([1, 2000, 7, 30], 3, seed=1)
    X[::9, 1] = np.nan
    labels, scores = fits.predict(X, keys), fits.score_samples(X, keys)
    for key, model in fits.items():
        logs = reference.log_joint(X[keys == key], *reference.parameters_of(model))
        assert_array_equal(labels[keys == key], logs.argmax(axis=1))
        assert_allclose(scores[keys == key], logsumexp(logs, axis=1), rtol=1e-8)
    with pytest.raises(ValueError, match="1 keys that were not fitted, such as '1'"):
        fits.predict(X[:1], ["1"])


KEYS = {
    "text": ["a", 'b,"', "é"],
    "large integers": [2**62, 2**62 + 1, 2**62 + 2],
    "missing": [1.5, 2.5, None],
    "dates": [datetime.date(2020, 1, day) for day in (1, 2, 3)],
    "times": [datetime.datetime(2020, 1, 1, hour) for hour in (1, 2, 3)],
}


@pytest.mark.parametrize("names", KEYS.values(), ids=KEYS)
@pytest.mark.parametrize("form", ["list", "pandas", "categorical", "polars", "parquet", "dask", "function"])
def test_keys_of_any_type_from_any_source(names, form, tmp_path):
    X, numbers = grouped([60, 70, 80])
    expected, keys = fit_groups(X, numbers, 2, random_state=0), [names[number] for number in numbers]
    frame = pd.DataFrame({"key": keys, "x": X[:, 0], "y": X[:, 1]})
    frame.to_parquet(tmp_path / "rows.parquet")
    source = {
        "list": lambda: X,
        "pandas": lambda: frame,
        "categorical": lambda: frame.astype({"key": "category"}),
        "polars": lambda: pl.DataFrame({"key": keys, "x": X[:, 0], "y": X[:, 1]}),
        "parquet": lambda: tmp_path / "rows.parquet",
        "dask": lambda: dd.read_parquet(tmp_path / "rows.parquet").repartition(npartitions=3),
        "function": lambda: lambda: (frame[first : first + 50] for first in range(0, len(X), 50)),
    }[form]()
    groups = keys if form == "list" else "key"
    fit_groups(source, groups, 2, random_state=0).save(tmp_path / "fits.json")
    fits = fastem.load(tmp_path / "fits.json")
    assert list(fits) == names
    assert_array_equal([model.means_ for model in fits.values()], [model.means_ for model in expected.values()])
    assert_array_equal(fits.predict(source, groups), expected.predict(X, numbers))


HUGE = pd.array([2**60, 2**60 + 1, None], dtype="Int64")
INSTANTS = np.array([1, 2, "NaT"], "M8[ns]")


@pytest.mark.parametrize(
    "keys",
    [
        HUGE,
        pd.Index(HUGE),
        pd.Categorical(HUGE),
        pl.Series([2**100, 2**100 + 1, None], dtype=pl.Int128),
        INSTANTS,
        pd.Series(INSTANTS),
        pl.Series(INSTANTS),
    ],
    ids=lambda keys: type(keys).__name__,
)
def test_keys_that_numpy_would_round_stay_apart(keys, tmp_path):
    fit_groups([1.0, 2.0, 3.0], keys, 1).save(tmp_path / "fits.json")
    fits = fastem.load(tmp_path / "fits.json")
    assert [fits[key].means_.item() for key in (keys[0] if keys[0] in fits else INSTANTS[0], None)] == [1, 3]
    assert len(fits) == 3


def test_rows_without_weight_may_hold_anything():
    assert fit_groups([1.0, 3.0, np.inf], [0, 0, 0], 1, sample_weight=[1, 1, 0])[0].means_.item() == 2


@pytest.mark.parametrize("seed", [9, 30])
def test_heavy_rows_are_searched_alike_in_company(seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(60, 3)), np.exp(2 * rng.normal(size=60))
    assert_as_alone(np.r_[X, X], np.repeat([0, 1], 60), 2, np.r_[weights, weights])


def test_periods_stay_periods_in_arrow_and_parquet(tmp_path):
    months = pd.period_range("2020-01", periods=2, freq="M")
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=100), "month": months.repeat(50)})
    frame.to_parquet(tmp_path / "rows.parquet")
    for X in frame, pa.table(frame), tmp_path / "rows.parquet":
        assert list(fit_groups(X, "month", 1)) == list(months)


def test_a_stored_file_opens():
    fits = fastem.load(Path(__file__).parents[1] / "fixtures" / "groups-version-2.json")
    keys = [("plate", 1), datetime.timedelta(days=2, microseconds=1), None]
    assert [(row["group"], row["fitted"]) for row in fits.table_] == list(zip(keys, [True, True, False], strict=True))
    assert_allclose(fits[keys[1]].means_, [[101.5], [121.5]])
    assert fits.predict([20, 100, 0], keys).tolist() == [1, 0, -1]


def test_saved_and_pickled_results_are_whole(tmp_path):
    X, numbers = grouped([1, 60, 70, 5000])
    X[numbers == 1, 0], keys = 0.5, [("plate", number) for number in numbers.tolist()]
    fits = fit_groups(X, keys, [2, 3], covariance_type="diag", random_state=0)
    fits.save(path := tmp_path / "fits.json")
    for other in fastem.load(path), pickle.loads(pickle.dumps(fits)):
        pd.testing.assert_frame_equal(pd.DataFrame(other.table_), pd.DataFrame(fits.table_))
        assert_array_equal(other.score_samples(X, keys), fits.score_samples(X, keys))
        for key, model in fits.items():
            np.testing.assert_equal(other[key].__getstate__(), model.__getstate__())
    document = json.loads(path.read_text())
    del document["checksum"], document["fitted"][1]["model"]["means"][0]
    saving.write(path, document)
    with pytest.raises(ValueError, match="Cannot load"):
        fastem.load(path)


@pytest.mark.parametrize(
    ("groups", "settings", "error", "message"),
    [
        (np.zeros(9), {}, ValueError, r"groups has shape \(9,\), but X has 10 rows"),
        (np.zeros((10, 2)), {}, ValueError, "one value for each row"),
        ("well", {}, ValueError, "no column names, so neither columns nor groups"),
        (None, {}, TypeError, "not None"),
        ([[1]] * 10, {}, TypeError, "must hold keys"),
        (np.zeros(10), {"covariance_type": "round"}, ValueError, "covariance_type must be"),
    ],
)
def test_bad_arguments(groups, settings, error, message):
    with pytest.raises(error, match=message):
        fit_groups(np.arange(10.0), groups, 2, **settings)
