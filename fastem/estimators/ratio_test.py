"""Whether more components are needed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.arguments import Data, Seed, Weights
from ..core.rows import WEIGHT
from ..fitting.selection import choose
from ..inference.null_draws import null_likelihoods
from ..inference.resampling import all_rows
from ..sources.opening import open_source
from . import checks
from .attributes import with_state
from .gaussian import GaussianMixture
from .likelihood import LikelihoodMixture, checked_estimator
from .mixture import fit_options, warn_about

# Most simulated sets have no clusters to find, which is when a search is dearest. All sets must get the same one.
_EFFORT = 0.01


@dataclass(frozen=True, repr=False)
class LikelihoodRatioTest:
    """The result of `likelihood_ratio_test`.

    Attributes
    ----------
    statistic : float
        Twice the gain in total log-likelihood.
    pvalue : float
        The share of sets, the observed one included, whose statistic is at least as large.
    null_distribution : ndarray of shape (n_resamples,)
        The statistics of the simulated sets.
    null_model, alternative_model : GaussianMixture or StudentMixture
        The two fits to the observed rows.

    Examples
    --------
    >>> import fastem
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=200)
    >>> fastem.likelihood_ratio_test(X, 1, 2, random_state=0).pvalue > 0.05
    True
    """

    statistic: float
    pvalue: float
    null_distribution: np.ndarray
    null_model: Any
    alternative_model: Any

    def __repr__(self) -> str:
        return f"LikelihoodRatioTest(statistic={self.statistic:.4g}, pvalue={self.pvalue:.4g})"


def likelihood_ratio_test(
    X: Data,
    n_null: int,
    n_alternative: int,
    n_resamples: int = 199,
    *,
    random_state: Seed = None,
    sample_weight: Weights = None,
    columns: Sequence[Any] | None = None,
    estimator: type[LikelihoodMixture] = GaussianMixture,
    **settings: Any,
) -> LikelihoodRatioTest:
    """Test a number of components against a greater one, by McLachlan's parametric bootstrap.

    The statistic has no chi-squared distribution. So sets of rows are drawn from the smaller fit, with the gaps and
    the rounding of the observed ones, and both models are fitted to each in the same way.

    Parameters
    ----------
    X : array-like of shape (N, D), or any other source
        As for `GaussianMixture.fit`. It is read into memory.
    n_null, n_alternative : int
        The two numbers of components.
    n_resamples : int, default=199
        The number of simulated sets. The least p-value is 1 / (n_resamples + 1).
    random_state : int, Generator or RandomState, optional
        A seed fixes the result.
    sample_weight : array-like of shape (N,), or a column's name, optional
        Integer weights equal repeated rows.
    columns : sequence of names, optional
        The columns of a table to fit. By default, all but the weights.
    estimator : class, default=GaussianMixture
        Or `StudentMixture`.
    **settings
        Any other settings of the estimator, for both models.

    Returns
    -------
    LikelihoodRatioTest

    Examples
    --------
    >>> import fastem
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=200) + np.repeat([0, 5], 100)
    >>> fastem.likelihood_ratio_test(X, 1, 2, random_state=0).pvalue
    0.005
    """
    n_resamples, generator = checks.integer("n_resamples", n_resamples, 1), checks.generator(random_state)
    counts = checks.integer("n_null", n_null, 1), checks.integer("n_alternative", n_alternative, n_null + 1)
    seed = int(generator.integers(2**31))
    blanks = [checked_estimator(estimator)(count, random_state=seed, **settings) for count in counts]
    source = open_source(X, {WEIGHT: sample_weight}, columns)
    choices, observed = (
        [replace(fit_options(blank, source), effort=_EFFORT) for blank in blanks],
        all_rows(source, True, "The test"),
    )
    (rows := observed.source).names = source.names
    null, alternative = (choose(rows, [options], "bic", None)[0] for options in choices)
    for title, candidate in ("The smaller fit", null), ("The larger fit", alternative):
        warn_about(candidate.results[0], title, candidate.options.max_iter)
    statistic = max(2 * (alternative.log_likelihood - null.log_likelihood).item(), 0.0)
    with np.errstate(all="ignore"):
        smaller, larger = null_likelihoods(observed, null.results.parameters, choices, n_resamples, generator)
    simulated = np.maximum(2 * (larger - smaller), 0.0)
    pvalue = (1 + int(np.count_nonzero(~(simulated < statistic)))) / (1 + n_resamples)  # a failed fit counts against
    models = (with_state(blank, each.results[0].state) for blank, each in zip(blanks, (null, alternative), strict=True))
    return LikelihoodRatioTest(statistic, pvalue, simulated, *models)
