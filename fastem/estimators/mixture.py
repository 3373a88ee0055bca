"""What both kinds of mixture share: fitting through the one loop, and using the result."""

import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np

from ..errors import ConvergenceWarning, DegenerateWarning, warn
from ..fitting.estep import EStep
from ..fitting.fit import Fit, Outcome, Recipe
from ..fitting.given import Given
from ..fitting.problem import Problem
from ..fitting.search.starts import INIT_PARAMS
from ..fitting.steps import Steps
from ..kernels.passes import Policy
from ..kernels.plan import Task
from ..kernels.shape import Shape
from ..machine import require_memory
from ..model.covariance import COVARIANCE_TYPES, shape_for, type_name
from ..model.drawing import draw_rows
from ..model.expectation import PerRow
from ..sources.opening import open_source
from ..sources.source import InMemory, Source
from . import checks, conversion, storage
from .attributes import FittedAttributes
from .fitted import Fitted
from .limits import heeding_interrupts, require_memory_to_fit
from .progress import progress
from .protocol import Estimator
from .summary import Summary, summarise


class Mixture(Estimator, FittedAttributes, ABC):
    n_components: int
    reg_covar: float | str
    max_iter: int
    n_init: int | str
    init_params: str
    random_state: Any
    warm_start: bool
    verbose: int
    verbose_interval: int
    n_threads: int | None
    _fit_class = Fit

    @abstractmethod
    def _steps(self, problem: Problem) -> Steps: ...

    def _given(self, shape: Shape) -> Given:
        return Given()

    def _kept(self, outcome: Outcome, steps: Steps) -> Fitted:
        names, bounds = steps.problem.source.names, tuple(outcome.bounds)
        return Fitted(
            outcome.parameters, outcome.regulariser, outcome.degenerate, names, bounds, outcome.converged, outcome.size
        )

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        columns: Sequence[Any] | None = None,
        init_responsibilities: Any = None,
        callback: Callable[[Self], object] | None = None,
    ) -> Self:
        """Fit the model. If this fails or is interrupted, the model stays as it was.

        Parameters
        ----------
        X : N x D rows, or N values
            An array, a data frame, a Dask collection, `.npy` or Parquet paths, or a function that returns chunks.
        y : ignored
        sample_weight : N weights, or the name of their column
            Integer weights equal repeated rows.
        columns : names of the columns to fit, if not all
        init_responsibilities : N x K memberships or N labels to start from
        callback : called with a snapshot of the model after each iteration of the final run
        """
        is_warm = checks.flag("warm_start", self.warm_start) and self._state is not None
        source = self._open(X, sample_weight, columns) if is_warm else open_source(X, sample_weight, columns)
        state, cause = self._fit(source, init_responsibilities, callback, self._fitted if is_warm else None)
        if cause:
            warn(f"The fit is degenerate: {cause}", DegenerateWarning)
        if state.bounds and not state.converged:
            warn(
                f"The fit did not converge in max_iter={self.max_iter} passes. Raise max_iter or tol.",
                ConvergenceWarning,
            )
        self._state = state  # last, since a warning may have been made an error
        return self

    def _problem(self, source: Source, provisional: bool = False) -> Problem:
        n_components = checks.integer("n_components", self.n_components, 1)
        shape = shape_for(
            checks.choice("covariance_type", self.covariance_type, COVARIANCE_TYPES), n_components, source.n_features
        )
        reg_covar = None if checks.is_auto(self.reg_covar) else checks.number("reg_covar", self.reg_covar)
        problem = Problem(source, shape, reg_covar, self._policy, checks.generator(self.random_state), provisional)
        if isinstance(source, InMemory) and source.rows.weights is None:
            problem.check_enough_rows(source.n_rows)
        return problem

    def _recipe(self, shape: Shape, assignment: Any, earlier: Fitted | None) -> Recipe:
        given = self._given(shape)
        if assignment is not None:
            given = Given(assignment=checks.assignment(assignment, shape.n_components))
        elif earlier is not None:
            if (old := earlier.parameters.shape) != shape:
                raise ValueError(
                    f"warm_start continues a fit with {old.n_components} {type_name(old)} components, "
                    "so n_components and covariance_type cannot change."
                )
            given = Given(earlier.parameters, earlier.bounds[-1] if earlier.bounds else -np.inf)
        init_params = checks.choice("init_params", self.init_params, ("auto", *INIT_PARAMS))
        n_init = None if checks.is_auto(self.n_init) else checks.integer("n_init", self.n_init, 1)
        return Recipe(
            checks.integer("max_iter", self.max_iter, 0), n_init, None if init_params == "auto" else init_params, given
        )

    def _fit(
        self,
        source: Source,
        assignment: Any = None,
        callback: Callable[[Self], object] | None = None,
        earlier: Fitted | None = None,
        provisional: bool = False,
    ) -> tuple[Fitted, str]:
        """The new state, and why it is degenerate if it is."""
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be a function, not {type(callback).__name__}.")
        # Underflow is routine in a fit, whatever the user has asked NumPy to do about it.
        with np.errstate(all="ignore"), progress(source, self.verbose, self.verbose_interval) as on_pass:
            problem = self._problem(source, provisional)
            with heeding_interrupts(problem.shape):
                recipe = self._recipe(problem.shape, assignment, earlier)
                require_memory_to_fit(problem, recipe)
                steps = self._steps(problem)
                report = None if callback is None else lambda outcome: callback(self._with(self._kept(outcome, steps)))
                outcome = self._fit_class(steps, recipe).run(on_pass, report)
            if not np.isfinite(outcome.parameters.table).all():
                raise ValueError("The fit overflowed: X or sample_weight holds values too large to square and add.")
            return self._kept(outcome, steps), outcome.cause

    def fit_predict(self, X: Any, y: Any = None, **fit_arguments: Any) -> np.ndarray:
        """Fit as `fit` does, and return each row's component, shape (N,)."""
        return self.fit(X, y, **fit_arguments).predict(X)

    @property
    def _policy(self) -> Policy:
        return Policy(
            None if self.n_threads is None else checks.integer("n_threads", self.n_threads, 1), self._takes_gaps
        )

    def _open(self, X: Any, sample_weight: Any = None, columns: Sequence[Any] | None = None) -> Source:
        """A source with the fitted columns."""
        names, d = self._fitted.names, self._fitted.parameters.shape.n_features
        source = open_source(X, sample_weight, columns, names)
        if source.n_features != d:
            hint = (
                " Reshape your data: a 1-D array is one column, and one row is X[None]."
                if source.n_features == 1
                else ""
            )
            raise ValueError(
                f"X has {source.n_features} features, but {type(self).__name__} is expecting {d} features "
                f"as input.{hint}"
            )
        if names and columns is not None and source.names != names:
            raise ValueError(f"The model was fitted to the columns {list(names)}, not {list(source.names or ())}.")
        return source

    def _indices(self, columns: Sequence[Any]) -> list[int]:
        names, d, indices = self._fitted.names or (), self.n_features_in_, []
        for column in columns:
            if isinstance(column, str) and column in names:
                indices.append(names.index(column))
            elif isinstance(column, Integral) and not isinstance(column, bool) and -d <= int(column) < d:
                indices.append(int(column) % d)
            else:
                raise ValueError(f"The model has no column {column!r}. It has {list(names) or d} columns.")
        if not indices or len(set(indices)) < len(indices):
            raise ValueError(f"Give at least one column, each once, not {list(columns)}.")
        return indices

    def _per_row(self, X: Any, task: Task, out: Any) -> Any:
        return self._open(X).map(PerRow(self._fitted.parameters, task, self._policy), out)

    def predict(self, X: Any, *, out: Any = None) -> np.ndarray:
        """Each row's most probable component, shape (N,). `out` is an array or a `.npy` path to fill."""
        return self._per_row(X, Task.LABELS, out)

    def predict_proba(self, X: Any, *, out: Any = None) -> np.ndarray:
        """Each component's probability for each row, shape (N, K). `out` is as for `predict`."""
        return self._per_row(X, Task.PROBABILITIES, out)

    def score_samples(self, X: Any, *, out: Any = None) -> np.ndarray:
        """Each row's log density, shape (N,), or NaN where nothing is observed. `out` is as for `predict`."""
        return self._per_row(X, Task.SCORES, out)

    def component_log_densities(self, X: Any, *, out: Any = None) -> np.ndarray:
        """Each row's log density under each component, without the weights, shape (N, K).

        It is zero where nothing is observed. `out` is as for `predict`.
        """
        model = self._fitted.parameters.copy()
        model.weights[:] = 1.0
        return self._open(X).map(PerRow(model, Task.COMPONENT_SCORES, self._policy), out)

    def _totals(self, source: Source, task: Task = Task.SCORE) -> tuple[float, float]:
        """The rows' total log-likelihood and total weight."""
        total, weight = EStep(source, self._policy).totals(self._fitted.parameters, task)[:, 0]
        if not weight:
            raise ValueError("X has nothing to score: every sample_weight is zero, or every value is missing.")
        return float(total), float(weight)

    def score(self, X: Any, y: Any = None, *, sample_weight: Any = None) -> float:
        """The rows' mean log-likelihood."""
        total, weight = self._totals(self._open(X, sample_weight))
        return total / weight

    def sample(self, n_samples: int = 1, *, random_state: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """Random rows, shape (n_samples, D), and their components. The model's `random_state` is the default."""
        model, n_rows = self._fitted.parameters, checks.integer("n_samples", n_samples, 1)
        require_memory(8.0 * n_rows * (model.shape.n_features + 1), "The sample", "Draw it in parts.")
        generator = checks.generator(self.random_state if random_state is None else random_state)
        return draw_rows(model, self.weights_, n_rows, generator, self._policy.n_threads)

    def summary(self) -> Summary:
        """A readable table of the components, with the criteria and convergence of the fit."""
        return summarise(type(self).__name__, self._fitted, self.weights_)

    @property
    def _saved_as(self) -> type["Mixture"]:
        """The class of ours that this is, or that it extends."""
        return next(cls for cls in reversed(type(self).__mro__) if Mixture in cls.__bases__)

    def _own_settings(self) -> dict[str, Any]:
        """Without those that a subclass adds."""
        return {name: getattr(self, name) for name in self._saved_as._defaults()}

    def to_sklearn(self) -> Any:
        """An equal scikit-learn model, for code that tests `isinstance`. Settings of "auto" become its defaults."""
        return conversion.to_sklearn(self, self._saved_as.__name__, self._own_settings(), self._fitted)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, atomically. `fastem.load` reads it."""
        storage.write(path, storage.document(self._saved_as.__name__, self._own_settings(), self._fitted))

    def __copy__(self) -> Self:
        return self._with(self._state)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A state never changes, so copies share it. Unlike a pickle, a copy keeps a young stream's rows."""
        copied = memo[id(self)] = self._with(self._state)
        settings = {name: value for name, value in vars(self).items() if name != "_state"}
        vars(copied).update(copy.deepcopy(settings, memo))
        return copied

    def __getstate__(self) -> dict[str, Any]:
        """Pickles hold the versioned document too, so they outlive changes to the classes inside."""
        state = dict(vars(self))
        if self._state is not None:
            state["_state"] = storage.VERSION, storage.fitted_fields(self._fitted)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if state.get("_state") is not None:
            storage.check_version(state["_state"][0])
            self._state = storage.fitted_from(*state["_state"])
