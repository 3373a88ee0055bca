"""What a fitted mixture says about some columns, alone or given the others."""

import zlib
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from ..backends.backend import PerRow
from ..core.arguments import Data, Out
from ..core.tasks import Task
from ..fitting.fitted import Fitted
from ..model import conditioning
from ..model.parameters import Parameters
from ..sources.columns import column_indices
from . import checks
from .mixture import Mixture
from .moments import digest_of
from .using import backend_of


class WithConditioning(Mixture):
    """The methods that fill gaps, and that make models of fewer columns."""

    @abstractmethod
    def _of_known(self, state: Fitted) -> Self:
        """A model with this state, and with settings that fit it."""

    def impute(self, X: Data, *, out: Out = None) -> Any:
        """Replace each missing value of the fitted columns by its conditional mean.

        Parameters
        ----------
        X : array-like of shape (N, D), or any other source
            Rows with the fitted columns. `fit` lists the sources.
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
        if out is not None:
            return self._per_row(X, Task.IMPUTED, out)
        return self._open(X).completed(PerRow(self._fitted.parameters, Task.IMPUTED, backend_of(self)))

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
