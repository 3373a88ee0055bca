"""The information criteria of a fitted mixture."""

from ..core.arguments import Data, Weights
from ..core.rows import WEIGHT
from ..core.tasks import Task
from ..fitting.problem import weight_scale
from ..model.criteria import criterion
from .mixture import Mixture


class WithCriteria(Mixture):
    """The methods that compare models."""

    def _criterion(self, name: str, X: Data, sample_weight: Weights) -> float:
        source = self._open(X, {WEIGHT: sample_weight})
        total, weight = self._totals(source, Task.HARD_SCORE if name == "icl" else Task.SCORE)
        scale = weight_scale(source)
        return float(criterion(name, self._fitted.n_parameters, scale * total, scale * weight))

    def aic(self, X: Data, *, sample_weight: Weights = None) -> float:
        """Akaike's information criterion.

        Parameters
        ----------
        X : array-like of shape (N, D), or any other source
            Rows with the fitted columns. `fit` lists the sources.
        sample_weight : array-like of shape (N,), or a column's name, optional
            Integer weights equal repeated rows.

        Returns
        -------
        float
            Lower is better.

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> model = GaussianMixture.from_params([0.5, 0.5], [0, 10], [1, 1], "diag")
        >>> round(model.aic([0, 10]), 1)
        16.4
        """
        return self._criterion("aic", X, sample_weight)

    def bic(self, X: Data, *, sample_weight: Weights = None) -> float:
        """Schwarz's Bayesian information criterion.

        Parameters
        ----------
        X : array-like of shape (N, D), or any other source
            Rows with the fitted columns. `fit` lists the sources.
        sample_weight : array-like of shape (N,), or a column's name, optional
            Integer weights equal repeated rows.

        Returns
        -------
        float
            Lower is better.

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> model = GaussianMixture.from_params([0.5, 0.5], [0, 10], [1, 1], "diag")
        >>> round(model.bic([0, 10]), 1)
        9.9
        """
        return self._criterion("bic", X, sample_weight)

    def icl(self, X: Data, *, sample_weight: Weights = None) -> float:
        """Biernacki's integrated completed likelihood: BIC with each row scored by its own component alone.

        Parameters
        ----------
        X : array-like of shape (N, D), or any other source
            Rows with the fitted columns. `fit` lists the sources.
        sample_weight : array-like of shape (N,), or a column's name, optional
            Integer weights equal repeated rows.

        Returns
        -------
        float
            Lower is better.

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> model = GaussianMixture.from_params([0.5, 0.5], [0, 10], [1, 1], "diag")
        >>> round(model.icl([0, 10]), 1)
        9.9
        """
        return self._criterion("icl", X, sample_weight)
