"""What all kinds of mixture share in fitting and in saving."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ..core.arguments import Data, Labels, PathLike, Weights
from ..core.rows import ASSIGNMENT, LABEL, WEIGHT
from ..core.tasks import Task
from ..errors import ConvergenceWarning, DegenerateWarning, warn
from ..fitting.fit import fit
from ..fitting.fitted import FitResult, Fitted
from ..fitting.initial import InitialValues
from ..fitting.options import FitOptions
from ..fitting.search.starts import INIT_PARAMS
from ..model.covariance import COVARIANCE_MODELS
from ..model.shape import Shape, shape_for
from ..sources.labels import components_labelled
from ..sources.opening import open_source
from ..sources.source import Source
from . import checks, conversion, saving
from .attributes import with_state
from .progress import progress
from .protocol import default_settings
from .using import UsableMixture, backend_of

Kind = TypeVar("Kind", bound="Mixture")


class Mixture(UsableMixture, ABC):
    """Checks the settings, calls the fit, and holds its result."""

    n_components: int
    reg_covar: float | str
    tol: float | str
    max_iter: int
    n_init: int | str
    init_params: str
    warm_start: bool
    verbose: int
    verbose_interval: int
    _covariance_types: Iterable[str] = COVARIANCE_MODELS

    def _shape(self, covariance_type: str, n_components: int, n_features: int) -> Shape:
        return shape_for(covariance_type, n_components, n_features)

    @abstractmethod
    def _own_options(self, options: FitOptions) -> FitOptions:
        """The options, with those that only this kind of mixture has."""

    def fit(
        self,
        X: Data,
        y: object = None,
        *,
        sample_weight: Weights = None,
        columns: Sequence[Any] | None = None,
        labels: Labels = None,
        init_responsibilities: ArrayLike | None = None,
        callback: Callable[[Self], object] | None = None,
    ) -> Self:
        """Fit the model. If this fails or is interrupted, the model stays as it was.

        Parameters
        ----------
        X : array-like of shape (N, D) or (N,), or any other source
            An array or a list; a pandas, Polars or Arrow table; an h5py, netCDF or Zarr array; a Dask collection; one
            or more `.npy` or Parquet paths; a function that returns a fresh iterator of chunks; or a PyTorch or CuPy
            array on a GPU.
        y : ignored
        sample_weight : array-like of shape (N,), or a column's name, optional
            Integer weights equal repeated rows.
        columns : sequence of names, optional
            The columns of a table to fit. By default, all but the weights and the labels.
        labels : array-like of shape (N,), or a column's name, optional
            The component that each row is known to belong to, or -1 or a missing value where it is unknown.
        init_responsibilities : array-like of shape (N,) or (N, K), optional
            Labels or memberships to start from.
        callback : callable, optional
            Called with a snapshot of the model after each iteration of the final run.

        Returns
        -------
        self

        Warns
        -----
        ConvergenceWarning
            If `max_iter` passes were too few.
        DegenerateWarning
            If a component has almost no rows, or no spread in a column.

        Examples
        --------
        >>> import numpy as np
        >>> from fastem import GaussianMixture
        >>> X = np.random.default_rng(0).normal(size=(400, 1)) + np.repeat([[0], [10]], 200, axis=0)
        >>> GaussianMixture(2).fit(X).weights_.round(2)
        array([0.5, 0.5])
        """
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be a function, not {type(callback).__name__}.")
        is_warm = checks.flag("warm_start", self.warm_start) and self._state is not None
        extras: dict[str, Any] = {WEIGHT: sample_weight, LABEL: labels}
        if init_responsibilities is not None:
            extras[ASSIGNMENT] = checks.assignment(init_responsibilities, _checked_shape(self, n_features=1))
        source = self._open(X, extras, columns) if is_warm else open_source(X, extras, columns)
        earlier = self._fitted if is_warm and init_responsibilities is None else None
        options = with_labels(fit_options(self, source, earlier), source, labels)
        if init_responsibilities is not None:
            task = Task.MOMENTS_OF_LABELS if extras[ASSIGNMENT].ndim == 1 else Task.MOMENTS_OF_MEMBERSHIPS
            options = replace(options, initial=InitialValues(assignment=task))
        report = None if callback is None else lambda state: callback(with_state(self, state))
        with progress(source, self.verbose, self.verbose_interval) as on_pass:
            result = fit(source, options, on_pass, report)
        warn_about(result, "The fit", options.max_iter)
        self._state = result.state  # last, since a warning may have been made an error
        return self

    def fit_predict(self, X: Data, y: object = None, **fit_arguments: Any) -> np.ndarray:
        """Fit the model, and label the same rows.

        Parameters
        ----------
        X : array-like of shape (N, D), or any other source
            As for `fit`.
        y : ignored
        **fit_arguments
            Passed on to `fit`.

        Returns
        -------
        ndarray of shape (N,)
            Each row's most probable component, by its columns alone.

        Examples
        --------
        >>> import numpy as np
        >>> from fastem import GaussianMixture
        >>> X = np.random.default_rng(0).normal(size=(400, 1)) + np.repeat([[0], [10]], 200, axis=0)
        >>> GaussianMixture(2).fit_predict(X)[[0, -1]]
        array([0, 1])
        """
        return self.fit(X, y, **fit_arguments).predict(X)

    @property
    def _saved_as(self) -> type["Mixture"]:
        """The class of ours that this is, or that it extends."""
        return next(cls for cls in type(self).__mro__ if cls.__module__.startswith(f"{__package__}."))

    def to_sklearn(self) -> Any:
        """An equal scikit-learn model, for code that tests `isinstance`. Settings of "auto" become its defaults.

        Returns
        -------
        sklearn.mixture.GaussianMixture or sklearn.mixture.BayesianGaussianMixture

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> model = GaussianMixture.from_params([0.5, 0.5], [0, 10], [1, 1], "diag")
        >>> model.to_sklearn().predict([[9.0]])
        array([1])
        """
        return conversion.to_sklearn(self, self._saved_as.__name__, own_settings(self), self._fitted)

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, atomically. `fastem.load` reads it.

        Parameters
        ----------
        path : str or path
            A file that is there already is replaced.

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> model = GaussianMixture.from_params([0.5, 0.5], [0, 10], [1, 1], "diag")
        >>> model.save("model.json")
        """
        saving.write(
            path, saving.document(self._saved_as.__name__, own_settings(self), saving.fitted_fields(self._fitted))
        )

    def __copy__(self) -> Self:
        return with_state(self, self._state)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A state never changes, so copies share it. Unlike a pickle, a copy keeps a young stream's rows."""
        copied = memo[id(self)] = with_state(self, self._state)
        settings = {name: value for name, value in vars(self).items() if name != "_state"}
        vars(copied).update(copy.deepcopy(settings, memo))
        return copied

    def __getstate__(self) -> dict[str, Any]:
        """Pickles hold the versioned document too, so they outlive changes to the classes inside."""
        state = dict(vars(self))
        if self._state is not None:
            state["_state"] = saving.VERSION, saving.fitted_fields(self._fitted)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(default_settings(self._saved_as) | state)  # an older pickle lacks the newer settings
        if state.get("_state") is not None:
            saving.check_version(state["_state"][0])
            self._state = saving.fitted_from(*state["_state"])


