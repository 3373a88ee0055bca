"""One pass of a batch of models over pieces of rows. It queues all the work, and waits for the card only at the end.

No kernel looks for gaps or bad values. They leave totals that are not finite, and the CPU then takes the whole pass.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch

from ...core.lazy import lazy
from ...core.tasks import HOLDING, SUMMING, Task
from ...model.matrices import outer
from ...model.moments import BatchMoments
from ...model.parameters import Parameters
from ..backend import given_assignment
from .arithmetic import PLAIN_TASKS, Arithmetic, NeedsCpu
from .assignment import reassign, row_results
from .card import Card
from .kernels.expanded import ExpandedKernels
from .kernels.fused import FusedKernel
from .rows import ROW_STEP, GpuRows, download
from .terms import Terms

_SCRATCH_VALUES = 1 << 27
_COPIES = 8  # of the costs, at most, that PyTorch makes for a task that the kernels do not finish
_LARGEST_TOTAL = 1e200  # beyond it, the CPU says whether a value is too far from the others


class Pass:
    """Use it inside `card.at_work()`."""

    def __init__(self, card: Card, models: Parameters, terms: Terms, task: Task, arithmetic: Arithmetic) -> None:
        self._card, self._models, self._terms, self._task, self._arithmetic = card, models, terms, task, arithmetic
        self._kernels: Any = arithmetic.kernels(card, terms, arithmetic.dtype)
        self._lane = torch.float32 if arithmetic.dtype is np.float32 else torch.float64
        scratch_rows = _SCRATCH_VALUES // self._kernels.scratch_values // (1 if task in PLAIN_TASKS else _COPIES)
        self._part_rows = max(scratch_rows // ROW_STEP, 1) * ROW_STEP

    @lazy
    def _numbers(self) -> torch.Tensor:
        return self._card.upload(np.arange(self._models.shape.n_weights))

    def _parts(self, piece: GpuRows) -> Iterator[tuple[slice, torch.Tensor]]:
        """Runs of rows whose costs fit the scratch. Each is copied only if the kernels cannot read it where it is."""
        for first in range(0, len(piece), self._part_rows):
            part = slice(first, min(first + self._part_rows, len(piece)))
            X = piece.tensor[part].to(self._lane).contiguous()
            yield part, X.clone() if X.data_ptr() % 16 else X

    def _totals_of(self, X: torch.Tensor, weights: torch.Tensor | None, given: Any) -> tuple[torch.Tensor, ...]:
        """Each model's score in bits, and then the kernels' sums if the task needs them."""
        if isinstance(self._kernels, FusedKernel):
            return self._kernels.scores_and_sums(X, weights)
        costs = self._kernels.costs(X, weights)
        if self._task not in PLAIN_TASKS:
            reassign(costs, self._task, given, 1.0 if weights is None else weights, self._numbers)
        scores = costs.scores.sum(dim=1, dtype=torch.float64)
        return (scores, self._kernels.sums(X, costs)) if self._task in SUMMING else (scores,)

    def _given(self, piece: GpuRows, labels: np.ndarray | None) -> torch.Tensor | None:
        """The labels or memberships that the task reads, with an axis for the models."""
        if self._task in HOLDING:
            return piece.uploaded_labels[None]
        own = given_assignment(piece, self._task, labels)
        return None if own is None else self._card.upload(own[None] if labels is None else own)

    def _add_up(self, pieces: Iterable[GpuRows], labels: np.ndarray | None) -> tuple[np.ndarray, float, np.ndarray]:
        """Each model's total log-likelihood, the total weight, and the kernels' sums."""
        totals: Any = 0.0
        done, total_weight = 0, 0.0
        for piece in pieces:
            given = self._given(piece, None if labels is None else labels[:, done : done + len(piece)])
            weights = None if piece.uploaded_weights is None else piece.uploaded_weights.to(self._lane)
            for part, X in self._parts(piece):
                found = self._totals_of(
                    X, None if weights is None else weights[part], None if given is None else given[:, part]
                )
                totals = totals + piece.weight_unit * torch.cat([each.flatten() for each in found])
            done, total_weight = done + len(piece), total_weight + piece.total_weight
        if not (abs(totals := download(totals)) < _LARGEST_TOTAL).all():
            raise NeedsCpu
        bits, sums = np.split(totals, [len(self._models)])
        return (
            math.log(2) * bits + total_weight * self._terms.constants,
            total_weight,
            sums.reshape(-1, *found[-1].shape[1:]),
        )

    def totals(self, pieces: Iterable[GpuRows]) -> np.ndarray:
        scores, total_weight, _ = self._add_up(pieces, None)
        return np.array([scores, np.full(len(scores), total_weight)])

    def moments(self, pieces: Iterable[GpuRows], labels: np.ndarray | None) -> BatchMoments:
        scores, total_weight, totals = self._add_up(pieces, labels)
        shape, sums, k = self._models.shape, self._kernels.unpack(totals), self._models.shape.n_components
        counts, scatter = sums.counts[:, :k, None], sums.second[:, :k]
        moves = sums.first[:, :k] * _inverse(counts)
        scatter = scatter - outer(shape, moves * np.sqrt(counts))
        if shape.is_tied:
            counts, scatter = counts.sum(axis=1, keepdims=True), scatter.sum(axis=1, keepdims=True)
        means, covariances = self._kernels.anchors[:, :k] + moves, scatter * _inverse(counts[..., None])
        moments = BatchMoments.from_values(shape, 0.0, means, covariances, self._models.groups)
        if total_weight:
            moments.all_weights[:], moments.scores[:] = sums.counts / total_weight, scores / total_weight
        moments.total_weights[:], moments.used_float32 = total_weight, self._arithmetic.dtype is np.float32
        moments.shared_an_anchor = isinstance(self._kernels, ExpandedKernels)
        return moments

    @lazy
    def _constants(self) -> torch.Tensor:
        return self._card.upload(self._terms.constants)

    def per_row(self, pieces: Iterable[GpuRows], out: torch.Tensor) -> None:
        """`out` has an axis for the models. On the host, it takes a part's results while the next rows are sent."""
        done, n_components = 0, self._models.shape.n_components
        checksum: Any = 0.0
        waiting: list[tuple[torch.Tensor, torch.Tensor]] = []
        for piece in pieces:
            for part, X in self._parts(piece):
                _deliver(waiting)
                costs = self._kernels.costs(X, None)
                results = row_results(costs, self._task, n_components, self._constants)
                checksum = checksum + (results if self._task is Task.COMPONENT_SCORES else costs.scores).sum()
                waiting.append((out[:, done + part.start : done + part.stop], results))
            done += len(piece)
        _deliver(waiting)
        if not abs(download(checksum)) < _LARGEST_TOTAL:
            raise NeedsCpu


def _deliver(waiting: list[tuple[torch.Tensor, torch.Tensor]]) -> None:
    while waiting:
        target, results = waiting.pop()
        target.copy_(results)


def _inverse(counts: np.ndarray) -> np.ndarray:
    return np.where(counts > 1e-300, 1 / counts, 0.0)
