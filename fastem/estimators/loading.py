"""Models from elsewhere: a saved file, or scikit-learn."""

import copy
import os
from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np

from ..core.arguments import PathLike
from ..fitting.fitted import Fitted
from ..model.variational import PRIOR_TYPES, Posterior, Prior
from . import checks, saving
from .assigning import ASSIGNABLE, Assigned
from .attributes import with_state
from .bayesian import BayesianGaussianMixture
from .detector import MixtureDetector, detector_from
from .gaussian import GaussianMixture
from .grouped import GroupedMixtures
from .mixture import Mixture
from .saving_groups import groups_from
from .student import StudentMixture


def load(path: PathLike, *, device: str | None = None) -> Any:
    """Open a model that `save` wrote.

    Parameters
    ----------
    path : str or path
        A file of this release or of any earlier one.
    device : str, optional
        The model's setting of this name, such as "cuda". No file holds it.

    Returns
    -------
    GaussianMixture, StudentMixture, BayesianGaussianMixture, MixtureDetector or GroupedMixtures

    Raises
    ------
    ValueError
        If the file is damaged, inconsistent or newer.

    Examples
    --------
    >>> import fastem
    >>> fastem.GaussianMixture.from_params([1], [3], [1], "diag").save("model.json")
    >>> fastem.load("model.json").means_
    array([[3.]])
    """
    device = None if device is None else checks.device(device)
    try:
        name, settings, version, fitted = itemgetter("estimator", "settings", "version", "fitted")(saving.read(path))
        settings["device"] = device
        if name == MixtureDetector.__name__:
            return detector_from(settings, version, fitted)
        if name == GroupedMixtures.__name__:
            keys, sizes, fits = groups_from(version, fitted)
            blank = StudentMixture() if "degrees_of_freedom" in settings else GaussianMixture()
            if any(type(blank) is not _class_of(part.results[0].state) for part in fits.parts):
                raise ValueError("its settings are not those of its models.")
            return GroupedMixtures(blank.set_params(**settings), keys, sizes, fits)
        state = saving.fitted_from(version, fitted)
        if name != (cls := _class_of(state)).__name__:
            raise ValueError(f"it names the estimator {name!r}, but holds a {cls.__name__}.")
        return with_state(cls().set_params(**settings), state)
    except (ValueError, TypeError, KeyError, IndexError, OverflowError, RecursionError) as error:
        cause = f"it lacks the field {error}." if isinstance(error, KeyError) else error
        raise ValueError(f"Cannot load {os.fspath(path)}: {cause}") from None


def _class_of(state: Fitted) -> type[Mixture]:
    if state.posterior is not None:
        return BayesianGaussianMixture
    return StudentMixture if state.parameters.shape.is_student else GaussianMixture


def from_sklearn(model: Any) -> GaussianMixture | BayesianGaussianMixture:
    """A fastem model with the settings and parameters of a scikit-learn mixture.

    Parameters
    ----------
    model : sklearn.mixture.GaussianMixture or sklearn.mixture.BayesianGaussianMixture
        If it is not fitted, nor is the result.

    Returns
    -------
    GaussianMixture or BayesianGaussianMixture

    Examples
    --------
    >>> import fastem
    >>> from sklearn import mixture
    >>> fastem.from_sklearn(mixture.GaussianMixture().fit([[1.0], [3.0]])).means_.round(2)
    array([[2.]])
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
    return with_state(ours, _with_posterior(state, model) if is_bayesian else state)


def _with_posterior(state: Fitted, model: Any) -> Fitted:
    parameters, shape = state.parameters, state.parameters.shape
    covariance = checks.finite_array("covariance_prior_", model.covariance_prior_)
    prior = Prior(
        model.weight_concentration_prior_type == PRIOR_TYPES[0],
        float(model.weight_concentration_prior_),
        float(model.mean_precision_prior_),
        checks.finite_array("mean_prior_", model.mean_prior_),
        float(model.degrees_of_freedom_prior_),
        np.broadcast_to(covariance.reshape(-1, shape.row_length), shape.covariance_shape[1:]),
    )
    counts = np.maximum(np.asarray(model.mean_precision_, np.float64) - prior.mean_precision, 0.0)
    posterior = Posterior(prior, shape, counts[None])
    if not np.allclose(posterior.weights, parameters.weights, atol=1e-4):
        raise ValueError("The model's weights_ do not agree with its mean_precision_ and priors.")
    parameters.weights[:] = posterior.predictive_weights
    return replace(state, posterior=posterior, seen=float(counts.sum()))
