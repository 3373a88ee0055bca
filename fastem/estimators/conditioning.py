"""What a fitted mixture says about some columns, alone or given the others."""

import zlib
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..backends.backend import PerRow
from ..core.arguments import Data, Out, Seed
from ..core.rows import RowFunction, Rows
from ..core.tasks import Task
from ..fitting.fitted import Fitted
from ..inference.conditional import Distribution, Picked, Quantiles, Regression
from ..inference.imputation import Imputation
from ..model import conditioning
from ..model.parameters import Parameters
from ..sources.columns import column_indices
from ..sources.opening import open_source
from . import checks
from .mixture import Mixture
from .moments import digest_of
from .using import cpu_of


class WithConditioning(Mixture):
    """The methods that predict some columns from others, and that make models of fewer columns."""

    @abstractmethod
    def _of_known(self, state: Fitted) -> Self:
        """A model with this state, and with settings that fit it."""

    def impute(self, X: Data, *, random_state: Seed = None, out: Out = None) -> Any:
        """Replace each missing value of the fitted columns by its conditional mean, or by a random draw.

        Parameters
        ----------
        X : array-like of shape (N, D), or any other source
            Rows with the fitted columns. `fit` lists the sources.
        random_state : int, Generator or RandomState, optional
            With one, each row's gaps are drawn together from their conditional distribution, for multiple imputation.
        out : array, or path of a .npy file, optional
            Where to write the result, a chunk at a time.

        Returns
        -------
        ndarray of shape (N, D), or a table like `X`
            Without `out`, a data frame or series comes back as one, with its index and all its columns.

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> model = GaussianMixture.from_params([1], [[0, 0]], [[[1, 0.5], [0.5, 1]]], columns=["x", "y"])
        >>> model.impute([[2, None]]).round(2)
        array([[2., 1.]])
        """
        model, backend, source = self._fitted.parameters, cpu_of(self), self._open(X)
        filling: RowFunction = PerRow(model, Task.IMPUTED, backend)
        if random_state is not None:
            filling = Imputation(model, backend, (int(checks.generator(random_state).integers(2**63)),))
        return source.completed(filling) if out is None else source.map(filling, out)

    def regress(
        self,
        X: Data,
        target: Sequence[int | str] | int | str,
        *,
        return_std: bool = False,
        quantiles: ArrayLike | None = None,
        out: Out = None,
    ) -> Any:
        """Predict the target columns from each row's other observed columns.

        Parameters
        ----------
        X : array-like of shape (N, D), or any other source
            The targets' own values are ignored, and their columns may be left out.
        target : name or position, or a sequence of T of them
            With a sequence, each result has an axis for the targets after that for the rows.
        return_std : bool, default=False
            Also return the conditional standard deviations.
        quantiles : float, or sequence of Q floats, optional
            Return these conditional quantiles in place of the means, on a last axis if they are a sequence.
        out : array, or path of a .npy file, optional
            Where to write the result, a chunk at a time. It cannot go with `return_std`.

        Returns
        -------
        ndarray of shape (N,), (N, T), (N, Q) or (N, T, Q)
            The conditional means, or the quantiles. With `return_std`, a pair of them and the standard deviations.
            For a Dask collection they are lazy, and a frame's results have a column for each target and quantile.

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> model = GaussianMixture.from_params([1], [[0, 0]], [[[1, 0.8], [0.8, 1]]], columns=["x", "y"])
        >>> model.regress([[2.0]], "y", return_std=True)
        (array([1.6]), array([0.6]))
        >>> model.regress([[2.0]], "y", quantiles=[0.025, 0.975]).round(2)
        array([[0.42, 2.78]])
        """
        state, targets = self._fitted, self._indices(list(checks.one_or_more(target)))
        has_deviation, d = checks.flag("return_std", return_std), self.n_features_in_
        chances = (
            np.empty(0)
            if quantiles is None
            else checks.chances("quantiles", checks.finite_array("quantiles", quantiles))
        )
        if len(targets) == d:
            raise ValueError("regress needs a column that is no target. For the targets alone, use `marginal`.")
        if has_deviation and out is not None:
            raise ValueError("out takes one result, but return_std gives two. Ask for quantiles instead.")
        if quantiles is not None and (chances.ndim > 1 or not chances.size):
            raise ValueError(f"quantiles must be a number or a list of numbers, but has shape {chances.shape}.")
        source = open_source(
            X, fitted=state.names and tuple(name for j, name in enumerate(state.names) if j not in targets)
        )
        if source.n_features not in (d, d - len(targets)):
            raise ValueError(f"X has {source.n_features} features, but must have all {d}, or all but the targets.")
        function = Regression(state.parameters, cpu_of(self), tuple(targets), has_deviation, tuple(chances.tolist()))
        places = np.arange(function.row_shape[0]).reshape(len(targets), -1)
        places = places[0] if isinstance(target, str | Integral) else places
        wanted = places[..., 0] if quantiles is None else places[..., 1 + has_deviation :]
        wanted = wanted[..., 0] if quantiles is not None and not np.ndim(quantiles) else wanted
        if out is not None:
            return source.map(Picked(function, wanted), out)
        table, endings = source.map(function), ["", *["_std"] * has_deviation, *(f"_{each}" for each in chances)]
        labels = [f"{state.names[j] if state.names else j}{ending}" for j in targets for ending in endings]
        found = _picked(table, wanted, labels)
        return (found, _picked(table, places[..., 1], labels)) if has_deviation else found

    def cdf(self, X: Data | float, *, out: Out = None) -> Any:
        """For a model with one column: the chance of a value at or under each of these.

        Parameters
        ----------
        X : float, array-like of shape (N,), or any other source
            The values.
        out : array, or path of a .npy file, optional
            Where to write the result, a chunk at a time.

        Returns
        -------
        float, or ndarray of shape (N,)

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> GaussianMixture.from_params([0.5, 0.5], [0, 10], [1, 1], "diag").cdf([0, 5]).round(2)
        array([0.25, 0.5 ])
        """
        function = Distribution(self._of_one_column("cdf"), cpu_of(self))
        if isinstance(X, Real) or (isinstance(X, np.ndarray) and not X.ndim):
            return float(self._open(np.reshape(X, 1)).map(function)[0])
        return self._open(X).map(function, out)

    def ppf(self, q: ArrayLike) -> Any:
        """For a model with one column: its quantiles, which are the inverse of `cdf`.

        Parameters
        ----------
        q : float or array-like
            Chances, from 0 to 1.

        Returns
        -------
        float, or ndarray shaped like `q`

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> round(GaussianMixture.from_params([0.5, 0.5], [0, 10], [1, 1], "diag").ppf(0.75), 2)
        10.0
        """
        function, chances = Quantiles(self._of_one_column("ppf"), cpu_of(self)), checks.chances("q", q)
        points = function(Rows(chances.reshape(-1, 1))).reshape(chances.shape)
        return points if points.ndim else float(points)

    def _of_one_column(self, method: str) -> Parameters:
        if self.n_features_in_ > 1:
            raise ValueError(
                f"{method} is for one column, but the model has {self.n_features_in_}. Use `marginal` first."
            )
        return self._fitted.parameters

    def marginal(self, columns: Sequence[int | str] | int | str) -> Self:
        """The model of some columns.

        Parameters
        ----------
        columns : name or position, or a sequence of them
            The new model has them in this order.

        Returns
        -------
        A model of the same class

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> model = GaussianMixture.from_params([1], [[0, 0]], [[[1, 0.5], [0.5, 1]]], columns=["x", "y"])
        >>> model.marginal("y").covariances_
        array([[[1.]]])
        """
        indices = self._indices([columns] if isinstance(columns, str | Integral) else columns)  # type: ignore[arg-type]
        return self._derived(conditioning.marginal(self._fitted.parameters, indices), indices)

    def condition(self, values: Mapping[Any, float]) -> Self:
        """The model of the other columns, given the values of some.

        Parameters
        ----------
        values : mapping
            From each known column's name or position to its value.

        Returns
        -------
        A model of the same class

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> model = GaussianMixture.from_params([1], [[0, 0]], [[[1, 0.5], [0.5, 1]]], columns=["x", "y"])
        >>> model.condition({"x": 2}).means_.round(2)
        array([[1.]])
        """
        parameters, known = self._fitted.parameters, self._indices(list(values.keys()))
        others = [j for j in range(parameters.shape.n_features) if j not in known]
        if not others:
            raise ValueError("condition must leave at least one column free.")
        row = checks.finite_array("The condition", [values[key] for key in values.keys()], (len(known),))  # noqa: SIM118
        weights = self.marginal(known).predict_proba(row[None])
        return self._derived(conditioning.conditional(parameters, known, row, others, weights), others, row)

    def _indices(self, columns: Sequence[Any]) -> list[int]:
        return column_indices(columns, self._fitted.names or (), self.n_features_in_)

    def _derived(self, parameters: Parameters, columns: list[int], known: np.ndarray | None = None) -> Self:
        names = self._fitted.names
        state = Fitted.known(parameters, names and tuple(names[j] for j in columns))
        derived = self._of_known(replace(state, degenerate=self._fitted.degenerate))
        if isinstance(self.random_state, Integral):  # under one seed, all derived models would draw the same numbers
            origin = repr(
                (int(self.random_state), columns, digest_of(parameters), None if known is None else known.tolist())
            )
            derived.random_state = zlib.crc32(origin.encode())
        return derived


def _picked(table: Any, places: np.ndarray, labels: list[str]) -> Any:
    """Some columns of an array, on the axes that `places` has, or of a Dask frame, under their labels."""
    if hasattr(table, "columns") and not places.ndim:
        return table[int(places)].rename(labels[places])
    if hasattr(table, "columns"):
        return table[places.ravel().tolist()].rename(columns=dict(enumerate(labels)))
    if not hasattr(table, "dask"):
        return table[:, places]
    if places.ndim == 2:
        return np.stack([_picked(table, each, labels) for each in places], axis=1)
    return table[:, places.tolist()]
