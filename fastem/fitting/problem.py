"""One fit's data, with what is learnt about it on demand: a sample, its scales, and the regularisation."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from ..backends.backend import Backend
from ..core.lazy import lazy
from ..core.rows import Rows
from ..model.matrices import from_diagonal
from ..model.parameters import Parameters, Regulariser
from ..model.row_count import RowCount, count_rows
from ..model.shape import Shape
from ..sources.columns import column_label
from ..sources.source import InMemory, Source
from . import constants
from .estep import EStep
from .sampling import Sample, draw
from .scales import ColumnScales

_SAMPLE_VALUES, _MOST_ROWS = 1 << 22, 40_000
_COMPARED_VALUES = 1 << 18
_CHEAP_PASS = 1e7  # in the units of `row_work`


def _differs(columns: np.ndarray, usual: np.ndarray, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    step, differs = max(_COMPARED_VALUES // rows.n_features, 256), np.empty(len(rows), bool)
    for first in range(0, len(rows), step):
        values = rows[first : first + step].matrix()[:, columns]
        differs[first : first + step] = ((values != usual) & (values == values)).any(axis=1)
    which = np.flatnonzero(differs)
    return which, np.ones(len(which))


def small_size(shape: Shape) -> int:
    """Rows enough to tell a good start from a bad one."""
    each = 3 * shape.n_features if shape.is_matrix and not shape.is_tied else 0
    return max(constants.SMALL_SAMPLE, shape.n_components * max(40, each), 4 * shape.n_features * shape.is_matrix)


def sample_sizes(shape: Shape) -> tuple[int, int]:
    """The rows that a problem's sample has, if the source does, and the most that a long source gives."""
    affordable = _SAMPLE_VALUES // shape.n_features
    size = max(small_size(shape), min(4 * small_size(shape), affordable))
    return size, max(size, min(_MOST_ROWS, affordable))


def row_work(shape: Shape) -> float:
    """The work of taking one row through a pass, in units of about 32 operations.

    It follows from the shape alone, so neither the machine nor a faster kernel changes what a search finds.
    """
    k, d = shape.n_components, shape.n_features
    return (8 * k * d + (2 * shape.n_covariance_values if shape.is_matrix else 0)) / 32 + k + d / 2


def negligible_gain(shape: Shape, n_rows: float) -> float:
    """A hundredth of the sampling error of the mean log-likelihood."""
    return 0.005 * shape.n_parameters / n_rows


def weight_scale(source: Source) -> float:
    """What to multiply the source's weights by before they count as rows. That takes a pass, if it has any."""
    return source.reduce(count_rows).scale if source.is_weighted else 1.0


def _count(chunks: Iterable[Rows]) -> int:
    return sum(map(len, chunks))


