"""Finding collapsed components, and scoring models as if they had none."""

from dataclasses import dataclass

import numpy as np

from ..kernels.rows import Rows
from ..kernels.shape import Shape
from ..model.covariance import diagonal_of, from_diagonal, n_free_parameters
from ..model.parameters import Parameters, factored
from ..sources.source import InMemory, column_label
from .climbing import Run, stacked
from .estep import EStep
from .problem import Problem
from .sampling import Sample
from .steps import Steps

_FEW_ROWS = 10
_SENTINEL_SHARE, _SENTINEL_WIDTHS = 0.01, 10.0  # a point mass this rare and this far out is a code, not a measurement
# Narrower than this share of the rounding step, a Gaussian gains likelihood by sitting on the rounded values.
_NARROWEST = 0.55


@dataclass
class Flaws:
    """Masks over models and components."""

    thin: np.ndarray  # and over columns: no wider than the regularisation or the rounding
    starved: np.ndarray  # too few distinct rows to span the covariance
    stray: np.ndarray  # collapsed on a negligible part of the data: outliers, sentinels, or nothing

    @classmethod
    def none(cls, models: Parameters) -> "Flaws":
        return cls(np.zeros(models.means.shape, bool), *np.zeros((2, *models.weights.shape), bool))

    @property
    def degenerate(self) -> np.ndarray:
        return self.thin.any(axis=2) | self.starved


def rows_needed(shape: Shape) -> float:
    """Half a row more than the number that a component can fit perfectly."""
    return 0.5 if shape.is_shared else shape.n_features + 1.5 if shape.is_matrix else 2.5


def flaws_without_sample(problem: Problem, models: Parameters) -> Flaws:
    none = np.zeros(models.weights.shape, bool)
    return Flaws(problem.regulariser.is_binding(models), models.weights == 0, none)


def _rows_seen(problem: Problem, sample: Sample, on_all_rows: bool) -> float:
    return problem.n_effective if on_all_rows or sample.is_whole else len(sample)


def diagnose(problem: Problem, models: Parameters, sample: Sample, on_all_rows: bool = False) -> Flaws:
    """`models` were fitted to `sample`, or else `on_all_rows`."""
    shape, survey, pivots, need = models.shape, problem.survey, models.pivots, rows_needed(models.shape)
    floored = problem.regulariser.is_binding(models)
    rounding = survey.step.min() if shape.is_pooled else survey.step
    thin = floored | (pivots <= (_NARROWEST * rounding) ** 2)
    starved = models.weights * problem.n_effective < need
    is_minor = models.weights < 0.25 / shape.n_components
    is_few = is_minor & (models.weights * _rows_seen(problem, sample, on_all_rows) < max(need, _FEW_ROWS))
    stray = starved & is_few
    suspects = (floored & ~survey.is_constant).any(axis=2) & ~starved
    if shape.is_shared or not suspects.any():
        return Flaws(thin, starved, stray)

    def lack_support(rows: InMemory) -> np.ndarray:
        which, lacking = np.flatnonzero(suspects.any(axis=1)), suspects.copy()
        lacking[which] &= EStep(rows, problem.policy).moments(models[which]).counts < need
        return lacking

    starved |= lack_support(sample.distinct)
    stray |= starved & is_few
    if problem.sample.is_whole and not problem.sample.has_counts:  # however heavy, one row is no point mass
        stray |= lack_support(InMemory(Rows(problem.sample.values)))
    is_rare = is_few | (is_minor & (models.weights < _SENTINEL_SHARE))
    stray |= is_rare & (floored & _is_remote(problem, models, ~is_minor)).any(axis=2)
    return Flaws(thin, starved, stray)


def _is_remote(problem: Problem, models: Parameters, is_major: np.ndarray) -> np.ndarray:
    """Where a component's mean lies far outside the range of the major components."""
    reach = _SENTINEL_WIDTHS * np.maximum(np.sqrt(models.variances), problem.survey.resolution)
    low = (models.means - reach).min(axis=1, keepdims=True, where=is_major[..., None], initial=np.inf)
    high = (models.means + reach).max(axis=1, keepdims=True, where=is_major[..., None], initial=-np.inf)
    return (models.means < low) | (models.means > high)