def own_settings(model: Mixture) -> dict[str, Any]:
    """Without those that a subclass adds."""
    return {name: getattr(model, name) for name in default_settings(model._saved_as)}


def _checked_shape(model: Mixture, n_features: int) -> Shape:
    n_components = checks.integer("n_components", model.n_components, 1)
    covariance_type = checks.choice("covariance_type", model.covariance_type, model._covariance_types)
    return model._shape(covariance_type, n_components, n_features)


def fit_options(model: Mixture, source: Source, earlier: Fitted | None = None) -> FitOptions:
    """The model's settings, checked. With an `earlier` fit, that is the start."""
    shape = _checked_shape(model, source.n_features)
    init_params = checks.choice("init_params", model.init_params, ("auto", *INIT_PARAMS))
    options = FitOptions(
        shape=shape,
        backend=backend_of(model, source),
        new_generator=partial(checks.generator, model.random_state),
        reg_covar=checks.number_or_auto("reg_covar", model.reg_covar),
        tol=checks.number_or_auto("tol", model.tol),
        max_iter=checks.integer("max_iter", model.max_iter, 0),
        n_init=None if checks.is_auto(model.n_init) else checks.integer("n_init", model.n_init, 1),
        init_params=None if init_params == "auto" else init_params,
        initial=InitialValues() if earlier is None else _warm_start(earlier, shape),
    )
    return model._own_options(options)


def has_labels(source: Source, labels: Labels, n_components: int) -> bool:
    """Whether any row has one."""
    return labels is not None and components_labelled(source, n_components) > 0


def _labelled(options: FitOptions) -> FitOptions:
    return replace(options, known=replace(options.known, has_labels=True))


def with_labels(options: FitOptions, source: Source, labels: Labels) -> FitOptions:
    if labels is not None and options.prior is not None:
        raise ValueError("The Bayesian model takes no labels, since it empties and reorders its components.")
    return _labelled(options) if has_labels(source, labels, options.shape.n_components) else options


def choices_of(models: list[Kind], source: Source, labels: Labels) -> dict[FitOptions, Kind]:
    """The options of each model that has components enough for the labels."""
    choices = {fit_options(model, source): model for model in models}
    fewest = 0 if labels is None else components_labelled(source, max(each.shape.n_components for each in choices))
    return {
        _labelled(options) if fewest else options: model
        for options, model in choices.items()
        if options.shape.n_components >= fewest
    }


def _warm_start(earlier: Fitted, shape: Shape) -> InitialValues:
    if (old := earlier.parameters.shape) != shape:
        raise ValueError(
            f"A warm_start or a bootstrap continues a fit with {old.n_components} {old.covariance.name} components, "
            "so n_components and covariance_type cannot change, nor can noise come or go."
        )
    return InitialValues(earlier.parameters, earlier.bounds[-1] if earlier.bounds else -np.inf)


def warn_about(result: FitResult, subject: str, max_iter: int) -> None:
    if result.cause:
        warn(f"{subject} is degenerate: {result.cause}", DegenerateWarning)
    if result.state.bounds and not result.state.converged:
        warn(f"{subject} did not converge in max_iter={max_iter} passes. Raise max_iter or tol.", ConvergenceWarning)
