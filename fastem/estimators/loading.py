"""Opening a saved model."""

import os

from . import storage
from .bayesian import BayesianGaussianMixture
from .gaussian import GaussianMixture


def load(path: str | os.PathLike[str]) -> GaussianMixture | BayesianGaussianMixture:
    """The model that `save` wrote to `path`. A damaged, inconsistent or newer file raises `ValueError`."""
    try:
        name, settings, state = storage.read(path)
        cls = GaussianMixture if state.posterior is None else BayesianGaussianMixture
        if name != cls._saved_as:
            raise ValueError(f"it names the estimator {name!r}, but holds a {cls._saved_as}.")
        return cls().set_params(**settings)._with(state)
    except (ValueError, TypeError, KeyError, IndexError, OverflowError, RecursionError) as error:
        cause = f"it lacks the field {error}." if isinstance(error, KeyError) else error
        raise ValueError(f"Cannot load {os.fspath(path)}: {cause}") from None
