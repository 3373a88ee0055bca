"""One array in each kind of storage, as a source for fastem and as a function that only reads it."""

import numpy as np

CHUNK_ROWS = 65_536


def _read_slices(array):
    for first in range(0, array.shape[0], CHUNK_ROWS):
        array[first : first + CHUNK_ROWS]


def npy(X, folder):
    np.save(path := folder / "rows.npy", X)
    return path, None


def parquet(X, folder):
    import pyarrow as pa
    import pyarrow.parquet as pq

    pq.write_table(pa.table({f"x{j}": column for j, column in enumerate(X.T)}), path := folder / "rows.parquet")
    return path, lambda: sum(len(batch) for batch in pq.ParquetFile(path).iter_batches(CHUNK_ROWS))


def hdf5(X, folder):
    import h5py

    array = h5py.File(folder / "rows.h5", "w").create_dataset("rows", data=X, chunks=(CHUNK_ROWS // 4, X.shape[1]))
    return array, lambda: _read_slices(array)


def zarr(X, folder):
    import zarr

    array = zarr.create_array(folder / "rows.zarr", shape=X.shape, dtype=X.dtype, chunks=(CHUNK_ROWS // 4, X.shape[1]))
    array[:] = X
    return array, lambda: _read_slices(array)


def function(X, folder):
    return lambda: (X[first : first + 100_000] for first in range(0, len(X), 100_000)), None


def pandas(X, folder):
    import pandas as pd

    return pd.DataFrame(X), None


STORES = {store.__name__: store for store in (npy, parquet, hdf5, zarr, function, pandas)}
