"""The table of `python -m benchmarks.compare gpu`, on a few rows."""

import numpy as np
import pytest

from benchmarks.compare import gpu
from tests.backends.devices import stays_on
from tests.backends.gpu.cards import plain, to_card

pytestmark = pytest.mark.gpu


def test_the_table_has_a_line_for_each_shape_and_fit(monkeypatch, capsys):
    torchgmm = gpu.peers.torchgmm
    monkeypatch.setattr(gpu.peers, "torchgmm", lambda workload, n, X: torchgmm(workload, n, plain(X)))
    monkeypatch.setattr(gpu, "on_card", to_card)
    monkeypatch.setattr(gpu, "GPU_SHAPES", {("full", 2, 2, 100): (1, 1)})
    monkeypatch.setattr(gpu, "GPU_FIT", ("full", 2, 2, 100))
    with stays_on("cuda"):
        gpu.report(None)
    lines = [line.split(" | ") for line in capsys.readouterr().out.splitlines()]
    (times,) = (line[5] for line in lines if line[0] == "| full")
    assert (np.array(times.split(" / "), float) > 0).all() and lines[-1][0] == "| GPU"
