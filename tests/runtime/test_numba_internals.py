"""Each private name of Numba's still has its effect. Most would fail silently if a release changed them."""

import re

import numba
import numpy as np
import pytest

from fastem.runtime import cache, compiling, numba_internals, pointers
from fastem.runtime.compiling import INTEGER, INTEGERS, compile_kernel, compile_to_address, helper, subroutine
from tests.contracts.processes import needs_openmp, run


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_folders", lambda: [tmp_path])


def doubled(number):
    total = 0
    for _ in range(2):
        total += number
    return total


def llvm_code(dispatcher):
    (compiled,) = dispatcher.overloads.values()
    return str(compiled.library._get_module_for_linking())


def test_only_hot_loops_are_optimised_on_their_own():
    hot, plain = compiling.hot_loop(doubled), helper(doubled)
    for piece in hot, plain:
        piece.compile((INTEGER,))
    assert ("alloca" in llvm_code(hot), "alloca" in llvm_code(plain)) == (False, True)


def test_pieces_have_no_machine_code():
    (piece := helper(doubled)).compile((INTEGER,))
    (compiled,) = piece.overloads.values()
    assert (
        compiled.library._final_module.get_function(compiled.fndesc.mangled_name).linkage.name == "available_externally"
    )


def test_a_kernel_calls_one_private_copy_of_a_subroutine():
    def piece(number, step):
        return number + step

    piece.__module__ = "fastem.example"
    piece = subroutine(piece)
    kernel = compile_kernel(lambda number: piece(piece(number, 1), 2), (INTEGER,))
    assert kernel(1) == 4
    assert re.findall(r"define (\w+) .*@_ZN6fastem", llvm_code(kernel)) == ["internal"]


def test_needless_passes_are_skipped():
    (compiled,) = compile_kernel(doubled, (INTEGER,)).overloads.values()
    (usual,) = numba.njit((INTEGER,))(doubled).overloads.values()
    ours, all_passes = (
        {name.partition("_")[2] for name in each.metadata["pipeline_times"]["nopython"]} for each in (compiled, usual)
    )
    assert all_passes - ours == numba_internals.NEEDLESS_PASSES


def test_kernels_count_no_references():
    def allocate(number):
        return np.zeros(number).sum()

    with pytest.raises(numba.TypingError):
        compile_kernel(allocate, (INTEGER,))
    assert compile_kernel(allocate, (INTEGER,), **numba_internals.WITH_REFERENCE_COUNTS)(3) == 0


def test_our_cache_is_the_one_that_is_used(tmp_path):
    first, second = (compile_kernel(doubled, (INTEGER,)) for _ in range(2))
    assert len(list(tmp_path.glob("doubled-*.kernel"))) == 1
    assert (bool(first.stats.cache_hits), bool(second.stats.cache_hits), second(4)) == (False, True, 8)


def test_the_cache_knows_the_cpu(tmp_path):
    code = """
        from fastem.runtime.compiling import INTEGER, compile_kernel
        compile_kernel(lambda number: number, (INTEGER,))
    """
    for settings in {}, {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}:
        run(tmp_path, code, NUMBA_CACHE_DIR=tmp_path / "cache", **settings)
    assert len(list(tmp_path.rglob("*.kernel"))) == 2
    assert "fastem" in numba_internals.user_cache_dir("fastem")
    assert isinstance(numba_internals.get_host_cpu_features(), str)


def test_records_and_addresses():
    def add_fields(pair):
        pair.second += pair.first

    address, _keeps_it_alive = compile_to_address(
        add_fields, pointers.Record("Pair", dict(first=INTEGER, second=INTEGER))
    )
    read_pair = pointers.record_reader("Pair", ["first", "second"])

    def call_twice(function, words):
        for _ in range(2):
            pointers.call(function, pointers.address_of(read_pair(words)))
        return read_pair(words).second

    assert compile_kernel(call_twice, (INTEGER, INTEGERS))(address, np.array([3, 10])) == 16


def test_the_pool(tmp_path):
    code = """
        import numba
        from fastem.runtime import numba_internals as pool

        print(pool.pool_threads(), pool.pool_is_started())
        pool.start_pool()
        pool.set_pool_threads(2)
        print(pool.pool_is_started(), numba.get_num_threads())
        numba.set_num_threads(1)
        print(pool.pool_threads())
    """
    assert run(tmp_path, code, NUMBA_NUM_THREADS=3).split() == ["3", "False", "True", "2", "1"]


@needs_openmp
def test_openmp_is_found():
    assert numba_internals.openmp_library().omp_get_max_threads() >= 1


def test_the_lock_that_a_fork_waits_for_is_the_compilers():
    with numba_internals.global_compiler_lock:
        assert numba_internals._lock._is_owned()
    assert not numba_internals._lock._is_owned()
