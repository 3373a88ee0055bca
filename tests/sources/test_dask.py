"""Dask collections, in this process and on a cluster of two workers."""

import os
from itertools import count

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_worker
from numpy.testing import assert_allclose, assert_array_equal

import fastem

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
    assert (tmp_path / "blown").exists()
    assert_same_fit(disturbed, calm, 0)
    assert_same_fit(calm, fitted(X))
    assert_array_equal(labels, calm.predict(X))
