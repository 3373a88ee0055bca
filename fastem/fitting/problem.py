"""One fit's data, with what is learnt about it on demand: a sample, its scales, and the regularisation."""

import copy
from collections.abc import Iterable
from functools import partial

import numpy as np

from ..kernels.compiler import lazy
from ..kernels.passes import Policy
from ..kernels.plan import Task, plan_for
from ..kernels.rows import Rows
from ..kernels.shape import Shape
from ..model.batch import value_table
from ..model.covariance import from_diagonal, n_free_parameters
from ..model.parameters import Parameters, Regulariser
from ..model.row_count import RowCount, count_rows
from ..sources.source import InMemory, Source, column_label
from . import constants
from .estep import EStep
from .sampling import Sample, draw
from .survey import Survey

_SAMPLE_VALUES, _MOST_ROWS = 1 << 22, 40_000
_COMPARED_VALUES = 1 << 18
_CHEAP_PASS_NANOSECONDS = 1e7


def _differs(columns: np.ndarray, usual: np.ndarray, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    step, differs = max(_COMPARED_VALUES // rows.n_features, 256), np.empty(len(rows), bool)
    for first in range(0, len(rows), step):
        values = rows[first : first + step].matrix()[:, columns]
        differs[first : first + step] = ((values != usual) & (values == values)).any(axis=1)
    which = np.flatnonzero(differs)
    return which, np.ones(len(which))


def small_size(shape: Shape) -> int:
    """Rows enough to tell a good start from a bad one."""
    each = 3 * shape.n_features if shape.is_matrix and not shape.is_shared else 0
    return max(constants.SMALL_SAMPLE, shape.n_components * max(40, each), 4 * shape.n_features * shape.is_matrix)


def sample_sizes(shape: Shape) -> tuple[int, int]:
    """The rows that a problem's sample has, if the source does, and the most that a long source gives."""
    affordable = _SAMPLE_VALUES // shape.n_features
    size = max(small_size(shape), min(4 * small_size(shape), affordable))
    return size, max(size, min(_MOST_ROWS, affordable))


def negligible_gain(shape: Shape, n_rows: float) -> float:
    """A hundredth of the sampling error of the mean log-likelihood."""
    return 0.005 * n_free_parameters(shape) / n_rows


def weight_scale(source: Source) -> float:
    """What to multiply the source's weights by before they count as rows. That takes a pass, if it has any."""
    return source.reduce(count_rows).scale if source.is_weighted else 1.0


def _count(chunks: Iterable[Rows]) -> int:
    return sum(map(len, chunks))


class Problem:
    """`reg_covar` is None for the default. A `provisional` problem is the first few rows of a stream."""

    def __init__(
        self,
        source: Source,
        shape: Shape,
        reg_covar: float | None,
        policy: Policy,
        generator: np.random.Generator,
        provisional: bool = False,
    ) -> None:
        self.source, self.shape, self.reg_covar, self.policy = source, shape, reg_covar, policy
        self.generator, self.provisional = generator, provisional

    def new_seed(self) -> int:
        return int(self.generator.integers(2**63))

    def estep(self, sample: Sample) -> EStep:
        """A sample is read in float32 if that rounds it by less than the regularisation."""
        is_rough = not sample.is_whole and self._survives_rounding
        return EStep(sample.rounded if is_rough else sample.source, self.policy)

    @lazy
    def _survives_rounding(self) -> bool:
        survey, values = self.survey, self.sample.values
        if np.array_equal(self.sample.rounded.rows.values, values, equal_nan=True):
            return True
        reach = abs(survey.centre) + 4 * survey.spread
        in_range = (survey.floor > 1e-25).all() and np.nanmax(abs(values)) < 1e30
        return bool(in_range and (1e-7 * reach < survey.floor).all())

    def reshaped(self, shape: Shape) -> "Problem":
        """Another model of the same data, which shares what has been learnt about it."""
        self._drawn  # noqa: B018 (the sample is sized for this model)
        other = copy.copy(self)
        other.shape = shape
        for name in "regulariser", "resolution":
            vars(other).pop(name, None)
        return other

    @property
    def row_nanoseconds(self) -> float:
        return plan_for(self.shape, Task.MOMENTS, 8, False).row_nanoseconds

    def check_enough_rows(self, n_rows: float | None) -> None:
        if n_rows == 0:
            raise ValueError("X has nothing to fit: every sample_weight is zero, or every value is missing.")
        if n_rows is not None and n_rows < self.shape.n_components and not self.provisional:
            raise ValueError(
                f"n_components={self.shape.n_components} needs as many rows, but X has only {n_rows:.0f} "
                f"(n_samples={n_rows:.0f})."
            )

    @lazy
    def _drawn(self) -> tuple[Sample, RowCount]:
        size, most = sample_sizes(self.shape)
        sample, count = draw(self.source, size, self.new_seed(), self.policy, most=most)
        self.check_enough_rows(len(sample) and max(count.n_rows, count.total_weight))
        if sample.is_whole and not isinstance(self.source, InMemory):
            self.source.reduce(_count)  # it is not read again, but one that changes must be refused at any size
        return sample, count

    @lazy
    def sample(self) -> Sample:
        sample = self._drawn[0]
        for _ in range(0 if sample.is_whole else 2):  # once to find a column's first values, and once for others
            usual = np.fmin.reduce(sample.values)
            # A column that looks flat may vary, or be observed, only in rows that were not drawn.
            if (flat := np.flatnonzero(~(usual < np.fmax.reduce(sample.values)))).size:
                differs = partial(_differs, flat, usual[flat])
                sample = sample.with_stratum(self.source, constants.STRATUM_ROWS, self.new_seed(), self.policy, differs)
            if not np.isnan(usual).any():
                break
        if (is_empty := np.isnan(sample.values).all(axis=0)).any() and not self.provisional:
            raise ValueError(f"X has no observed value in {column_label(self.source.names, int(is_empty.argmax()))}.")
        return sample

    @property
    def count(self) -> RowCount:
        return self._drawn[1]

    @property
    def n_effective(self) -> float:
        """Weights above one count as repeated rows; weights below one do not make rows fewer."""
        return max(self.count.n_rows, self.count.total_weight)

    @lazy
    def all_rows(self) -> EStep:
        """A source that fits in the sample is read from it, in float64."""
        return self.estep(self.sample) if self.sample.is_whole else EStep(self.source, self.policy)

    @lazy
    def survey(self) -> Survey:
        survey = Survey.of(self.sample)
        for column in np.flatnonzero(~((survey.spread > 1e-153) & (survey.spread < 1e153)))[:1]:
            raise ValueError(
                f"The values in {column_label(self.source.names, column)} spread over {survey.spread[column]:.1e}, "
                "so their variance does not fit in float64. Rescale the column."
            )
        return survey

    def for_covariances(self, variances: np.ndarray) -> np.ndarray:
        """Lower limits on the columns' variances, as this covariance type can take them."""
        if not self.shape.is_pooled:
            return variances
        varying = variances[~self.survey.is_constant]
        narrowest = (varying if len(varying) else variances).min()
        return np.full_like(variances, max(narrowest, 1e-200 * variances.max()))  # or the widest column would overflow

    @lazy
    def resolution(self) -> np.ndarray:
        """The least variance that each column can show: that of its rounding error (Sheppard), or else its floor."""
        return self.for_covariances(np.maximum(self.survey.step**2 / 12, self.survey.floor**2))

    @lazy
    def regulariser(self) -> Regulariser:
        """What runs use until they are known well enough to tailor it."""
        if self.reg_covar:
            return Regulariser(self.reg_covar, np.zeros((1, self.shape.n_features)))
        floors = self.for_covariances(self.survey.floor**2)
        return Regulariser(0.0, floors[None], self.resolution if self.reg_covar is None else floors)

    def broad_models(self, count: int) -> Parameters:
        """Models whose components all cover the data: what a start's gaps are filled from."""
        shape, survey = self.shape, self.survey
        means = np.broadcast_to(survey.centre, (count, shape.n_components, shape.n_features))
        variances = np.full(shape.n_features, np.mean(survey.spread**2)) if shape.is_pooled else survey.spread**2
        covariances, spare = from_diagonal(shape, variances), shape.n_covariance_values
        models = Parameters(shape, value_table(shape, 1 / shape.n_components, means, covariances, spare))
        models.whiteners[:] = from_diagonal(shape, variances**-0.5)  # factoring would cost D**3 for each
        return models

    def tolerance(self, sample: Sample | None = None) -> float:
        """The gain in mean log-likelihood that a run may leave, on the sample or else on all rows."""
        if sample is not None and not sample.is_whole:
            return negligible_gain(self.shape, len(sample))
        # Near a saddle the gains fall far before they rise again, so wait longer where waiting is cheap.
        patience = np.clip(self.n_effective * self.row_nanoseconds / _CHEAP_PASS_NANOSECONDS, 0.03, 1.0)
        return float(np.clip(negligible_gain(self.shape, self.n_effective), 1e-8, 1e-4) * patience)
