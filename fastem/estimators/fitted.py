"""Everything that a fit leaves behind, as one value. A model swaps it whole, so it is never half updated."""

from dataclasses import dataclass

import numpy as np

from ..fitting.healing import Window
from ..model.parameters import Parameters, Regulariser
from ..model.variational import Posterior


@dataclass(frozen=True, eq=False)
class Fitted:
    parameters: Parameters
    regulariser: Regulariser
    degenerate: np.ndarray
    names: tuple[str, ...] | None = None
    bounds: tuple[float, ...] = ()
    converged: bool = False
    seen: float = 0.0  # the total weight of the rows behind the parameters
    n_young_rows: int | None = None  # how many rows a stream has had, while it is still warming up
    kept_rows: np.ndarray | None = None  # those rows, with their weights as a last column; never saved
    posterior: Posterior | None = None
    window: Window | None = None  # a sample of a forgetful stream's latest rows, which is never saved

    @classmethod
    def known(cls, parameters: Parameters, names: tuple[str, ...] | None = None) -> "Fitted":
        """Parameters that no rows stand behind."""
        floors = 1e-9 * parameters.pivots[0].min(axis=0, keepdims=True)
        return cls(parameters, Regulariser(0.0, floors), np.zeros(parameters.shape.n_components, bool), names)
