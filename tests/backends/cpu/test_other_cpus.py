"""The same source compiled for narrower vectors, and for the register blocking of AVX-512 and NEON."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from fastem.backends.cpu.simd import cpu

BACKENDS = Path(__file__).parents[1]
SSE = "+sse,+sse2,+sse3,+ssse3,+sse4.1,+sse4.2"
TARGETS = {"avx2": ("haswell", f"{SSE},+avx,+avx2,+fma", 32), "128-bit": ("nehalem", SSE, 16)}
# LLVM splits vectors that are too wide, so any CPU can run the code that AVX-512 would get.
AS_IF_AVX512 = """
import sys, pytest, numba.core.codegen as codegen
from numba.core.registry import cpu_target
cpu_target.target_context.codegen()  # Numba keeps the real features
real = codegen.get_host_cpu_features
codegen.get_host_cpu_features = lambda: "+avx512f"
from fastem.backends.cpu.simd import cpu
codegen.get_host_cpu_features = real
"""


def run_portable_tests(prelude, vector_bytes, environment):
    arguments = ["-q", "-p", "no:cacheprovider", str(BACKENDS), "-k", "(portable or elementary) and not other_cpus"]
    script = f"{prelude}\nassert cpu.VECTOR_BYTES == {vector_bytes}\nsys.exit(pytest.main({arguments!r}))"
    done = subprocess.run([sys.executable, "-c", script], env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("target", TARGETS)
def test_narrower_vectors(target):
    name, features, vector_bytes = TARGETS[target]
    if platform.machine() not in ("x86_64", "AMD64") or vector_bytes > cpu.VECTOR_BYTES:
        pytest.skip("this CPU cannot run it")
    if vector_bytes == cpu.VECTOR_BYTES:
        pytest.skip("all other tests use such vectors here")
    prelude = "import sys, pytest\nfrom fastem.backends.cpu.simd import cpu"
    run_portable_tests(prelude, vector_bytes, {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features})


@pytest.mark.skipif(cpu.VECTOR_BYTES == 64, reason="all other tests use 512-bit vectors here")
def test_512_bit_vectors(tmp_path):
    run_portable_tests(AS_IF_AVX512, 64, {"NUMBA_CACHE_DIR": str(tmp_path)})
