"""Rows on the host: uploaded once if they fit, and otherwise streamed."""

import gc
import sqlite3
import weakref
from contextlib import closing
from functools import partial
from unittest import mock

import dask.array
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from fastem import GaussianMixture, select
from fastem.backends.gpu import passes, rows, uploading
from fastem.backends.gpu.card import Card
from fastem.fitting import problem
from tests.backends.devices import stays_on
from tests.data import clusters, start

pytestmark = pytest.mark.gpu
X = clusters(3500, 2, 2, separation=9)[0]
WEIGHTS = np.random.default_rng(0).exponential(size=len(X)) * np.repeat([0, 1, 1e6, 1], [1024, 1024, 1024, 428])
TEXTBOOK = start(X, 2) | {"tol": 1e9, "max_iter": 2, "reg_covar": 1e-6, "n_init": 1, "init_params": "kmeans"}


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    """Four pieces, each of which is sent in three copies. A sample is a part of the rows."""
    monkeypatch.setattr(problem, "_MOST_ROWS", 0)
    monkeypatch.setattr(problem, "_SAMPLE_VALUES", 0)
    monkeypatch.setattr(rows, "_PIECE_VALUES", 2048)
    monkeypatch.setattr(uploading, "_STAGED_VALUES", 800)


def spy(name, owner=Card):
    return mock.patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))


def with_memory_for(n_values):
    empty = Card.empty

    def limited(card, shape, dtype):
        if np.prod(shape) > n_values:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate more.")
        return empty(card, shape, dtype)

    return mock.patch.object(Card, "empty", limited)


def rows_sent(send):
    return sum(len(call.args[1]) for call in send.call_args_list)


@pytest.mark.parametrize("kind", ["array", "frame", "npy", "parquet", "function"])
def test_rows_are_sent_once_if_they_fit_and_streaming_changes_no_bit(kind, tmp_path):
    np.save(tmp_path / "rows.npy", X)
    (frame := pd.DataFrame(X, columns=["a", "b"])).to_parquet(tmp_path / "rows.parquet")
    sources = {"array": X, "frame": frame, "function": lambda: iter(np.array_split(X, 7))}
    source, model = sources.get(kind, tmp_path / f"rows.{kind}"), GaussianMixture(**TEXTBOOK, device="cuda")
    with stays_on("cuda"), spy("send") as send:
        kept = model.fit(source, sample_weight=WEIGHTS).means_
    assert rows_sent(send) == len(X)
    assert_allclose(kept, GaussianMixture(**TEXTBOOK).fit(X, sample_weight=WEIGHTS).means_, atol=1e-12)
    with stays_on("cuda"), spy("send") as send, with_memory_for(X.size - 1):
        assert_array_equal(model.fit(source, sample_weight=WEIGHTS).means_, kept)
    assert rows_sent(send) >= 2 * len(X)


def test_a_default_fit_sends_the_rows_once_and_repeats_its_bits():
    model = GaussianMixture(2, random_state=0, device="cuda")
    with stays_on("cuda"), spy("append", uploading._Buffer) as append:
        means = model.fit(X).means_
    sent = [call.args[1].values for call in append.call_args_list]
    assert sum(len(values) for values in sent if np.shares_memory(values, X)) == len(X)
    assert_array_equal(model.fit(X).means_, means)
    assert_allclose(means, GaussianMixture(2, random_state=0).fit(X).means_, atol=1e-6)


def test_a_function_is_read_in_the_callers_thread_and_one_pass_at_a_time():
    database = sqlite3.connect(":memory:")  # it refuses other threads
    database.execute("create table rows (a, b)").executemany("insert into rows values (?, ?)", X.tolist())
    cursor = database.cursor()

    def chunks():
        cursor.execute("select * from rows")
        return iter(lambda: cursor.fetchmany(500), [])

    with stays_on("cuda"), closing(database):
        found, expected = (GaussianMixture(2, random_state=0, device=each).fit(chunks) for each in ("cuda", "cpu"))
    assert_allclose(found.means_, expected.means_, atol=1e-6)


@pytest.mark.parametrize(
    "fit",
    [
        GaussianMixture(2, device="cuda").fit,
        partial(select, n_components=[1, 2], covariance_type="full", device="cuda"),
    ],
)
def test_the_rows_leave_the_card_without_waiting_for_the_collector(fit, monkeypatch):
    residences, begin = [], uploading.Residence.__init__
    monkeypatch.setattr(
        uploading.Residence, "__init__", lambda *given: residences.append(weakref.ref(given[0])) or begin(*given)
    )
    gc.disable()
    try:
        result = fit(X)
        assert result and residences and not any(each() for each in residences)
    finally:
        gc.enable()


