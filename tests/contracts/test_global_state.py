"""Importing and fitting leave the process as they found it."""

from .processes import both_layers, linux_only, needs_openmp, run

SNAPSHOT = """
        import gc, logging, multiprocessing, os, random, signal, sys, threading, warnings
        import narwhals, numba, numpy as np, scipy.optimize, scipy.special  # they add warning filters of their own

        def snapshot():
            return {
                "environment": dict(os.environ),
                "filters": list(warnings.filters),
                "errors": np.geterr(),
                "printing": np.get_printoptions(),
                "random": (random.getstate(), repr(np.random.get_state())),
                "start method": multiprocessing.get_start_method(allow_none=True),
                "signals": [signal.getsignal(number) for number in signal.Signals],
                "threads": threading.enumerate(),
                "logging": (logging.root.level, list(logging.root.handlers)),
                "interpreter": (sys.getrecursionlimit(), sys.getswitchinterval(), gc.isenabled(), sys.excepthook),
                "numba": {name: repr(value) for name, value in vars(numba.config).items() if name.isupper()},
                "denormals": float(np.float64(5e-324) * 2),
            }

        def changes(before):
            return [name for name, value in snapshot().items() if value != before[name]]
"""


@linux_only
def test_importing_starts_compiles_and_changes_nothing(tmp_path):
    code = """
        from numba.core import event
        from numba.np.ufunc import parallel

        before, tasks = snapshot(), os.listdir("/proc/self/task")
        opened = []
        sys.addaudithook(lambda name, arguments: name == "open" and opened.append(str(arguments[0])))
        with event.install_recorder("numba:compile") as compiling:
            import fastem
        assert not compiling.buffer and not parallel._is_initialized
        assert not [path for path in opened if path.endswith(".kernel")]
        assert os.listdir("/proc/self/task") == tasks
        print(changes(before))
    """
    assert run(tmp_path, SNAPSHOT + code) == "[]"


@both_layers
def test_fitting_changes_nothing(tmp_path, layer):
    code = """
        from workload import outcome

        np.seterr(all="raise", under="ignore")
        before = snapshot()
        outcome()
        print(changes(before), numba.get_num_threads(), numba.get_parallel_chunksize(), numba.threading_layer())
    """
    assert run(tmp_path, SNAPSHOT + code, layer) == f"[] 2 0 {layer}"


@linux_only
@needs_openmp
def test_fitting_keeps_the_openmp_thread_count(tmp_path):
    code = """
        import ctypes
        from numba.np.ufunc import omppool
        from workload import outcome

        outcome()
        print(ctypes.CDLL(omppool.__file__).omp_get_max_threads())
    """
    assert run(tmp_path, code, "omp", OMP_NUM_THREADS=1) == "1"


def test_everyday_use_prints_nothing_and_imports_no_optional_package(tmp_path):
    code = """
        import sys
        import fastem
        from workload import X, fitted

        model = fitted()
        model.predict(X), model.bic(X), model.sample(5), model.summary(), repr(model), model.partial_fit(X)
        model.save("model.json"), fastem.load("model.json"), fastem.select(X[:300], 2, "full", random_state=0)
        fastem.BayesianGaussianMixture(3, random_state=0).fit(X[:300])
        assert not sys.modules.keys() & {"sklearn", "pandas", "polars", "pyarrow", "dask", "matplotlib", "tqdm"}
    """
    assert run(tmp_path, code) == ""
