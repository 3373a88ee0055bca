"""What any fitted mixture can do with rows: label them, score them, and draw new ones."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ..backends.backend import Backend, PerRow
from ..backends.cpu.backend import CpuBackend
from ..core.arguments import Data, Out, Seed, Weights
from ..core.rows import WEIGHT
from ..core.tasks import Task
from ..fitting.estep import EStep
from ..model.drawing import draw_rows
from ..runtime.machine import require_memory
from ..sources.opening import open_for_model
from ..sources.source import Source
from . import checks
from .attributes import FittedAttributes
from .protocol import UNCHANGED, Estimator
from .summary import Summary, summarise


class UsableMixture(Estimator, FittedAttributes):
    """The methods that read a fitted model."""

    random_state: Seed
    n_threads: int | None
    device: str | None
    _takes_gaps: bool

    def _open(self, X: Data, extras: dict[str, Any] | None = None, columns: Sequence[Any] | None = None) -> Source:
        """A source with the fitted columns."""
        state = self._fitted
        return open_for_model(X, type(self).__name__, state.parameters.shape.n_features, state.names, extras, columns)

    def _per_row(self, X: Data, task: Task, out: Out) -> Any:
        source = self._open(X)
        return source.map(PerRow(self._fitted.parameters, task, backend_of(self, source)), out)

    def predict(self, X: Data, *, out: Out = None) -> np.ndarray:
        """Each row's most probable component, or -1 for noise.

        Parameters
        ----------
        X : array-like of shape (N, D), or any other source
            Rows with the fitted columns. `fit` lists the sources.
        out : array, or path of a .npy file, optional
            Where to write the result, a chunk at a time.

        Returns
        -------
        ndarray of shape (N,)
            For a Dask collection, a lazy one with those values.

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> model = GaussianMixture.from_params([0.5, 0.5], [0, 10], [1, 1], "diag")
        >>> model.predict([-1, 9])
        array([0, 1])
        """
        return self._per_row(X, Task.LABELS, out)

    def predict_proba(self, X: Data, *, out: Out = None) -> np.ndarray:
        """Each component's probability for each row. Noise has one more column, the last.

        Parameters
        ----------
        X : array-like of shape (N, D), or any other source
            Rows with the fitted columns. `fit` lists the sources.
        out : array, or path of a .npy file, optional
            Where to write the result, a chunk at a time.

        Returns
        -------
        ndarray of shape (N, K)
            For a Dask collection, a lazy one with those values.

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> model = GaussianMixture.from_params([0.5, 0.5], [0, 10], [1, 1], "diag")
        >>> model.predict_proba([5]).round(2)
        array([[0.5, 0.5]])
        """
        return self._per_row(X, Task.PROBABILITIES, out)

    def score_samples(self, X: Data, *, out: Out = None) -> np.ndarray:
        """Each row's log density over the columns that it has, or NaN where it has none.

        Parameters
        ----------
        X : array-like of shape (N, D), or any other source
            Rows with the fitted columns. `fit` lists the sources.
        out : array, or path of a .npy file, optional
            Where to write the result, a chunk at a time.

        Returns
        -------
        ndarray of shape (N,)
            For a Dask collection, a lazy one with those values.

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> model = GaussianMixture.from_params([0.5, 0.5], [0, 10], [1, 1], "diag")
        >>> model.score_samples([0, 5]).round(2)
        array([ -1.61, -13.42])
        """
        return self._per_row(X, Task.SCORES, out)

    def component_log_densities(self, X: Data, *, out: Out = None) -> np.ndarray:
        """Each row's log density under each component, without the weights. It is zero where nothing is observed.

        Noise has one more column, the last.

        Parameters
        ----------
        X : array-like of shape (N, D), or any other source
            Rows with the fitted columns. `fit` lists the sources.
        out : array, or path of a .npy file, optional
            Where to write the result, a chunk at a time.

        Returns
        -------
        ndarray of shape (N, K)
            For a Dask collection, a lazy one with those values.

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> model = GaussianMixture.from_params([0.5, 0.5], [0, 10], [1, 1], "diag")
        >>> model.component_log_densities([0]).round(2)
        array([[ -0.92, -50.92]])
        """
        parameters, source = self._fitted.parameters.copy(), self._open(X)
        parameters.all_weights[:] = 1.0
        return source.map(PerRow(parameters, Task.COMPONENT_SCORES, backend_of(self, source)), out)

    def _totals(self, source: Source, task: Task = Task.SCORE) -> tuple[float, float]:
        """The rows' total log-likelihood and total weight."""
        total, weight = EStep(source, backend_of(self, source)).totals(self._fitted.parameters, task)[:, 0]
        if not weight:
            raise ValueError("X has nothing to score: every sample_weight is zero, or every value is missing.")
        return float(total), float(weight)

    def score(self, X: Data, y: object = None, *, sample_weight: Weights = None) -> float:
        """The rows' mean log-likelihood.

        Parameters
        ----------
        X : array-like of shape (N, D), or any other source
            Rows with the fitted columns. `fit` lists the sources.
        y : ignored
        sample_weight : array-like of shape (N,), or a column's name, optional
            Integer weights equal repeated rows.

        Returns
        -------
        float

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> model = GaussianMixture.from_params([0.5, 0.5], [0, 10], [1, 1], "diag")
        >>> round(model.score([0, 10]), 2)
        -1.61
        """
        total, weight = self._totals(self._open(X, {WEIGHT: sample_weight}))
        return total / weight

    def set_score_request(self, *, sample_weight: bool | str | None = UNCHANGED) -> Self:
        """Ask scikit-learn's metadata routing to pass `sample_weight` to `score`.

        Parameters
        ----------
        sample_weight : bool, str or None, default unchanged
            Whether to pass it, or the name that it has in the meta-estimator. None makes passing it an error.

        Returns
        -------
        self

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> GaussianMixture().set_score_request(sample_weight=True).get_metadata_routing().score.requests
        {'sample_weight': True}
        """
        return self._request("score", sample_weight=sample_weight)

    def sample(self, n_samples: int = 1, *, random_state: Seed = None) -> tuple[np.ndarray, np.ndarray]:
        """Draw random rows, in random order.

        Parameters
        ----------
        n_samples : int, default=1
            How many.
        random_state : int, Generator or RandomState, optional
            By default, the model's own.

        Returns
        -------
        X : ndarray of shape (n_samples, D)
        labels : ndarray of shape (n_samples,)
            The component that each row came from, or -1 for noise.

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> model = GaussianMixture.from_params([0.5, 0.5], [0, 10], [1, 1], "diag")
        >>> X, labels = model.sample(100, random_state=0)
        >>> X.shape
        (100, 1)
        """
        parameters, n_rows = self._fitted.parameters, checks.integer("n_samples", n_samples, 1)
        require_memory(8.0 * n_rows * (parameters.shape.n_features + 1), "The sample", "Draw it in parts.")
        generator = checks.generator(self.random_state if random_state is None else random_state)
        return draw_rows(parameters, self.weights_, n_rows, generator, cpu_of(self).n_threads)

    def summary(self) -> Summary:
        """A readable table of the components, with the criteria and convergence of the fit.

        Of more than 20 components it shows the 10 heaviest, and of many columns the first 24.

        Returns
        -------
        str
            A notebook shows it as a table.

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> model = GaussianMixture.from_params([0.5, 0.5], [0, 10], [1, 1], "diag")
        >>> print(model.summary())
        GaussianMixture: 2 diag components, 1 columns, 5 free parameters
        ...
        """
        return summarise(type(self).__name__, self._fitted, self.weights_)


def backend_of(model: UsableMixture, source: Source) -> Backend:
    """The machine that the model's settings ask for, or else the one that the rows lie on."""
    device = source.device if model.device is None else checks.device(model.device)
    if device is None or device == "cpu":
        return cpu_of(model)
    from ..backends.gpu.backend import GpuBackend
    from ..backends.gpu.card import card_for_kernels

    if device == "cuda" and source.device is not None:
        device = source.device
    return GpuBackend(card_for_kernels(device), cpu_of(model))


def cpu_of(model: UsableMixture) -> CpuBackend:
    n_threads = None if model.n_threads is None else checks.integer("n_threads", model.n_threads, 1)
    return CpuBackend(n_threads, model._takes_gaps)
