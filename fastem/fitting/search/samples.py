"""The two samples that a search works on."""

from dataclasses import replace
from functools import partial

import numpy as np

from ...backends.backend import PerRow
from ...core.rows import Rows
from ...core.tasks import Task
from ...model.parameters import Parameters
from .. import constants
from ..problem import Problem, small_size
from ..sampling import Sample, draw


def plain_samples(problem: Problem) -> tuple[Sample, Sample]:
    """A small sample to race starts on, and a large one to refine them on. They may be the same."""
    large = problem.sample
    if len(large) <= 2 * small_size(problem.shape):
        return large, large
    return draw(large.source, small_size(problem.shape), problem.new_seed(), problem.backend.takes_gaps)[0], large


def _rarity(scores: PerRow, usual: float, cap: float, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The rows that score under the usual, by how far. The `cap` keeps one cluster from crowding out the next."""
    values = scores(rows)
    rare = np.flatnonzero(values < usual)
    excess = 1 + usual - values[rare]
    return rare, np.minimum(excess * excess * excess, cap)


def with_rare_rows(problem: Problem, small: Sample, large: Sample, pilot: Parameters) -> tuple[Sample, Sample]:
    """A uniform sample misses a small far cluster, so add the rows that a first fit cannot explain."""
    scores, size, is_one = PerRow(pilot, Task.SCORES, problem.backend), constants.STRATUM_ROWS, small is large
    # A Gaussian's own tail totals about 0.2 for each row of the source, so a row at the cap is sure to be drawn.
    cap = max(problem.count.n_rows / size, 100.0)
    rarity = partial(_rarity, scores, float(np.quantile(scores(large.source.rows), 0.01)), cap)
    if not large.is_whole:
        large = large.with_stratum(problem.source, size, problem.new_seed(), problem.backend.takes_gaps, rarity)
    if is_one:
        return large, large
    return small.with_stratum(large.source, size // 4, problem.new_seed(), problem.backend.takes_gaps, rarity), large


def heaviest_row(problem: Problem) -> float:
    """The most weight that a row has in the search, so that no single row passes for a cluster."""
    sample = problem.sample
    if sample.has_counts:  # repeats are rows like any others
        return np.inf
    most = 3 * float(np.quantile(sample.weights, 0.9, method="lower"))
    return max(most, constants.HEAVIEST_ROW * np.minimum(sample.weights, 100 * most).sum() / problem.shape.n_components)


def capped(sample: Sample, most: float) -> Sample:
    if sample.weights.max() <= most:
        return sample
    return replace(sample, weights=np.minimum(sample.weights, most), is_whole=False)


def widths_beside_heavy_rows(problem: Problem, model: Parameters) -> np.ndarray:
    """The least variances that keep each component of the search's model from closing in on its heaviest row.

    They bind only where one row has most of a component's weight.
    """
    sample, k = problem.sample, model.shape.n_components
    if model.shape.is_tied or not (is_heavy := sample.weights > heaviest_row(problem)).any():
        return np.zeros(1)
    labels, heaviest = problem.estep(sample).per_row(model, Task.LABELS), np.zeros(k)
    np.maximum.at(heaviest, labels[is_heavy], sample.weights[is_heavy])
    shares = np.nan_to_num(heaviest / np.bincount(labels, sample.weights, k))
    return shares[:, None] ** 2 * model.variances[0]
