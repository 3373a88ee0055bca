"""Running a script in a fresh interpreter, on the fastem that the tests imported."""

import contextlib
import importlib
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import fastem

PACKAGE = Path(fastem.__file__).parent
_HANG_SECONDS = 900  # a cold cache on a busy machine must not look like a hang
_THREAD_SETTINGS = "NUMBA_NUM_THREADS", "NUMBA_THREADING_LAYER", "OMP_NUM_THREADS", "PYTHONWARNINGS"


def _has_openmp():
    try:
        return bool(importlib.import_module("numba.np.ufunc.omppool"))
    except ImportError:
        return False


needs_openmp = pytest.mark.skipif(not _has_openmp(), reason="Numba finds no OpenMP library")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's view of a process")
both_layers = pytest.mark.parametrize("layer", [pytest.param("omp", marks=needs_openmp), "workqueue"])


def start(folder, code, layer=None, package=PACKAGE, **settings):
    """The script can import this folder's helpers. A setting of None is unset."""
    script = folder / f"script_{len(list(folder.glob('script_*')))}.py"
    script.write_text(textwrap.dedent(code))
    paths = [str(package.parent), str(Path(__file__).parent), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    environment = {name: value for name, value in os.environ.items() if name not in _THREAD_SETTINGS}
    environment |= {"PYTHONPATH": os.pathsep.join(filter(None, paths)), "NUMBA_NUM_THREADS": 2}
    environment |= {"NUMBA_THREADING_LAYER": layer, **settings}
    return subprocess.Popen(
        [sys.executable, "-X", "faulthandler", script],
        env={name: str(value) for name, value in environment.items() if value is not None},
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def finish(process):
    """What the script printed, once it has ended well and with nothing on stderr."""
    try:
        output, errors = process.communicate(timeout=_HANG_SECONDS)
    except BaseException:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        raise
    assert (process.returncode, errors) == (0, ""), output[-2000:] + errors
    return output.strip()


def run(folder, code, layer=None, **settings):
    return finish(start(folder, code, layer, **settings))
