"""Models from elsewhere: a saved file, or scikit-learn."""

import copy
import os
from dataclasses import replace
from typing import Any

import numpy as np

from ..model.moments import Moments
from ..model.variational import PRIOR_TYPES, Posterior, Prior
from . import checks, storage
from .assigning import ASSIGNABLE, Assigned
from .bayesian import BayesianGaussianMixture
from .fitted import Fitted
from .gaussian import GaussianMixture


def load(path: str | os.PathLike[str]) -> GaussianMixture | BayesianGaussianMixture:
    """The model that `save` wrote to `path`. A damaged, inconsistent or newer file raises `ValueError`."""
    try:
        name, settings, state = storage.read(path)
        cls = GaussianMixture if state.posterior is None else BayesianGaussianMixture
        if name != cls.__name__:
            raise ValueError(f"it names the estimator {name!r}, but holds a {cls.__name__}.")
        return cls().set_params(**settings)._with(state)
    except (ValueError, TypeError, KeyError, IndexError, OverflowError, RecursionError) as error:
        cause = f"it lacks the field {error}." if isinstance(error, KeyError) else error
        raise ValueError(f"Cannot load {os.fspath(path)}: {cause}") from None


def from_sklearn(model: Any) -> GaussianMixture | BayesianGaussianMixture:
    """A fastem model with the settings and parameters of a scikit-learn mixture.

    Parameters
    ----------
    model : sklearn.mixture.GaussianMixture or sklearn.mixture.BayesianGaussianMixture
        If it is not fitted, nor is the result.

    Returns
    -------
    GaussianMixture or BayesianGaussianMixture
    """
    from sklearn import mixture

    if not isinstance(model, mixture.GaussianMixture | mixture.BayesianGaussianMixture):
        raise TypeError(f"from_sklearn takes one of scikit-learn's two mixtures, not {type(model).__name__}.")
    is_bayesian = isinstance(model, mixture.BayesianGaussianMixture)
    ours = BayesianGaussianMixture() if is_bayesian else GaussianMixture()
    ours.set_params(**{name: copy.deepcopy(getattr(model, name)) for name in ours.get_params() if hasattr(model, name)})
    if not (values := {name: getattr(model, name) for name in ASSIGNABLE if hasattr(model, name)}):
        return ours
    state = Assigned(None, values).checked(model.covariance_type)
    bounds = getattr(model, "lower_bounds_", [getattr(model, "lower_bound_", -np.inf)])
    state = replace(
        state,
        names=tuple(model.feature_names_in_) if hasattr(model, "feature_names_in_") else None,
        bounds=tuple(float(bound) for bound in np.ravel(bounds) if np.isfinite(bound)),
        converged=bool(getattr(model, "converged_", False)),
    )
    return ours._with(_with_posterior(state, model) if is_bayesian else state)


def _with_posterior(state: Fitted, model: Any) -> Fitted:
    parameters, shape = state.parameters, state.parameters.shape
    covariance = checks.finite_array("covariance_prior_", model.covariance_prior_)
    prior = Prior(
        model.weight_concentration_prior_type == PRIOR_TYPES[0],
        float(model.weight_concentration_prior_),
        float(model.mean_precision_prior_),
        checks.finite_array("mean_prior_", model.mean_prior_),
        float(model.degrees_of_freedom_prior_),
        np.broadcast_to(covariance.reshape(-1, shape.covariance_shape[2]), shape.covariance_shape[1:]),
    )
    counts = np.maximum(np.asarray(model.mean_precision_, np.float64) - prior.mean_precision, 0.0)
    posterior = Posterior(prior, shape, counts[None])
    if not np.allclose(posterior.weights, parameters.weights, atol=1e-4):
        raise ValueError("The model's weights_ do not agree with its mean_precision_ and priors.")
    parameters.weights[:] = posterior.parameters(Moments.of(parameters, 1.0), state.regulariser).weights
    return replace(state, posterior=posterior, seen=float(counts.sum()))
