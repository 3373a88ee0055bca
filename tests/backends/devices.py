"""Running one test on every back end. Those on a GPU are marked, and run only under `pytest -m gpu`."""

from contextlib import contextmanager
from unittest import mock

import pytest
from hypothesis import given, settings

every_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])


def examples(on_cpu, on_gpu, **strategies):
    """A property-based test for every device. Triton's interpreter is slow, so a GPU gets fewer examples."""

    def decorate(test):
        def on(device):
            @settings(max_examples=on_cpu if device == "cpu" else on_gpu)
            @given(**strategies)
            def check(**drawn):
                test(device, **drawn)

            check()

        return every_device(on)

    return decorate


@contextmanager
def stays_on(device):
    """The CPU gives the right answer too, so a test of the GPU must not let it step in."""
    if device in (None, "cpu"):
        yield
        return
    from fastem.backends.gpu.arithmetic import NeedsCpu
    from fastem.backends.gpu.card import Card

    with (
        mock.patch.object(NeedsCpu, "__init__", lambda _: pytest.fail("the GPU refused")),
        mock.patch.object(Card, "launch", autospec=True, side_effect=Card.launch) as launch,
    ):
        yield
    assert launch.called
