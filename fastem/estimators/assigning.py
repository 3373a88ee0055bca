"""Parameters that the user has assigned. They are checked together, since they arrive one at a time."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import NotFittedError, catchable
from ..fitting.fitted import Fitted
from ..model.covariance import COVARIANCE_MODELS
from ..model.parameters import Parameters
from ..model.shape import Shape, shape_for, to_public
from . import checks

_WIDTHS = ("covariances_", "precisions_", "precisions_cholesky_")
ASSIGNABLE = ("weights_", "means_", *_WIDTHS)
_ROUNDING = 1e-6  # values may have been computed in float32


@dataclass(frozen=True, eq=False)
class Assigned:
    """The `values` by attribute, and the state `before` them."""

    before: Fitted | None
    values: dict[str, np.ndarray]

    def with_value(self, name: str, value: Any) -> "Assigned":
        return Assigned(self.before, {**self.values, name: checks.finite_array(name, value)})

    def checked(self, covariance_type: str) -> Fitted:
        """What was not assigned stays as it was, but one form of the covariances gives the other two."""
        before, widths = self.before, [name for name in _WIDTHS if name in self.values]
        values = dict(self.values)
        if before is not None:
            values = {"weights_": before.parameters.weights[0], "means_": before.parameters.means[0], **values}
        if missing := [name for name in ASSIGNABLE[:2] if name not in values] + [_WIDTHS[0]] * (not (widths or before)):
            raise catchable(NotFittedError)(f"The model is not fitted, and lacks {' and '.join(missing)}.")
        means = checks.means("means_", values["means_"])
        kind = before.parameters.shape.covariance.name if before and not widths else covariance_type
        checks.choice("covariance_type", kind, COVARIANCE_MODELS)
        shape = shape_for(kind, len(means), means.shape[1], before is not None and before.parameters.shape.has_noise)
        weights = checks.finite_array("weights_", values["weights_"], (len(means),))
        if before is not None and shape.has_noise and abs(weights.sum() - before.parameters.weights.sum()) < 1e-13:
            weights = np.append(weights, before.parameters.noise_weights)
        weights = checks.all_weights("weights_", weights, shape, 0.0)
        if before is not None and (reordered := self._as_reordering(before, shape, weights[: len(means)], means)):
            return reordered

        if widths:
            model = checks.obeys_its_type(widths[0], _from_form(widths[0], values[widths[0]], shape))
        elif before is not None and before.parameters.shape == shape:
            model = before.parameters.copy()
        else:
            raise ValueError(f"means_ now has shape {means.shape}, so covariances_ must be assigned too.")
        model.all_weights[:], model.means[:] = weights, means
        self._refuse_disagreement(model)
        if before is None or before.parameters.shape.n_features != shape.n_features:
            if shape.has_noise:
                raise ValueError("means_ has other columns than the box of the noise. Use from_params.")
            return Fitted.known(model)
        model.boxes[:] = before.parameters.boxes
        n_known = before.n_known if before.parameters.shape == shape else 0
        return replace(Fitted.known(model, before.names), seen=before.seen, n_known=n_known)

    def _as_reordering(self, before: Fitted, shape: Shape, weights: np.ndarray, means: np.ndarray) -> Fitted | None:
        """The same fit, if all that has changed is the order of its components."""
        old = before.parameters
        if old.shape != shape:
            return None
        order = np.empty(shape.n_components, int)
        order[np.lexsort((weights, *means.T))] = np.lexsort((old.weights[0], *old.means[0].T))
        new, given = old.reordered(order), self.values.get("covariances_")
        covariances = old.covariances[0] if given is None else checks.stored_covariances("covariances_", given, shape)
        pairs = (new.weights[0], weights), (new.means[0], means), (new.covariances[0], covariances)
        if not all(np.array_equal(*pair) for pair in pairs) or (given is None and self.values.keys() & _WIDTHS):
            return None
        self._refuse_disagreement(new)
        return replace(before, parameters=new, degenerate=before.degenerate[order])

    def _refuse_disagreement(self, model: Parameters) -> None:
        given = [name for name in _WIDTHS if name in self.values]
        for name in given[1:]:
            if not _is_inverse(_precisions(name, self.values[name], model.shape), model):
                raise ValueError(f"{given[0]} and {name} disagree. Assign only one, or make them agree.")


def _precisions(name: str, values: np.ndarray, shape: Shape) -> np.ndarray:
    """From either form of them. A Cholesky factor may be upper or lower."""
    stored = checks.stored_covariances(name, values, shape)
    if name == "precisions_":
        return stored
    return stored @ stored.swapaxes(1, 2) if shape.is_matrix else stored**2


def _from_form(name: str, values: np.ndarray, shape: Shape) -> Parameters:
    if name != "covariances_":
        inverse = checks.positive_definite(name, to_public(shape, _precisions(name, values, shape)), shape)
        values = to_public(shape, inverse.precisions[0])
    return checks.positive_definite(name, values, shape)


def _is_inverse(precisions: np.ndarray, model: Parameters) -> bool:
    """To the rounding that the covariances' conditioning allows."""
    shape, whiteners = model.shape, model.whiteners[0]
    if not shape.is_matrix:
        return bool((abs(precisions / whiteners**2 - 1) < 1e-3).all())
    widths = np.sqrt(model.variances[0])[:, None]
    roots = np.linalg.inv(whiteners * widths)  # of the correlations, so that units do not matter
    whitened = roots.swapaxes(1, 2) @ (precisions * widths * widths.swapaxes(1, 2)) @ roots
    conditioning = ((whiteners * widths) ** 2).sum(axis=(1, 2), keepdims=True)
    return bool((abs(whitened - np.eye(shape.n_features)) <= np.minimum(1e-3 + _ROUNDING * conditioning, 0.1)).all())
