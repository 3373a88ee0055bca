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


def diagnose(problem: Problem, is_flat: np.ndarray, is_stray: np.ndarray) -> tuple[np.ndarray, str]:
    """Which components are degenerate, and the first cause with its remedy. Rounded columns are flat all the time."""
    scales, k = problem.scales, problem.shape.n_components
    is_ordinary = scales.is_rounded
    if scales.is_rounded.any() and (scales.is_rounded | scales.is_constant).all():
        is_ordinary = np.ones_like(is_ordinary)  # as are the blank pixels of images, or words that never occur
    is_flat = is_flat & ~is_ordinary
    degenerate = is_flat.any(axis=1) | is_stray

    def columns(is_named: np.ndarray) -> str:
        return _listed([column_label(problem.source.names, j) for j in np.flatnonzero(is_named).tolist()])

    if (constant := scales.is_constant & is_flat.any(axis=0)).any():
        return degenerate, f"{columns(constant)} {'is' if constant.sum() == 1 else 'are'} constant. Drop such columns."
    if (n_distinct := problem.sample.n_distinct(k)) < k:
        return np.ones(k, bool), f"X has too few distinct rows ({n_distinct}). Use fewer components."
    if is_stray.any():
        return degenerate, f"{_components(is_stray)} almost no rows. Remove outliers, or use fewer components."
    if is_flat.any():
        remedy = "Mark codes as missing, and drop columns that others determine."
        return degenerate, f"{_components(degenerate)} no spread in {columns(is_flat.any(axis=0))}. {remedy}"
    return degenerate, ""
