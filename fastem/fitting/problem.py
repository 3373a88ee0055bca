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
from ..model.covariance import from_diagonal, n_free_parameters
from ..model.parameters import Parameters, Regulariser, assemble
from ..sources.source import InMemory, Source, column_label
from .estep import EStep
from .sampling import Sample, draw
from .survey import Survey

STRATUM_ROWS = 512
_SAMPLE_VALUES, _MOST_ROWS = 1 << 22, 40_000
_CHEAP_PASS_NANOSECONDS = 1e7


def _differs(columns: np.ndarray, usual: np.ndarray, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    values = np.stack([rows.column(j) for j in columns], axis=1)
    which = np.flatnonzero(((values != usual) & (values == values)).any(axis=1))
    return which, np.ones(len(which))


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
        survey = self.survey
        reach = abs(survey.centre) + 4 * survey.spread
        in_range = (survey.floor > 1e-25).all() and np.nanmax(abs(self.sample.values)) < 1e30
        return bool(in_range and (1e-7 * reach < survey.floor).all())

    def reshaped(self, shape: Shape) -> "Problem":
        """Another model of the same data, which shares what has been learnt about it."""
        self._drawn  # noqa: B018 (the sample is sized for this model)
        other = copy.copy(self)
        other.shape = shape
        vars(other).pop("regulariser", None)
        return other

    @property
    def row_nanoseconds(self) -> float:
        return plan_for(self.shape, Task.MOMENTS, 8, False).row_nanoseconds

    @property
    def small_size(self) -> int:
        """Rows enough to tell a good start from a bad one."""
        shape = self.shape
        each = 3 * shape.n_features if shape.is_matrix and not shape.is_shared else 0
        return max(2048, shape.n_components * max(40, each), 4 * shape.n_features * shape.is_matrix)

    def check_enough_rows(self, n_rows: float | None) -> None:
        if n_rows == 0:
            raise ValueError("X has nothing to fit: every sample_weight is zero, or every value is missing.")
        if n_rows is not None and n_rows < self.shape.n_components and not self.provisional:
            raise ValueError(
                f"n_components={self.shape.n_components} needs as many rows, but X has only {n_rows:.0f} "
                f"(n_samples={n_rows:.0f})."
            )

    @lazy
    def _drawn(self) -> tuple[Sample, np.ndarray]:
        size = max(self.small_size, min(4 * self.small_size, _SAMPLE_VALUES // self.shape.n_features))
        most = min(_MOST_ROWS, _SAMPLE_VALUES // self.shape.n_features)
        sample, totals = draw(self.source, size, self.new_seed(), self.policy, most=most)
        self.check_enough_rows(len(sample) and max(totals))
        if sample.is_whole and not isinstance(self.source, InMemory):
            self.source.reduce(_count)  # it is not read again, but one that changes must be refused at any size
        return sample, totals

    @lazy
    def sample(self) -> Sample:
        sample = self._drawn[0]
        for _ in range(0 if sample.is_whole else 2):  # once to find a column's first values, and once for others
            usual = np.fmin.reduce(sample.values)
            # A column that looks flat may vary, or be observed, only in rows that were not drawn.
            if (flat := np.flatnonzero(~(usual < np.fmax.reduce(sample.values)))).size:
                differs = partial(_differs, flat, usual[flat])
                sample = sample.with_stratum(self.source, STRATUM_ROWS, self.new_seed(), self.policy, differs)
            if not np.isnan(usual).any():
                break
        if (is_empty := np.isnan(sample.values).all(axis=0)).any() and not self.provisional:
            raise ValueError(f"X has no observed value in {column_label(self.source.names, int(is_empty.argmax()))}.")
        return sample

    @property
    def total_weight(self) -> float:
        return float(self._drawn[1][1])

    @property
    def n_effective(self) -> float:
        """Weights above one count as repeated rows; weights below one do not make rows fewer."""
        return float(max(self._drawn[1]))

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

    @lazy
    def regulariser(self) -> Regulariser:
        if self.reg_covar:
            return Regulariser(self.reg_covar, np.zeros((1, self.shape.n_features)))
        floors = self.survey.floor**2
        if self.shape.is_pooled:
            varying = floors[~self.survey.is_constant]
            narrowest = (varying if len(varying) else floors).min()
            floors = np.full_like(floors, max(narrowest, 1e-200 * floors.max()))  # or the widest column would overflow
        return Regulariser(0.0, floors[None])

    def broad_models(self, count: int) -> Parameters:
        """Models whose components all cover the data: what a start's gaps are filled from."""
        shape, survey = self.shape, self.survey
        means = np.broadcast_to(survey.centre, (count, shape.n_components, shape.n_features))
        return assemble(shape, 1 / shape.n_components, means, from_diagonal(shape, survey.spread**2))

    def tolerance(self, sample: Sample | None = None) -> float:
        """A hundredth of the sampling error of the mean log-likelihood."""
        n_free = n_free_parameters(self.shape)
        if sample is None or sample.is_whole:
            # Near a saddle the gains fall far before they rise again, so wait longer where waiting is cheap.
            patience = np.clip(self.n_effective * self.row_nanoseconds / _CHEAP_PASS_NANOSECONDS, 0.03, 1.0)
            return float(np.clip(0.005 * n_free / self.n_effective, 1e-8, 1e-4) * patience)
        return 0.005 * n_free / len(sample)