def test_a_piece_is_sent_beside_the_work_on_the_one_before():
    model, log = GaussianMixture(**TEXTBOOK).fit(X).set_params(device="cuda"), mock.Mock()
    model.score(X[:9])  # its kernel is checked now
    with spy("launch") as launch, spy("send") as send, spy("mark") as mark, spy("upload") as upload:
        for name, each in ("launch", launch), ("send", send), ("upload", upload):
            log.attach_mock(each, name)
        launches_before, make = {}, mark.side_effect
        mark.side_effect = lambda card: launches_before.setdefault(event := make(card), (event, launch.call_count))[0]
        model.score(X)
    names = [call[0] for call in log.mock_calls]
    assert "upload" not in names[names.index("launch") :]  # that would wait for the card
    awaited = [launches_before[call.args[3]][1] for call in send.call_args_list]
    assert awaited[6:] == [1, 1, 1, 2, 2]  # each buffer waits for its own last launch, and not for the other's


def test_results_and_scratch_are_cut_at_any_row(monkeypatch):
    monkeypatch.setattr(rows, "_PIECE_VALUES", 4096)
    monkeypatch.setattr(passes, "_SCRATCH_VALUES", 1)
    model = GaussianMixture(**TEXTBOOK).fit(X)
    labels = np.where(np.arange(len(X)) % 3, -1, model.predict(X))
    expected = model.predict_proba(X), model.moments(X, sample_weight=WEIGHTS, labels=labels).covariances
    with stays_on(model.set_params(device="cuda").device):
        assert_allclose(model.predict_proba(X), expected[0], atol=1e-12)
        assert_allclose(model.moments(X, sample_weight=WEIGHTS, labels=labels).covariances, expected[1], rtol=1e-11)


def test_dask_partitions_go_to_the_card():
    model, lazy = GaussianMixture(**TEXTBOOK, device="cuda"), dask.array.from_array(X, (1200, 2))
    with stays_on("cuda"):
        labels = model.fit(lazy).predict(lazy).compute()
    expected = GaussianMixture(**TEXTBOOK).fit(X)
    assert_allclose(model.means_, expected.means_, atol=1e-12)
    assert_array_equal(labels, expected.predict(X))


def test_rows_with_gaps_are_tried_once_and_give_the_cpus_bits():
    gapped = np.where(np.arange(len(X))[:, None] == [3000, -1], np.nan, X)
    model = GaussianMixture(**TEXTBOOK, device="cuda")
    model.fit(X)
    with spy("launch") as launch:
        assert_array_equal(model.fit(gapped).means_, GaussianMixture(**TEXTBOOK).fit(gapped).means_)
    assert launch.call_count == 4


def test_float64_chunks_after_float32_ones_keep_their_digits():
    def chunks():
        return iter([np.zeros((30_000, 2), np.float32), np.full((30_000, 2), 1 + 1e-12)])

    model = GaussianMixture.from_params([1], [[0.5, 0.5]], [1], "spherical")
    expected = model.moments(chunks).means
    with mock.patch.object(Card, "launch"), mock.patch("fastem.backends.gpu.backend.check_once"):  # only for speed
        assert_array_equal(model.set_params(device="cuda").moments(chunks).means, expected)


def test_running_out_of_memory_leaves_the_model_as_it_was():
    model = GaussianMixture(**TEXTBOOK).fit(X).set_params(device="cuda")
    means = model.means_.copy()
    for call in model.fit, model.partial_fit, model.predict:
        with with_memory_for(100), pytest.raises(MemoryError, match=r"cuda:\d ran out of memory"):
            call(X + 1)
        assert_array_equal(model.means_, means)


def test_rows_that_leave_no_room_for_the_work_are_streamed():
    model, add_up, failures = GaussianMixture(**TEXTBOOK, device="cuda"), passes.Pass._add_up, [torch.OutOfMemoryError]
    expected = model.fit(X).means_

    def failing_once(*arguments):
        if failures:
            raise failures.pop()("CUDA out of memory.")
        return add_up(*arguments)

    with mock.patch.object(passes.Pass, "_add_up", failing_once), spy("send") as send:
        assert_array_equal(model.fit(X).means_, expected)
    assert rows_sent(send) >= 3 * len(X)
