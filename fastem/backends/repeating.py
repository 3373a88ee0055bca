"""Sums are taken about the means. If one moves by many widths, sums about the new means win back the digits."""

from collections.abc import Callable

import numpy as np

from ..model.moments import BatchMoments
from ..model.parameters import Parameters
from ..routines.drift import first_to_lose_precision

# One pass, from the models, any table of moments whose means are the anchors, and any labels for each model.
OnePass = Callable[[Parameters, np.ndarray | None, np.ndarray | None], BatchMoments]
_MOST_REPEATS = 2


def precise_moments(one_pass: OnePass, parameters: Parameters, labels: np.ndarray | None) -> BatchMoments:
    moments = one_pass(parameters, None, labels)
    if not (lost := _lost_precision(parameters, parameters.table, moments)):
        return moments
    for _ in range(_MOST_REPEATS):
        some, anchors = parameters[lost], moments.table[lost]
        again = one_pass(some, anchors, None if labels is None else labels[lost])
        moments.table[lost] = again.table
        if not (lost := [lost[m] for m in _lost_precision(some, anchors, again)]):
            break
    return moments


def _lost_precision(parameters: Parameters, anchors: np.ndarray, moments: BatchMoments) -> list[int]:
    """The models whose moments, taken about the means in `anchors`, have too few digits."""
    found = [-1]
    arguments = (
        parameters.shape.fields,
        parameters.table,
        anchors,
        moments.table,
        moments.used_float32,
        moments.shared_an_anchor,
    )
    while (model := first_to_lose_precision.run(*arguments, found[-1] + 1)) >= 0:
        found.append(model)
    return found[1:]
