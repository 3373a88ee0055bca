"""One fit's data, with what is learnt about it on demand: a sample, its scales, and the regularisation."""

from functools import partial

import numpy as np

from ..backends.backend import Backend
from ..core.lazy import lazy
from ..core.rows import Rows
from ..core.run import MOST_WINDOW, TOLERANCE, WINDOW
from ..model.matrices import from_diagonal
from ..model.noise import box_between, with_density
from ..model.parameters import Parameters, Regulariser
from ..model.row_count import RowCount, count_rows
from ..model.shape import Shape
from ..sources.columns import column_label
from ..sources.source import InMemory, Source, total_length
from . import constants
from .estep import EStep
from .extremes import corners_of_rows
from .known import NOTHING_KNOWN, Known
from .mstep import MStep
from .sampling import Sample, draw
from .scales import ColumnScales

_SAMPLE_VALUES, _MOST_ROWS = 1 << 22, 40_000
_COMPARED_VALUES = 1 << 18
_SHARED_BY_SHAPES = "_drawn", "sample", "scales", "n_groups", "_start_seed"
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


def negligible_gain(shape: Shape, n_rows: np.ndarray) -> np.ndarray:
    """A hundredth of the sampling error of the mean log-likelihood."""
    return 0.005 * shape.n_parameters / n_rows


def weight_scale(source: Source) -> float:
    """What to multiply the source's weights by before they count as rows. That takes a pass, if it has any."""
    return float(source.reduce(count_rows).scale) if source.is_weighted else 1.0


