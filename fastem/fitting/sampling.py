"""Weighted samples that stand for a whole source, in one pass and bounded memory.

Each row draws one uniform number, and stays while that is under its chance. Chances only fall as
more rows arrive, so samples of parts merge, and neither order nor chunking biases the result.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ..kernels.compiler import lazy
from ..kernels.passes import Policy, refuse_bad_values
from ..kernels.rows import Rows
from ..sources.source import InMemory, Source

Importance = Callable[[Rows], tuple[np.ndarray, np.ndarray]]  # which rows have any, and how much
_SPARSE_FROM = 1 << 24
_SLICE_ROWS = 1 << 18


@dataclass
class Sample:
    values: np.ndarray
    weights: np.ndarray
    is_whole: bool

    def __len__(self) -> int:
        return len(self.values)

    @lazy
    def source(self) -> InMemory:
        return InMemory(Rows(self.values, None if (self.weights == 1).all() else self.weights))

    @lazy
    def has_counts(self) -> bool:
        """Whether the weights can be read as numbers of repeats."""
        return bool((self.weights == np.round(self.weights)).all())

    @lazy
    def rounded(self) -> InMemory:
        """The rows in float32, which halves the time of a pass."""
        return InMemory(Rows(self.values.astype(np.float32), self.source.rows.weights))

    @lazy
    def distinct(self) -> InMemory:
        """Each different row once."""
        values = np.where(np.isnan(self.values), np.nan, self.values + 0.0)  # one NaN, and one zero
        as_bytes = values.view(f"V{values.strides[0]}").ravel()
        return InMemory(Rows(np.unique(as_bytes).view(np.float64).reshape(-1, values.shape[1])))

    def has_at_most(self, n_distinct: int) -> bool:
        """Whether there are no more different rows than this. The first few values usually settle it."""
        return len(np.unique(self.values[: 4 * n_distinct, 0])) <= n_distinct and len(self.distinct.rows) <= n_distinct

    def with_stratum(self, source: Source, size: int, seed: int, policy: Policy, importance: Importance) -> "Sample":
        """Redraw the rows of `source` that have importance, with about `size` more of the most important.

        None is less likely than in this sample: a row that stood for many would attract a component of its own.
        """
        assert source.n_rows
        rule = _Rule(size, size, len(self) / source.n_rows)
        stratum, others = _draw(source, rule, seed, policy, importance)[0], np.ones(len(self), bool)
        others[importance(self.source.rows)[0]] = False
        values, weights = np.vstack([self.values[others], stratum.values]), np.r_[self.weights[others], stratum.weights]
        return Sample(values, weights, False)


class _Rule(NamedTuple):
    """A sample has a sixth of the rows, within these limits."""

    fewest: int
    most: int
    least_chance: float = 0.0


@dataclass
class _Candidates:
    rule: _Rule
    totals: np.ndarray  # of importance, and of importance times weight
    values: np.ndarray
    marks: np.ndarray  # each row's weight, importance and uniform number

    def chances(self, weights: np.ndarray | float, importance: np.ndarray | float) -> np.ndarray:
        """Heavy rows are likelier, but light ones are never crowded out."""
        size = min(max(self.rule.fewest, self.totals[0] / 6), self.rule.most)
        chances = size * importance * np.maximum(1 / self.totals[0], weights / self.totals[1])
        return np.minimum(1.0, chances + self.rule.least_chance * (importance > 0))

    def __add__(self, other: "_Candidates") -> "_Candidates":
        values, marks = np.vstack([self.values, other.values]), np.vstack([self.marks, other.marks])
        both = _Candidates(self.rule, self.totals + other.totals, values, marks)
        kept = marks[:, 2] < both.chances(marks[:, 0], marks[:, 1])
        return _Candidates(self.rule, both.totals, values[kept], marks[kept])


def _under(chance: float, rows: Rows, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The rows whose uniform number is under `chance`, and those numbers."""
    if rows.start < _SPARSE_FROM:  # a number for each row makes the sample the same however they are chunked
        uniforms = generator.random(len(rows))
        return (kept := np.flatnonzero(uniforms < chance)), uniforms[kept]
    kept = np.sort(generator.choice(len(rows), generator.binomial(len(rows), chance), replace=False))
    return kept, chance * generator.random(len(kept))


def _gather(
    n_features: int, rule: _Rule, seed: int, policy: Policy, rate: Importance | None, chunks: Iterable[Rows]
) -> _Candidates:
    found = _Candidates(rule, np.zeros(2), np.empty((0, n_features)), np.empty((0, 3)))
    for chunk in chunks:
        for first in range(0, len(chunk), _SLICE_ROWS):
            whole = rows = chunk[first : first + _SLICE_ROWS]
            generator = np.random.Generator(np.random.PCG64(seed).advance(rows.start))
            if rate is None and rows.weights is None:
                found.totals = found.totals + len(rows)
                kept, uniforms = _under(float(found.chances(1.0, 1.0)), rows, generator)
                marks = np.c_[np.ones((len(kept), 2)), uniforms]
            else:
                importance = np.ones(1)
                if rate is not None:
                    which, importance = rate(rows)
                    rows = rows[which]
                weights = np.ones(len(rows)) if rows.weights is None else rows.weights
                importance, uniforms = importance * (weights > 0), generator.random(len(rows))
                found.totals = found.totals + np.array([importance.sum(), (importance * weights).sum()])
                kept = np.flatnonzero(uniforms < found.chances(weights, importance))
                marks = np.c_[weights[kept], importance[kept], uniforms[kept]]
            values = rows[kept].matrix()
            if not np.isfinite(values).all() and (np.isinf(values).any() or not policy.takes_gaps):
                refuse_bad_values(whole, policy)
            found += _Candidates(rule, np.zeros(2), values, marks)
    return found


def draw(source: Source, size: int, seed: int, policy: Policy, most: int = 0) -> tuple[Sample, np.ndarray]:
    """About `size` rows that have weight and something observed, or all if there are no more.

    A long source gives up to `most` rows. Also returns how many of its rows have weight, and their total weight.
    """
    return _draw(source, _Rule(size, max(size, most)), seed, policy, None)


def _draw(
    source: Source, rule: _Rule, seed: int, policy: Policy, importance: Importance | None
) -> tuple[Sample, np.ndarray]:
    found = source.reduce(partial(_gather, source.n_features, rule, seed, policy, importance))
    weights = found.marks[:, 0] / found.chances(found.marks[:, 0], found.marks[:, 1])
    is_whole = importance is None and len(weights) == found.totals[0]
    observed = ~np.isnan(found.values).all(axis=1)
    sample = Sample(found.values[observed], weights[observed], is_whole)
    return sample, np.array([len(sample), sample.weights.sum()]) if is_whole else found.totals
