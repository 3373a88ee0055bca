"""Moves out of a local optimum, after Ueda's split-and-merge EM: free a component, and give it part of another."""

from typing import NamedTuple

import numpy as np

from ...backends.backend import PerRow
from ...core.tasks import Task
from ...model.parameters import Parameters
from .. import constants
from ..em import Run, new_runs
from .mergers import Mergers
from .score import Assessment
from .splits import Split, splits_of
from .trials import Trials

_BATCH_VALUES = 1 << 18
_MOVES_KEPT = 50  # for each component, of the K * K or so that there are


class Move(NamedTuple):
    """The `freed` component's rows go to its partner, and it takes the `rows` from `donor`."""

    promise: float
    freed: int
    partner: int
    donor: int
    rows: np.ndarray

    @property
    def components(self) -> list[int]:
        return [self.freed, self.partner, self.donor]


def disjoint(moves: list[Move]) -> list[Move]:
    """Each move that touches no component of those kept before it."""
    kept: list[Move] = []
    used: set[int] = set()
    for move in moves:
        if used.isdisjoint(move.components):
            kept.append(move)
            used.update(move.components)
    return kept


def freeable(assessment: Assessment, only_idle: bool) -> tuple[Parameters, Mergers, np.ndarray]:
    """One model as it is scored, its mergers, and the components that a move may free.

    An idle component is empty, or another's twin, or far narrower than the score believes.
    """
    model, mergers = assessment.widened, Mergers(assessment.widened)
    is_idle = mergers.is_idle | (model.pivots[0] > 2 * assessment.models.pivots[0]).any(axis=1)
    return model, mergers, np.flatnonzero(is_idle | (not only_idle))


class Moves:
    """The moves that one run could make, to be tried a few at a time."""

    def __init__(self, trials: Trials, only_idle: bool) -> None:
        assert trials.sample is not None
        self.trials, self.sample, self.only_idle = trials, trials.sample, only_idle
        self._shares = self.sample.weights / self.sample.weights.sum()
        self._uniforms = trials.problem.generator.random(len(self.sample))
        self._splits: dict[bytes, list[Split]] = {}  # by a component's rows, which most moves leave as they were
        self._untried: list[Move] = []  # the most promising first

    def start_from(self, run: Run) -> None:
        model, mergers, free = freeable(self.trials.assess([run]), self.only_idle)
        self._model, self._untried = run.best, []
        if free.size:
            self._labels = self._drawn_labels(run.best)
            self._untried = self._ranked(model, mergers, free)

    @property
    def best_promise(self) -> float:
        return self._untried[0].promise if self._untried else -np.inf

    def take(self, count: int, least_promise: float) -> list[Run]:
        """Up to `count` new runs: one with all the promising moves that go together, and others with one move each."""
        together = disjoint([move for move in self._untried if move.promise > max(least_promise, 0.0)])
        plans, tried = [together] if len(together) > 1 else [], set()
        for move in self._untried:
            if len(plans) < count and move.promise > least_promise and id(move.rows) not in tried:
                plans.append([move])
                tried.add(id(move.rows))
        self._untried = [move for move in self._untried if id(move.rows) not in tried]
        return new_runs(self._applied(plans), self.trials.steps) if plans else []

    def _drawn_labels(self, model: Parameters) -> np.ndarray:
        """Labels drawn by their probabilities. The most probable ones would clip components where they overlap."""
        rows, k = self.sample.source.rows, model.shape.n_components
        probabilities, size = PerRow(model, Task.PROBABILITIES, self.trials.problem.backend), _BATCH_VALUES // k + 1
        parts = (slice(first, first + size) for first in range(0, len(rows), size))
        labels = [(probabilities(rows[part]).cumsum(axis=1) < self._uniforms[part, None]).sum(axis=1) for part in parts]
        return np.minimum(np.concatenate(labels), k - 1)

    def _ranked(self, model: Parameters, mergers: Mergers, free: np.ndarray) -> list[Move]:
        k, labels, splits = model.shape.n_components, self._labels, []
        order = np.argsort(labels, kind="stable")
        for donor, rows in enumerate(np.split(order, np.cumsum(np.bincount(labels, minlength=k))[:-1])):
            if (key := rows.tobytes()) not in self._splits:
                offsets = np.nan_to_num(self.sample.values[rows] - model.means[0, donor])
                found = splits_of(model, donor, offsets, self._shares[rows], self.trials.problem.generator)
                self._splits[key] = [Split(gain, rows[which]) for gain, which in found]
            splits += [(donor, *split) for split in self._splits[key]]
        # What a component gains by chance is lost in a merger, and won back in a split.
        chance = constants.CHANCE_GAIN * model.shape.n_parameters / k / self.trials.n_rows
        losses = np.maximum(mergers.losses - chance, 0.1 * mergers.losses)
        promises = np.array([gain for _, gain, _ in splits])[:, None] - losses[free]
        moves = []
        for index in np.argsort(-promises.round(9), axis=None, kind="stable")[: _MOVES_KEPT * k].tolist():
            (donor, _, rows), freed = splits[index // len(free)], int(free[index % len(free)])
            moves.append(Move(promises.flat[index], freed, int(mergers.partners[freed]), donor, rows))
        return moves

    def _applied(self, plans: list[list[Move]]) -> Parameters:
        """A start for each plan. Components that no move touches keep their places."""
        model, labels = self._model, self._labels
        edited, touched = np.tile(labels, (len(plans), 1)), np.zeros((len(plans), model.shape.n_components), bool)
        for m, plan in enumerate(plans):
            for move in plan:
                edited[m, labels == move.freed] = move.partner
                edited[m, move.rows] = move.freed
                touched[m, move.components] = True
        starts, fresh = model[[0] * len(plans)], self.trials.steps.m_step(self.trials.moments_of(edited))
        starts.weights[touched], starts.means[touched] = fresh.weights[touched], fresh.means[touched]
        starts.weights[:] /= starts.weights.sum(axis=1, keepdims=True)
        replaced = slice(None) if model.shape.is_tied else touched
        starts.covariances[replaced], starts.whiteners[replaced] = (
            fresh.covariances[replaced],
            fresh.whiteners[replaced],
        )
        return starts
