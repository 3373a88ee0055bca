"""Which stages a pass runs, and how its rows are cut. Both depend on the problem's shape alone."""

from dataclasses import dataclass
from functools import lru_cache

from ...core.layout import round_up
from ...core.lazy import lazy
from ...core.rows import GRID
from ...core.storage import Storage
from ...core.tasks import GIVEN_ASSIGNMENT, HOLDING, SUMMING, Task
from .layouts import CACHE_LINE, NARROW, PANEL, SPARSE_FROM, SUMS, sizes_for, sums_along_rows
from .simd.cpu import DEPTH, STRIP, VECTOR_BYTES
from .stages import (
    assignment,
    costs,
    diagonal_sums,
    gaps,
    masking,
    noise,
    outputs,
    packing,
    remote,
    screening,
    student,
    sums,
)
from .tile import N_FIELDS, Stage

_SMALLEST_BLOCK, _LONGEST_TILE = 384, 768
_BLOCK_NANOSECONDS = 100_000
_FIRST_CACHE_BYTES, _SECOND_CACHE_BYTES = 24_000, 300_000


_TASK_STAGES = {
    Task.MOMENTS: [assignment.soft_responsibilities],
    Task.HARD_MOMENTS: [assignment.hard_responsibilities],
    Task.MOMENTS_OF_LABELS: [assignment.read_labels],
    Task.MOMENTS_OF_MEMBERSHIPS: [assignment.read_memberships],
    Task.SCORE: [assignment.soft_responsibilities],
    Task.HARD_SCORE: [assignment.hard_responsibilities],
    Task.HELD_MOMENTS: [assignment.hold_labels, assignment.soft_responsibilities],
    Task.HELD_SCORE: [assignment.hold_labels, assignment.soft_responsibilities],
    Task.HELD_HARD_SCORE: [assignment.hold_labels, assignment.hard_responsibilities],
    Task.LABELS: [outputs.write_labels],
    Task.DRAWN_LABELS: [outputs.write_drawn_labels],
    Task.SCORES: [outputs.write_scores],
    Task.COMPONENT_SCORES: [outputs.write_component_scores],
    Task.PROBABILITIES: [assignment.soft_responsibilities, outputs.write_probabilities],
    Task.IMPUTED: [assignment.soft_responsibilities],
}
_GAP_STAGES = {Task.SCORES: [gaps.blank_empty_scores], Task.IMPUTED: [gaps.write_imputed]}


