"""The regularisation of the model that a fit returns, made to measure once its components are known.

A component with rows enough and no flat direction needs none, and stays the maximum-likelihood fit.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..core.tasks import Task
from ..model.moments import BatchMoments
from ..model.parameters import Parameters, Regulariser
from . import constants
from .runs import Runs
from .search.score import Assessment
from .search.trials import Trials
from .shrinkage import Shrinkage
from .steps.textbook import Steps

FEWEST_ROWS = 3  # that have a width of their own to speak of


@dataclass(frozen=True, eq=False)
class Tailoring:
    """Steps for one model of each group, and which of their covariances have no width of their own."""

    steps: Steps
    model: Parameters  # their M-step from the assessed moments
    is_flat: np.ndarray  # for each group, covariance and column
    is_thin: np.ndarray  # likewise: other columns determine it
    is_stray: np.ndarray  # for each group and component: it has next to no rows
    lasting: Regulariser  # the part that holds for any component, which later updates go on with


def borrowed_variances(moments: BatchMoments, rows: np.ndarray, is_flat: np.ndarray, most: np.ndarray) -> np.ndarray:
    """The least variances of the models' covariances, where their own `rows` show none.

    They borrow from the spread of the other components, up to `most`, in inverse proportion to the rows. So a stray
    row scores lower than ordinary ones, and a large point mass stays narrow.
    """
    shape, means, rows = moments.shape, moments.means, np.maximum(rows, 1.0)[..., None]
    lack = np.clip(FEWEST_ROWS - rows, 0.0, 1.0)
    votes = moments.weights[..., None] * ~is_flat * (1 - lack)
    total = votes.sum(axis=1, keepdims=True)
    centre = (votes * means).sum(axis=1, keepdims=True) / total
    squares = moments.variances + np.where(votes > 0, means - centre, 0.0) ** 2
    lent = (votes * squares).sum(axis=1, keepdims=True) / total
    lent = np.where(lent > 0, np.minimum(lent, most), most)
    # Components that are flat at one value share one width, or that column would favour the largest of them.
    backing = np.repeat(rows, shape.n_features, axis=2)
    for m, j in np.argwhere(is_flat.sum(axis=1) > 1).tolist():
        flat = np.flatnonzero(is_flat[m, :, j])
        is_same = (means[m, flat, j, None] - means[m, flat, j]) ** 2 <= constants.THINNEST**2 * lent[m, 0, j]
        backing[m, flat, j] = (is_same * rows[m, flat, 0]).sum(axis=1)
    variances = lent * (constants.BORROWED_WIDTH / backing + constants.THINNEST) ** 2 * np.where(is_flat, 1.0, lack)
    return np.broadcast_to(variances.mean(axis=2, keepdims=True), variances.shape) if shape.is_isotropic else variances


def _flat_columns(trials: Trials, assessment: Assessment) -> np.ndarray:
    problem, variances = trials.problem, assessment.variances
    is_flat, is_unresolved = variances <= 2 * problem.floors, variances < problem.resolution
    if not (is_unsure := (is_unresolved & ~is_flat).any(axis=(1, 2), keepdims=True)).any():
        return is_flat
    # A component as wide as the rounding takes a little of the next value's rows, even if none is its own.
    hard = problem.estep(problem.sample).moments(assessment.models, Task.HARD_MOMENTS)
    return np.where(is_unsure, is_unresolved & (assessment.as_isotropic(hard.variances) <= 2 * problem.floors), is_flat)


def _floors_for_scipy(assessment: Assessment, floors: np.ndarray) -> np.ndarray:
    """SciPy refuses a covariance whose thinnest direction is all but lost beside its widest."""
    is_thin, variances = assessment.is_thin.any(axis=2, keepdims=True), assessment.models.variances
    wanted = constants.THINNEST**2 * np.where(is_thin, variances, 0.0).max(axis=1)
    return np.maximum(floors, np.minimum(wanted, constants.THINNEST * np.where(is_thin, variances, np.inf).min(axis=1)))


def _rounding_limits(trials: Trials, assessment: Assessment, is_flat: np.ndarray) -> np.ndarray:
    """Under the search, no variance is less than the rounding's. Many rows can show that one really is.

    That limit falls unless the score falls with it, as it does when components then sort rows by their rare values.
    """
    problem, regulariser, is_all_flat = trials.problem, trials.problem.regulariser, is_flat.all(axis=1, keepdims=True)
    held = np.broadcast_to(regulariser.least, problem.resolution.shape)
    rows_each = trials.n_rows[:, None, None] / problem.shape.n_covariances
    share = np.where(is_all_flat, 0.0, np.minimum(1.0, 12 * constants.ROWS_OFF_THE_MODE / rows_each))
    relaxed = np.maximum(held * share, regulariser.floors[:, None])
    is_freed = (assessment.variances < held) & (relaxed < held) & ~is_all_flat
    if not (groups := np.flatnonzero(is_freed.any(axis=(1, 2)))).size:
        return relaxed
    steps = trials.steps.regularised(replace(regulariser, least=relaxed), trials.steps.m_step.shrinkage)
    before, after = Trials(trials.steps, problem.sample), Trials(steps, problem.sample)
    kept, freed = (Runs.new(assessment.models[groups], each.steps) for each in (before, after))
    before.run_em(kept, constants.LONG_RUN)
    after.run_em(freed, constants.LONG_RUN)
    rerun = Runs.new(
        trials.steps.m_step(freed.moments, freed.best), before.steps
    )  # back in the search's terms, to compare
    before.run_em(rerun, 1)
    loss = (before.scores(kept) - before.scores(rerun)) * before.n_rows[groups]
    worse = groups[~(loss < problem.shape.n_components)]
    relaxed[worse] = np.where(share > 0, held, relaxed)[worse]
    return relaxed


def untailored(trials: Trials, assessment: Assessment) -> Tailoring:
    """The models as they are."""
    is_stray = assessment.component_rows < (0.5 if trials.problem.shape.is_tied else FEWEST_ROWS - 0.5)
    is_flat = _flat_columns(trials, assessment)
    return Tailoring(trials.steps, assessment.models, is_flat, assessment.is_thin, is_stray, trials.problem.regulariser)


def tailor(trials: Trials, assessment: Assessment) -> Tailoring:
    """For one model of each group, that has been through `trials` on all rows."""
    problem, steps, shape = trials.problem, trials.steps, trials.problem.shape
    plain, general = untailored(trials, assessment), problem.regulariser
    is_flat, is_short = plain.is_flat, assessment.shortage.max(axis=1) > 0
    is_due = is_short | ((assessment.variances < general.least) | is_flat | plain.is_thin).any(axis=(1, 2))
    if problem.reg_covar or not is_due.any():
        return plain

    rounding = np.where(is_due[:, None, None], _rounding_limits(trials, assessment, is_flat), general.least)
    lasting = Regulariser(0.0, _floors_for_scipy(assessment, general.floors), rounding)
    borrowed = borrowed_variances(assessment.moments, assessment.rows, is_flat, problem.scales.spread**2)
    if not shape.is_isotropic:
        borrowed = np.where(problem.scales.is_constant, 0.0, borrowed)
    least, shrinkage = np.maximum(lasting.least, borrowed), None
    if problem.reg_covar is None:
        is_tuned = is_short.any() and shape.covariance.has_free_correlations
        strengths = np.where(is_short[:, None], assessment.best_strengths, np.nan) if is_tuned else None
        shrinkage = Shrinkage(assessment.component_rows / (assessment.moments.weights + 1e-300), strengths)
    least = np.where(steps.regulariser.least > general.least, np.maximum(least, steps.regulariser.least), least)
    tailored = steps.regularised(replace(lasting, least=least), shrinkage)
    model = tailored.m_step(assessment.moments, assessment.models)
    model.table[~is_due] = assessment.models.table[~is_due]
    return replace(plain, steps=tailored, model=model, lasting=lasting)
