"""Fitting one mixture to each of many groups."""

from collections.abc import Iterable, Sequence
from typing import Any

from ..core.arguments import Data, Keys, Labels, Weights
from ..core.rows import LABEL, WEIGHT
from ..errors import ConvergenceWarning, DegenerateWarning, warn
from ..fitting.groups import GroupFits, fit_each
from ..sources.grouped import GroupedRows
from ..sources.opening import open_source
from . import checks
from .gaussian import GaussianMixture
from .grouped import GroupedMixtures, keyed
from .likelihood import LikelihoodMixture, checked_estimator
from .mixture import choices_of


def fit_groups(
    X: Data,
    groups: Keys,
    n_components: Iterable[int] | int,
    *,
    sample_weight: Weights = None,
    columns: Sequence[Any] | None = None,
    labels: Labels = None,
    estimator: type[LikelihoodMixture] = GaussianMixture,
    **settings: Any,
) -> GroupedMixtures:
    """Fit one mixture to each group of rows, far faster than a loop would.

    Each group gets the fit that `GaussianMixture` or `select` would give it alone. A group that cannot be fitted is
    marked in the result's table, and spoils no other.

    Parameters
    ----------
    X : array-like of shape (N, D), or any other source
        As for `GaussianMixture.fit`. It is read into memory.
    groups : array-like of shape (N,), or a column's name
        Each row's key, in any order. Rows whose key is missing form the group `None`.
    n_components : int or iterable of int
        With several numbers, each group takes its best by BIC, adjusted as in `select`.
    sample_weight : array-like of shape (N,), or a column's name, optional
        Integer weights equal repeated rows.
    columns : sequence of names, optional
        The columns of a table to fit. By default, all but the keys, the weights and the labels.
    labels : array-like of shape (N,), or a column's name, optional
        As for `GaussianMixture.fit`. Numbers of components that are too few for them are left out.
    estimator : class, default=GaussianMixture
        Or `StudentMixture`.
    **settings
        Any other settings of the estimator, for every group.

    Returns
    -------
    GroupedMixtures

    Warns
    -----
    DegenerateWarning
        Once, if any group could not be fitted or has a degenerate component.
    ConvergenceWarning
        Once, if the only trouble is that `max_iter` passes were too few for some.

    Examples
    --------
    >>> import fastem
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=400) + np.repeat([0, 10, 50, 60], 100)
    >>> wells = np.repeat(["A1", "B7"], 200)
    >>> [row["n_components"] for row in fastem.fit_groups(X, wells, range(1, 5), random_state=0).table_]
    [2, 2]
    """
    if not (counts := checks.component_counts(n_components)):
        raise ValueError("n_components must hold at least one choice.")
    blanks = [checked_estimator(estimator)(count, **settings) for count in counts]
    source = open_source(X, keyed(groups) | {WEIGHT: sample_weight, LABEL: labels}, columns)
    choices = list(choices_of(blanks, source, labels))
    rows = GroupedRows(source, drops_empty_rows=True)
    fits = fit_each(rows, choices)
    _warn_once(rows.keys, fits)
    return GroupedMixtures(blanks[0], rows.keys, rows.sizes, fits)


def _warn_once(keys: list[Any], fits: GroupFits) -> None:
    collapses = {
        int(groups[place]): cause for groups, results, _ in fits.parts for place, cause in results.causes.items()
    }
    n_unfinished = sum(int((~results.converged & (results.n_passes > 0)).sum()) for _, results, _ in fits.parts)
    counts = {
        "could not be fitted": len(fits.failures),
        "had a degenerate fit": len(collapses),
        "did not converge": n_unfinished,
    }
    if not (troubles := [f"{count:,} {trouble}" for trouble, count in counts.items() if count]):
        return
    message = f"Of {len(keys):,} groups, {', '.join(troubles)}. `table_` marks them."
    if causes := fits.failures or collapses:
        warn(f"{message} In group {keys[min(causes)]!r}: {causes[min(causes)]}", DegenerateWarning)
    else:
        warn(f"{message} Raise max_iter or tol.", ConvergenceWarning)
