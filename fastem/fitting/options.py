"""What the user asked of a fit, once it has been checked."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..backends.backend import Backend
from ..model.shape import Shape
from .initial import InitialValues
from .known import NOTHING_KNOWN, Known

OnPass = Callable[[float], None] | None  # told the bound after each pass over all rows


@dataclass(frozen=True, eq=False)
class PriorOptions:
    """A Bayesian model's prior. What is None comes from the rows."""

    is_process: bool
    concentration: float
    mean_precision: float
    mean: np.ndarray | None
    degrees_of_freedom: float
    covariance: np.ndarray | None


@dataclass(frozen=True, eq=False)
class FitOptions:
    """None stands for a setting of "auto"."""

    shape: Shape
    backend: Backend
    new_generator: Callable[[], np.random.Generator]
    reg_covar: float | None
    tol: float | None
    max_iter: int
    n_init: int | None
    init_params: str | None
    initial: InitialValues
    accelerate: bool = True
    prior: PriorOptions | None = None
    repairs: bool = True  # a given start may be changed where it leaves a component idle
    effort: float = 1.0  # the share of the usual budget that the search may spend
    known: Known = NOTHING_KNOWN

    @property
    def n_parameters(self) -> int:
        """The free ones."""
        return self.shape.n_parameters - self.known.n_parameters(self.shape)

    @property
    def is_searched(self) -> bool:
        """Whether the start is left to the search."""
        return self.n_init is None and not self.initial.fixes_order and self.max_iter > 0