@dataclass(frozen=True, eq=False)
class Plan:
    """How to run one task on one kind of storage, in float32 or float64 lanes."""

    storage: Storage
    task: Task
    lane_bytes: int
    has_gaps: bool
    is_remote: bool = False

    @lazy
    def row_nanoseconds(self) -> float:
        """A rough cost of one row and model on one thread. It shares out work, and changes no statistical choice."""
        k, d = self.storage.n_components, self.storage.n_features
        operations = 8 * k * d + (2 * self.storage.n_covariance_values if self.storage.is_matrix else 0)
        return (operations / 32 + k + d / 2) * self.lane_bytes / 8 * (1 if self.task in SUMMING else 0.6)

    @lazy
    def block_rows(self) -> int:
        rows = _SMALLEST_BLOCK if self.tile_rows <= _SMALLEST_BLOCK else _LONGEST_TILE
        while rows < GRID and rows * self.row_nanoseconds < _BLOCK_NANOSECONDS:
            rows *= 2
        return rows

    @lazy
    def tile_rows(self) -> int:
        """Short tiles stay in the nearest cache, and long ones spend less on adding up lanes."""
        storage, rows = self.storage, STRIP * VECTOR_BYTES // self.lane_bytes
        n_arrays = storage.n_features * (2 if storage.is_matrix else 1) + storage.n_weights + 2 * self._n_weighed + 2
        row_bytes = self.lane_bytes * n_arrays
        # Each tile rewrites every matrix of sums, so the very shortest cost more than leaving the cache does.
        leaves_cache = storage.is_matrix and 2 * rows * row_bytes > _SECOND_CACHE_BYTES
        while 2 * rows <= _LONGEST_TILE:
            n_vectors = rows * self.lane_bytes // VECTOR_BYTES
            fits = 2 * rows * row_bytes <= (_SECOND_CACHE_BYTES if n_vectors < 48 else _FIRST_CACHE_BYTES)
            if not (fits or (leaves_cache and n_vectors < 24)):
                break
            rows *= 2
        return rows

    @property
    def _n_weighed(self) -> int:
        """The components whose rows have tail weights."""
        return self.storage.n_tails if self.task in SUMMING else 0

    @property
    def _cost_stage(self) -> Stage:
        if self.is_remote:
            return remote.remote_costs
        if not self.storage.is_matrix:
            return costs.diagonal_costs
        return costs.tied_costs if self.storage.is_tied else costs.full_costs

    @property
    def _screens(self) -> bool:
        """Whether hopeless costs may be left unfinished: not where the user sees each probability, or any may count."""
        is_wide = self._cost_stage is costs.full_costs and self.storage.n_features >= screening.SCREENED_FROM
        is_shown = self.task in (Task.COMPONENT_SCORES, Task.PROBABILITIES, Task.IMPUTED)
        return is_wide and not (is_shown or self.storage.is_student or self.task in HOLDING)

    @property
    def _sum_stage(self) -> Stage:
        if self.storage.n_features <= NARROW:
            return sums.narrow_matrix_sums if self.storage.is_matrix else sums.narrow_diagonal_sums
        if not self.storage.is_matrix:
            return diagonal_sums.diagonal_sums
        return sums.tied_sums if self.storage.is_tied else sums.full_sums

    @property
    def _sparse_percent(self) -> int:
        d = self.storage.n_features
        if d < SPARSE_FROM:
            return 0
        if self.storage.is_matrix:  # picking a row costs D, and its products D * D
            return min(85, 100 * d // (d + 160 // self.lane_bytes))
        return min(40, d * self.lane_bytes // 4)

    def _address(self, stage: Stage) -> int:
        return stage.address(self.lane_bytes, self.storage.n_features)

    def stages(self, row_major: tuple[int, bool], is_weighted: bool) -> list[int]:
        """The stages' addresses, in order. This compiles any that are new."""
        (item_size, is_dense), d = row_major, self.storage.n_features
        chosen = [packing.pack_columns]
        if item_size == self.lane_bytes and is_dense and d <= NARROW:
            chosen = [packing.pack_narrow_rows]
        elif item_size == self.lane_bytes and d * item_size >= VECTOR_BYTES:
            chosen = [packing.pack_wide_rows]
        if is_weighted:
            chosen.append(packing.pack_weights)
        if self._fuses_noise:
            chosen += [*self._cost_stages, noise.responsibilities_beside_noise, self._sum_stage]
            return [self._address(stage) for stage in chosen]
        if self.storage.has_noise and self.task not in GIVEN_ASSIGNMENT:
            chosen.append(noise.noise_costs)
        if self.has_gaps:
            chosen += [masking.choose_masking, gaps.find_gaps] if self._masks else [gaps.find_gaps]
        if self.task not in GIVEN_ASSIGNMENT or self._n_weighed:
            chosen += self._cost_stages
        chosen += _TASK_STAGES[self.task]
        if self.task in SUMMING:
            chosen += self._sum_stages
        elif self.has_gaps:
            chosen += _GAP_STAGES.get(self.task, [])
        return [self._address(stage) for stage in chosen]

    @property
    def _fuses_noise(self) -> bool:
        return self.storage.has_noise and self.task is Task.MOMENTS and not (self.has_gaps or self.storage.is_student)

    @property
    def _masks(self) -> bool:
        is_plain = not (self.storage.is_matrix or self.storage.is_student or self.is_remote)
        return self.has_gaps and is_plain and self.task is not Task.IMPUTED

    @property
    def _cost_stages(self) -> list[Stage]:
        first = masking.masked_costs if self._masks else screening.screened_costs if self._screens else self._cost_stage
        if not self.storage.is_student:
            return [first] + [gaps.gap_costs] * self.has_gaps
        bending = student.student_costs_and_weights if self._n_weighed else student.student_costs
        return [first, bending] + [student.student_gap_costs] * self.has_gaps

    @property
    def _sum_stages(self) -> list[Stage]:
        before = {
            noise.count_noise: self.storage.has_noise,
            student.weigh_tails: self._n_weighed,
            gaps.gap_sums: self.has_gaps,
        }
        return [
            *(stage for stage, is_due in before.items() if is_due),
            masking.masked_sums if self._masks else self._sum_stage,
        ]

    def called_stages(self) -> dict[str, int]:
        """The addresses of the stages that other stages call. Two are run again on rows whose gaps have been filled."""
        if self._fuses_noise:
            return {"softmax_stage": self._address(assignment.soft_responsibilities)}
        if not self.has_gaps:
            return {}
        sum_stage = self._address(self._sum_stage) if self.task in SUMMING else 0
        return {"cost_stage": self._address(self._cost_stage), "sum_stage": sum_stage}

    @lazy
    def fields(self) -> dict[str, int]:
        """The fields of the job's record that the shape fixes."""
        storage, size, rows = self.storage, self.lane_bytes, self.tile_rows
        sizes = sizes_for(storage)
        # The odd cache line keeps the rows of an array from falling in one cache set.
        pitch = rows * (2 if self.has_gaps else 1) + CACHE_LINE // size
        fields = {
            "n_features": storage.n_features,
            "n_components": storage.n_components,
            "n_weights": storage.n_weights,
            "weighs_tails": self._n_weighed > 0,
            "last_component": storage.n_components,
            "padded_features": sizes.padded_features,
            "factor_stride": sizes.factor_stride,
            "second_stride": sizes.second_stride,
            "is_matrix": storage.is_matrix,
            "pitch": pitch,
            "strip_rows": STRIP * VECTOR_BYTES // size,
            "tile_rows": rows,
            "block_rows": self.block_rows,
            "panel_bytes": sizes.panel_length * size,
            "sums_size": sizes.sums_length(self.task),
            "sparse_percent": self._sparse_percent,
            "expects_gaps": self.has_gaps,
        }
        fields |= self.called_stages()
        fields |= {name: at * size for name, at in PANEL.starts(sizes).items()}
        fields |= {name: at * 8 for name, at in SUMS.starts(sizes).items()}
        return {name: int(value) for name, value in (fields | self._scratch_offsets(pitch * size)).items()}

    def _scratch_offsets(self, row_bytes: int) -> dict[str, int]:
        storage, rows, d = self.storage, self.tile_rows, self.storage.n_features
        sizes = dict.fromkeys(("x", "spare", "picked"), sizes_for(storage).padded_features * row_bytes)
        sizes |= dict.fromkeys(("weights", "spare_column", "normaliser"), row_bytes)
        sizes["costs"] = storage.n_weights * row_bytes
        sizes["tail_weights"] = sizes["row_tails"] = self._n_weighed * row_bytes
        sizes["index"], sizes["fours"] = 8 * rows, 8 * (storage.n_components + 4)
        sizes["spare"] = max(sizes["spare"], 2 * DEPTH * VECTOR_BYTES * rows * sums_along_rows(storage))
        sizes["gaps"] = 8 * gaps.gaps_size(rows, d) if self.has_gaps else 0
        sizes["algebra"] = 8 * (gaps.algebra_size(rows, d, storage.row_length) if self.has_gaps else rows)
        offsets, end = {}, round_up(8 * N_FIELDS, CACHE_LINE)  # each worker's copy of the record comes first
        for name, size in sizes.items():
            offsets[name], end = end, end + round_up(size, CACHE_LINE)
        return offsets | {"responsibilities": offsets["costs"], "scratch_bytes": end + CACHE_LINE}


plan_for = lru_cache(maxsize=256)(Plan)
