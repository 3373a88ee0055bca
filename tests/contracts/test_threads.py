"""Fitting and predicting from many Python threads."""

import threading

import pytest

from fastem.backends.cpu import launching

from . import workload
from .processes import both_layers, run


@both_layers
def test_many_threads_get_the_same_results(tmp_path, layer, expected):
    code = """
        from concurrent.futures import ThreadPoolExecutor
        from workload import X, digest, fitted, outcome

        with ThreadPoolExecutor(6) as pool:
            others = [pool.submit(outcome) for _ in range(8)]
            print(*{outcome(), *(other.result() for other in others)})
            shared = fitted()
            use = lambda n: digest(shared.predict_proba(X[:n]), shared.score_samples(X[:n]), shared.predict(X[:n]))
            sizes = [1, 77, 5000, 60_000] * 10
            others, own = pool.map(use, sizes), [use(n) for n in sizes]
            assert list(others) == own == [use(n) for n in sizes]
    """
    assert run(tmp_path, code, layer) == expected


@both_layers
def test_beside_parallel_code_in_a_thread_that_threading_does_not_know(tmp_path, layer, expected):
    code = """
        import _thread
        from workload import other_parallel_code, outcome

        outcome()
        total, going, ended = other_parallel_code(), [True], _thread.allocate_lock()
        total(10)

        def churn():
            while going:
                total(100_000)
            ended.release()

        ended.acquire()
        _thread.start_new_thread(churn, ())
        print(*{outcome() for _ in range(3)})
        going.clear()
        ended.acquire()
    """
    assert run(tmp_path, code, layer) == expected


@both_layers
def test_a_launch_releases_the_gil(tmp_path, layer):
    code = """
        import sys, threading, time
        from fastem.backends.cpu import launching
        from workload import X, fitted

        model, launch, ticks, overlaps = fitted(n_threads=1), launching.launch, [], []
        sys.setswitchinterval(1000)  # the other thread now runs only if the GIL is given up

        def tick():
            while True:
                ticks.append(time.sleep(1e-4))

        def watched(*arguments):
            before = len(ticks)
            launch(*arguments)
            overlaps.append(len(ticks) > before)

        launching.launch = watched
        threading.Thread(target=tick, daemon=True).start()
        while not any(overlaps) and len(overlaps) < 2000:
            model.score(X)
        print(any(overlaps))
    """
    assert run(tmp_path, code, layer) == "True"


@pytest.mark.parametrize("is_long", [False, True])
def test_a_process_that_may_start_no_more_threads_still_fits(monkeypatch, expected, is_long):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    launch = launching.launch
    monkeypatch.setattr(launching, "launch", lambda job, n, limit, _, memory: launch(job, n, limit, is_long, memory))
    monkeypatch.setattr(launching, "available_threads", lambda limit: 3)
    monkeypatch.setattr(launching, "_pool_is_safe", lambda: False)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert workload.outcome() == expected


def test_a_thread_that_outlives_the_main_one(tmp_path):
    code = """
        import threading
        import numpy as np
        import fastem

        def job():
            threading.main_thread().join()
            X = np.random.default_rng(0).normal(size=(50_000, 2))
            np.save("rows.npy", X)
            model = fastem.GaussianMixture(verbose=0).fit("rows.npy")
            print(model.score(lambda: [X]) == model.score(X), len(model.sample(300_000)[0]))
            print(fastem.BayesianGaussianMixture(2, random_state=0).fit(X[:500]).converged_)

        threading.Thread(target=job).start()
    """
    assert run(tmp_path, code) == "True 300000\nTrue"