def tamed(problem: Problem, models: Parameters, flaws: Flaws) -> Parameters:
    """Stray components made as wide as their distance from the data, so that their rows score as outliers."""
    if models.shape.is_shared or not flaws.stray.any():
        return models
    wide = models.copy()
    reach = problem.survey.spread**2 + (models.means - problem.survey.centre) ** 2
    diagonal_of(wide.covariances)[flaws.stray] += np.minimum(reach, 1e306)[flaws.stray]
    result, refactored = models.copy(), factored(wide)
    result.covariances[flaws.stray] = refactored.covariances[flaws.stray]
    result.whiteners[flaws.stray] = refactored.whiteners[flaws.stray]
    return result


def _deflated(problem: Problem, models: Parameters, flaws: Flaws) -> Parameters:
    """Without what a collapse gains: no width under the data's resolution, no correlation from too few rows."""
    shape, fair = models.shape, tamed(problem, models, flaws).copy()
    thin = flaws.thin & ~flaws.stray[..., None]
    count = shape.covariance_shape[0]
    widths = diagonal_of(fair.covariances)
    widths += thin[:, :count] * np.maximum((_NARROWEST * problem.survey.resolution) ** 2 - models.pivots, 0.0)
    if shape.is_matrix:
        bare = (flaws.starved[:, :count] & (not shape.is_shared)) | _is_sparse(problem)
        fair.covariances[bare] = from_diagonal(shape, widths[bare])
    return factored(fair, problem.regulariser.floors[0])


def _is_sparse(problem: Problem) -> bool:
    """Whether there are so few rows that any split of them starves a covariance, or nearly."""
    count, d, _ = problem.shape.covariance_shape
    return problem.shape.is_matrix and d > 1 and problem.n_effective < 1.5 * count * (d + 1)


def judge(runs: list[Run], steps: Steps, sample: Sample, on_all_rows: bool = False) -> np.ndarray:
    """Each run's mean log-likelihood, less what it owes to collapse."""
    problem, scores = steps.problem, np.array([run.bounds[-1] if run.bounds else -np.inf for run in runs])
    if not steps.can_collapse:
        return scores
    models = stacked([run.best for run in runs])
    flaws = diagnose(problem, models, sample, on_all_rows)
    which = np.flatnonzero(flaws.degenerate.any(axis=1) | _is_sparse(problem))
    # With a component for each distinct row, point masses are the right fit.
    if which.size and not sample.has_at_most(problem.shape.n_components):
        estep = problem.all_rows if on_all_rows else problem.estep(sample)
        scores[which] = estep.scores(_deflated(problem, models, flaws)[which])
        # A collapse must gain more than its parameters would by chance, as a real point mass does.
        n_seen = _rows_seen(problem, sample, on_all_rows)
        scores -= flaws.degenerate.mean(axis=1) * n_free_parameters(problem.shape) / n_seen
    return np.nan_to_num(scores, nan=-np.inf)


def describe(problem: Problem, flaws: Flaws, is_surveyed: bool) -> str:
    """Why one model has degenerate components."""
    names, thin, starved = problem.source.names, flaws.thin[0], flaws.starved[0]
    constant = problem.survey.is_constant if is_surveyed else np.zeros(thin.shape[1], bool)
    causes = [f"{column_label(names, j)} is constant" for j in np.flatnonzero(constant & thin.any(axis=0))[:5]]
    if starved.any():
        which = np.flatnonzero(starved).tolist()
        causes.append(
            f"components {which} rest on too few distinct rows (outliers, point masses, or too many components)"
        )
    if (narrow := thin & ~constant & ~starved[:, None]).any():
        columns = ", ".join(column_label(names, j) for j in np.flatnonzero(narrow.any(axis=0))[:5])
        causes.append(
            f"components {np.flatnonzero(narrow.any(axis=1)).tolist()} are no wider than the regularisation or the "
            f"rounding in {columns} (a point mass, or a column that others determine)"
        )
    return "; ".join(causes)
