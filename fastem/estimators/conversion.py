"""Turning a fitted model into scikit-learn's. `loading.py` has the way back."""

import copy
from typing import Any

import numpy as np

from ..fitting.fitted import Fitted
from ..model.shape import from_public, to_public
from ..model.variational import PRIOR_TYPES
from . import checks
from .assigning import ASSIGNABLE

_ATTRIBUTES = (
    *ASSIGNABLE,
    *("converged_", "n_iter_", "lower_bound_", "lower_bounds_", "n_features_in_", "feature_names_in_"),
    *("weight_concentration_", "mean_precision_", "degrees_of_freedom_"),
    *("weight_concentration_prior_", "mean_precision_prior_", "mean_prior_", "degrees_of_freedom_prior_"),
    "covariance_prior_",
)


def to_sklearn(model: object, class_name: str, settings: dict[str, Any], state: Fitted) -> Any:
    from sklearn import mixture

    if (shape := state.parameters.shape).has_noise or shape.is_student:
        raise ValueError("scikit-learn has no mixture with noise or with t components.")
    theirs = getattr(mixture, class_name)()
    shared = {name: settings[name] for name in theirs.get_params() if not checks.is_auto(settings[name])}
    shared |= {"n_components": shape.n_components, "covariance_type": shape.covariance.classic_name}
    if isinstance(shared["random_state"], np.random.Generator):  # it takes only the older kind
        shared["random_state"] = np.random.RandomState(shared["random_state"].bit_generator)
    if state.posterior is not None:
        shared["weight_concentration_prior_type"] = PRIOR_TYPES[not state.posterior.prior.is_process]
    theirs.set_params(**copy.deepcopy(shared))
    vars(theirs).update({name: copy.deepcopy(getattr(model, name)) for name in _ATTRIBUTES if hasattr(model, name)})
    if state.names == tuple(map(str, range(shape.n_features))):  # to scikit-learn, numbers are no names
        del theirs.feature_names_in_
    if shape.covariance.classic_name is None:  # it lacks this constraint, so each component gets its own copy
        theirs.covariance_type, theirs.precisions_init = shape.unconstrained.covariance.name, None
        for name in ASSIGNABLE[2:]:
            stored = from_public(shape, getattr(theirs, name))
            copies = np.broadcast_to(stored, shape.unconstrained.covariance_shape).copy()
            setattr(theirs, name, to_public(shape.unconstrained, copies))
    return theirs
