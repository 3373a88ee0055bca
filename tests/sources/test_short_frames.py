"""A short frame is read in one call, and must give what the same rows of a long one do."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from fastem import GaussianMixture

MODEL = GaussianMixture.from_params([0.4, 0.6], [[0, 0], [2, 9]], [[1, 2], [3, 1]], "diag", columns=["a", "b"])
LONG = pd.DataFrame(np.random.default_rng(0).normal(3, 3, (5000, 2)), columns=["a", "b"])
FRAMES = {
    "plain": LONG,
    "reordered": LONG[["b", "a"]],
    "with integers": LONG.astype({"a": int}),
    "float32 beside another column": LONG.astype("float32").assign(c=1.0),
    "with text": LONG.assign(c="x"),
    "nullable": LONG.astype({"a": "Float64"}).mask(LONG > 5),
    "categorical": LONG.astype({"a": int}).astype({"a": "category"}),
    "flags": LONG.assign(a=LONG.a > 3),
}


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_short_and_long_agree(frame):
    for rows in frame, pl.from_pandas(frame):
        assert_array_equal(MODEL.score_samples(rows[:20]), MODEL.score_samples(rows)[:20])
        assert MODEL.impute(rows[:20]).equals(MODEL.impute(rows)[:20])


@pytest.mark.parametrize("library", [pd, pl])
def test_a_date_is_still_refused(library):
    with pytest.raises(ValueError, match="not a number"):
        MODEL.predict(library.DataFrame({"a": [1.0], "b": np.array(["2020-01-01"], "M8[ms]")}))
