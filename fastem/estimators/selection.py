"""Choosing the number of components and the covariance type."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ..core.arguments import Data, Labels, Seed, Weights
from ..core.rows import LABEL, WEIGHT
from ..fitting.selection import Candidate, choose
from ..model.covariance import CLASSIC_TYPES
from ..model.criteria import CRITERIA
from ..plot.curves import criteria
from ..sources.opening import open_source
from . import checks
from .attributes import with_state
from .gaussian import GaussianMixture
from .likelihood import LikelihoodMixture, checked_estimator
from .mixture import choices_of, warn_about
from .progress import progress


@dataclass(frozen=True)
class Selection:
    """The result of `select`.

    Attributes
    ----------
    best_ : GaussianMixture or StudentMixture
        The candidate with the lowest `adjusted` criterion.
    table_ : list of dict
        A row for each candidate, as `pandas.DataFrame` takes them: `covariance_type`, `n_components`, `n_parameters`,
        `log_likelihood`, `bic`, `aic`, `icl`, `adjusted`, `converged` and `collapsed`.
    criterion : str
        The one that was adjusted.
    models_ : list
        The model of each row of `table_`.

    Examples
    --------
    >>> import fastem
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 1)) + np.repeat([[0], [10]], 200, axis=0)
    >>> result = fastem.select(X, [1, 2], "full")
    >>> [row["n_parameters"] for row in result.table_]
    [2, 5]
    """

    best_: Any
    table_: list[dict[str, Any]]
    criterion: str
    models_: list[Any]

    def plot(self, ax: Any = None) -> Any:
        """Draw the adjusted criterion against the number of components.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import fastem
        >>> import numpy as np
        >>> X = np.random.default_rng(0).normal(size=(400, 1)) + np.repeat([[0], [10]], 200, axis=0)
        >>> fastem.select(X, [1, 2], "full").plot().get_xlabel()
        'components'
        """
        return criteria(self.table_, self.criterion, self.best_, ax)

    def __repr__(self) -> str:
        return f"Selection(best_={self.best_!r}, criterion={self.criterion!r}, {len(self.table_)} candidates)"


def select(
    X: Data,
    n_components: Iterable[int] | int = range(1, 10),
    covariance_type: Iterable[str] | str | None = None,
    criterion: str = "bic",
    random_state: Seed = None,
    *,
    sample_weight: Weights = None,
    columns: Sequence[Any] | None = None,
    labels: Labels = None,
    estimator: type[LikelihoodMixture] = GaussianMixture,
    **settings: Any,
) -> Selection:
    """Fit each number of components with each covariance type, and pick the best.

    Parameters
    ----------
    X : array-like of shape (N, D), or any other source
        As for `GaussianMixture.fit`.
    n_components : int or iterable of int, default=range(1, 10)
        Numbers above that of the rows are left out.
    covariance_type : str or iterable of str, optional
        By default "full", "tied", "diag" and "spherical". "all" tries mclust's 14.
    criterion : {"bic", "aic", "icl"}, default="bic"
        It is adjusted for what a fit gains by flat covariances or too few rows.
    random_state : int, Generator or RandomState, optional
        A seed fixes the result.
    sample_weight : array-like of shape (N,), or a column's name, optional
        Integer weights equal repeated rows.
    columns : sequence of names, optional
        The columns of a table to fit. By default, all but the weights and the labels.
    labels : array-like of shape (N,), or a column's name, optional
        As for `GaussianMixture.fit`. Numbers of components that are too few for them are left out.
    estimator : class, default=GaussianMixture
        Or `StudentMixture`.
    **settings
        Any other settings of the estimator, for every candidate.

    Returns
    -------
    Selection

    Examples
    --------
    >>> import fastem
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 1)) + np.repeat([[0], [10]], 200, axis=0)
    >>> fastem.select(X, range(1, 5), random_state=0).best_.n_components
    2
    """
    checks.choice("criterion", criterion, CRITERIA)
    counts = checks.component_counts(n_components)
    kinds = checks.covariance_types("covariance_type", CLASSIC_TYPES if covariance_type is None else covariance_type)
    if not counts or not kinds:
        raise ValueError("n_components and covariance_type must each hold at least one choice.")

    source = open_source(X, {WEIGHT: sample_weight, LABEL: labels}, columns)
    blanks = [
        checked_estimator(estimator)(count, covariance_type=kind, random_state=random_state, **settings)
        for kind in kinds
        for count in counts
    ]
    by_options = choices_of(blanks, source, labels)
    with progress(source, blanks[0].verbose, blanks[0].verbose_interval) as on_pass:
        best, candidates = choose(source, list(by_options), criterion, on_pass)
        table = list(map(_row_of, candidates))
    warn_about(best.results[0], "The chosen fit", best.options.max_iter)
    models = [with_state(by_options[each.options], each.results[0].state) for each in candidates]
    return Selection(models[candidates.index(best)], table, criterion, models)


def _row_of(candidate: Candidate) -> dict[str, Any]:
    shape, results = candidate.options.shape, candidate.results
    return {
        "covariance_type": shape.covariance.name,
        "n_components": shape.n_components,
        "n_parameters": candidate.options.n_parameters,
        "log_likelihood": candidate.log_likelihood.item(),
        **{name: candidate.value_of(name).item() for name in CRITERIA},
        "adjusted": candidate.adjusted.item(),
        "converged": results.converged.item(),
        "collapsed": bool(results.degenerate.any()),
    }
