"""The compiler refuses code that the interpreter runs, so every variant is also compiled for three kinds of card."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.gpu
SHARED_BYTES = {80: 163 << 10, 86: 99 << 10, 90: 227 << 10}  # the most that one block may have
N_VARIANTS = {"fused": (36, 36), "centred": (16, 12), "expanded": (30, 17)}  # sm_86 has fewer sizes in float64
ROOT = Path(__file__).parents[3]


def run_without_the_interpreter(*arguments, **settings):
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"} | settings
    return subprocess.run([sys.executable, *arguments], env=environment, cwd=ROOT, capture_output=True, text=True)


@pytest.mark.parametrize("capability", SHARED_BYTES)
@pytest.mark.parametrize("family", N_VARIANTS)
def test_every_variant_compiles_within_the_shared_memory(family, capability):
    done = run_without_the_interpreter("-m", "tests.backends.gpu.compiling", str(capability), family)
    assert done.returncode == 0, done.stderr
    variants = list(map(json.loads, done.stdout.splitlines()))
    assert len(variants) == N_VARIANTS[family][capability == 86]
    assert not [each for each in variants if each["shared"] > SHARED_BYTES[capability] or each["spilled"] > 2048]


def test_without_a_card_the_error_says_what_is_needed():
    script = "import fastem; fastem.GaussianMixture(device='cuda').fit([1.0, 2.0, 4.0])"
    message = run_without_the_interpreter("-c", script, CUDA_VISIBLE_DEVICES="").stderr.splitlines()[-1]
    assert message.startswith("RuntimeError") and "a CUDA build of PyTorch" in message and "device='cpu'" in message
