"""A fit of each of many groups. Small ones go through the same steps together, so that they share Python's time."""

import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..core.padding import similar_sizes
from ..routines.quasi_newton import STATE
from ..runtime.sharing import shared, sharing_among
from ..sources.grouped import GroupedRows
from ..sources.source import InMemory
from . import constants
from .fit import opened_problem
from .fitted import FitResults
from .memory import require_memory_to_fit
from .options import FitOptions
from .problem import Problem, small_size
from .sampling import Sample
from .search.samples import branches_of_samples
from .search.trials import branches_of_trials
from .selection import STANDING, Candidate, choose

_BATCH_VALUES = 1 << 20  # of the rows, and of what the search makes of them
_RUN_VALUES = 1 << 24  # of all the runs that a batch may race


class Part(NamedTuple):
    """The chosen fits of some groups, which all have one shape."""

    groups: np.ndarray
    results: FitResults
    log_likelihoods: np.ndarray


@dataclass
class GroupFits:
    """Every group is in one of the parts, or else has the cause of its failure. Those of different groups add."""

    parts: list[Part] = field(default_factory=list)
    failures: dict[int, str] = field(default_factory=dict)

    def __iadd__(self, other: "GroupFits") -> "GroupFits":
        self.parts += other.parts
        self.failures |= other.failures
        return self


def fit_each(rows: GroupedRows, choices: list[FitOptions]) -> GroupFits:
    """With several choices, in rising order of their components, each group gets its best by BIC."""
    generator = choices[0].new_generator()
    same_draws = partial(copy.deepcopy, copy.deepcopy(generator))  # so that no group's result depends on another
    choices = [replace(options, new_generator=same_draws) for options in choices]
    generator.random()  # a generator of the user's must not repeat itself in the next call
    fits = GroupFits(failures={group: str(error) for group, error in rows.infinities().items()})
    (smallest, largest), is_left = (choices[0].shape, choices[-1].shape), np.ones(len(rows.sizes), bool)
    is_left[list(fits.failures)] = False
    require_memory_to_fit(choices[-1], int(rows.sizes.max()))
    # Larger groups need samples of their own, and the smallest may be refused.
    is_batched = (
        is_left & (rows.sizes <= 2 * small_size(smallest)) & (rows.sizes >= choices[0].known.fewest_rows(smallest))
    )
    batched, most = np.flatnonzero(is_batched), max(_RUN_VALUES // (constants.MOST_STARTS * STATE.length(largest)), 1)
    batches = [
        batched[some]
        for alike in similar_sizes(rows.sizes[batched], largest.n_features + 8, _BATCH_VALUES)
        for some in np.array_split(alike, -(-len(alike) // most))
    ]
    with sharing_among(choices[0].backend.n_threads):
        for found in shared(partial(_fit_batch, rows, choices), batches):
            fits += found
    for group in np.flatnonzero(is_left & ~is_batched).tolist():
        fits += _fit_alone(rows, choices, group)
    return fits


def _fit_alone(rows: GroupedRows, choices: list[FitOptions], group: int) -> GroupFits:
    try:
        best = choose(rows.source_of(group), choices, "bic", None)[0]
    except ValueError as error:
        return GroupFits(failures={group: str(error).replace(" at row ", " at the group's row ")})
    return GroupFits([Part(np.array([group]), best.results.only(np.arange(1)), best.log_likelihood)])


def _fit_batch(rows: GroupedRows, choices: list[FitOptions], groups: np.ndarray) -> GroupFits:
    """A group that is refused stops its batch. Then the halves are fitted apart, until it is alone."""
    if len(groups) == 1:
        return _fit_alone(rows, choices, int(groups[0]))
    padded, numbers = rows.padded(groups)
    assert isinstance(padded.values, np.ndarray)
    weights = 1.0 * (numbers >= 0) if padded.weights is None else padded.weights
    sample = Sample(padded.values, weights, padded.extras, True, padded.group_sizes)
    if (is_blank := sample.is_unobserved.any(axis=1)).any():  # that is common enough to be found at once
        parts = [*groups[is_blank, None], groups[~is_blank]]
    else:
        try:
            with opened_problem(InMemory(padded, rows.names), choices[0], provisional=False) as opened:
                return GroupFits(_choose_for_each(opened.of_groups(sample), choices, groups))
        except ValueError:
            parts = np.array_split(groups, 2)
    fits = GroupFits()
    for part in filter(len, parts):
        fits += _fit_batch(rows, choices, part)
    return fits


def _choose_for_each(problem: Problem, choices: list[FitOptions], numbers: np.ndarray) -> list[Part]:
    standing, winners, tried = np.full(problem.n_groups, np.inf, STANDING), np.full(problem.n_groups, -1), list[Part]()
    for options in choices:
        reshaped = problem.reshaped(options.shape, options.known)
        for groups in _alike(reshaped):
            candidate = Candidate(
                reshaped.only(groups), options, "bic", None if options is choices[0] else standing[groups]
            )
            wins = (candidate.adjusted.round(2) < standing["adjusted"][groups].round(2)) | (winners[groups] < 0)
            winners[groups[wins]], standing[groups[wins]] = len(tried), candidate.standing[wins]
            tried.append(Part(groups, candidate.results, candidate.log_likelihood))
    return [
        Part(numbers[groups[won]], results.only(won), log_likelihoods[won])
        for number, (groups, results, log_likelihoods) in enumerate(tried)
        if (won := np.flatnonzero(winners[groups] == number)).size
    ]


def _alike(problem: Problem) -> list[np.ndarray]:
    """The groups that have rows enough, in sets that take the same branches through a fit."""
    branches = np.packbits([*branches_of_samples(problem), *branches_of_trials(problem)], axis=0)[0]
    kinds = np.where(problem.n_effective >= problem.known.fewest_rows(problem.shape), 1 + branches, 0)
    return [np.flatnonzero(kinds == kind) for kind in np.unique(kinds[kinds > 0])]
