"""Everything that a fit leaves behind, as one value. A model swaps it whole, so it is never half updated."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar, overload

import numpy as np

from ..fitting.healing import Window
from ..model.parameters import Parameters, Regulariser
from ..model.variational import Posterior

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Fitted:
    parameters: Parameters
    regulariser: Regulariser
    degenerate: np.ndarray
    names: tuple[str, ...] | None = None
    bounds: tuple[float, ...] = ()
    converged: bool = False
    seen: float = 0.0  # the total weight of the rows behind the parameters
    kept_rows: np.ndarray | None = None  # a young stream's rows, with their weights as a last column
    posterior: Posterior | None = None
    window: Window | None = None  # a sample of a forgetful stream's latest rows, which is never saved

    @classmethod
    def known(cls, parameters: Parameters, names: tuple[str, ...] | None = None) -> "Fitted":
        """Parameters that no rows stand behind."""
        floors = 1e-9 * parameters.pivots[0].min(axis=0, keepdims=True)
        return cls(parameters, Regulariser(0.0, floors), np.zeros(parameters.shape.n_components, bool), names)


class attribute(Generic[T]):
    """A fitted attribute. It cannot be set or edited, since predictions would not follow the change."""

    def __init__(self, read: Any) -> None:
        self._read, self.__doc__ = read, read.__doc__

    @overload
    def __get__(self, model: None, owner: type) -> "attribute[T]": ...
    @overload
    def __get__(self, model: object, owner: type) -> T: ...
    def __get__(self, model: Any, owner: type) -> Any:
        if model is None:
            return self
        value = self._read(model)
        if isinstance(value, np.ndarray):
            value = value.view()
            value.flags.writeable = False
        return value

    def __set__(self, model: object, value: T) -> None:
        raise AttributeError(
            f"{self._read.__name__} cannot be set. Use GaussianMixture.from_params, or the *_init settings."
        )
