"""Which kernels, in which precision, are accurate for a batch of models. The parameters alone decide."""

import math
from typing import NamedTuple

import numpy as np

from ...core.storage import TO_BITS
from ...core.tasks import GIVEN_ASSIGNMENT, Task
from ...model.parameters import Parameters
from ...routines.drift import DRIFT_32, DRIFT_64
from .kernels.centred import CentredKernels
from .kernels.expanded import ExpandedKernels
from .kernels.fused import FusedKernel, ShiftedFusedKernel, fits_registers
from .terms import Terms, rounded

PLAIN_TASKS = Task.MOMENTS, Task.SCORE  # the kernels finish these by themselves
_DRIFT: dict[type, float] = {np.float32: DRIFT_32, np.float64: DRIFT_64}
# Widths lie between this and its inverse, so that their squares stay well in range.
_WIDEST: dict[type, float] = {np.float32: 1e12, np.float64: 1e100}
_NEGLIGIBLE_SHIFT = 5e-7  # in widths; float32 rounds a row's distance from a mean by as much
_THINNEST_32 = 256.0  # a column's variance, over that given the columns before it; float32 loses this factor


class NeedsCpu(Exception):
    """The kernels cannot take these rows or these models."""


class Arithmetic(NamedTuple):
    """A family of kernels, and the type of their lanes."""

    kernels: type[FusedKernel | CentredKernels | ExpandedKernels]
    dtype: type


def choose_arithmetic(models: Parameters, terms: Terms, task: Task, is_float32: bool, is_repeat: bool) -> Arithmetic:
    """The quickest that will do. Float64 rows never get float32 lanes, and a repeat gets the most accurate."""
    may_be_float32 = is_float32 and not is_repeat and task not in GIVEN_ASSIGNMENT
    types = [dtype for dtype in (np.float32, np.float64)[not may_be_float32 :] if _holds(dtype, models, terms)]
    if not types:
        raise NeedsCpu
    if not is_repeat and task in PLAIN_TASKS and fits_registers(terms):
        is_shifted = abs(terms.shifts(rounded(terms.means, types[0]))).max() > _NEGLIGIBLE_SHIFT
        return Arithmetic(ShiftedFusedKernel if is_shifted else FusedKernel, types[0])
    if terms.is_matrix:
        return Arithmetic(CentredKernels, types[0])
    for dtype in () if is_repeat else types:
        if _is_near(terms, rounded(terms.centres, dtype), dtype):
            return Arithmetic(ExpandedKernels, dtype)
    return Arithmetic(CentredKernels, np.float64)


def _holds(dtype: type, models: Parameters, terms: Terms) -> bool:
    """Whether sums about each mean are accurate in these lanes."""
    variances, widest = models.variances, _WIDEST[dtype]
    if not (variances.max() < widest**2 and models.pivots.min() > widest**-2):
        return False
    if dtype is np.float64:
        return True
    if terms.is_matrix and np.einsum("mkji,mkji,mki->mkj", *[models.whiteners] * 2, variances).max() > _THINNEST_32:
        return False
    return _is_near(terms, rounded(terms.means, dtype), dtype)


def _is_near(terms: Terms, points: np.ndarray, dtype: type) -> bool:
    """Whether the means lie within so few widths of these points that sums about them keep their digits."""
    return bool(abs(terms.shifts(points)).max() < TO_BITS * math.sqrt(_DRIFT[dtype]))
