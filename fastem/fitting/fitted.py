"""Everything that a fit leaves behind, as one value. An estimator swaps it whole, so it is never half updated."""

from dataclasses import dataclass, field

import numpy as np

from ..model.parameters import Parameters, Regulariser
from ..model.variational import Posterior
from .online.window import Window


@dataclass(frozen=True, eq=False)
class Fitted:
    """One fitted model."""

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

    def __post_init__(self) -> None:
        self.parameters.is_final = True

    @classmethod
    def known(cls, parameters: Parameters, names: tuple[str, ...] | None = None) -> "Fitted":
        """Parameters that no rows stand behind."""
        floors = 1e-9 * parameters.pivots[0].min(axis=0, keepdims=True)
        return cls(parameters, Regulariser(0.0, floors), np.zeros(parameters.shape.n_components, bool), names)

    def stepped_to(
        self, model: Parameters, regulariser: Regulariser, seen: float, bounds: tuple[float, ...]
    ) -> "Fitted":
        """After one more M-step, with no fit around it."""
        degenerate = np.broadcast_to(regulariser.is_binding(model)[0].any(axis=1), model.weights[0].shape).copy()
        return Fitted(model, regulariser, degenerate, self.names, bounds, False, seen)

    def regulariser_for(self, reg_covar: float | None) -> Regulariser:
        """For such steps: the user's number, or else the limits of the last fit."""
        floors = self.regulariser.floors
        if reg_covar:
            return Regulariser(reg_covar, 0 * floors)
        floors = floors if floors.any() else Fitted.known(self.parameters).regulariser.floors
        return Regulariser(0.0, floors, self.regulariser.least)


@dataclass(frozen=True, eq=False)
class FitResult:
    """A fitted model, and what only the caller of the fit needs to know about it."""

    state: Fitted
    cause: str = ""  # of any degeneracy, with its remedy


@dataclass(frozen=True, eq=False)
class FitResults:
    """The results for all of a problem's groups, as arrays. A `FitResult` is made when it is asked for."""

    parameters: Parameters
    regulariser: Regulariser  # whose least variances are the same for all of a group's covariances
    degenerate: np.ndarray
    names: tuple[str, ...] | None
    histories: np.ndarray
    n_passes: np.ndarray
    converged: np.ndarray
    seen: np.ndarray
    causes: dict[int, str] = field(default_factory=dict)
    overfit: np.ndarray | float = 0.0  # what the mean log-likelihood exceeds the score by
    unused_parameters: np.ndarray | float = 0.0  # how many of the free parameters the score does not charge for
    posterior: Posterior | None = None

    def __getitem__(self, group: int) -> FitResult:
        shape, added, floors = self.parameters.shape, self.regulariser.added, self.regulariser.floors
        least = np.broadcast_to(self.regulariser.least, (len(floors), 1, shape.n_features))[group, 0]
        state = Fitted(
            Parameters(shape, self.parameters.table[[group]]),
            Regulariser(added, floors[[group]], least.copy()),
            self.degenerate[group].copy(),
            self.names,
            tuple(self.histories[group, : self.n_passes[group]].tolist()),
            bool(self.converged[group]),
            float(self.seen[group]),
            posterior=self.posterior,
        )
        return FitResult(state, self.causes.get(group, ""))
