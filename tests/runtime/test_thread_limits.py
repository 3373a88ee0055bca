"""The limits on threads that a user can set."""

import platform
import runpy
import threading

import numba
import pytest

from fastem.backends.cpu import launching
from fastem.backends.cpu.simd import cpu
from fastem.runtime import machine, threads
from tests.contracts.processes import both_layers, run


@both_layers
def test_the_lowest_limit_holds(tmp_path, layer):
    code = """
        import numba
        from workload import most_threads

        print(most_threads(1), most_threads(), most_threads(2), most_threads(64))
        numba.set_num_threads(2)
        print(most_threads(), most_threads(3), most_threads(1), numba.get_num_threads())
    """
    assert run(tmp_path, code, layer, NUMBA_NUM_THREADS=3).split("\n") == ["1 3 2 3", "2 2 1 2"]


@both_layers
def test_the_rest_of_the_pool_stays_asleep(tmp_path, layer):
    code = """
        import numba
        from fastem.backends.cpu import launching
        from workload import outcome

        launching.precompile_driver()
        in_pool, awake = launching._run_in_pool.run, set()
        launching._run_in_pool.run = lambda *arguments: (awake.add(numba.get_num_threads()), in_pool(*arguments))
        outcome(2)
        print(awake, numba.get_num_threads())
    """
    assert run(tmp_path, code, layer, NUMBA_NUM_THREADS=4) == "{2} 4"


def test_omp_num_threads_holds(tmp_path):
    code = """
        import os
        from workload import most_threads

        for os.environ["OMP_NUM_THREADS"] in "1", "2,1", "9", "", "many":
            print(most_threads(), end=" ")
    """
    assert run(tmp_path, code, NUMBA_NUM_THREADS=3) == "1 2 3 3 3"


@pytest.mark.parametrize(
    ("line", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/job/step", {"job/cpu.max": "50000 100000", "job/step/cpu.max": "max 100000"}, 1),
        ("3:cpu,cpuacct:/job", {"cpu/job/cpu.cfs_quota_us": "300000", "cpu/job/cpu.cfs_period_us": "100000"}, 3),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_a_containers_quota_holds(tmp_path, monkeypatch, line, files, expected):
    for name, text in {**files, "own": line}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(threads, "cpu_quota", machine.cpu_quota.__wrapped__)
    monkeypatch.setattr(threads, "pool_threads", lambda: 64)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert threads.available_threads(None) == expected


def test_callers_that_run_at_once_share_the_cores(monkeypatch):
    counts, may_end, has_begun = [], threading.Event(), threading.Semaphore(0)

    def hold(work, n_threads):
        counts.append(n_threads)
        has_begun.release()
        may_end.wait(60)

    monkeypatch.setattr(launching, "available_threads", lambda _: 12)
    monkeypatch.setattr(launching, "run_in_plain_threads", hold)
    callers = [threading.Thread(target=launching.launch, args=(0, 12, None, False, None)) for _ in range(3)]
    for caller in callers:
        caller.start()
        assert has_begun.acquire(timeout=60)
    may_end.set()
    for caller in callers:
        caller.join()
    assert counts == [12, 6, 4]


def test_apple_silicon_has_32_vector_registers(monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "arm64")
    monkeypatch.setattr(numba.config, "CPU_FEATURES", "")
    assert runpy.run_path(cpu.__file__, run_name=f"{cpu.__package__}.again")["DEPTH"] == 4
