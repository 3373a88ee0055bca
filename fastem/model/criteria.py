"""Information criteria. Lower is better."""

from typing import Any

import numpy as np

CRITERIA = ("bic", "aic", "icl")


def criterion(name: str, n_parameters: int, log_likelihood: Any, n_rows: Any) -> Any:
    """For ICL, `log_likelihood` scores each row by its most probable component alone. It takes arrays too."""
    return -2 * log_likelihood + n_parameters * (2 if name == "aic" else np.log(n_rows))
