"""What a machine without PyTorch does with the setting `device`."""

import subprocess
import sys

import numpy as np
import pytest

import fastem

X = np.random.default_rng(0).normal(size=(100, 2))


@pytest.mark.parametrize("device", ["gpu", "cuda:", "cuda:-1", "mps", 0])
def test_an_unknown_device_is_refused(device):
    with pytest.raises(ValueError, match="device must be None, 'cpu', 'cuda'"):
        fastem.GaussianMixture(device=device).fit(X)


@pytest.mark.parametrize("estimator", [fastem.GaussianMixture, fastem.MixtureDetector])
def test_a_model_from_a_gpu_opens_on_the_cpu(estimator, tmp_path):
    expected = (model := estimator().fit(X)).score_samples(X)
    model.set_params(device="cuda:1").save(tmp_path / "model.json")
    assert "cuda" not in (tmp_path / "model.json").read_text()
    np.testing.assert_array_equal(fastem.load(tmp_path / "model.json").score_samples(X), expected)


def test_pytorch_is_needed_only_on_use_and_the_error_names_the_extra():
    script = """
import sys, fastem
model = fastem.GaussianMixture(device="cpu").fit([1.0, 2.0, 4.0])
assert not {"torch", "triton"} & set(sys.modules)
sys.modules["torch"] = None
model.set_params(device="cuda").sample()
model.predict([1.0])
"""
    message = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr.splitlines()[-1]
    assert message.startswith("ImportError") and "`gpu` extra" in message