class Problem:
    """A source and the shape to fit to it. `reg_covar` is None for the default.

    A `provisional` problem is the first few rows of a stream. What is learnt is an array with a value for each group of
    rows, and only `of_groups` makes a problem with more than one.
    """

    n_groups = 1

    def __init__(
        self,
        source: Source,
        shape: Shape,
        reg_covar: float | None,
        backend: Backend,
        generator: np.random.Generator,
        provisional: bool = False,
        known: Known = NOTHING_KNOWN,
    ) -> None:
        self.source, self.shape, self.reg_covar, self.backend = source, shape, reg_covar, backend
        self.generator, self.provisional, self.known = generator, provisional, known

    def of_groups(self, sample: Sample) -> "Problem":
        """The same problem for each of these groups, which are small enough to need no sampling."""
        other = Problem(sample.source, self.shape, self.reg_covar, self.backend, self.generator, known=self.known)
        other.n_groups, other.source.names = len(sample.sizes), self.source.names
        count = RowCount.of_groups(sample.by_group(sample.weights))
        vars(other).update(_drawn=(sample, count), sample=sample, _start_seed=self._start_seed)
        return other

    def of_resamples(self, sample: Sample) -> "Problem":
        """For groups that were drawn from this problem's rows. They keep its scales and its box."""
        other, first = self.of_groups(sample), np.zeros(len(sample.sizes), np.int64)
        scales = ColumnScales(*(scale[first] for scale in vars(self.scales).values()))
        vars(other).update(scales=scales, boxes=None if self.boxes is None else self.boxes[first])
        return other

    def only(self, groups: np.ndarray) -> "Problem":
        """For some of its groups."""
        if len(groups) == self.n_groups:
            return self
        other = self.of_groups(self.sample.of_groups(groups))
        vars(other).update(scales=self.scales[groups])
        return other

    @lazy
    def groups(self) -> np.ndarray:
        return np.arange(self.n_groups)

    @lazy
    def _start_seed(self) -> int:
        return self.new_seed()

    def uniforms(self, first: int, count: int, size: int) -> np.ndarray:
        """Random numbers for `count` starts. They depend only on the start's number, so no group affects another."""
        return self.draws_from(first * size).random((count, size))

    def draws_from(self, position: int) -> np.random.Generator:
        return np.random.Generator(np.random.PCG64(self._start_seed).advance(position))

    def new_seed(self) -> int:
        return int(self.generator.integers(2**63))

    def estep(self, sample: Sample) -> EStep:
        """A sample is read in float32 if that rounds it by less than the regularisation."""
        is_exact = (
            sample.is_whole or sample.group_sizes is not None or (self.sample.is_whole and self.source.is_weighted)
        )
        is_rough = not is_exact and self._survives_rounding  # as a group does, a small weighted source keeps its digits
        return self.estep_over(sample.rounded if is_rough else sample.source)

    def estep_over(self, source: Source, is_sample: bool = True) -> EStep:
        backend = self.source_backend if source is self.source else self.backend.bound_to(source, self.shape, is_sample)
        return EStep(source, backend, self.known.has_labels)

    @lazy
    def source_backend(self) -> Backend:
        return self.backend.bound_to(self.source, self.shape, is_sample=False)

    @lazy
    def _survives_rounding(self) -> bool:
        scales, values = self.scales, self.sample.values
        in_range = (scales.floor > 1e-25) & (abs(scales.centre) + scales.extent < 1e30)
        if (in_range & (1e-7 * (abs(scales.centre) + 4 * scales.spread) < scales.floor)).all():
            return True
        return bool(((values.astype(np.float32) == values) | (values != values)).all())

    def reshaped(self, shape: Shape, known: Known | None = None) -> "Problem":
        """Another model of the same data, which shares what has been learnt about it."""
        other = Problem(
            self.source, shape, self.reg_covar, self.backend, self.generator, self.provisional, known or self.known
        )
        vars(other).update({name: getattr(self, name) for name in _SHARED_BY_SHAPES})
        if not self.sample.is_whole:
            vars(other).update(source_backend=self.source_backend)
        if shape.has_noise:
            vars(other).update(boxes=self.boxes)
        return other

    def check_enough_rows(self, n_rows: float | None) -> None:
        if n_rows == 0:
            raise ValueError("X has nothing to fit: every sample_weight is zero, or every value is missing.")
        if n_rows is not None and n_rows < self.known.fewest_rows(self.shape) and not self.provisional:
            raise ValueError(
                f"n_components={self.shape.n_components} needs as many rows, but X has only {n_rows:.0f} "
                f"(n_samples={n_rows:.0f})."
            )

    @lazy
    def _drawn(self) -> tuple[Sample, RowCount]:
        size, most = sample_sizes(self.shape)
        sample, count = draw(self.source, size, self._start_seed + 1, self.backend.takes_gaps, most=most)
        self.check_enough_rows(len(sample) and max(count.n_rows, count.total_weight))
        if sample.is_whole and not isinstance(self.source, InMemory):
            self.source.reduce(total_length)  # it is not read again, but one that changes must be refused at any size
        return sample, count.as_one_group()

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
        if (is_empty := (self.sample if sample is None else sample).is_unobserved.all(axis=0)).any():
            raise ValueError(f"X has no observed value in {column_label(self.source.names, int(is_empty.argmax()))}.")

    @property
    def count(self) -> RowCount:
        return self._drawn[1]

    @lazy
    def n_effective(self) -> np.ndarray:
        """Weights above one count as repeated rows; weights below one do not make rows fewer."""
        return np.maximum(self.count.n_rows, self.count.total_weight)

    @lazy
    def all_rows(self) -> EStep:
        """A source that fits in the sample is read from it, in float64."""
        return self.estep_over(self.sample.source if self.sample.is_whole else self.source, is_sample=False)

    @lazy
    def scales(self) -> ColumnScales:
        scales = ColumnScales.of(self.sample)
        if not (is_in_range := (scales.spread > 1e-153) & (scales.spread < 1e153)).all():
            group, _, column = np.argwhere(~is_in_range)[0].tolist()
            raise ValueError(
                f"The values in {column_label(self.source.names, column)} "
                f"spread over {scales.spread[group, 0, column]:.1e}, "
                "so their variance does not fit in float64. Rescale the column."
            )
        return scales

    def for_covariances(self, variances: np.ndarray) -> np.ndarray:
        """Lower limits on the columns' variances, as this covariance type can take them."""
        if not self.shape.is_isotropic:
            return variances
        constant = self.scales.is_constant
        varying = np.where(constant & ~constant.all(axis=2, keepdims=True), np.inf, variances)
        # Without a limit by the widest column, that one would overflow.
        narrowest = np.maximum(varying.min(axis=2, keepdims=True), 1e-200 * variances.max(axis=2, keepdims=True))
        return narrowest.repeat(self.shape.n_features, axis=2)

    @lazy
    def floors(self) -> np.ndarray:
        return self.for_covariances(self.scales.floor**2)

    @lazy
    def resolution(self) -> np.ndarray:
        """The least variance that each column can show: that of its rounding error (Sheppard), or else its floor."""
        return self.for_covariances(np.maximum(self.scales.step**2 / 12, self.scales.floor**2))

    @lazy
    def regulariser(self) -> Regulariser:
        """What runs use until they are known well enough to tailor it."""
        if self.reg_covar:
            return Regulariser(self.reg_covar, np.zeros((self.n_groups, self.shape.n_features)))
        return Regulariser(0.0, self.floors[:, 0], self.resolution if self.reg_covar is None else self.floors)

    @lazy
    def boxes(self) -> np.ndarray | None:
        """Each group's bounding box, if the model has noise."""
        if not self.shape.has_noise or self.known.box is not None:
            return self.known.box
        scales, density = self.scales, self.known.noise_density
        if self.sample.is_whole or density is not None:
            values = self.sample.by_group(self.sample.values)
            corners = np.stack([np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)], axis=1)
        else:
            corners = corners_of_rows(self.source)[None]
        if density is not None:  # then it gives only the centre and the proportions, which no wild value may set
            reach = constants.FARTHEST_SEED * scales.spread
            corners = corners.clip(scales.centre - reach, scales.centre + reach)
        # A constant column is about as dense in the box as in a component.
        widths = (
            np.broadcast_to(scales.spread.max(axis=2, keepdims=True), scales.floor.shape)
            if self.shape.is_isotropic
            else scales.floor
        )
        boxes = box_between(corners)
        boxes = np.where(boxes[:, 1:] > 0, boxes, np.concatenate([scales.centre, np.sqrt(2 * np.pi) * widths], axis=1))
        return boxes if density is None else with_density(boxes, density)

    @lazy
    def m_step(self) -> MStep:
        return MStep(self.regulariser, fixed=self.known.fixed, boxes=self.boxes)

    def broad_models(self, groups: np.ndarray) -> Parameters:
        """A model for each listed group, whose components all cover its rows: what a start's gaps are filled from."""
        shape, means, variances = self.shape, self.scales.centre[groups], self.scales.spread[groups] ** 2
        if shape.is_isotropic:
            variances[:] = variances.mean(axis=2, keepdims=True)
        models = Parameters.from_values(shape, 1 / shape.n_components, means, from_diagonal(shape, variances), groups)
        models.whiteners[:] = from_diagonal(shape, variances**-0.5)  # factoring would cost D**3 for each
        return models

    def stops(self, sample: Sample | None, is_outrun: np.ndarray | None) -> np.ndarray:
        """When runs on the sample, or else on all rows, may stop. The most passes are left to fill in."""
        if sample is not None and not sample.is_whole:
            return self._rough_stops(sample.sizes)
        if is_outrun is None:
            return self._exact_stops.copy()
        return np.where(is_outrun[:, None], self._rough_stops(self.n_effective), self._exact_stops)

    @lazy
    def _exact_stops(self) -> np.ndarray:
        """Near a saddle the gains fall far before they rise again, so wait longer where waiting is cheap."""
        stops, cost = np.zeros((self.n_groups, 3)), self.n_effective * row_work(self.shape) / _CHEAP_PASS
        stops[:, TOLERANCE] = negligible_gain(self.shape, self.n_effective).clip(1e-8, 1e-4) * cost.clip(0.03, 10.0)
        stops[:, WINDOW] = np.interp(np.log10(cost), (-1.5, 0.5), (MOST_WINDOW, 1)).round()
        return stops

    def _rough_stops(self, n_rows: np.ndarray) -> np.ndarray:
        stops = np.zeros((self.n_groups, 3))
        stops[:, TOLERANCE], stops[:, WINDOW] = negligible_gain(self.shape, n_rows), 2
        return stops
