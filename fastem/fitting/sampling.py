"""Weighted samples that stand for a whole source, in one pass and bounded memory, by Poisson sampling.

Each row draws one uniform number, and stays while that is under its chance. Chances only fall as
more rows arrive, so samples of parts merge, and neither order nor chunking biases the result.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ..core.bad_values import is_refused, refuse_bad_values
from ..core.lazy import lazy
from ..core.rows import WEIGHT, Extras, Rows, extras_of, joined_extras
from ..model.row_count import RowCount, is_observed
from ..sources.source import InMemory, Source

Importance = Callable[[Rows], tuple[np.ndarray, np.ndarray]]  # which rows have any, and how much
_SPARSE_FROM = 1 << 24
_SLICE_ROWS = 1 << 18


@dataclass
class Sample:
    """Rows that stand for a source. If the sample `is_whole`, they are all that it has.

    With `group_sizes` it holds several groups, laid out as `Rows` has them. Padding is NaN, and has no weight.
    """

    values: np.ndarray
    weights: np.ndarray  # each row's own weight over its chance of being drawn
    extras: Extras  # as the source has them
    is_whole: bool
    group_sizes: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.values)

    @lazy
    def sizes(self) -> np.ndarray:
        """The number of rows in each group."""
        return np.array([len(self)]) if self.group_sizes is None else self.group_sizes

    def by_group(self, array: np.ndarray) -> np.ndarray:
        """A view of something that has a value for each row, with a first axis for the groups."""
        return array.reshape(len(self.sizes), -1, *array.shape[1:])

    def of_groups(self, groups: np.ndarray) -> "Sample":
        def some(array: np.ndarray) -> np.ndarray:
            return self.by_group(array)[groups].reshape(-1, *array.shape[1:])

        extras = {name: some(values) for name, values in self.extras.items()}
        return Sample(some(self.values), some(self.weights), extras, self.is_whole, self.sizes[groups])

    @lazy
    def shares(self) -> np.ndarray:
        """Groups x rows: the weights, scaled to sum to one in each group."""
        weights = self.by_group(self.weights)
        return weights / weights.sum(axis=1, keepdims=True)

    @property
    def is_unobserved(self) -> np.ndarray:
        """Groups x D: the columns that have no value."""
        is_gap = np.isnan(self.by_group(self.values))
        return is_gap.all(axis=1) if is_gap[:, 0].any() else is_gap[:, 0]

    @lazy
    def own_weights(self) -> np.ndarray:
        return self.extras[WEIGHT] if WEIGHT in self.extras else 1.0 * (self.weights > 0)

    @lazy
    def is_evenly_weighted(self) -> bool:
        return np.count_nonzero(self.weights == self.weights[0]) == self.sizes.sum()

    @property
    def unweighted_extras(self) -> Extras:
        return {name: values for name, values in self.extras.items() if name != WEIGHT}

    def weighted_by(self, weights: np.ndarray | None) -> InMemory:
        extras = self.unweighted_extras | ({} if weights is None else {WEIGHT: weights})
        return InMemory(Rows(self.values, extras, group_sizes=self.group_sizes))

    @lazy
    def source(self) -> InMemory:
        is_unweighted = not len(self) or (self.weights[0] == 1 and self.is_evenly_weighted)
        return self.weighted_by(None if is_unweighted else self.weights)

    @lazy
    def has_counts(self) -> np.ndarray:
        """For each group, whether the rows' own weights can be read as numbers of repeats."""
        if WEIGHT not in self.extras:
            return np.ones(len(self.sizes), bool)
        weights = self.by_group(self.own_weights)
        return ((weights == np.round(weights)) & (weights < 2**53)).all(axis=1)

    @lazy
    def rounded(self) -> InMemory:
        """The rows in float32, which halves the time of a pass."""
        return InMemory(Rows(self.values.astype(np.float32), self.source.rows.extras))

    def n_distinct(self, most: int) -> np.ndarray:
        """The number of different rows in each group, counted up to `most`. The first few values usually settle it."""
        counts = np.full(len(self.sizes), most)
        firsts = np.sort(self.by_group(self.values)[:, : 4 * most, 0], axis=1)
        for group in np.flatnonzero(1 + (firsts[:, 1:] > firsts[:, :-1]).sum(axis=1) < most).tolist():
            if group not in self._n_distinct:
                values = self.by_group(self.values)[group, : self.sizes[group]]
                values = np.where(np.isnan(values), np.nan, values + 0.0)  # one NaN, and one zero
                self._n_distinct[group] = len(np.unique(values.view(f"V{values.strides[0]}")))
            counts[group] = min(self._n_distinct[group], most)
        return counts

    @lazy
    def _n_distinct(self) -> dict[int, int]:
        return {}

    def with_stratum(
        self,
        source: Source,
        size: int,
        seed: int,
        takes_gaps: bool,
        importance: Importance,
        in_source: Importance | None = None,
    ) -> "Sample":
        """Redraw the rows of `source` that have importance, with about `size` more of the most important.

        None is less likely than in this sample: a row that stood for many would attract a component of its own.
        `in_source` is a quicker form of `importance` that takes only the source's own chunks.
        """
        assert source.n_rows
        rule = _Rule(size, size, len(self) / source.n_rows)
        stratum, others = _draw(source, rule, seed, takes_gaps, in_source or importance)[0], np.ones(len(self), bool)
        others[importance(self.source.rows)[0]] = False
        stratum = stratum.where(is_observed(stratum.source.rows))
        return Sample(
            np.vstack([self.values[others], stratum.values]),
            np.r_[self.weights[others], stratum.weights],
            joined_extras(extras_of(self.extras, others), stratum.extras),
            False,
        )

    def where(self, is_kept: np.ndarray) -> "Sample":
        return Sample(self.values[is_kept], self.weights[is_kept], extras_of(self.extras, is_kept), self.is_whole)


