"""Loops over runs of doubles, which vectorise."""

from .compiler import subroutine
from .tile import Address


@subroutine
def dot(a: Address, b: Address, n: int) -> float:
    total = 0.0
    for i in range(n):
        total += a[i] * b[i]
    return total


@subroutine
def add_multiple(target: Address, factor: float, source: Address, n: int) -> None:
    for i in range(n):
        target[i] += factor * source[i]


@subroutine
def copy(target: Address, source: Address, n: int) -> None:
    for i in range(n):
        target[i] = source[i]
