"""Whatever a row carries stays with it, though no source knows what it is."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from fastem.core.rows import WEIGHT
from fastem.fitting.sampling import draw
from fastem.sources.opening import open_source

N = 40_000
X = np.c_[np.arange(N), np.ones(N)]
EXTRAS = {"group": 3 * np.arange(N), "pair": np.c_[X[:, 0], -X[:, 0]], WEIGHT: 1 + X[:, 0] % 5}
FRAME = pd.DataFrame({"g": EXTRAS["group"], "x": X[:, 0], "y": X[:, 1]})


def parquet(folder):
    FRAME.to_parquet(folder / "rows.parquet", row_group_size=7001)
    return folder / "rows.parquet", "g"


SOURCES = {
    "array": lambda _: (X, EXTRAS["group"]),
    "frame": lambda _: (FRAME, "g"),
    "function": lambda _: (lambda: np.array_split(X, 13), EXTRAS["group"]),
    "parquet": parquet,
    "dask array": lambda _: (da.from_array(X, (9000, 2)), da.from_array(EXTRAS["group"], 5000)),
    "dask frame": lambda _: (dd.from_pandas(FRAME, 3), "g"),
    "dask series": lambda _: ((frame := dd.from_pandas(FRAME, 3))[["x", "y"]], frame.g),
}


def checked(values, extras):
    for name, expected in EXTRAS.items():
        assert_array_equal(extras[name], expected[values[:, 0].astype(int)])
    return len(values)


@pytest.mark.parametrize("kind", SOURCES)
def test_passes_and_samples_carry_them(tmp_path, kind):
    rows, group = SOURCES[kind](tmp_path)
    source = open_source(rows, EXTRAS | {"group": group})
    assert source.reduce(lambda chunks: sum(checked(rows[3:].matrix(), rows[3:].extras) + 3 for rows in chunks)) == N
    sample = draw(source, 500, 0, True)[0]
    sample = sample.with_stratum(source, 50, 1, True, lambda rows: (np.arange(9), np.ones(9)))
    assert 400 < checked(sample.values, sample.extras) < 2000
