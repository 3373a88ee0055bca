"""Everything that a fit leaves behind, as one value. An estimator swaps it whole, so it is never half updated."""

from dataclasses import dataclass, field

import numpy as np

from ..model.batch import stacked
from ..model.parameters import Parameters, Regulariser
from ..model.variational import Posterior
from .known import Known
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
    n_known: int = 0  # the parameters that were given, and not estimated
    kept_labels: np.ndarray | None = None  # those of the kept rows

    @property
    def n_parameters(self) -> int:
        """The free ones."""
        return self.parameters.shape.n_parameters - self.n_known

    def __post_init__(self) -> None:
        self.parameters.is_final = True

    @classmethod
    def known(cls, parameters: Parameters, names: tuple[str, ...] | None = None) -> "Fitted":
        """Parameters that no rows stand behind."""
        floors = 1e-9 * parameters.pivots[0].min(axis=0, keepdims=True)
        return cls(parameters, Regulariser(0.0, floors), np.zeros(parameters.shape.n_components, bool), names)

    def stepped_to(
        self, model: Parameters, regulariser: Regulariser, seen: float, bounds: tuple[float, ...], known: Known
    ) -> "Fitted":
        """After one more M-step, with no fit around it."""
        model.flats[:] = 0.0  # the user's model is a plain t mixture
        degenerate = np.broadcast_to(regulariser.is_binding(model)[0].any(axis=1), model.weights[0].shape).copy()
        return Fitted(
            model, regulariser, degenerate, self.names, bounds, False, seen, n_known=known.n_parameters(model.shape)
        )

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
    n_known: int = 0

    @property
    def n_parameters(self) -> int:
        return self.parameters.shape.n_parameters - self.n_known

    @classmethod
    def of(cls, states: list[Fitted]) -> "FitResults":
        """For states of one shape, with the same columns, added variance and known parameters."""
        first, n_passes = states[0], np.array([len(state.bounds) for state in states])
        histories = np.zeros((len(states), n_passes.max()))
        histories[np.arange(n_passes.max()) < n_passes[:, None]] = [bound for state in states for bound in state.bounds]
        limits = np.concatenate([state.regulariser.limits(first.parameters.shape)[:, :2] for state in states])
        return cls(
            stacked([state.parameters for state in states]),
            Regulariser(first.regulariser.added, limits[:, 0], limits[:, 1:]),
            np.array([state.degenerate for state in states]),
            first.names,
            histories,
            n_passes,
            np.array([state.converged for state in states]),
            np.array([state.seen for state in states]),
            n_known=first.n_known,
        )

    @property
    def _least(self) -> np.ndarray:
        return np.broadcast_to(self.regulariser.least, (len(self.seen), 1, self.parameters.shape.n_features))

    def only(self, groups: np.ndarray) -> "FitResults":
        """What is kept of some groups, once the fits have been compared."""
        return FitResults(
            self.parameters[groups],
            Regulariser(self.regulariser.added, self.regulariser.floors[groups], self._least[groups]),
            self.degenerate[groups],
            self.names,
            self.histories[groups, : self.n_passes[groups].max()],
            self.n_passes[groups],
            self.converged[groups],
            self.seen[groups],
            {place: self.causes[group] for place, group in enumerate(groups.tolist()) if group in self.causes},
            n_known=self.n_known,
        )

    def __getitem__(self, group: int) -> FitResult:
        shape, added, floors = self.parameters.shape, self.regulariser.added, self.regulariser.floors
        state = Fitted(
            Parameters(shape, self.parameters.table[[group]]),
            Regulariser(added, floors[[group]], self._least[group, 0].copy()),
            self.degenerate[group].copy(),
            self.names,
            tuple(self.histories[group, : self.n_passes[group]].tolist()),
            bool(self.converged[group]),
            float(self.seen[group]),
            posterior=self.posterior,
            n_known=self.n_known,
        )
        return FitResult(state, self.causes.get(group, ""))
