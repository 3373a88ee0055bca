"""Which stages a pass runs, and how its rows are cut. Both depend on the problem's shape alone."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

from .compiler import lazy
from .shape import SPARSE_FROM, Shape, panel_offsets, round_up, strides, sum_offsets
from .simd.cpu import STRIP, VECTOR_BYTES
from .stages import assignment, costs, gaps, outputs, packing, screening, sums
from .tile import N_FIELDS, NARROW, PANEL_FIELDS, SUM_FIELDS, Stage

# Every block size divides this, so chunks that are cut at its multiples give the bits of one whole array.
GRID = 12288
_SMALLEST_BLOCK = 768
_BLOCK_NANOSECONDS = 100_000
_LINE = 64
_FIRST_CACHE_BYTES, _SECOND_CACHE_BYTES = 24_000, 300_000


class Task(Enum):
    MOMENTS = auto()
    HARD_MOMENTS = auto()
    MOMENTS_OF_LABELS = auto()
    MOMENTS_OF_MEMBERSHIPS = auto()
    SCORE = auto()
    HARD_SCORE = auto()
    LABELS = auto()
    SCORES = auto()
    COMPONENT_SCORES = auto()
    PROBABILITIES = auto()
    IMPUTED = auto()

    __hash__ = object.__hash__  # Enum's own is slow enough to show in a small fit


_STEPS = {
    Task.MOMENTS: [assignment.soften],
    Task.HARD_MOMENTS: [assignment.harden],
    Task.MOMENTS_OF_LABELS: [assignment.read_labels],
    Task.MOMENTS_OF_MEMBERSHIPS: [assignment.read_memberships],
    Task.SCORE: [assignment.soften],
    Task.HARD_SCORE: [assignment.harden],
    Task.LABELS: [outputs.write_labels],
    Task.SCORES: [outputs.write_scores],
    Task.COMPONENT_SCORES: [outputs.write_component_scores],
    Task.PROBABILITIES: [assignment.soften, outputs.write_probabilities],
    Task.IMPUTED: [assignment.soften],
}
_GAP_STEPS = {Task.SCORES: [gaps.blank_empty_scores], Task.IMPUTED: [gaps.write_imputed]}
GIVEN_ASSIGNMENT = frozenset({Task.MOMENTS_OF_LABELS, Task.MOMENTS_OF_MEMBERSHIPS})
SUMMING = GIVEN_ASSIGNMENT | {Task.MOMENTS, Task.HARD_MOMENTS}


def sums_size(shape: Shape, task: Task) -> int:
    return int(round_up(sum_offsets(shape.sizes)[-1] if task in SUMMING else 2, _LINE // 8))


def panel_size(shape: Shape) -> int:
    return int(round_up(panel_offsets(shape.sizes)[-1] + shape.n_components + 1, _LINE // 4))


@dataclass(frozen=True, eq=False)
class Plan:
    shape: Shape
    task: Task
    lane_bytes: int
    has_gaps: bool

    @lazy
    def row_nanoseconds(self) -> float:
        """A rough cost of one row and model on one thread."""
        k, d = self.shape.n_components, self.shape.n_features
        operations = 8 * k * d + (2 * self.shape.n_covariance_values if self.shape.is_matrix else 0)
        return (operations / 32 + k + d / 2) * self.lane_bytes / 8 * (1 if self.task in SUMMING else 0.6)

    @lazy
    def block_rows(self) -> int:
        rows = _SMALLEST_BLOCK
        while rows < GRID and rows * self.row_nanoseconds < _BLOCK_NANOSECONDS:
            rows *= 2
        return rows

    @lazy
    def tile_rows(self) -> int:
        """Short tiles stay in the nearest cache, and long ones spend less on adding up lanes."""
        shape, rows = self.shape, STRIP * VECTOR_BYTES // self.lane_bytes
        row_bytes = self.lane_bytes * (shape.n_features * (2 if shape.is_matrix else 1) + shape.n_components + 2)
        # Each tile rewrites every matrix of sums, so the very shortest cost more than leaving the cache does.
        leaves_cache = shape.is_matrix and 2 * rows * row_bytes > _SECOND_CACHE_BYTES
        while 2 * rows <= _SMALLEST_BLOCK:
            n_vectors = rows * self.lane_bytes // VECTOR_BYTES
            fits = 2 * rows * row_bytes <= (_SECOND_CACHE_BYTES if n_vectors < 48 else _FIRST_CACHE_BYTES)
            if not (fits or (leaves_cache and n_vectors < 24)):
                break
            rows *= 2
        return rows

    @property
    def _cost_stage(self) -> Stage:
        if not self.shape.is_matrix:
            return costs.diagonal_costs
        return costs.tied_costs if self.shape.is_shared else costs.full_costs

    @property
    def _screens(self) -> bool:
        """Whether hopeless costs may be left unfinished: not where the user sees each probability."""
        is_wide = self._cost_stage is costs.full_costs and self.shape.n_features >= screening.SCREENED_FROM
        return is_wide and self.task not in (Task.COMPONENT_SCORES, Task.PROBABILITIES, Task.IMPUTED)

    @property
    def _sum_stage(self) -> Stage:
        if self.shape.n_features <= NARROW:
            return sums.narrow_matrix_sums if self.shape.is_matrix else sums.narrow_diagonal_sums
        if not self.shape.is_matrix:
            return sums.diagonal_sums
        return sums.tied_sums if self.shape.is_shared else sums.full_sums

    @property
    def _sparse_percent(self) -> int:
        d = self.shape.n_features
        if d < SPARSE_FROM:
            return 0
        if self.shape.is_matrix:  # picking a row costs D, and its products D * D
            return min(85, 100 * d // (d + 160 // self.lane_bytes))
        return min(40, d * self.lane_bytes // 4)

    def _address(self, stage: Stage) -> int:
        return stage.address(self.lane_bytes, self.shape.n_features)

    def stages(self, row_major: tuple[int, bool], is_weighted: bool) -> list[int]:
        """The stages' addresses, in order. This compiles any that are new."""
        (item_size, is_dense), d = row_major, self.shape.n_features
        chosen = [packing.pack_columns]
        if item_size == self.lane_bytes and is_dense and d <= NARROW:
            chosen = [packing.pack_narrow_rows]
        elif item_size == self.lane_bytes and d * item_size >= VECTOR_BYTES:
            chosen = [packing.pack_wide_rows]
        chosen += [packing.pack_weights] * is_weighted + [gaps.find_gaps] * self.has_gaps
        if self.task not in GIVEN_ASSIGNMENT:
            chosen += [screening.screened_costs if self._screens else self._cost_stage] + [
                gaps.gap_costs
            ] * self.has_gaps
        chosen += _STEPS[self.task] + _GAP_STEPS.get(self.task, []) * self.has_gaps
        if self.task in SUMMING:
            chosen += [gaps.gap_sums] * self.has_gaps + [self._sum_stage]
        return [self._address(stage) for stage in chosen]

    @lazy
    def fields(self) -> dict[str, int]:
        """The fields of the job's record that the shape fixes."""
        shape, size, rows = self.shape, self.lane_bytes, self.tile_rows
        factor_stride, second_stride = strides(shape.sizes)
        # The odd cache line keeps the rows of an array from falling in one cache set.
        pitch = rows * (2 if self.has_gaps else 1) + _LINE // size
        fields = {
            "n_features": shape.n_features,
            "n_components": shape.n_components,
            "last_component": shape.n_components,
            "padded_features": shape.padded_features,
            "factor_stride": factor_stride,
            "second_stride": 0 if shape.is_shared else second_stride,
            "is_matrix": shape.is_matrix,
            "pitch": pitch,
            "strip_rows": STRIP * VECTOR_BYTES // size,
            "tile_rows": rows,
            "block_rows": self.block_rows,
            "panel_bytes": panel_size(shape) * size,
            "sums_size": sums_size(shape, self.task),
            "sparse_percent": self._sparse_percent,
            "expects_gaps": self.has_gaps,
        }
        if self.has_gaps:
            fields["cost_stage"] = self._address(self._cost_stage)
            fields["sum_stage"] = self._address(self._sum_stage) if self.task in SUMMING else 0
        fields |= {name: at * size for name, at in zip(PANEL_FIELDS, panel_offsets(shape.sizes), strict=False)}
        fields |= {name: at * 8 for name, at in zip(SUM_FIELDS, sum_offsets(shape.sizes), strict=False)}
        return {name: int(value) for name, value in (fields | self._scratch_offsets(pitch * size)).items()}

    def _scratch_offsets(self, row_bytes: int) -> dict[str, int]:
        shape, rows, d = self.shape, self.tile_rows, self.shape.n_features
        sizes = dict.fromkeys(("x", "spare", "picked"), shape.padded_features * row_bytes)
        sizes |= dict.fromkeys(("weights", "lowest", "normaliser"), row_bytes)
        sizes["shares"] = shape.n_components * row_bytes
        sizes["index"] = 8 * rows
        sizes["gaps"] = 8 * gaps.gaps_size(rows, d) * self.has_gaps
        sizes["algebra"] = 8 * (gaps.algebra_size(rows, d, shape.covariance_shape[2]) if self.has_gaps else rows)
        offsets, end = {}, round_up(8 * N_FIELDS, _LINE)  # each worker's copy of the record comes first
        for name, size in sizes.items():
            offsets[name], end = end, end + round_up(size, _LINE)
        return offsets | {"scratch_bytes": end + _LINE}


plan_for = lru_cache(maxsize=256)(Plan)
