"""Dask collections, in this process and on a cluster of two workers."""

import os
from itertools import count

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster, get_worker
from numpy.testing import assert_allclose, assert_array_equal

import fastem
from fastem.runtime import threads
from fastem.sources.opening import open_source

from .fits import NAMES, WEIGHTS, X, assert_same_fit, fitted, with_gaps, with_value

CHUNKS = (0, 1, 9999, 0, 20_000), (2, 1)
WIDE = pd.DataFrame({"note": "text", "c": X[:, 2], "w": WEIGHTS, "a": X[:, 0], "b": X[:, 1]})


@pytest.mark.parametrize("rows", [X, with_gaps()], ids=["complete", "gaps"])
@pytest.mark.parametrize("chunks", [CHUNKS, (700, 3)])
def test_array_equals_memory(rows, chunks):
    source = da.from_array(rows, chunks)
    assert_same_fit(fitted(source), fitted(rows))
    for weights in WEIGHTS, da.from_array(WEIGHTS, 7000):
        assert_same_fit(fitted(source, sample_weight=weights), fitted(rows, sample_weight=WEIGHTS))


def test_frame_with_filtered_partitions(tmp_path):
    frame, kept = dd.from_pandas(WIDE, 5), np.arange(len(X)) > 13_000
    frame = frame[frame.index.to_series() > 13_000]
    for weights in "w", frame.w:
        model = fitted(frame, columns=NAMES, sample_weight=weights)
        assert_same_fit(model, fitted(X[kept], sample_weight=WEIGHTS[kept]))
    assert_array_equal(model.predict(frame).compute(), model.predict(X[kept]))
    assert_array_equal(model.predict(frame, out=tmp_path / "out.npy"), model.predict(X[kept]))
    assert model.score(frame[NAMES].values) == pytest.approx(model.score(X[kept]), rel=1e-12)


def test_one_column():
    model = fitted(X).marginal(0)
    for source in da.from_array(X[:, 0], 7000), dd.from_pandas(WIDE, 3).a:
        assert_allclose(model.score_samples(source).compute(), model.score_samples(X[:, 0]), rtol=1e-12)


def test_predictions_are_lazy():
    reads, model = [], fitted(X)
    source = da.from_array(X, 10_000).map_blocks(lambda block: reads.append(1) or block, meta=X[:0])
    result = model.predict_proba(source)
    assert (result.shape, reads) == ((len(X), 3), [])
    assert_allclose(result.compute(scheduler="sync"), model.predict_proba(X), rtol=1e-12)


def test_default_fits_are_as_good_as_in_memory():
    source = da.from_array(X, CHUNKS)
    for fit in (
        lambda rows: fastem.GaussianMixture(3, random_state=0).fit(rows),
        lambda rows: fastem.BayesianGaussianMixture(3, random_state=0).fit(rows),
        lambda rows: fastem.select(rows, [2, 3], "full", random_state=0).best_,
    ):
        assert fit(source).score(X) == pytest.approx(fit(X).score(X), abs=1e-6)


def test_errors_name_the_place():
    rows, model = with_value(25_000, 1, np.inf), fitted(X)
    for call in fitted, lambda source: model.predict(source).compute():
        with pytest.raises(ValueError, match="row 25000, column 1"):
            call(da.from_array(rows, CHUNKS))
    with pytest.raises(ValueError, match=r"partition 2.*row 5000, column 'b'"):
        model.predict(dd.from_pandas(pd.DataFrame(rows, columns=NAMES), 3)).compute()
    with pytest.raises(ValueError, match="Column 'note'"):
        fastem.GaussianMixture().fit(dd.from_pandas(WIDE, 3))
    with pytest.raises(ValueError, match="no rows"):
        fitted(da.empty((0, 3)))
    with pytest.raises(ValueError, match="29999"):
        fitted(da.from_array(X), sample_weight=WEIGHTS[1:])


@pytest.mark.parametrize("change", [-1, 1])
def test_partitions_must_not_change(change):
    reads = count()
    partition = dask.delayed(lambda: X[: 500 + change * next(reads)])()
    with pytest.raises(ValueError, match=r"500 rows.*Every pass"):
        fitted(da.from_delayed(partition, (np.nan, 3), float))


def test_killed_worker_changes_nothing(tmp_path):
    fuse = tmp_path / "fuse"

    def read(block):
        get_worker()  # raises anywhere but on a worker
        try:
            fuse.rename(tmp_path / "blown")
        except FileNotFoundError:
            return block
        os._exit(1)

    def light_fuse(snapshot):
        if snapshot.n_iter_ == 1:
            fuse.touch()

    source = da.from_array(X, 5000).map_blocks(read, meta=X[:0])
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster):
        calm, disturbed = fitted(source), fitted(source, callback=light_fuse)
        labels = calm.predict(source).compute()
        for frame in map(shuffled, ["merge", "sort_values"]):  # a cluster shuffles in its own way
            assert_same_fit(fitted(frame[NAMES], sample_weight=frame.w), fitted(X, sample_weight=WEIGHTS))
            with pytest.raises(ValueError, match="shuffle"):
                fitted(frame[NAMES], sample_weight=WEIGHTS)
    assert (tmp_path / "blown").exists()
    assert_same_fit(disturbed, calm, 0)
    assert_same_fit(calm, fitted(X))
    assert_array_equal(labels, calm.predict(X))


