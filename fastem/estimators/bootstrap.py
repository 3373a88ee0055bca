"""Standard errors and intervals of a fit's parameters."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..core.arguments import Data, Labels, Seed, Weights
from ..core.rows import LABEL, WEIGHT
from ..errors import ConvergenceWarning, warn
from ..inference.resampling import refits
from ..model.parameters import Parameters
from ..model.shape import public_shape
from . import checks
from .mixture import Mixture, fit_options, with_labels


@dataclass(frozen=True, repr=False)
class Bootstrap:
    """The result of `bootstrap`.

    Each mapping has "weights", "means" and "covariances", shaped like the model's attributes. A model with noise adds
    "noise_weight", and a `StudentMixture` has "scales" and "degrees_of_freedom" in place of "covariances".

    Attributes
    ----------
    estimates_ : dict of ndarray
        The model's own values.
    standard_errors_ : dict of ndarray
    intervals_ : dict of ndarray
        Percentile intervals, with the lower and the upper end on a first axis.
    resamples_ : dict of ndarray
        Each refit's values, on a first axis. Use them for any function of the parameters.
    table_ : list of dict
        A row for each value, as `pandas.DataFrame` takes them: `parameter`, `index`, `estimate`, `standard_error`,
        `low` and `high`.
    confidence_level : float

    Examples
    --------
    >>> import numpy as np
    >>> from fastem import GaussianMixture
    >>> X = np.random.default_rng(0).normal(size=(200, 1)) + np.repeat([[0], [10]], 100, axis=0)
    >>> GaussianMixture(2).fit(X).bootstrap(X, random_state=0).standard_errors_["means"].round(1)
    array([[0.1],
           [0.1]])
    """

    estimates_: dict[str, np.ndarray]
    standard_errors_: dict[str, np.ndarray]
    intervals_: dict[str, np.ndarray]
    resamples_: dict[str, np.ndarray]
    confidence_level: float

    @property
    def table_(self) -> list[dict[str, Any]]:
        """A row for each value."""
        return [
            {
                "parameter": name,
                "index": index,
                "estimate": float(estimate),
                "standard_error": float(self.standard_errors_[name][index]),
                "low": float(self.intervals_[name][0][index]),
                "high": float(self.intervals_[name][1][index]),
            }
            for name, values in self.estimates_.items()
            for index, estimate in np.ndenumerate(values)
        ]

    def __repr__(self) -> str:
        return f"Bootstrap({len(self.resamples_['means']):,} resamples, confidence_level={self.confidence_level})"


class WithBootstrap(Mixture):
    """The method that says how sure a fit is."""

    def bootstrap(
        self,
        X: Data,
        n_resamples: int = 999,
        *,
        confidence_level: float = 0.95,
        random_state: Seed = None,
        sample_weight: Weights = None,
        labels: Labels = None,
    ) -> Bootstrap:
        """Standard errors and intervals of the parameters, from refits to resamples of the rows.

        Each refit starts from this model and has its settings, so the components stay aligned.

        Parameters
        ----------
        X : array-like of shape (N, D), or any other source
            The rows that the model was fitted to. They are read into memory.
        n_resamples : int, default=999
            How many refits.
        confidence_level : float, default=0.95
            That of the intervals.
        random_state : int, Generator or RandomState, optional
            By default, the model's own.
        sample_weight : array-like of shape (N,), or a column's name, optional
            Integer weights equal repeated rows. Other weights stay with their rows.
        labels : array-like of shape (N,), or a column's name, optional
            As for `fit`.

        Returns
        -------
        Bootstrap

        Warns
        -----
        ConvergenceWarning
            If `max_iter` passes were too few for some refits.
        UserWarning
            If all refits lie far from the model, as they do on other rows than its own.

        Examples
        --------
        >>> import numpy as np
        >>> from fastem import GaussianMixture
        >>> X = np.random.default_rng(0).normal(size=(200, 1)) + np.repeat([[0], [10]], 100, axis=0)
        >>> GaussianMixture(2).fit(X).bootstrap(X, random_state=0).intervals_["weights"].round(1)
        array([[0.4, 0.4],
               [0.6, 0.6]])
        """
        state, n_resamples = self._fitted, checks.integer("n_resamples", n_resamples, 2)
        outside = (1 - checks.share("confidence_level", confidence_level)) / 2
        source = self._open(X, {WEIGHT: sample_weight, LABEL: labels})
        options = with_labels(fit_options(self, source, state), source, labels)
        if random_state is not None:
            options = replace(options, new_generator=partial(checks.generator, random_state))
        models, converged = refits(source, state.parameters, options, n_resamples)
        if n_unfinished := int((~converged).sum()):
            warn(f"{n_unfinished} of {n_resamples} refits did not converge. Raise max_iter or tol.", ConvergenceWarning)
        if _is_astray(state.parameters, models):
            message = "The refits lie far from the model. Pass the X, sample_weight and labels that it was fitted to."
            warn(message, UserWarning)
        resamples = _values_of(models)
        return Bootstrap(
            {name: values[0] for name, values in _values_of(state.parameters).items()},
            {name: _deviation(values) for name, values in resamples.items()},
            {
                name: np.quantile(values, [outside, 1 - outside], axis=0, method="weibull")
                for name, values in resamples.items()
            },
            resamples,
            float(confidence_level),
        )


def _deviation(values: np.ndarray) -> np.ndarray:
    """Exactly zero for a fixed value. The squares of variances could leave the range of floats, so they are scaled."""
    apart = values - values[0]
    unit = abs(apart).max(axis=0)
    return unit * (apart / np.where(unit > 0, unit, 1.0)).std(axis=0, ddof=1)


def _is_astray(model: Parameters, models: Parameters) -> bool:
    """Whether some weight or mean of the model lies beyond those of 20 or more refits, by more than their range."""
    widths = np.sqrt(model.variances)
    moves = models.weights - model.weights, (models.means - model.means) / widths
    return len(models) >= 20 and any((abs(each).min(axis=0) > np.ptp(each, axis=0) + 1e-3).any() for each in moves)


def _values_of(models: Parameters) -> dict[str, np.ndarray]:
    shape = models.shape
    covariances = (models.covariances[:, :, 0] if shape.is_isotropic else models.covariances).reshape(
        -1, *public_shape(shape)
    )
    values = {
        "weights": models.weights,
        "means": models.means,
        "scales" if shape.is_student else "covariances": covariances,
    }
    if shape.is_student:
        values["degrees_of_freedom"] = 1 / models.tails
    if shape.has_noise:
        values["noise_weight"] = models.noise_weights[:, 0]
    return {name: each.copy() for name, each in values.items()}
