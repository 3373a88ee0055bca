import numpy as np
import pytest
from numba import njit

from fastem.backends.cpu.simd.elementary import EXP2_FLOOR, exp2, log2
from fastem.backends.cpu.simd.memory import lanes, load, store
from fastem.runtime.pointers import row_of


def applied(function, values):
    @njit
    def run(table):
        row = row_of(table, 0)
        for first in range(0, table.shape[1], lanes(row)):
            store(row + first, function(load(row + first, 1)))

    table = values[None].copy()
    run(table)
    return table[0]


@pytest.mark.parametrize(("dtype", "bound"), [(np.float64, 5e-14), (np.float32, 3e-7)])
def test_exp2_meets_its_bound_and_never_gives_denormals(dtype, bound):
    floor = EXP2_FLOOR[8 * np.dtype(dtype).itemsize]
    x = np.r_[np.linspace(floor + 0.01, 0, 2**16), floor - np.geomspace(1, 1e30, 2**10)].astype(dtype)
    result = applied(exp2, x)
    np.testing.assert_allclose(result[: 2**16], np.exp2(x[: 2**16].astype(float)), rtol=bound, atol=0)
    assert result[2**16 - 1] == 1
    assert not result[2**16 :].any()
    positive = np.linspace(0, 126, 2**16).astype(dtype)
    np.testing.assert_allclose(applied(exp2, positive), np.exp2(positive.astype(float)), rtol=bound, atol=0)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_log2_is_right_to_a_few_places(dtype):
    x = np.geomspace(1, 1e30, 2**16).astype(dtype)
    epsilon = np.finfo(dtype).eps
    np.testing.assert_allclose(applied(log2, x), np.log2(x.astype(float)), rtol=4 * epsilon, atol=4 * epsilon)