class Problem:
    """A source and the shape to fit to it. `reg_covar` is None for the default.

    A `provisional` problem is the first few rows of a stream.
    """

    def __init__(
        self,
        source: Source,
        shape: Shape,
        reg_covar: float | None,
        backend: Backend,
        generator: np.random.Generator,
        provisional: bool = False,
    ) -> None:
        self.source, self.shape, self.reg_covar, self.backend = source, shape, reg_covar, backend
        self.generator, self.provisional = generator, provisional

    def new_seed(self) -> int:
        return int(self.generator.integers(2**63))

    def estep(self, sample: Sample) -> EStep:
        """A sample is read in float32 if that rounds it by less than the regularisation."""
        is_rough = not sample.is_whole and self._survives_rounding
        return EStep(sample.rounded if is_rough else sample.source, self.backend)

    @lazy
    def _survives_rounding(self) -> bool:
        scales, values = self.scales, self.sample.values
        if np.array_equal(self.sample.rounded.rows.values, values, equal_nan=True):
            return True
        reach = abs(scales.centre) + 4 * scales.spread
        in_range = (scales.floor > 1e-25).all() and np.nanmax(abs(values)) < 1e30
        return bool(in_range and (1e-7 * reach < scales.floor).all())

    def reshaped(self, shape: Shape) -> "Problem":
        """Another model of the same data, which shares what has been learnt about it."""
        other = Problem(self.source, shape, self.reg_covar, self.backend, self.generator, self.provisional)
        vars(other).update(_drawn=self._drawn, sample=self.sample, scales=self.scales)
        return other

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
        sample, count = draw(self.source, size, self.new_seed(), self.backend.takes_gaps, most=most)
        self.check_enough_rows(len(sample) and max(count.n_rows, count.total_weight))
        if sample.is_whole and not isinstance(self.source, InMemory):
            self.source.reduce(_count)  # it is not read again, but one that changes must be refused at any size
        return sample, count

    @lazy
    def sample(self) -> Sample:
        sample = self._drawn[0]
        for _ in range(2):  # once to find a column's first values, and once for others
            if sample.is_whole:
                break
            usual = np.fmin.reduce(sample.values)
            # A column that looks flat may vary, or be observed, only in rows that were not drawn.
            if (flat := np.flatnonzero(~(usual < np.fmax.reduce(sample.values)))).size:
                differs = partial(_differs, flat, usual[flat])
                sample = sample.with_stratum(
                    self.source, constants.STRATUM_ROWS, self.new_seed(), self.backend.takes_gaps, differs
                )
            if not np.isnan(usual).any():
                break
        if not self.provisional:
            self.check_every_column_is_observed(sample)
        return sample

    def check_every_column_is_observed(self, sample: Sample | None = None) -> None:
        if (is_empty := np.isnan((self.sample if sample is None else sample).values).all(axis=0)).any():
            raise ValueError(f"X has no observed value in {column_label(self.source.names, int(is_empty.argmax()))}.")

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
        return self.estep(self.sample) if self.sample.is_whole else EStep(self.source, self.backend)

    @lazy
    def scales(self) -> ColumnScales:
        scales = ColumnScales.of(self.sample)
        if not (is_in_range := (scales.spread > 1e-153) & (scales.spread < 1e153)).all():
            column = int(is_in_range.argmin())
            raise ValueError(
                f"The values in {column_label(self.source.names, column)} spread over {scales.spread[column]:.1e}, "
                "so their variance does not fit in float64. Rescale the column."
            )
        return scales

    def for_covariances(self, variances: np.ndarray) -> np.ndarray:
        """Lower limits on the columns' variances, as this covariance type can take them."""
        if not self.shape.is_isotropic:
            return variances
        varying = variances[~self.scales.is_constant]
        narrowest = (varying if len(varying) else variances).min()
        return np.full_like(variances, max(narrowest, 1e-200 * variances.max()))  # or the widest column would overflow

    @lazy
    def resolution(self) -> np.ndarray:
        """The least variance that each column can show: that of its rounding error (Sheppard), or else its floor."""
        return self.for_covariances(np.maximum(self.scales.step**2 / 12, self.scales.floor**2))

    @lazy
    def regulariser(self) -> Regulariser:
        """What runs use until they are known well enough to tailor it."""
        if self.reg_covar:
            return Regulariser(self.reg_covar, np.zeros((1, self.shape.n_features)))
        floors = self.for_covariances(self.scales.floor**2)
        return Regulariser(0.0, floors[None], self.resolution if self.reg_covar is None else floors)

    def broad_models(self, count: int) -> Parameters:
        """Models whose components all cover the data: what a start's gaps are filled from."""
        shape, scales = self.shape, self.scales
        means = np.broadcast_to(scales.centre, (count, shape.n_components, shape.n_features))
        variances = np.full(shape.n_features, np.mean(scales.spread**2)) if shape.is_isotropic else scales.spread**2
        models = Parameters.from_values(shape, 1 / shape.n_components, means, from_diagonal(shape, variances))
        models.whiteners[:] = from_diagonal(shape, variances**-0.5)  # factoring would cost D**3 for each
        return models

    def tolerance(self, sample: Sample | None = None) -> float:
        """The gain in mean log-likelihood that a run may leave, on the sample or else on all rows."""
        if sample is not None and not sample.is_whole:
            return negligible_gain(self.shape, len(sample))
        # Near a saddle the gains fall far before they rise again, so wait longer where waiting is cheap.
        patience = np.clip(self.n_effective * row_work(self.shape) / _CHEAP_PASS, 0.03, 1.0)
        return float(np.clip(negligible_gain(self.shape, self.n_effective), 1e-8, 1e-4) * patience)
