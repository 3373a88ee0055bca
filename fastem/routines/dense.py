"""Small dense algebra on runs of doubles."""

import math

from ..runtime.compiling import helper, subroutine, vector_loop
from ..runtime.pointers import Address


@vector_loop
def dot(a: Address, b: Address, n: int) -> float:
    total = 0.0
    for i in range(n):
        total += a[i] * b[i]
    return total


@vector_loop
def add_multiple(target: Address, factor: float, source: Address, n: int) -> None:
    for i in range(n):
        target[i] += factor * source[i]


@vector_loop
def copy(target: Address, source: Address, n: int) -> None:
    for i in range(n):
        target[i] = source[i]


@subroutine
def scaled_precision(whitener: Address, spread: Address, d: int, precision: Address, row: Address) -> None:
    """The precision matrix, with each column measured in its `spread`. `row` is room to work."""
    for i in range(d * d):
        precision[i] = 0.0
    for j in range(d):
        for i in range(j + 1):
            row[i] = whitener[j * d + i] * spread[i]
        for i in range(j + 1):
            add_multiple(precision + i * d, row[i], row, j + 1)


@helper
def _rotate(a: Address, b: Address, step: int, n: int, cosine: float, sine: float) -> None:
    for i in range(n):
        a[i * step], b[i * step] = cosine * a[i * step] - sine * b[i * step], sine * a[i * step] + cosine * b[i * step]


@helper
def diagonalise(matrix: Address, axes: Address, d: int) -> None:
    """Jacobi's rotations, for a symmetric matrix with values up to about one. The rows of `axes` become its axes."""
    for i in range(d * d):
        axes[i] = i % (d + 1) == 0
    for _ in range(30):
        is_done = True
        for p in range(d):
            for q in range(p):
                if abs(matrix[p * d + q]) > 1e-8:
                    is_done = False
                    angle = 0.5 * math.atan(2.0 * matrix[p * d + q] / (matrix[q * d + q] - matrix[p * d + p]))
                    cosine, sine = math.cos(angle), math.sin(angle)
                    _rotate(matrix + p * d, matrix + q * d, 1, d, cosine, sine)
                    _rotate(matrix + p, matrix + q, d, d, cosine, sine)
                    _rotate(axes + p * d, axes + q * d, 1, d, cosine, sine)
        if is_done:
            return
