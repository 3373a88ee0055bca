"""The search's sample stands for the whole source."""

import numpy as np
import pytest

from fastem.fitting import sampling
from fastem.sources.opening import open_source


@pytest.mark.parametrize("sparse_from", [0, 300_000, 10**9])
def test_every_stretch_of_rows_gets_its_share(monkeypatch, sparse_from):
    monkeypatch.setattr(sampling, "_SPARSE_FROM", sparse_from)
    sample = sampling.draw(open_source(np.arange(2e6)), 20_000, 0, takes_gaps=True)[0]
    totals = np.histogram(sample.values[:, 0], 10, (0, 2e6), weights=sample.weights)[0]
    np.testing.assert_allclose(totals, 200_000, rtol=0.1)
    assert len(np.unique(sample.values)) == len(sample)
