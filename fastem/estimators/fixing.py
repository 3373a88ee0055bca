"""The setting `fixed`, and the argument `update`, which name parameters in the same words."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from ..fitting.initial import InitialValues
from ..model.fixed import Fixed
from ..model.matrices import from_diagonal
from ..model.parameters import Parameters, assemble
from ..model.shape import Shape
from . import checks

_BLOCKS = {"weights": "weights", "means": "means", "covariances": "covariances"}
_STUDENT_BLOCKS = _BLOCKS | {"scales": "covariances", "degrees_of_freedom": "tails"}
_STARTS = {"weights": "weights_init", "means": "means_init", "covariances": "precisions_init"}


def _block(what: str, name: Any, shape: Shape) -> str:
    blocks = _STUDENT_BLOCKS if shape.is_student else _BLOCKS
    return blocks[checks.choice(f"A name in {what}", name, blocks)]


def _mask(name: str, components: Any, k: int) -> np.ndarray:
    numbers = list(checks.one_or_more(components))
    if not all(isinstance(each, Integral) and not isinstance(each, bool) and 0 <= int(each) < k for each in numbers):
        raise ValueError(f"fixed[{name!r}] must list components from 0 to {k - 1}, not {components!r}.")
    return np.isin(np.arange(k), numbers)


def _masks(setting: Any, shape: Shape) -> dict[str, np.ndarray]:
    k, masks = shape.n_components, dict[str, np.ndarray]()
    for name in checks.one_or_more(setting):
        block = _block("fixed", name, shape)
        if (mask := _mask(name, setting[name] if isinstance(setting, Mapping) else range(k), k)).any():
            masks[block] = mask | masks.get(block, False)
    if "E" in shape.covariance.code and "covariances" in masks and not masks["covariances"].all():
        raise ValueError(
            f"With covariance_type={shape.covariance.name!r} the components share their covariance, or a part of it. "
            "So fixed must name the covariances of all components, or of none."
        )
    return masks


def fixed_values(setting: Any, shape: Shape, initial: InitialValues, tail: float | None) -> Fixed:
    """The setting, checked, with the starting values that it keeps."""
    if setting is None or not (masks := _masks(setting, shape)):
        return Fixed(tail=tail)
    if tail is not None:
        masks.pop("tails", None)
    if initial.model is not None:
        return Fixed(masks, initial.model, tail)
    for block in masks:
        if getattr(initial, block, None) is None:
            given = _STARTS.get(block, "a number as degrees_of_freedom")
            raise ValueError(
                f"fixed keeps parameters at their starting values, but one that it names has none. Pass {given}, "
                "or set warm_start=True on a model that has parameters."
            )
    values = _assembled(shape, initial)
    if "covariances" in masks:
        checks.obeys_its_type("precisions_init", values)
    return Fixed(masks, values, tail)


def _assembled(shape: Shape, initial: InitialValues) -> Parameters:
    unit = from_diagonal(shape, np.ones(shape.n_features))
    values = assemble(shape, 0.0, np.zeros((1, 1, 1)), unit)
    return initial.overriding(values)


def all_but(update: Iterable[str] | str, shape: Shape, masks: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """These masks, and whole ones for all that `update` does not name."""
    if isinstance(update, Mapping):
        raise ValueError("update takes names alone. To keep some components as they are, use the setting `fixed`.")
    updated = {_block("update", name, shape) for name in checks.one_or_more(update)}
    kept = (block for block in (_STUDENT_BLOCKS if shape.is_student else _BLOCKS).values() if block not in updated)
    return masks | dict.fromkeys(kept, np.ones(shape.n_components, bool))
