"""Allocated memory is bounded, whatever the number of rows."""

import tracemalloc

import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fastem import GaussianMixture
from tests.data import clusters

BLOCK = clusters(100_000, 16, 32, separation=30)[0]
MEGABYTE = 10**6


def peak_bytes(call, *arguments, **keywords):
    tracemalloc.start()
    try:
        call(*arguments, **keywords)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def repeated(count):
    return lambda: (BLOCK.copy() for _ in range(count))


@pytest.fixture(scope="module")
def model():
    """Its kernels are loaded, so that they do not count."""
    model = GaussianMixture(32, random_state=0).fit(BLOCK)
    model.predict(BLOCK[:9])
    model.score(BLOCK[:9])
    return model


def test_default_fit_of_a_stream(model):
    assert peak_bytes(GaussianMixture(32, random_state=0).fit, repeated(30)) < 256 * MEGABYTE


@pytest.mark.parametrize("method", ["moments", "predict"])
def test_ten_times_the_rows_need_no_more(model, tmp_path, method):
    out = {"out": tmp_path / "out.npy"} if method == "predict" else {}
    short, long = (peak_bytes(getattr(model, method), repeated(count), **out) for count in (5, 50))
    assert long < min(256 * MEGABYTE, short + 16 * MEGABYTE)  # threads may hold one chunk more or fewer


@pytest.mark.parametrize("frame", [pd.DataFrame, lambda c: pd.DataFrame(c, dtype="Float64"), pl.DataFrame, pa.table])
def test_frames_are_not_copied_whole(model, frame):
    column = np.tile(BLOCK[:, 0], 10)
    table = frame({str(j): column for j in range(16)})
    assert peak_bytes(model.score, table) < 16 * column.nbytes / 2


@pytest.mark.parametrize("layout", ["by columns", "compound"])
def test_stored_arrays_are_not_read_whole(tmp_path, model, layout):
    n = 1_000_000
    with h5py.File(tmp_path / "rows.h5", "w") as file:
        if layout == "compound":
            stored = file.create_dataset("rows", (n,), [(f"x{j}", "f8") for j in range(16)], chunks=(1000,))
        else:
            stored = file.create_dataset("rows", (n, 16), "f8", chunks=(n, 1))
        assert peak_bytes(model.score, stored) < 64 * MEGABYTE


@pytest.mark.filterwarnings("ignore::fastem.DegenerateWarning")
def test_constant_columns_need_no_more():
    rows = np.zeros((200_000, 200), np.float32)
    rows[:, :2] = clusters(len(rows), 2, 2, separation=10)[0]
    fit = GaussianMixture(2, covariance_type="diag", random_state=0).fit
    fit(rows[:20_000])
    assert peak_bytes(fit, rows) < 1.5 * peak_bytes(fit, rows[:130_000])
