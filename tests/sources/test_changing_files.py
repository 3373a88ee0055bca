"""Rows that change while they are being read."""

import os

import h5py
import numpy as np
import pandas as pd
import pytest
import zarr

from tests.contracts.processes import run

from .fits import NAMES, X, assert_same_fit, fitted


def write(path, rows):
    np.save(path, rows) if path.suffix == ".npy" else pd.DataFrame(rows, columns=NAMES).to_parquet(path)


def replace(path):
    write(other := path.with_stem("other"), 2 * X)
    other.replace(path)


def after_one_pass(action):
    return {"callback": lambda model: model.n_iter_ == 1 and action()}


@pytest.mark.parametrize("name", ["rows.npy", "rows.parquet"])
@pytest.mark.parametrize("change", [lambda p: write(p, 2 * X), lambda p: write(p, X[:9]), replace, os.remove])
def test_a_changed_file_is_named(tmp_path, name, change):
    write(path := tmp_path / name, X)
    with pytest.raises(ValueError, match=f"{name} changed"):
        fitted(path, **after_one_pass(lambda: change(path)))


@pytest.mark.parametrize("rows", [2 * X, X[:9]], ids=["rewritten", "shortened"])
def test_a_memory_map_is_watched(tmp_path, rows):
    np.save(path := tmp_path / "rows.npy", X)
    with pytest.raises(ValueError, match=r"rows\.npy changed"):
        fitted(np.load(path, mmap_mode="r")[1:], **after_one_pass(lambda: np.save(path, rows)))


@pytest.mark.parametrize("change", [replace, os.remove])
def test_a_memory_map_outlives_its_name(tmp_path, change):
    np.save(path := tmp_path / "rows.npy", X)
    assert_same_fit(fitted(np.load(path, mmap_mode="r"), **after_one_pass(lambda: change(path))), fitted(X))


def test_stored_arrays_are_watched(tmp_path):
    with h5py.File(tmp_path / "rows.h5", "w") as file:
        in_zarr = zarr.create_array(tmp_path / "points", shape=X.shape, dtype=X.dtype)
        for stored in file.create_dataset("points", X.shape, X.dtype), in_zarr:
            stored[:] = X
            with pytest.raises(ValueError, match=r"points.* changed"):
                fitted(stored, **after_one_pass(lambda stored=stored: stored.__setitem__((1001, 1), 0.0)))


def test_a_file_that_is_shortened_within_a_pass_kills_nothing(tmp_path):
    code = """
        import os
        import numpy as np
        from fastem.sources.opening import open_source

        np.save("rows.npy", np.ones((6_000_000, 1)))

        def fold(chunks):
            for rows in chunks:
                os.truncate("rows.npy", 200)
                rows.matrix()

        try:
            open_source("rows.npy").reduce(fold)
        except ValueError as error:
            print(error)
    """
    assert run(tmp_path, code).startswith("rows.npy changed")
