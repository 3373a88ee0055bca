"""Files and stored arrays, however they were written."""

import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import zarr
from numpy.testing import assert_allclose
from pyarrow import parquet

import fastem

from .fits import NAMES, WEIGHTS, X, assert_same_fit, fitted

FRAME = pd.DataFrame(X, columns=NAMES)


def assert_reads_as(source, rows, **arguments):
    model = fitted(source, **arguments)
    assert_same_fit(model, fitted(rows))
    assert_allclose(model.score_samples(source), model.score_samples(rows), rtol=1e-12)


@pytest.mark.parametrize("stored", [X, np.asfortranarray(X), X.astype(">f8"), np.rec.fromarrays(X.T)])
@pytest.mark.parametrize("version", [(1, 0), (3, 0)])
def test_npy(tmp_path, stored, version):
    path = tmp_path / "größe 1.csv.NPY"
    with path.open("wb") as file:
        np.lib.format.write_array(file, stored, version)
    for source in path, str(path), np.load(path, mmap_mode="r"):
        assert_reads_as(source, X)


@pytest.mark.parametrize(
    "write",
    [
        FRAME.to_parquet,
        lambda path: FRAME.to_parquet(path, row_group_size=999, compression="zstd"),
        FRAME.set_axis(WEIGHTS).to_parquet,
        FRAME.set_axis(pd.MultiIndex.from_arrays([WEIGHTS, WEIGHTS.astype(str)], names=["id", None])).to_parquet,
        FRAME.astype("Float64").to_parquet,
        pl.from_pandas(FRAME).write_parquet,
        pl.from_pandas(FRAME.assign(__index_level_0__=WEIGHTS)).write_parquet,
    ],
)
def test_parquet(tmp_path, write):
    write(tmp_path / "rows.pq")
    assert_reads_as(tmp_path / "rows.pq", X)


def test_lists_of_files_keep_their_order(tmp_path):
    paths = [tmp_path / str(9 - number) for number in range(4)]
    for number, (path, rows) in enumerate(zip(paths, np.split(X, [0, 1, 20_000]), strict=True)):
        np.save(path, rows)
        pd.DataFrame(rows, columns=NAMES)[NAMES[::-1] if number > 1 else NAMES].to_parquet(path)
    assert_reads_as([f"{path}.npy" for path in paths], X)
    assert_reads_as(paths, X)


@pytest.fixture
def partitioned(tmp_path):
    folder = tmp_path / "w=5" / "export.csv"
    folder.parent.mkdir()
    FRAME.assign(w=np.arange(len(X)) % 12).to_parquet(folder, partition_cols=["w"])
    (folder / "_SUCCESS").touch()
    (folder / ".part.crc").write_text("checksum")
    return folder


def test_folder_is_read_in_the_order_of_pandas(partitioned):
    assert_reads_as(partitioned, pd.read_parquet(partitioned)[NAMES].to_numpy())


def test_partition_keys_are_columns_on_request(partitioned):
    frame = pd.read_parquet(partitioned).astype(float)
    assert_same_fit(fitted(partitioned, sample_weight="w"), fitted(frame[NAMES], sample_weight=frame.w))
    assert_reads_as(partitioned, frame[["w", "a", "b"]].to_numpy(), columns=["w", "a", "b"])


def test_unwanted_parquet_columns_are_not_read(tmp_path):
    path = tmp_path / "rows.parquet"
    FRAME.assign(note="text", w=WEIGHTS).to_parquet(path)
    note = parquet.read_metadata(path).row_group(0).column(3)
    with path.open("rb+") as file:
        file.seek(note.dictionary_page_offset)
        file.write(b"\xff" * note.total_compressed_size)
    assert_same_fit(fitted(path, columns=NAMES, sample_weight="w"), fitted(X, sample_weight=WEIGHTS))
    with pytest.raises(ValueError, match=r"rows\.parquet is truncated"):
        fitted(path)


@pytest.mark.parametrize("chunks", [None, (1000, 2)])
def test_hdf5(tmp_path, chunks):
    with h5py.File(tmp_path / "rows.h5", "w") as file:
        rows, weights = (
            file.create_dataset("X", data=X, dtype=">f8", chunks=chunks),
            file.create_dataset("w", data=WEIGHTS),
        )
        assert_reads_as(rows, X)
        assert_same_fit(fitted(rows, sample_weight=weights), fitted(X, sample_weight=WEIGHTS))


def test_zarr(tmp_path):
    rows = zarr.create_array(tmp_path / "rows.zarr", shape=X.shape, dtype=X.dtype, chunks=(7000, 2))
    rows[:] = X
    assert_reads_as(rows, X)


class Sliceable:
    def __init__(self, values):
        self.values, self.shape, self.dtype, self.starts = values, values.shape, values.dtype, []

    def __getitem__(self, rows):
        self.starts.append(rows.start)
        return self.values[rows]


def test_anything_sliceable_is_read():
    assert_reads_as(Sliceable(X), X)


def test_stored_chunks_are_read_whole_and_once():
    rows = Sliceable(np.tile(X, (25, 1)))
    rows.chunks = (70_001, 3)
    fitted(X).score(rows)
    assert len(set(rows.starts)) == len(rows.starts) > 1
    assert not any(start % 70_001 for start in rows.starts)


def test_stored_cube_is_refused_unread():
    cube = Sliceable(np.zeros((4, 3, 2)))
    with pytest.raises(ValueError, match=r"shape \(4, 3, 2\)"):
        fitted(cube)
    assert not cube.starts


