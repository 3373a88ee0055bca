"""The detector's false alarms and recall, on fresh rows."""

import pickle
from pathlib import Path

import dask.array
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_outlier_detector
from sklearn.utils.estimator_checks import check_estimator

import fastem
from fastem import MixtureDetector


def around(centres):
    return lambda rng, n: np.array(centres)[rng.integers(len(centres), size=n)] + rng.normal(size=(n, 3))


NORMAL = {
    "gaussian": (1, around([[0, 0, 0]])),
    "heavy": (3, lambda rng, n: rng.standard_t(3, (n, 3))),
    "skewed": (3, lambda rng, n: rng.lognormal(size=(n, 3))),
    "uniform": (2, lambda rng, n: 5 * rng.random((n, 3))),
    "counts": (3, lambda rng, n: 1.0 * rng.poisson([1, 3, 0.2], (n, 3))),
    "four clusters": (6, around([[0, 0, 0], [14, 0, 0], [0, 14, 0], [14, 14, 0]])),
    "small clusters": (16, around([[8 * i, 8 * j, 0] for i in range(4) for j in range(4)])),
    "a far seventh": (2, around([[0, 0, 0]] * 6 + [[30, 0, 0]])),
}
ANOMALIES = {
    "far": lambda rng, n: rng.normal(60, 0.5, (n, 3)),
    "scattered": lambda rng, n: rng.uniform(-25, 40, (n, 3)),
    "between": lambda rng, n: rng.normal([7, 7, 0], 0.5, (n, 3)),
}


def alarms(detector, X):
    return (detector.predict(X) == -1).mean()


@pytest.mark.parametrize("name", NORMAL)
@pytest.mark.parametrize("contamination", [0, 0.1])
def test_the_stated_rate_holds_on_fresh_rows(name, contamination):
    (k, draw), rng = NORMAL[name], np.random.default_rng(0)
    detector = MixtureDetector(k, 0.02, contamination, random_state=0).fit(draw(rng, 10_000))
    assert alarms(detector, draw(rng, 50_000)) == pytest.approx(0.02, rel=0.3) and detector.contamination_ < 0.02


@pytest.mark.filterwarnings("ignore::fastem.DegenerateWarning")
@pytest.mark.parametrize(("n", "d"), [(200, 12), (40, 2)])
def test_it_holds_on_average_for_few_rows(n, d):
    rng = np.random.default_rng(0)
    detectors = [MixtureDetector(2, 0.05, random_state=seed).fit(rng.standard_t(6, (n, d))) for seed in range(40)]
    assert np.mean([alarms(each, rng.standard_t(6, (3000, d))) for each in detectors]) == pytest.approx(0.05, rel=0.3)


@pytest.mark.parametrize("share", [0.01, 0.07])
@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("four clusters", "between"),
        *(
            (name, kind)
            for name in ("gaussian", "heavy", "four clusters", "a far seventh")
            for kind in ("far", "scattered")
        ),
    ],
)
def test_anomalies_in_the_training_rows_get_no_component(name, kind, share):
    (k, draw), rng = NORMAL[name], np.random.default_rng(1)
    X = np.r_[draw(rng, int(6000 * (1 - share))), ANOMALIES[kind](rng, int(6000 * share))]
    detector = MixtureDetector(k, contamination=0.08, random_state=0).fit(X)
    assert alarms(detector, ANOMALIES[kind](rng, 2000)) > 0.93 and 0.002 < alarms(detector, draw(rng, 50_000)) < 0.016
    assert detector.contamination_ == pytest.approx(share, abs=0.01)


@pytest.mark.parametrize("n_anomalies", [0, 300])
def test_a_skewed_tail_that_is_set_aside_still_counts_in_the_rate(n_anomalies):
    rng = np.random.default_rng(0)
    anomalies = rng.normal(-30, 0.5, (n_anomalies + 100, 3))
    X = np.r_[rng.lognormal(size=(10_000, 3)), anomalies[100:]]
    detector = MixtureDetector(2, 0.005, 0.05, random_state=0).fit(X)
    assert alarms(detector, rng.lognormal(size=(100_000, 3))) == pytest.approx(0.005, rel=0.4)
    assert alarms(detector, anomalies[:100]) == 1


@pytest.mark.parametrize("contamination", [0.03, 0.1])
def test_a_generous_limit_still_finds_a_cluster_among_small_normal_ones(contamination):
    rng, draw = np.random.default_rng(0), around([[20 * i, 20 * j, 0] for i in range(4) for j in range(3)])
    anomalies = rng.normal([30, 10, 0], 0.3, (120, 3))
    detector = MixtureDetector(12, contamination=contamination, random_state=0).fit(np.r_[draw(rng, 6000), anomalies])
    assert alarms(detector, anomalies) == 1 and alarms(detector, draw(rng, 20_000)) < 0.015


