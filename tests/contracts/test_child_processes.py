"""Fitting in forked, spawned and joblib workers."""

import pytest

from .processes import both_layers, linux_only, needs_openmp, run

QUIET_FORK = {"PYTHONWARNINGS": "ignore:This process:DeprecationWarning"}


@both_layers
def test_in_children_of_a_parent_that_has_fitted(tmp_path, layer, expected):
    code = """
        import multiprocessing
        from workload import in_forked_child, outcome

        if __name__ == "__main__":
            results = {outcome(), in_forked_child(outcome), in_forked_child(lambda: in_forked_child(outcome))}
            for method in "fork", "spawn":
                with multiprocessing.get_context(method).Pool(2) as pool:
                    results |= set(pool.map_async(outcome, [None, 2]).get(300))
            print(*results | {outcome()})
    """
    assert run(tmp_path, code, layer, **QUIET_FORK) == expected


@both_layers
def test_in_a_child_forked_after_other_parallel_code(tmp_path, layer, expected):
    code = """
        import sys
        from workload import in_forked_child, other_parallel_code, outcome

        other_parallel_code()(1000)
        assert "fastem" not in sys.modules
        imported_in_child = in_forked_child(outcome)
        import fastem
        print(*{imported_in_child, in_forked_child(outcome), outcome()})
    """
    assert run(tmp_path, code, layer, **QUIET_FORK) == expected


@linux_only
@needs_openmp
def test_in_a_child_forked_after_another_library_used_openmp(tmp_path, expected):
    code = """
        import ctypes
        from numba.np.ufunc import omppool
        from workload import in_forked_child, outcome

        nothing = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None)
        ctypes.CDLL(omppool.__file__).GOMP_parallel(nothing, None, 2, 0)
        print(in_forked_child(outcome))
    """
    assert run(tmp_path, code, "omp", **QUIET_FORK) == expected


def test_in_a_child_forked_while_another_thread_compiles(tmp_path, expected):
    code = """
        import threading, time
        import fastem
        from fastem.runtime.cache import KernelCache
        from fastem.routines.factoring import factor_models
        from workload import in_forked_child, outcome

        load, is_inside = KernelCache.load_overload, threading.Event()

        def slowly(*arguments):
            KernelCache.load_overload = load
            is_inside.set()
            time.sleep(0.3)
            return load(*arguments)

        KernelCache.load_overload = slowly
        threading.Thread(target=lambda: factor_models.run).start()
        is_inside.wait()
        print(in_forked_child(outcome))
    """
    assert run(tmp_path, code, **QUIET_FORK) == expected


@both_layers
def test_in_joblib_workers_within_their_limit(tmp_path, layer, expected):
    pytest.importorskip("joblib")
    code = """
        from joblib import Parallel, delayed, parallel_config
        from workload import most_threads, outcome

        results = {outcome(), *Parallel(2, backend="threading")(delayed(outcome)() for _ in range(2))}
        with parallel_config("loky", inner_max_num_threads=1):
            results |= set(Parallel(2)(delayed(outcome)() for _ in range(2)))
            print(*results, *Parallel(2)(delayed(most_threads)() for _ in range(2)))
    """
    assert run(tmp_path, code, layer) == f"{expected} 1 1"