@pytest.mark.parametrize("share", [0, 0.00005, 0.5, 0.99999])
@pytest.mark.parametrize("suffix", ["npy", "parquet"])
def test_truncated_file_is_named(tmp_path, suffix, share):
    whole, cut = tmp_path / f"0.{suffix}", tmp_path / f"1.{suffix}"
    np.save(whole, X) if suffix == "npy" else FRAME.to_parquet(whole)
    cut.write_bytes(whole.read_bytes()[: int(share * whole.stat().st_size)])
    for source in cut, [whole, cut], *[tmp_path] * (suffix == "parquet"):
        with pytest.raises(ValueError, match=rf"1\.{suffix} is truncated"):
            fitted(source)


def test_damaged_pandas_metadata_is_named(tmp_path):
    path = tmp_path / "rows.parquet"
    parquet.write_table(pa.table(FRAME).replace_schema_metadata({"pandas": "{"}), path)
    with pytest.raises(ValueError, match=r"rows\.parquet is truncated"):
        fitted(path)


def test_npy_with_more_than_one_array_is_refused(tmp_path):
    with (tmp_path / "rows.npy").open("wb") as file:
        np.save(file, X)
        np.save(file, X)
    with pytest.raises(ValueError, match=r"rows\.npy.*after its array"):
        fitted(tmp_path / "rows.npy")


def test_other_bad_files(tmp_path):
    with pytest.raises(ValueError, match="no rows"):
        fitted(tmp_path)
    with pytest.raises(FileNotFoundError, match="absent"):
        fitted(tmp_path / "absent.npy")
    np.save(tmp_path / "pickled.npy", X[:9].astype(object))
    with pytest.raises(ValueError, match=r"pickled\.npy.*not a \.npy file of numbers"):
        fitted(tmp_path / "pickled.npy")
    np.savez(tmp_path / "rows.npz", X)
    with pytest.raises(ValueError, match=r"rows\.npz.*not a Parquet file.*Open other formats"):
        fitted(tmp_path / "rows.npz")
    FRAME.to_parquet(tmp_path / "0.parquet")
    FRAME[["a", "b"]].to_parquet(tmp_path / "1.parquet")
    for columns in None, NAMES:
        with pytest.raises(ValueError, match=r"1\.parquet.*'c'"):
            fitted([tmp_path / "0.parquet", tmp_path / "1.parquet"], columns=columns)


@pytest.mark.parametrize("order", ["C", "F"])
def test_npy_of_several_chunks(tmp_path, order):
    rows = np.array(np.tile(X, (13, 1)) + np.arange(13 * len(X))[:, None] * 1e-6, order=order)
    np.save(tmp_path / "rows.npy", rows)
    assert_reads_as(tmp_path / "rows.npy", rows)


@pytest.mark.parametrize(
    "pattern",
    [
        "part.{}.parquet",
        "batch{}/rows.pq",
        "{}",
        "k=1/data_{}.pq",
        "{:08x}.pq",
        "9f" * 16 + "-{}.pq",
        "lr=0.1_part{}.pq",
    ],
)
def test_numbered_parts_are_read_in_order(tmp_path, pattern):
    for number, rows in enumerate(np.split(X, 12)):
        (path := tmp_path / pattern.format(number)).parent.mkdir(exist_ok=True)
        pd.DataFrame(rows, columns=NAMES).to_parquet(path)
    assert_reads_as(tmp_path, X)


def test_parts_with_random_names_are_read_in_the_order_of_pandas(tmp_path):
    for rows in np.split(X, 20):
        pd.DataFrame(rows, columns=NAMES).assign(k=1).to_parquet(tmp_path, partition_cols=["k"])
    assert_reads_as(tmp_path, pd.read_parquet(tmp_path)[NAMES].to_numpy())


def test_empty_files_in_a_folder_are_skipped(tmp_path):
    pd.DataFrame().to_parquet(tmp_path / "0.parquet")
    FRAME[:0][["b"]].to_parquet(tmp_path / "2.parquet")
    FRAME.to_parquet(tmp_path / "1.parquet")
    (tmp_path / "finished").touch()
    assert_reads_as(tmp_path, X)


@pytest.mark.parametrize("is_polars", [False, True])
@pytest.mark.parametrize("values", [(0.5, 1.5), (1, 3_000_000_000), (1e-9, 2.0)])
def test_numeric_keys_are_numbers(tmp_path, is_polars, values):
    frame = FRAME.assign(w=np.resize(values, len(X)))
    if is_polars:
        pl.from_pandas(frame).write_parquet(tmp_path / "rows", partition_by="w")
    else:
        frame.to_parquet(tmp_path / "rows", partition_cols=["w"])
    assert_same_fit(fitted(tmp_path / "rows", sample_weight="w"), fitted(X, sample_weight=frame.w))
    assert_same_fit(fitted(tmp_path / "rows"), fitted(X))


@pytest.mark.parametrize("is_uri", [False, True])
def test_home_paths_and_file_uris(tmp_path, monkeypatch, is_uri):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    FRAME.to_parquet(tmp_path / "my rows")
    rows, out, saved = ((tmp_path / name).as_uri() if is_uri else f"~/{name}" for name in ("my rows", "o.npy", "m"))
    model = fitted([rows])
    model.save(saved)
    assert_allclose(fastem.load(saved).score_samples(rows, out=out), model.score_samples(X), rtol=1e-12)
    assert {path.name for path in tmp_path.iterdir()} == {"my rows", "o.npy", "m"}


def test_the_longest_name_can_be_written(tmp_path):
    assert len(fitted(X).predict(X, out=tmp_path / ("\N{SNOWMAN}" * 83 + ".npy"))) == len(X)


def test_chunks_of_uneven_sizes():
    class Uneven(Sliceable):
        @property
        def chunks(self):
            raise NotImplementedError  # as Zarr does

    assert_reads_as(Uneven(X), X)
