"""The regularisation of the model that a fit returns, made to measure once its components are known.

A component with rows enough and no flat direction needs none, and stays the maximum-likelihood fit.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..core.tasks import Task
from ..model.moments import BatchMoments
from ..model.parameters import Parameters, Regulariser
from . import constants
from .em import new_runs
from .search.score import Assessment
from .search.trials import Trials
from .shrinkage import Shrinkage
from .steps.textbook import Steps

FEWEST_ROWS = 3  # that have a width of their own to speak of


@dataclass(frozen=True, eq=False)
class Tailoring:
    """Steps for one model, and which of its covariances have no width of their own."""

    steps: Steps
    model: Parameters  # their M-step from the assessed moments
    is_flat: np.ndarray  # for each covariance and column
    is_thin: np.ndarray  # likewise: other columns determine it
    is_stray: np.ndarray  # for each component: it has next to no rows
    lasting: Regulariser  # the part that holds for any component, which later updates go on with


def borrowed_variances(moments: BatchMoments, rows: np.ndarray, is_flat: np.ndarray, most: np.ndarray) -> np.ndarray:
    """The least variances of one model's covariances, where their own `rows` show none.

    They borrow from the spread of the other components, up to `most`, in inverse proportion to the rows. So a stray
    row scores lower than ordinary ones, and a large point mass stays narrow.
    """
    shape, means, rows = moments.shape, moments.means[0], np.maximum(rows, 1.0)[:, None]
    lack = np.clip(FEWEST_ROWS - rows, 0.0, 1.0)
    votes = moments.weights[0, :, None] * ~is_flat * (1 - lack)
    total = votes.sum(axis=0)
    centre = (votes * means).sum(axis=0) / total
    lent = (votes * (moments.variances[0] + np.where(votes > 0, means - centre, 0.0) ** 2)).sum(axis=0) / total
    lent = np.where(lent > 0, np.minimum(lent, most), most)
    # Components that are flat at one value share one width, or that column would favour the largest of them.
    backing = np.repeat(rows, shape.n_features, axis=1)
    for j in np.flatnonzero(is_flat.sum(axis=0) > 1):
        flat = np.flatnonzero(is_flat[:, j])
        is_same = (means[flat, j, None] - means[flat, j]) ** 2 <= constants.THINNEST**2 * lent[j]
        backing[flat, j] = (is_same * rows[flat, 0]).sum(axis=1)
    variances = lent * (constants.BORROWED_WIDTH / backing + constants.THINNEST) ** 2 * np.where(is_flat, 1.0, lack)
    return np.broadcast_to(variances.mean(axis=1, keepdims=True), variances.shape) if shape.is_isotropic else variances


def _flat_columns(trials: Trials, assessment: Assessment) -> np.ndarray:
    problem, variances = trials.problem, assessment.variances[0]
    floors = 2 * problem.for_covariances(problem.scales.floor**2)
    is_unresolved = variances < problem.resolution
    if not (is_unresolved & (variances > floors)).any():
        return variances <= floors
    # A component as wide as the rounding takes a little of the next value's rows, even if none is its own.
    hard = problem.estep(problem.sample).moments(assessment.models, Task.HARD_MOMENTS)
    return is_unresolved & (assessment.as_isotropic(hard.variances[0]) <= floors)


def _floors_for_scipy(assessment: Assessment, floors: np.ndarray) -> np.ndarray:
    """SciPy refuses a covariance whose thinnest direction is all but lost beside its widest."""
    if not (is_thin := assessment.is_thin[0].any(axis=1)).any():
        return floors
    variances = assessment.models.variances[0]
    wanted = constants.THINNEST**2 * variances[is_thin].max(axis=0)
    return np.maximum(floors, np.minimum(wanted, constants.THINNEST * variances[is_thin].min(axis=0)))


def _rounding_limits(trials: Trials, assessment: Assessment, is_flat: np.ndarray) -> np.ndarray:
    """Under the search, no variance is less than the rounding's. Many rows can show that one really is.

    That limit falls unless the score falls with it, as it does when components then sort rows by their rare values.
    """
    problem, regulariser = trials.problem, trials.problem.regulariser
    held = np.broadcast_to(regulariser.least, problem.resolution.shape)
    rows_each = trials.n_rows / problem.shape.n_covariances
    share = np.where(is_flat.all(axis=0), 0.0, min(1.0, 12 * constants.ROWS_OFF_THE_MODE / rows_each))
    relaxed = np.maximum(held * share, regulariser.floors[0])
    is_freed = (assessment.variances[0] < held) & (relaxed < held)
    if not (is_freed & ~is_flat.all(axis=0)).any():
        return relaxed
    steps = trials.steps.regularised(replace(regulariser, least=relaxed), trials.steps.m_step.shrinkage)
    before, after = Trials(trials.steps, problem.sample), Trials(steps, problem.sample)
    runs = new_runs(assessment.models[[0, 0]], steps)
    before.run_em(runs[:1], constants.LONG_RUN)
    after.run_em(runs[1:], constants.LONG_RUN)
    assert runs[1].moments is not None
    (rerun,) = new_runs(trials.steps.m_step(runs[1].moments), steps)  # back in the search's terms, to compare
    before.run_em([rerun], 1)
    loss = -np.diff(before.scores([runs[0], rerun]))[0] * before.n_rows
    return relaxed if loss < problem.shape.n_components else np.where(share > 0, held, relaxed)


def untailored(trials: Trials, assessment: Assessment) -> Tailoring:
    """The model as it is."""
    is_stray = assessment.component_rows[0] < (0.5 if trials.problem.shape.is_tied else FEWEST_ROWS - 0.5)
    is_flat = _flat_columns(trials, assessment)
    return Tailoring(
        trials.steps, assessment.models, is_flat, assessment.is_thin[0], is_stray, trials.problem.regulariser
    )


def tailor(trials: Trials, assessment: Assessment) -> Tailoring:
    """For one model that has been through `trials` on all rows."""
    problem, steps, shape = trials.problem, trials.steps, trials.problem.shape
    plain, general = untailored(trials, assessment), problem.regulariser
    is_flat, is_short = plain.is_flat, bool(assessment.shortage.any())
    is_held = (assessment.variances[0] < general.least).any()
    if problem.reg_covar or not (is_short or is_held or is_flat.any() or plain.is_thin.any()):
        return plain

    floors = _floors_for_scipy(assessment, general.floors)
    lasting = Regulariser(0.0, floors, _rounding_limits(trials, assessment, is_flat))
    borrowed = borrowed_variances(assessment.moments, assessment.rows[0], is_flat, problem.scales.spread**2)
    if not shape.is_isotropic:
        borrowed = np.where(problem.scales.is_constant, 0.0, borrowed)
    least, shrinkage = np.maximum(lasting.least, borrowed), None
    if problem.reg_covar is None:
        rows_per_share = assessment.component_rows[0] / (assessment.moments.weights[0] + 1e-300)
        shrinkage = Shrinkage(rows_per_share, assessment.best_strengths[0] if is_short else None)
    least = np.where(steps.regulariser.least > general.least, np.maximum(least, steps.regulariser.least), least)
    tailored = steps.regularised(replace(lasting, least=least), shrinkage)
    return replace(plain, steps=tailored, model=tailored.m_step(assessment.moments), lasting=lasting)