class _Rule(NamedTuple):
    """A sample has a sixth of the rows, within these limits."""

    fewest: int
    most: int
    least_chance: float = 0.0


@dataclass
class _Candidates:
    """The rows that are in a sample so far."""

    rule: _Rule
    totals: np.ndarray  # of importance, and of importance times weight
    values: np.ndarray
    extras: Extras
    marks: np.ndarray  # each row's weight, importance and uniform number
    count: RowCount  # of the rows that have importance

    def chances(self, weights: np.ndarray | float, importance: np.ndarray | float) -> np.ndarray:
        """Heavy rows are likelier, but light ones are never crowded out."""
        size = min(max(self.rule.fewest, self.totals[0] / 6), self.rule.most)
        chances = size * importance * np.maximum(1 / self.totals[0], weights / self.totals[1])
        return np.minimum(1.0, chances + self.rule.least_chance * (importance > 0))

    def __add__(self, other: "_Candidates") -> "_Candidates":
        return self.joined([other])

    def joined(self, others: list["_Candidates"]) -> "_Candidates":
        parts = [self, *others]
        values, marks = (np.concatenate([getattr(part, name) for part in parts]) for name in ("values", "marks"))
        extras, count = (
            joined_extras(*(part.extras for part in parts)),
            sum((part.count for part in others), self.count),
        )
        both = _Candidates(self.rule, sum((part.totals for part in others), self.totals), values, extras, marks, count)
        kept = marks[:, 2] < both.chances(marks[:, 0], marks[:, 1])
        return _Candidates(self.rule, both.totals, values[kept], extras_of(extras, kept), marks[kept], count)


def _under(chance: float, rows: Rows, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The rows whose uniform number is under `chance`, and those numbers."""
    if rows.start < _SPARSE_FROM:  # a number for each row makes the sample the same however they are chunked
        uniforms = generator.random(len(rows))
        return (kept := np.flatnonzero(uniforms < chance)), uniforms[kept]
    kept = np.sort(generator.choice(len(rows), generator.binomial(len(rows), chance), replace=False))
    return kept, chance * generator.random(len(kept))


def _checked(values: np.ndarray, origin: Rows, takes_gaps: bool) -> np.ndarray:
    """A bad value is named by its place in the rows that it was drawn from."""
    if is_refused(values, takes_gaps).any():
        refuse_bad_values(origin, takes_gaps)
    return values


def _gather(
    n_features: int, rule: _Rule, seed: int, takes_gaps: bool, rate: Importance | None, chunks: Iterable[Rows]
) -> _Candidates:
    found = _Candidates(rule, np.zeros(2), np.empty((0, n_features)), {}, np.empty((0, 3)), RowCount())
    waiting: list[_Candidates] = []  # joining copies the whole sample, so it is done only when these rival it
    n_waiting = 0
    for chunk in chunks:
        for first in range(0, len(chunk), _SLICE_ROWS):
            whole = rows = chunk[first : first + _SLICE_ROWS]
            generator = np.random.Generator(np.random.PCG64(seed).advance(rows.start))
            if rate is None and rows.weights is None:
                found.totals = found.totals + len(rows)
                kept, uniforms = _under(float(found.chances(1.0, 1.0)), rows, generator)
                marks = np.c_[np.ones((len(kept), 2)), uniforms]
                count = RowCount.unweighted(len(rows))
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
                count = RowCount.of(weights)
            values = _checked(rows[kept].matrix(), whole, takes_gaps)
            waiting.append(_Candidates(rule, np.zeros(2), values, extras_of(rows.extras, kept), marks, count))
            if (n_waiting := n_waiting + len(values) + 100) > len(found.values):
                found, waiting, n_waiting = found.joined(waiting), [], 0
    return found.joined(waiting) if waiting else found


def _take_all(takes_gaps: bool, chunks: Iterable[Rows]) -> tuple[Sample, RowCount]:
    """What `_gather` would give for a few unweighted rows, without the cost of drawing them."""
    (rows,) = chunks
    values = _checked(rows.matrix(), rows, takes_gaps)
    return Sample(values, np.ones(len(rows)), rows.extras, True), RowCount.unweighted(len(rows))


def _observed_rows(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    which = np.flatnonzero(is_observed(rows))
    return which, np.ones(len(which))


def draw(source: Source, size: int, seed: int, takes_gaps: bool, most: int = 0) -> tuple[Sample, RowCount]:
    """About `size` rows that have weight and something observed, or all if there are no more, and a count of all.

    A long source gives up to `most` rows.
    """
    rule = _Rule(size, max(size, most))
    sample, count = _draw(source, rule, seed, takes_gaps, None)
    if (observed := is_observed(sample.source.rows)).all():
        return sample, count
    if sample.is_whole:
        return sample.where(observed), RowCount.of(sample.weights[observed])
    # Only a source that has shown empty rows pays for a look at every row.
    return _draw(source, rule, seed, takes_gaps, _observed_rows)


def _draw(
    source: Source, rule: _Rule, seed: int, takes_gaps: bool, importance: Importance | None
) -> tuple[Sample, RowCount]:
    if isinstance(source, InMemory) and len(source.rows) <= rule.fewest and not (importance or source.is_weighted):
        return source.reduce(partial(_take_all, takes_gaps))
    found = source.reduce(partial(_gather, source.n_features, rule, seed, takes_gaps, importance))
    own_weights = found.marks[:, 0]
    weights = own_weights / found.chances(own_weights, found.marks[:, 1])
    return Sample(found.values, weights, found.extras, len(weights) == found.count.n_rows), found.count
