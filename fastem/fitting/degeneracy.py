"""Telling the user which components have no width of their own, and what to do about it."""

import numpy as np

from ..sources.columns import column_label
from .problem import Problem

_MOST_NAMED = 3


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def _components(is_named: np.ndarray) -> str:
    numbers = list(map(str, np.flatnonzero(is_named)))
    return f"component {numbers[0]} has" if len(numbers) == 1 else f"components {_listed(numbers)} have"


def diagnose(problem: Problem, is_flat: np.ndarray, is_stray: np.ndarray) -> tuple[np.ndarray, dict[int, str]]:
    """Which of each group's components are degenerate, and the cause for each group that has any.

    Rounded columns are flat all the time.
    """
    scales, k = problem.scales, problem.known.fewest_rows(problem.shape)
    if is_flat.any():
        # So are the blank pixels of images, or words that never occur.
        is_all_rounded = scales.is_rounded.any(axis=2) & (scales.is_rounded | scales.is_constant).all(axis=2)
        is_flat = is_flat & ~(scales.is_rounded | is_all_rounded[..., None])
    degenerate, n_distinct, causes = is_flat.any(axis=2) | is_stray, problem.sample.n_distinct(k), {}

    def columns(is_named: np.ndarray) -> str:
        return _listed([column_label(problem.source.names, j) for j in np.flatnonzero(is_named).tolist()])

    for group in np.flatnonzero(degenerate.any(axis=1) | (n_distinct < k)).tolist():
        flat = is_flat[group].any(axis=0)
        if (constant := scales.is_constant[group, 0] & flat).any():
            cause = f"{columns(constant)} {'is' if constant.sum() == 1 else 'are'} constant. Drop such columns."
        elif n_distinct[group] < k:
            degenerate[group], cause = True, f"X has too few distinct rows ({n_distinct[group]}). Use fewer components."
        elif is_stray[group].any():
            cause = f"{_components(is_stray[group])} almost no rows. Remove outliers, or use fewer components."
        else:
            remedy = "Mark codes as missing, and drop columns that others determine."
            cause = f"{_components(degenerate[group])} no spread in {columns(flat)}. {remedy}"
        causes[group] = cause
    return degenerate, causes
