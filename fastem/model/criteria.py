"""Information criteria. Lower is better."""

import math

from .shape import Shape

CRITERIA = ("bic", "aic", "icl")


def criterion(name: str, shape: Shape, log_likelihood: float, n_rows: float) -> float:
    """For ICL, `log_likelihood` scores each row by its most probable component alone."""
    return -2 * log_likelihood + shape.n_parameters * (2 if name == "aic" else math.log(n_rows))
