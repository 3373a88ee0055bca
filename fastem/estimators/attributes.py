"""The fitted attributes, five of which can be assigned."""

from typing import Any, Generic, TypeVar, overload

import numpy as np

from ..errors import NotFittedError, catchable
from ..fitting.fitted import Fitted
from ..model.shape import to_public
from .assigning import ASSIGNABLE, Assigned

T = TypeVar("T")
Model = TypeVar("Model", bound="FittedAttributes")


class attribute(Generic[T]):
    """A fitted attribute. Its array cannot be edited in place, since predictions would not follow the change."""

    def __init__(self, read: Any) -> None:
        self._read, self._name, self.__doc__ = read, read.__name__, read.__doc__

    @overload
    def __get__(self, model: None, owner: type) -> "attribute[T]": ...
    @overload
    def __get__(self, model: "FittedAttributes", owner: type) -> T: ...
    def __get__(self, model: Any, owner: type) -> Any:
        if model is None:
            return self
        state = model._state
        if isinstance(state, Assigned) and self._name in state.values:
            value = state.values[self._name]
        elif isinstance(state, Assigned) and self._name in ASSIGNABLE and state.before is not None:
            value = self._read(with_state(model, state.before))  # so that all five can be reordered, one after another
        else:
            value = self._read(with_state(model, model._checked()) if isinstance(state, Assigned) else model)
        if isinstance(value, np.ndarray):
            value = value.view()
            value.flags.writeable = False
        return value

    def __set__(self, model: Any, value: T) -> None:
        if model._not_assignable:
            raise AttributeError(f"{self._name} {model._not_assignable}")
        if self._name not in ASSIGNABLE:
            raise AttributeError(f"{self._name} cannot be set. Only these can: {', '.join(ASSIGNABLE)}.")
        state = model._state if isinstance(model._state, Assigned) else Assigned(model._state, {})
        model._state = state.with_value(self._name, value)


class FittedAttributes:
    """Holds a model's state, and shows it in scikit-learn's shapes."""

    covariance_type: str
    _not_assignable = ""  # why parameters cannot be assigned, if they cannot
    _state: Fitted | Assigned | None = None

    def _checked(self) -> Fitted:
        if (state := self._state) is None:
            raise catchable(NotFittedError)(f"This {type(self).__name__} is not fitted yet. Call `fit` first.")
        return state.checked(self.covariance_type) if isinstance(state, Assigned) else state

    @property
    def _fitted(self) -> Fitted:
        """The state to work with. Values that were assigned take effect here."""
        if isinstance(state := self._state, Fitted):
            return state
        self._state = state = self._checked()
        return state

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None

    @attribute[np.ndarray]
    def weights_(self) -> np.ndarray:
        """Each component's share of the rows, shape (K,)."""
        state = self._fitted
        return (state.posterior or state.parameters).weights[0]

    @attribute[np.ndarray]
    def means_(self) -> np.ndarray:
        """Each component's mean, shape (K, D)."""
        return self._fitted.parameters.means[0]

    @attribute[np.ndarray]
    def covariances_(self) -> np.ndarray:
        """Shape (K, D, D) if full, (D, D) if tied, (K, D) if diag, (K,) if spherical, and so on for other types."""
        parameters = self._fitted.parameters
        return to_public(parameters.shape, parameters.covariances[0])

    @attribute[np.ndarray]
    def precisions_(self) -> np.ndarray:
        """The inverses of `covariances_`, or of `scales_` where a model has those."""
        parameters = self._fitted.parameters
        return to_public(parameters.shape, parameters.precisions[0])

    @attribute[np.ndarray]
    def precisions_cholesky_(self) -> np.ndarray:
        """Upper triangular factors of `precisions_`."""
        parameters = self._fitted.parameters
        return to_public(
            parameters.shape,
            parameters.whiteners[0].swapaxes(1, 2) if parameters.shape.is_matrix else parameters.whiteners[0],
        )

    @attribute[np.ndarray]
    def degenerate_(self) -> np.ndarray:
        """Shape (K,): which components have no width of their own in some direction, and borrow one."""
        return self._fitted.degenerate

    @attribute[bool]
    def converged_(self) -> bool:
        """Whether the fit stopped by its tolerance, and not for lack of passes."""
        return self._fitted.converged

    @attribute[int]
    def n_iter_(self) -> int:
        """Passes over all rows in the winning run."""
        return len(self._fitted.bounds)

    @attribute[list[float]]
    def lower_bounds_(self) -> list[float]:
        """The best bound after each of those passes."""
        return list(self._fitted.bounds)

    @attribute[float]
    def lower_bound_(self) -> float:
        """The last of `lower_bounds_`."""
        return (self._fitted.bounds or (-np.inf,))[-1]

    @attribute[str]
    def covariance_type_(self) -> str:
        """The type that was fitted, whatever the setting has been changed to since."""
        return self._fitted.parameters.shape.covariance.name

    @attribute[int]
    def n_parameters_(self) -> int:
        """The number of free parameters, as `bic` counts them."""
        return self._fitted.n_parameters

    @attribute[int]
    def n_features_in_(self) -> int:
        """The number of columns, D."""
        return self._fitted.parameters.shape.n_features

    @attribute[np.ndarray]
    def feature_names_in_(self) -> np.ndarray:
        """Shape (D,). Only a model that was fitted to named columns has it."""
        if self._fitted.names is None:
            raise AttributeError("feature_names_in_: the model was fitted to columns without names.")
        return np.array(self._fitted.names, object)


def with_state(model: Model, state: Fitted | Assigned | None) -> Model:
    """A new model with the same settings, and this state."""
    other = object.__new__(type(model))
    vars(other).update(vars(model), _state=state)
    return other


def state_of(model: FittedAttributes) -> Fitted:
    return model._fitted
