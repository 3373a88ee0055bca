"""How unusual rows and their values are."""

import numpy as np

from ..core.arguments import Data, Out
from ..inference.conditional import Surprises
from ..inference.tails import TailChances
from .mixture import Mixture
from .using import backend_of, cpu_of


class WithSurprise(Mixture):
    """The methods that judge rows against a fitted model."""

    def tail_probability(self, X: Data, *, out: Out = None) -> np.ndarray:
        """The chance that the model draws a row less dense than each of these, over the columns that it has.

        It is uniform on the model's own draws, whatever their gaps. So one threshold serves all rows.

        Parameters
        ----------
        X : array-like of shape (N, D), or any other source
            Rows with the fitted columns. `fit` lists the sources.
        out : array, or path of a .npy file, optional
            Where to write the result, a chunk at a time.

        Returns
        -------
        ndarray of shape (N,)
            NaN where a row has no value. For a Dask collection, a lazy one with those values.

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> model = GaussianMixture.from_params([1], [[0, 0]], [[[1, 0.8], [0.8, 1]]], columns=["x", "y"])
        >>> model.tail_probability([[1, -1], [1.96, None]]).round(3)
        array([0.007, 0.05 ])
        """
        source = self._open(X)
        return source.map(TailChances(self._fitted.parameters, backend_of(self, source)), out)

    def explain(self, X: Data, *, out: Out = None) -> np.ndarray:
        """Each value's surprise given the rest of its row, as a z-score that is positive if the value is too high.

        It is the standard normal value with the same rank, so it is standard normal on the model's own draws.

        Parameters
        ----------
        X : array-like of shape (N, D), or any other source
            Rows with the fitted columns. `fit` lists the sources.
        out : array, or path of a .npy file, optional
            Where to write the result, a chunk at a time.

        Returns
        -------
        ndarray of shape (N, D)
            NaN where a value is missing. For a Dask collection, a lazy one with those values.

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> model = GaussianMixture.from_params([1], [[0, 0]], [[[1, 0.8], [0.8, 1]]], columns=["x", "y"])
        >>> model.explain([[0, 3]]).round(2)
        array([[-4.,  5.]])
        """
        source = self._open(X)
        found = source.map(Surprises(self._fitted.parameters, cpu_of(self)), out)
        return found.rename(columns=dict(enumerate(source.names or ()))) if hasattr(found, "columns") else found
