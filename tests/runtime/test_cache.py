"""The cache of machine code, tried on a copy of the package with its smallest kernel."""

import shutil

import numba
import pytest

from fastem.runtime import cache, compiling
from tests.contracts.processes import PACKAGE, finish, run, start

# Prints the first model whose mean moved too far, or -1, and whether the kernel came from the cache.
PROBE = """
    import numpy as np
    from fastem.routines.drift import first_to_lose_precision
    from fastem.model.shape import shape_for

    model = np.array([[1.0, 0.0, 1.0, 1.0]])
    moments = np.array([[1.0, 50.0, 1.0, 0.0, 1.0]])
    found = first_to_lose_precision.run(shape_for("diag", 1, 1).fields, model, model, moments, False, False, 0)
    print(found, "loaded" if first_to_lose_precision.run.stats.cache_hits else "compiled")
"""


@pytest.fixture
def install(tmp_path):
    return shutil.copytree(PACKAGE, tmp_path / "site" / "fastem", ignore=shutil.ignore_patterns("__pycache__"))


@pytest.fixture
def places(tmp_path, install):
    return {"package": install, "HOME": tmp_path / "home", "XDG_CACHE_HOME": None, "NUMBA_CACHE_DIR": None}


def _successor(number):
    return number + 1


@pytest.fixture
def load_afresh(tmp_path, monkeypatch):
    """Ask for a trivial kernel as a new process would."""
    monkeypatch.setattr(cache, "_folders", lambda: [tmp_path])

    def load():
        kernel = compiling.compile_kernel(_successor, (compiling.INTEGER,))
        assert kernel(1) == 2
        return "loaded" if kernel.stats.cache_hits else "compiled"

    return load


def block(path):
    """A file where a folder should be stops even root from writing there."""
    path.write_text("")


def test_an_edit_to_another_file_is_seen(tmp_path, install, places):
    assert run(tmp_path, PROBE, **places) == "-1 compiled"
    with (install / "core" / "storage.py").open("a") as source:
        # The kernel then takes `is_matrix` for the number of components, and that is zero for the probe's model.
        source.write("STORAGE_FIELDS = ('is_matrix', 'n_features', 'n_components', *STORAGE_FIELDS[3:])\n")
    far = PROBE.replace("50.0", "500.0")
    assert run(tmp_path, far, **places) == "-1 compiled"
    shutil.copy(PACKAGE / "core" / "storage.py", install / "core")
    assert run(tmp_path, far, **places) == "0 loaded"


def test_an_upgrade_of_numba_is_seen(load_afresh, monkeypatch):
    assert [load_afresh(), load_afresh()] == ["compiled", "loaded"]
    monkeypatch.setattr(numba, "__version__", numba.__version__ + ".1")
    assert load_afresh() == "compiled"


def test_a_read_only_install_uses_the_home(tmp_path, install, places):
    block(install / "__pycache__")
    assert [run(tmp_path, PROBE, **places) for _ in range(2)] == ["-1 compiled", "-1 loaded"]
    assert len(list(places["HOME"].rglob("*.kernel"))) == 1


@pytest.mark.parametrize("has_home", [True, False])
def test_nowhere_to_write(tmp_path, install, places, has_home):
    block(install / "__pycache__")
    block(places["HOME"])
    unknown_user = "    import os, pwd; del os.environ['HOME']; pwd.getpwuid = {}.__getitem__\n"
    code = f"{'' if has_home else unknown_user}{PROBE}\n    from fastem.runtime import cache; print(*cache.unsaved)"
    assert run(tmp_path, code, **places).split() == ["-1", "compiled", "first_to_lose_precision"]
    assert not list(tmp_path.rglob("*.kernel"))


def test_a_damaged_file_is_replaced(tmp_path, load_afresh):
    load_afresh()
    (path,) = tmp_path.glob("*.kernel")
    whole = path.read_bytes()
    for damaged in b"", whole[: len(whole) // 2], whole[:999] + bytes([whole[999] ^ 1]) + whole[1000:]:
        path.write_bytes(damaged)
        assert [load_afresh(), load_afresh()] == ["compiled", "loaded"]


def test_eight_cold_processes_at_once(tmp_path):
    folder = tmp_path / "cache"
    processes = [start(tmp_path, PROBE, NUMBA_CACHE_DIR=folder) for _ in range(8)]
    assert [finish(process).split()[0] for process in processes] == ["-1"] * 8
    assert [path.suffix for path in (folder / "fastem").iterdir()] == [".kernel"]
    assert run(tmp_path, PROBE, NUMBA_CACHE_DIR=folder) == "-1 loaded"


def test_a_disabled_compiler_is_named(tmp_path):
    code = """
        import fastem

        try:
            fastem.GaussianMixture().fit([1.0, 2.0, 4.0])
        except RuntimeError as error:
            print(error)
    """
    assert "NUMBA_DISABLE_JIT" in run(tmp_path, code, NUMBA_DISABLE_JIT=1)


def test_kernels_with_one_name_have_their_own_entries(tmp_path):
    source = (
        "from fastem.runtime.compiling import INTEGER, routine\n@routine(INTEGER)\ndef step(x):\n    return x + {}\n"
    )
    for number in 1, 2:
        (tmp_path / f"module_{number}.py").write_text(source.format(number))
    code = "import module_1, module_2; print(module_1.step.run(0), module_2.step.run(0))"
    assert run(tmp_path, code, NUMBA_CACHE_DIR=tmp_path) == "1 2"
