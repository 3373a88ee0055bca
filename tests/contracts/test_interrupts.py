"""Ctrl-C stops a fit soon, and leaves a model that works."""

import pytest

from .processes import both_layers, run

DEADLINE = 2.0  # the promise is one second; the rest is for a busy machine
WHOLE_START = "dict(weights_init=np.full(k, 1 / k), means_init=np.eye(k, d), precisions_init=[np.eye(d)] * k)"

# The signal comes shortly after the fit first calls the function named by `inside`.
SCRIPT = """
    import os, signal, sys, threading, time
    import numpy as np
    import fastem

    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.alarm(600)  # the fit is endless, and must not outlive a test run that was killed
    n, d, k, gaps = {sizes}
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d))
    X[rng.random((n, d)) < gaps] = np.nan
    small = X[:500, :20]
    model = fastem.GaussianMixture(2, covariance_type="diag", n_init=1, random_state=0).fit(small)
    before, sent = model.score_samples(small).tobytes(), []
    fastem.precompile("full", d)

    def interrupt():
        sent.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    def arm(frame, event, _):
        if event == "call" and frame.f_code.co_name == "{inside}":
            sys.setprofile(None)
            threading.Timer(0.3, interrupt).start()

    model.set_params(n_components=k, covariance_type="full", tol=0, max_iter=10**6, **{settings})
    sys.setprofile(arm)
    try:
        model.fit(X)
    except KeyboardInterrupt:
        print(time.monotonic() - sent[0])
    assert model.score_samples(small).tobytes() == before
"""


def delay(folder, sizes, inside, settings="{}", layer=None):
    return float(run(folder, SCRIPT.format(sizes=sizes, inside=inside, settings=settings), layer))


@both_layers
def test_a_long_fit(tmp_path, layer):
    assert delay(tmp_path, (1_000_000, 4, 300, 0), "run_em", "dict(means_init=X[:k])", layer) < DEADLINE


@pytest.mark.parametrize(
    ("sizes", "inside", "settings"),
    [
        pytest.param((200, 2500, 3, 0), "factor", "{}", id="factoring"),
        pytest.param((200, 1200, 3, 0), "advance", "dict(means_init=X[:k], reg_covar=1e-6)", id="accelerating"),
        pytest.param((6100, 1200, 2, 0), "principal_axes", "dict(n_init='auto')", id="principal axes"),
        pytest.param((40_000, 60, 1000, 0), "_far_seeds", "{}", id="seeding"),
        pytest.param((3000, 500, 4, 0.6), "run_em", WHOLE_START, id="gaps"),
    ],
)
def test_a_huge_model(tmp_path, sizes, inside, settings):
    assert delay(tmp_path, sizes, inside, settings) < DEADLINE
