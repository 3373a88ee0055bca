"""Checks of the settings and parameters that users give."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..model.batch import Batch
from ..model.covariance import COVARIANCE_MODELS
from ..model.matrices import diagonal_of
from ..model.parameters import Parameters, factored
from ..model.shape import Shape, from_public, public_shape
from ..sources.numbers import as_array, as_numbers


def integer(name: str, value: Any, least: int) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}.")
    return int(value)


def _is_finite(value: Any) -> bool:
    try:
        return math.isfinite(value)
    except OverflowError:  # an integer beyond the floats
        return False


def number(name: str, value: Any, above: float | None = None) -> float:
    """Finite, and greater than `above`, or else not negative."""
    is_real = isinstance(value, Real) and not isinstance(value, bool) and _is_finite(value)
    if not is_real or (value < 0 if above is None else value <= above):
        raise ValueError(
            f"{name} must be a finite number {'of at least 0' if above is None else f'above {above:g}'}, not {value!r}."
        )
    return float(value)


def choice(name: str, value: Any, options: Iterable[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {list(options)}, not {value!r}.")
    return value


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def number_or_auto(name: str, value: Any) -> float | None:
    return None if is_auto(value) else number(name, value)


def generator(random_state: Any) -> np.random.Generator:
    """None draws from NumPy's global state, as scikit-learn does, so that `np.random.seed` governs it."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return np.random.default_rng((random_state or np.random).randint(2**31 - 1, size=4))
    if not isinstance(random_state, Integral) or int(random_state) < 0:
        raise ValueError(
            f"random_state must be None, a seed of at least 0, or a NumPy generator, not {random_state!r}."
        )
    return np.random.default_rng(int(random_state))


def finite_array(name: str, values: Any, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """With one column, its axes may be left out."""
    array = np.array(as_numbers(np.atleast_1d(as_array(values, name)), name), np.float64)
    if shape is not None:
        if array.shape != shape and not (array.shape == shape[: array.ndim] and array.size == np.prod(shape)):
            raise ValueError(f"{name} must have shape {shape}, but has shape {array.shape}.")
        array = array.reshape(shape)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds NaN or infinity.")
    return array


def means(name: str, values: Any) -> np.ndarray:
    """K x D, or K for one column."""
    array = finite_array(name, values)
    if array.ndim > 2 or not array.size:
        raise ValueError(f"{name} must have shape (K, D), but has shape {array.shape}.")
    return array.reshape(len(array), -1)


def mixing_weights(name: str, values: Any, n_components: int) -> np.ndarray:
    weights = finite_array(name, values, (n_components,))
    if weights.min() < 0 or abs(weights.sum() - 1) > 1e-6:
        raise ValueError(
            f"{name} must not be negative and must sum to 1, but sum to {weights.sum():g} with least {weights.min():g}."
        )
    return weights if abs(weights.sum() - 1) < 1e-14 else weights / weights.sum()


def positive_definite(name: str, values: Any, shape: Shape) -> Parameters:
    """Covariances or precisions in scikit-learn's shapes, factored, in a model that has nothing else."""
    given = from_public(shape, finite_array(name, values, public_shape(shape)))
    if not (diagonal_of(given) > 0).all():
        raise ValueError(f"{name} must be positive definite, but has a diagonal value that is not positive.")
    if shape.is_matrix:
        roots = np.sqrt(diagonal_of(given))
        if (abs(given - given.swapaxes(1, 2)) > 1e-5 * roots[:, None] * roots[..., None]).any():
            raise ValueError(f"{name} must be symmetric.")
        given = given + (given.swapaxes(1, 2) - given) / 2
    model = factored(Batch.from_values(shape, 0.0, np.zeros((1, 1, 1)), given))
    if not (np.isfinite(model.table).all() and np.allclose(model.variances, diagonal_of(given), rtol=1e-13, atol=0)):
        raise ValueError(f"{name} must be positive definite, but is singular or has a negative eigenvalue.")
    return model


def assignment(values: Any, n_components: int) -> np.ndarray:
    """N labels, or N x K memberships whose rows sum to one."""
    name = "init_responsibilities"
    array = as_numbers(np.atleast_1d(as_array(values, name)), name)
    if array.ndim == 1:
        is_bad = ~((array >= 0) & (array < n_components) & (array == np.floor(array)))
        problem = f"a label from 0 to {n_components - 1}"
    elif array.shape[1:] == (n_components,):
        is_bad = ~((array.min(axis=1) >= 0) & (abs(array.sum(axis=1) - 1) < 1e-4))
        problem = "memberships that are not negative and sum to 1"
    else:
        raise ValueError(f"{name} must be N labels or N x {n_components} memberships, but has shape {array.shape}.")
    if is_bad.any():
        raise ValueError(f"{name} must hold {problem}, but row {is_bad.argmax()} is {array[is_bad.argmax()]}.")
    return array


def one_or_more(values: Any) -> Iterable[Any]:
    return values if isinstance(values, Iterable) and not isinstance(values, str | Integral) else [values]


def covariance_types(name: str, values: Any) -> list[str]:
    return list(dict.fromkeys(choice(name, kind, COVARIANCE_MODELS) for kind in one_or_more(values)))


def component_counts(values: Any) -> list[int]:
    return sorted({integer("n_components", count, 1) for count in one_or_more(values)})
