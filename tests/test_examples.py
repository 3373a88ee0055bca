import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield lambda name: runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py"))
    assert list(tmp_path.glob("*.png"))


def test_heights(example):
    assert example("heights")["main"]() == 4


def test_two_machines(example):
    script = example("two_machines")
    assert script["posteriors_of_a_passed_part"]().round(2).tolist() == [0.63, 0.37]
    assert script["main"]() == pytest.approx(0.9856)


def test_two_machines_2d(example):
    assert example("two_machines_2d")["main"]() == pytest.approx((0.9998, 0.9998, -4.400023), abs=5e-7)


@pytest.mark.filterwarnings("ignore::fastem.DegenerateWarning")
def test_photograph(example):
    model = example("photograph")["main"]()
    painted = np.asarray(Image.open("photograph.png"))
    assert model.converged_
    assert painted.shape == (600, 512, 3)
    assert len(np.unique(painted.reshape(-1, 3), axis=0)) == 8


def test_drifting_sensors(example):
    rates = example("drifting_sensors")["main"]()
    assert 0.005 < rates["refitted daily"].mean() < 0.013 and rates["leaks found"].min() > 0.95
    assert rates["fitted once"].iloc[-1] > 0.5 and Path("detector.json").exists()
