"""The back end for GPUs. What its kernels lack or refuse goes to the CPU's, which gives the same result."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import TypeVar

import numpy as np
import torch

from ...core.layout import round_up
from ...core.rows import Rows, RowSource
from ...core.storage import Storage
from ...core.tasks import Task
from ...model.moments import BatchMoments
from ...model.parameters import Parameters
from ...runtime.sharing import sharing_among
from ..backend import Backend, PerRow
from ..cpu.backend import CpuBackend
from ..cpu.plan import plan_for
from ..repeating import precise_moments
from .arithmetic import NeedsCpu, choose_arithmetic
from .card import Card
from .checking import check_once
from .passes import Pass
from .rows import GpuRows
from .terms import Terms
from .uploading import Residence, pieces_on

T = TypeVar("T")
_LACKING = Task.DRAWN_LABELS, Task.IMPUTED
_SHORT_NANOSECONDS = 2e6  # of one CPU thread; a few threads are done with less before a launch and its wait would be
_MODEL_COPIES = 16  # on the host, to pack, to unpack and to check


@dataclass(frozen=True)
class GpuBackend:
    """Runs passes on one card."""

    card: Card
    cpu: CpuBackend
    residence: Residence | None = None  # of the source that it is bound to
    least_nanoseconds: float = 0.0  # a pass that the CPU would do in less stays there

    @property
    def n_threads(self) -> int | None:
        return self.cpu.n_threads

    @property
    def takes_gaps(self) -> bool:
        return self.cpu.takes_gaps

    def bound_to(self, source: RowSource, storage: Storage, is_sample: bool) -> Backend:
        """A sample is in memory, so its upload can wait for a pass that is long enough."""
        if storage.is_student or source.has_groups:
            return self.cpu
        residence = Residence(self.card, source)
        if not is_sample:
            residence.move_in(self.n_threads)
        return replace(self, residence=residence, least_nanoseconds=_SHORT_NANOSECONDS * is_sample)

    def moments(
        self, source: RowSource, parameters: Parameters, task: Task, labels: np.ndarray | None = None
    ) -> BatchMoments:
        def one_pass(models: Parameters, anchors: np.ndarray | None, labels: np.ndarray | None) -> BatchMoments:
            return self._reduce(source, partial(self._sum, models, task, anchors, labels, source.n_rows))

        if self._suits(parameters, task, source.n_rows):
            with suppress(NeedsCpu):
                return precise_moments(one_pass, parameters, labels)
            if self.residence is not None:  # a gap or a wild value would be refused in every pass
                self.residence.was_refused, self.residence.rows = True, None
        return self.cpu.moments(source, parameters, task, labels)

    def totals(self, source: RowSource, parameters: Parameters, task: Task) -> np.ndarray:
        if self._suits(parameters, task, source.n_rows):
            with suppress(NeedsCpu):
                return self._reduce(source, partial(self._totals, parameters, task, source.n_rows))
        return self.cpu.totals(source, parameters, task)

    def per_row(self, rows: Rows, parameters: Parameters, task: Task, out: np.ndarray) -> None:
        if not self.tries_per_row(rows, parameters, task, torch.from_numpy(out)):
            self.cpu.per_row(rows, parameters, task, out)

    def tries_per_row(self, rows: Rows, parameters: Parameters, task: Task, out: torch.Tensor) -> bool:
        """Returns whether the card could do it. `out` may be on the host or on a card."""

        def fill(chunk: Rows) -> bool:
            with self._pass(parameters, task, None, None, (chunk,)) as (run, pieces):
                run.per_row(pieces, out.view(len(parameters), len(rows), *PerRow(parameters, task, self).row_shape))
            return True

        if rows.group_sizes is None and self._suits(parameters, task, len(rows)):
            with suppress(NeedsCpu):
                if self._on_resident(lambda kept: fill(kept[rows.start : rows.start + len(rows)])) is None:
                    fill(rows)
                return True
        return False

    def pass_bytes(self, storage: Storage) -> int:
        width = round_up(storage.n_features, 16)
        model_values = storage.n_weights * width * (width if storage.is_matrix else 1)
        return self.cpu.pass_bytes(storage) + 8 * _MODEL_COPIES * model_values

    def _suits(self, models: Parameters, task: Task, n_rows: int | None) -> bool:
        if models.shape.is_student or task in _LACKING or n_rows == 0 or not len(models):
            return False
        if self.residence is not None and self.residence.was_refused:
            return False
        row_nanoseconds = len(models) * plan_for(models.shape.storage, task, 8, False).row_nanoseconds
        return n_rows is None or n_rows * row_nanoseconds >= self.least_nanoseconds

    def _on_resident(self, work: Callable[[GpuRows], T]) -> T | None:
        """None if the rows are not on the card, or leave too little room for the work."""
        if self.residence is not None and self.residence.rows is not None:
            with suppress(MemoryError):
                return work(self.residence.rows)
            self.residence.rows = None
        return None

    def _reduce(self, source: RowSource, fold: Callable[[Iterable[Rows]], T]) -> T:
        if source.has_groups:
            raise NeedsCpu
        if self.residence is not None:
            self.residence.move_in(self.n_threads)
        if (result := self._on_resident(lambda kept: fold((kept,)))) is None:
            return source.reduce(fold)
        if source.on_rows is not None:
            source.on_rows(source.length())
        return result

    @contextmanager
    def _pass(
        self, models: Parameters, task: Task, anchors: np.ndarray | None, most_rows: int | None, chunks: Iterable[Rows]
    ) -> Iterator[tuple[Pass, Iterable[GpuRows]]]:
        with self.card.at_work(), sharing_among(self.n_threads):
            pieces = pieces_on(self.card, chunks, most_rows)
            if (first := next(pieces, None)) is None or first.n_features != models.shape.n_features:
                raise NeedsCpu  # it has the errors for these
            terms = Terms.of(models, anchors)
            arithmetic = choose_arithmetic(models, terms, task, first.is_float32, anchors is not None)
            check_once(self.card, models.shape, arithmetic, first.weights is not None, self.cpu)
            yield Pass(self.card, models, terms, task, arithmetic), chain([first], pieces)

    def _sum(
        self,
        models: Parameters,
        task: Task,
        anchors: np.ndarray | None,
        labels: np.ndarray | None,
        most_rows: int | None,
        chunks: Iterable[Rows],
    ) -> BatchMoments:
        with self._pass(models, task, anchors, most_rows, chunks) as (run, pieces):
            return run.moments(pieces, labels)

    def _totals(self, models: Parameters, task: Task, most_rows: int | None, chunks: Iterable[Rows]) -> np.ndarray:
        with self._pass(models, task, None, most_rows, chunks) as (run, pieces):
            return run.totals(pieces)
