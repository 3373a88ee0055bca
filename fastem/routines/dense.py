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
def rotate(a: Address, b: Address, step: int, n: int, cosine: float, sine: float) -> None:
    for i in range(n):
        a[i * step], b[i * step] = cosine * a[i * step] - sine * b[i * step], sine * a[i * step] + cosine * b[i * step]


@helper
def rotate_matrix(matrix: Address, d: int, p: int, q: int, cosine: float, sine: float) -> None:
    """Turn axes `p` and `q` of a symmetric matrix."""
    rotate(matrix + p * d, matrix + q * d, 1, d, cosine, sine)
    rotate(matrix + p, matrix + q, d, d, cosine, sine)


@helper
def set_identity(matrix: Address, d: int) -> None:
    for i in range(d * d):
        matrix[i] = i % (d + 1) == 0


@subroutine
def diagonalise(matrix: Address, axes: Address, d: int, negligible: float) -> None:
    """Jacobi's rotations, for a matrix that is measured along the rows of `axes`. Those become its own axes.

    Small eigenvalues keep their digits beside large ones, down to what is `negligible`.
    """
    for _ in range(30):
        is_done = True
        for p in range(d):
            for q in range(p):
                across, first, second = matrix[p * d + q], matrix[p * d + p], matrix[q * d + q]
                if abs(across) > negligible + 1e-13 * math.sqrt(abs(first)) * math.sqrt(abs(second)):
                    is_done, angle = False, 0.5 * math.atan(2.0 * across / (second - first))
                    cosine, sine = math.cos(angle), math.sin(angle)
                    rotate_matrix(matrix, d, p, q, cosine, sine)
                    rotate(axes + p * d, axes + q * d, 1, d, cosine, sine)
        if is_done:
            return
