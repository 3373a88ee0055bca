"""Counting the points that lie at each distance from some centres, for the scan for peaks."""

import numpy as np

from ..runtime.compiling import FLOAT32_TABLE, INTEGER_TABLE, TABLE, routine
from ..runtime.pointers import exponent, row_of
from .distances import STRETCH, squared_distances

N_SHELLS = 64  # each holds squared distances twice as large as the one before, and the middle one starts at 1


@routine(FLOAT32_TABLE, INTEGER_TABLE, TABLE, TABLE, FLOAT32_TABLE, TABLE)
def count_shells(
    sets: np.ndarray, centres: np.ndarray, weights: np.ndarray, marks: np.ndarray, work: np.ndarray, shells: np.ndarray
) -> None:
    """Add up the points, their weights and their marks, for each set, centre and shell.

    Each table but `work` has a row for each set, whose points are transposed. `work` has a STRETCH for each centre.
    """
    n, n_centres = weights.shape[1], centres.shape[1]
    for m in range(centres.shape[0]):
        for first in range(0, n, STRETCH):
            count = STRETCH if first + STRETCH < n else n - first
            for c in range(n_centres):
                squared_distances(
                    row_of(sets, m), sets.shape[1] // n, n, row_of(centres, m)[c], first, count, row_of(work, c)
                )
            for t in range(count):
                weight, mark = row_of(weights, m)[first + t], row_of(marks, m)[first + t]
                for c in range(n_centres if weight > 0.0 else 0):  # unlike neighbouring points, these sums never wait
                    shell = exponent(row_of(work, c)[t]) + N_SHELLS // 2
                    shell = 0 if shell < 0 else shell if shell < N_SHELLS else N_SHELLS - 1
                    sums = row_of(shells, m) + 3 * (c * N_SHELLS + shell)
                    sums[0], sums[1], sums[2] = sums[0] + 1.0, sums[1] + weight, sums[2] + mark
