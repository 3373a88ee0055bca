"""Runs of EM, as the rows of one table, so that thousands cost no more Python than one."""

from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from ..core.padding import ranks_within
from ..core.run import BOUND, CONVERGED, N_PAIRS, N_PASSES, RUN, SCORE
from ..model.moments import BatchMoments
from ..model.parameters import Parameters
from ..model.shape import Shape

_ARRAYS = "table", "groups", "histories"
_blocks = lru_cache(maxsize=256)(RUN.blocks)


class Stepping(Protocol):
    """A kind of step."""

    @property
    def run_length(self) -> int: ...


class Runs:
    """Some starts, and how far EM has taken each. `core/run.py` lays out the table."""

    def __init__(self, shape: Shape, table: np.ndarray, groups: np.ndarray, histories: np.ndarray) -> None:
        self.shape, self.table, self.groups = shape, table, groups
        self.histories = histories  # each run's bound after each of its passes, and then spare room
        self.blocks = _blocks(shape.storage)

    @classmethod
    def new(cls, starts: Parameters, steps: Stepping, bound: float = -np.inf) -> "Runs":
        runs = cls(starts.shape, np.zeros((len(starts), steps.run_length)), starts.groups, np.empty((len(starts), 0)))
        return runs.restarted(starts, bound)

    def restarted(self, starts: Parameters, bound: float = -np.inf) -> "Runs":
        """New runs in the memory of these."""
        self.table[:, self.blocks["numbers"]] = 0.0
        self.table[:, BOUND], self.table[:, SCORE] = bound, np.nan
        for name in "start", "trial", "best":
            self.table[:, self.blocks[name]] = starts.table
        return self

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, which: np.ndarray) -> "Runs":
        """A copy of the listed runs, or else these themselves if it lists just them."""
        if len(which) == len(self) and (which == np.arange(len(self))).all():
            return self
        return Runs(self.shape, self.table[which], self.groups[which], self.histories[which])

    def __setitem__(self, which: np.ndarray, others: "Runs") -> None:
        if others is not self:
            self.make_room(width := others.histories.shape[1])
            self.table[which], self.histories[which, :width] = others.table, others.histories

    def __add__(self, others: "Runs") -> "Runs":
        self.make_room(others.histories.shape[1])
        others.make_room(self.histories.shape[1])
        parts = (np.concatenate([getattr(self, name), getattr(others, name)]) for name in _ARRAYS)
        return Runs(self.shape, *parts)

    def copy(self) -> "Runs":
        return Runs(self.shape, self.table.copy(), self.groups, self.histories.copy())

    def without_curvature(self) -> "Runs":
        """A view that is cheaper to take runs from, but that cannot go on."""
        return Runs(self.shape, self.table[:, : self.blocks["moments"].stop], self.groups, self.histories[:, :0])

    def make_room(self, n_passes: int) -> None:
        if (more := n_passes - self.histories.shape[1]) > 0:
            self.histories = np.concatenate([self.histories, np.zeros((len(self), more))], axis=1)

    def parameters(self, name: str, which: Any = slice(None)) -> Parameters:
        """It may be a view, which the next pass changes."""
        return Parameters(self.shape, np.ascontiguousarray(self.table[which, self.blocks[name]]), self.groups[which])

    @property
    def best(self) -> Parameters:
        return self.parameters("best")

    @property
    def moments(self) -> BatchMoments:
        return BatchMoments(self.shape, np.ascontiguousarray(self.table[:, self.blocks["moments"]]), self.groups)

    @property
    def has_moments(self) -> bool:
        return bool(self.n_passes.all() or self.moments.total_weights.all())

    @property
    def bounds(self) -> np.ndarray:
        return self.table[:, BOUND]

    @property
    def converged(self) -> np.ndarray:
        return self.table[:, CONVERGED] != 0

    @property
    def n_passes(self) -> np.ndarray:
        return self.table[:, N_PASSES]

    @property
    def scores(self) -> np.ndarray:
        """How well each `best` would predict unseen rows, or NaN until that has been worked out."""
        return self.table[:, SCORE]

    @property
    def have_come_to_rest(self) -> bool:
        """Whether every run's last two passes gave the same bound, to rounding."""
        before = self.histories[np.arange(len(self)), self.n_passes.astype(int) - 2]
        return bool(((self.n_passes > 1) & (abs(self.bounds - before) < 1e-12 * (1 + abs(before)))).all())

    def correct_bounds(self, bounds: np.ndarray) -> None:
        """Replace the last pass's."""
        self.bounds[:] = self.histories[np.arange(len(self)), self.n_passes.astype(int) - 1] = bounds

    def moved(self, n_rows: np.ndarray, steps: Stepping) -> "Runs":
        """New runs from where these ended, for more than each group's `n_rows` of the same data.

        They keep the curvature that they have learnt, unless those rows were too few to show it.
        """
        runs, learnt = Runs.new(self.best, steps), RUN.length(self.shape)
        if (
            self.table.shape == runs.table.shape
            and (keeps := n_rows[self.groups] >= 10 * self.shape.n_parameters).any()
        ):
            runs.table[:, learnt:] = self.table[:, learnt:]
            runs.table[:, N_PAIRS] = self.table[:, N_PAIRS] * keeps
        return runs


def leaders(groups: np.ndarray, scores: np.ndarray, counts: np.ndarray | int) -> np.ndarray:
    """The positions of each group's few best scores, by group and then best first. Equal scores count once."""
    order = np.lexsort((-scores, groups))
    is_new = np.ones(len(order), bool)
    is_new[1:] = (groups[order[1:]] != groups[order[:-1]]) | (scores[order[:-1]] - scores[order[1:]] >= 1e-7)
    order = np.minimum.reduceat(order, np.flatnonzero(is_new))  # the first of equals, so rounding does not choose
    return order[ranks_within(groups[order]) < (counts if isinstance(counts, int) else counts[groups[order]])]
