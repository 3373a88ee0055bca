"""Checks of the settings and parameters that users give."""

import math
import re
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..model.batch import Batch
from ..model.coupling import couple
from ..model.covariance import CODES, COVARIANCE_MODELS
from ..model.matrices import diagonal_of
from ..model.noise import box_between
from ..model.parameters import Parameters, factored
from ..model.shape import Shape, from_public, public_shape, to_public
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


def share(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise ValueError(f"{name} must be a number between 0 and 1, not {value!r}.")
    return float(value)


def choice(name: str, value: Any, options: Iterable[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {list(options)}, not {value!r}.")
    return value


def device(value: Any) -> str:
    """PyTorch's own objects for devices serve too."""
    if not re.fullmatch(r"cpu|cuda(:\d+)?", str(value)):
        raise ValueError(f"device must be None, 'cpu', 'cuda' or one GPU such as 'cuda:1', not {value!r}.")
    return str(value)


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
        if array.shape != shape and not (array.shape == (shape or (1,))[: array.ndim] and array.size == np.prod(shape)):
            raise ValueError(f"{name} must have shape {shape}, but has shape {array.shape}.")
        array = array.reshape(shape)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds NaN or infinity.")
    return array


def chances(name: str, values: Any) -> np.ndarray:
    """In the shape that they have. NaN passes."""
    array = as_array(values, name)
    array = np.array(as_numbers(np.atleast_1d(array), name), np.float64).reshape(array.shape)
    if (is_bad := (array < 0) | (array > 1)).any():
        raise ValueError(f"{name} must lie from 0 to 1, but holds {array[is_bad][0]}.")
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


def all_weights(name: str, values: Any, shape: Shape, noise_weight: float) -> np.ndarray:
    """With that of any noise last. It gets what K weights leave of one, or `noise_weight` if they leave nothing."""
    if not shape.has_noise or (weights := finite_array(name, values)).shape == (shape.n_weights,):
        weights = mixing_weights(name, values, shape.n_weights)
    elif (left := 1 - finite_array(name, values, (shape.n_components,)).sum()) > 1e-6:
        weights = mixing_weights(name, np.append(weights, left), shape.n_weights)
    else:
        weights = np.append(mixing_weights(name, values, shape.n_components) * (1 - noise_weight), noise_weight)
    if not weights[: shape.n_components].any():
        raise ValueError(f"{name} leaves nothing to the components.")
    return weights


def box(name: str, corners: Any, n_features: int) -> np.ndarray:
    """Its centre and its sides."""
    with np.errstate(over="ignore"):
        found = box_between(finite_array(name, corners, (2, n_features)))
    if not ((found[1] > 0) & (found[1] < np.inf)).all():
        raise ValueError(
            f"{name} must have each column's lower limit in its first row, and a greater one in its second."
        )
    return found


def stored_covariances(name: str, values: Any, shape: Shape) -> np.ndarray:
    """From the shapes of `covariances_`. As in mclust, its types may be spelt out as K matrices."""
    k, d, array = shape.n_components, shape.n_features, finite_array(name, values)
    if shape.covariance.name not in CODES or array.shape != (k, d, d) or public_shape(shape) == (k, d, d):
        return from_public(shape, finite_array(name, array, public_shape(shape)))
    stored = (array if shape.is_matrix else diagonal_of(array)[..., None])[: shape.n_covariances]
    stored = from_public(shape, to_public(shape, stored))
    _refuse_another_type(name, array, stored if shape.is_matrix else stored * np.eye(d), shape)
    return stored


def _refuse_another_type(name: str, given: np.ndarray, nearest: np.ndarray, shape: Shape) -> None:
    """Values that were printed to a few digits pass."""
    widths = np.sqrt(abs(diagonal_of(given)))
    sizes = widths[..., None] * (widths[..., None, :] if given.shape[-1] > 1 else widths[..., None])
    if not (abs(given - nearest) <= 0.01 * sizes).all():
        raise ValueError(f"{name} does not obey covariance_type={shape.covariance.name!r}. Any matrices obey 'full'.")


def obeys_its_type(name: str, model: Parameters) -> Parameters:
    """The model, if its covariances share what their type says that they do."""
    if model.shape.covariance.is_coupled:
        couple(nearest := model.copy())
        _refuse_another_type(name, model.covariances[0], nearest.covariances[0], model.shape)
    return model


def positive_definite(name: str, values: Any, shape: Shape) -> Parameters:
    """Covariances or precisions in scikit-learn's shapes, factored, in a model that has nothing else."""
    given = stored_covariances(name, values, shape)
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


def assignment(values: Any, shape: Shape) -> np.ndarray:
    """N labels, or N x K memberships whose rows sum to one. Noise is the label -1, or one more column."""
    name, k = "init_responsibilities", shape.n_components
    array = as_numbers(np.atleast_1d(as_array(values, name)), name)
    if array.ndim == 1:
        is_bad = ~((array >= -shape.has_noise) & (array < k) & (array == np.floor(array)))
        problem = f"a label from {-shape.has_noise} to {k - 1}"
    elif array.shape[1:] in ((k,), (shape.n_weights,)):
        is_bad = ~((array.min(axis=1) >= 0) & (abs(array.sum(axis=1) - 1) < 1e-4))
        problem = "memberships that are not negative and sum to 1"
    else:
        raise ValueError(f"{name} must be N labels or N x {k} memberships, but has shape {array.shape}.")
    if is_bad.any():
        raise ValueError(f"{name} must hold {problem}, but row {is_bad.argmax()} is {array[is_bad.argmax()]}.")
    if not shape.has_noise:
        return array
    return (
        array.astype(int) % shape.n_weights if array.ndim == 1 else np.pad(array, ((0, 0), (0, k + 1 - array.shape[1])))
    )


def one_or_more(values: Any) -> Iterable[Any]:
    return values if isinstance(values, Iterable) and not isinstance(values, str | Integral) else [values]


def covariance_types(name: str, values: Any) -> list[str]:
    """Each model once, under the first of its names."""
    kinds = CODES if isinstance(values, str) and values == "all" else one_or_more(values)
    return [
        model.name
        for model in dict.fromkeys(COVARIANCE_MODELS[choice(name, kind, COVARIANCE_MODELS)] for kind in kinds)
    ]


def component_counts(values: Any) -> list[int]:
    return sorted({integer("n_components", count, 1) for count in one_or_more(values)})