def shuffled(step):
    frame = dd.from_pandas(WIDE.assign(key=np.arange(len(X)) * 7 % 50, row=np.arange(len(X))), 6)
    if step == "merge":
        return frame.merge(dd.from_pandas(pd.DataFrame({"key": np.arange(50)}), 6), on="key")
    return getattr(frame, step)("key")


shuffles = pytest.mark.parametrize("step", ["merge", "sort_values", "set_index", "shuffle"])


@shuffles
def test_weights_follow_their_rows_through_a_shuffle(step):
    frame = shuffled(step)
    assert_same_fit(fitted(frame[NAMES], sample_weight=2 * frame.w), fitted(X, sample_weight=WEIGHTS))
    mean = fastem.GaussianMixture().fit(frame.a, sample_weight=frame.w).means_.item()
    assert mean == pytest.approx(np.average(X[:, 0], weights=WEIGHTS))


@shuffles
def test_predictions_line_up_with_their_frame(step):
    frame, model = shuffled(step), fitted(WIDE[NAMES])
    result = frame.assign(score=model.score_samples(frame), first=model.predict_proba(frame)[0]).compute()
    assert_allclose(result.score, model.score_samples(X[result.row]), rtol=1e-12)
    assert_allclose(result["first"], model.predict_proba(X[result.row])[:, 0], atol=1e-12)


@shuffles
def test_weights_that_are_shuffled_apart_are_refused(step):
    frame = shuffled(step)
    rows = frame[NAMES]
    for pair in (rows.persist(), frame.w), (rows.values, frame.w.values), (rows, frame.w.persist()), (rows, WEIGHTS):
        with pytest.raises(ValueError, match="shuffle"):
            fitted(pair[0], sample_weight=pair[1])
    frame = frame.persist()
    for pair in (frame[NAMES], frame.w), (frame[NAMES].values, frame.w.values):
        assert_same_fit(fitted(pair[0], sample_weight=pair[1]), fitted(X, sample_weight=WEIGHTS))


def test_weights_from_parquet(tmp_path):
    dd.from_pandas(WIDE, 12).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    for rows in frame[NAMES], frame[NAMES].values, frame[NAMES].repartition(npartitions=2):
        assert_same_fit(fitted(rows, sample_weight=frame.w), fitted(X, sample_weight=WEIGHTS))


@pytest.mark.parametrize("convert", [lambda w: pd.Series(w, dtype="Float64"), pl.Series, list, pd.Series])
def test_weights_of_any_kind(convert):
    for source in da.from_array(X, (7000, 3)), dd.from_pandas(WIDE[NAMES], 3):
        assert_same_fit(fitted(source, sample_weight=convert(WEIGHTS)), fitted(X, sample_weight=WEIGHTS))


def test_partitions_go_by_name(tmp_path):
    WIDE[NAMES][:9000].to_csv(tmp_path / "0.csv", index=False)
    WIDE[NAMES[::-1]][9000:].to_csv(tmp_path / "1.csv", index=False)
    frame = dd.read_csv(tmp_path / "*.csv")
    model = fitted(frame)
    assert_same_fit(model, fitted(X))
    assert_array_equal(model.predict(frame).compute(), model.predict(X))
    WIDE[["a", "b", "w"]].to_csv(tmp_path / "1.csv", index=False)
    with pytest.raises(ValueError, match="'c'"):
        fitted(dd.read_csv(tmp_path / "*.csv"))


def test_impute_returns_a_lazy_frame():
    frame = WIDE.assign(a=with_gaps()[:, 0]).set_axis(3 * np.arange(len(X)))
    model = fitted(frame, columns=NAMES)
    with dask.config.set({"dataframe.convert-string": False}):
        pd.testing.assert_frame_equal(model.impute(dd.from_pandas(frame, 3)).compute(), model.impute(frame))


@pytest.mark.parametrize(("allowed", "n_partitions", "expected"), [(8, 1, 8), (8, 3, 2), (8, 20, 1), (1, 1, 1)])
def test_tasks_share_the_callers_threads(monkeypatch, allowed, n_partitions, expected):
    monkeypatch.setattr(threads, "pool_threads", lambda: 64)
    monkeypatch.setattr(threads, "cpu_quota", lambda: 64)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with threads.thread_limit(allowed):
        source = open_source(da.from_array(X, (len(X) // n_partitions, 3)))
    assert source.reduce(lambda _: threads.available_threads(None), max) == expected