@pytest.mark.parametrize("seed", [0, 3, 7])
def test_counts_give_the_rate_of_the_rows_that_they_stand_for(seed):
    rng = np.random.default_rng(seed)
    values, counts = np.unique(rng.poisson([1, 2], (20_000, 2)), axis=0, return_counts=True)
    detector = MixtureDetector(3, random_state=seed).fit(values, sample_weight=counts)
    assert alarms(detector, rng.poisson([1, 2], (50_000, 2))) == pytest.approx(0.01, rel=0.3)


def test_a_constant_does_not_take_its_width_from_other_columns():
    X = np.c_[np.random.default_rng(0).normal(1e5, 1e4, 2000), np.full(2000, 3.3)]
    rows = [[1e5, volts] for volts in (3.3, 3.3001, 3.35, 0)]
    assert MixtureDetector(random_state=0).fit(X).predict(rows).tolist() == [1, 1, -1, -1]


def test_slight_noise_on_whole_numbers_is_no_alarm_but_another_number_is():
    def readings(n):
        counts = rng.poisson([20, 0.1], (n, 2))
        return np.c_[counts, counts.sum(axis=1), np.zeros(n)]

    rng = np.random.default_rng(0)
    detector, fresh = MixtureDetector(4, random_state=0).fit(readings(20_000)), readings(50_000)
    assert alarms(detector, fresh + rng.normal(0, 0.01, fresh.shape)) < 0.013
    assert alarms(detector, fresh + np.array([0, 0, 0, 1])) == 1


def test_the_rate_is_the_same_with_missing_sensors():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(130_000, 6)) @ rng.normal(size=(6, 6)) + 9 * rng.integers(2, size=(130_000, 1))
    detector = MixtureDetector(2, random_state=0).fit(X[:30_000])
    for n_missing in 0, 3, 5:
        assert alarms(detector, np.where(np.arange(6) < n_missing, np.nan, X[30_000:])) == pytest.approx(0.01, rel=0.25)
    assert detector.predict([[np.nan] * 6]) == 1


def test_weights_say_how_often_rows_occur():
    rng = np.random.default_rng(0)
    X = rng.uniform(-5, 5, 40_000)
    detector = MixtureDetector(false_alarm=0.05, random_state=0).fit(X, sample_weight=np.exp(-0.5 * X**2))
    assert_array_equal(detector.predict([-2.05, -1.85, 1.85, 2.05]), [-1, 1, 1, -1])


def test_it_is_saved_with_its_threshold_and_takes_any_source(tmp_path):
    frame = pd.DataFrame(NORMAL["heavy"][1](np.random.default_rng(0), 150_000), columns=["a", "b", "c"])
    frame.assign(note="text").to_parquet(tmp_path / "rows.parquet")
    detector = MixtureDetector(3, random_state=0).fit(tmp_path / "rows.parquet", columns=list("abc"))
    assert detector.offset_ == MixtureDetector(3, random_state=0, n_threads=1).fit(frame).offset_
    detector.save(tmp_path / "detector.json")
    for other in fastem.load(tmp_path / "detector.json"), pickle.loads(pickle.dumps(detector)):
        assert other.get_params() == detector.get_params() and list(other.feature_names_in_) == list("abc")
        assert_array_equal(
            other.decision_function(tmp_path / "rows.parquet"), detector.score_samples(frame) - detector.offset_
        )
    assert_array_equal(
        detector.predict(dask.array.from_array(frame.to_numpy(), (40_000, 3))).compute(), detector.predict(frame)
    )
    detector.offset_ = np.quantile(detector.score_samples(frame), 0.2)
    assert alarms(detector, frame) == pytest.approx(0.2, abs=1e-4)


def test_a_stored_file_opens():
    detector = fastem.load(Path(__file__).parents[1] / "fixtures" / "detector-version-2.json")
    assert_allclose(np.exp([detector.offset_, *detector.score_samples([11.96])]), 0.05, rtol=1e-3)
    assert detector.predict([8.1, 12]).tolist() == [1, -1]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_it_follows_scikit_learns_protocol():
    results = check_estimator(MixtureDetector(), on_fail=None)
    failed = {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}
    assert "Did not raise" in str(failed.pop("check_fit1d"))  # a 1-D array is one column
    del failed["check_sample_weight_equivalence_on_dense_data"]  # repeated rows fall into different folds
    # These take `contamination` for the share of the training rows to flag.
    assert all(
        "number of predicted outliers" in str(failed.pop(name))
        for name in ("check_outliers_train", "check_outliers_fit_predict")
    )
    assert not failed and is_outlier_detector(MixtureDetector())


@pytest.mark.parametrize(
    "settings",
    [
        {"false_alarm": 0},
        {"false_alarm": 5},
        {"contamination": -0.1},
        {"contamination": 0.6},
        {"contamination": "auto"},
        {"n_components": 0},
    ],
)
def test_a_bad_setting_is_named_and_leaves_the_detector_as_it_was(settings):
    X = np.random.default_rng(0).normal(size=200)
    offset = (detector := MixtureDetector().fit(X)).offset_
    with pytest.raises(ValueError, match=f"{min(settings)} must be"):
        detector.set_params(**settings).fit(X)
    assert detector.offset_ == offset
