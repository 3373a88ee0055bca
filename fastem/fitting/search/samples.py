"""The two samples that a search works on."""

from dataclasses import replace
from functools import partial

import numpy as np

from ...backends.backend import PerRow
from ...core.rows import Rows
from ...core.tasks import Task
from ...model.parameters import Parameters
from ...model.shape import Shape
from .. import constants
from ..problem import Problem, row_work, small_size
from ..sampling import Sample, draw
from .trials import lack_of_rows

# In the units of `row_work`: a pass that is too cheap to be worth a smaller sample, and one worth looser tolerances.
_CHEAP_RACE, _CHEAP_PASS = 1e5, 1e6


def _is_costly(shape: Shape, sample: Sample) -> np.ndarray:
    """Whether all of a group's rows are better searched as a sample would be: in float32, with looser tolerances."""
    if not (is_slow := sample.sizes * row_work(shape) > _CHEAP_PASS).any():
        return is_slow
    is_unweighted = (sample.by_group(sample.weights) == 1).sum(axis=1) == sample.sizes
    return is_slow & is_unweighted & (lack_of_rows(shape, sample.sizes) < 1)  # starved models have no race


def plain_samples(problem: Problem) -> tuple[Sample, Sample]:
    """A small sample to race starts on, and a large one to refine them on. They may be the same."""
    large = problem.sample
    if large.is_whole and _is_costly(problem.shape, large).all():
        large = replace(large, is_whole=False)
    if large.sizes.max() <= max(2 * small_size(problem.shape), _CHEAP_RACE / row_work(problem.shape)):
        return large, large
    return draw(large.source, small_size(problem.shape), problem.new_seed(), problem.backend.takes_gaps)[0], large


def _rarity(usual: float, cap: float, scores: PerRow, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The rows that score under the usual, by how far. The `cap` keeps one cluster from crowding out the next."""
    values = scores(rows)
    rare = np.flatnonzero(values < usual)
    excess = 1 + usual - values[rare]
    return rare, np.minimum(excess * excess * excess, cap)


def stratum_size(shape: Shape) -> int:
    """The more components there are, the more clusters a first fit misses."""
    return max(
        constants.STRATUM_ROWS, min(constants.STRATUM_ROWS * shape.n_components // 16, 8 * constants.STRATUM_ROWS)
    )


def with_rare_rows(problem: Problem, small: Sample, large: Sample, pilot: Parameters) -> tuple[Sample, Sample]:
    """A uniform sample misses a small far cluster, so add the rows that a first fit cannot explain."""
    scores, size, is_one = PerRow(pilot, Task.SCORES, problem.backend), stratum_size(problem.shape), small is large
    # A Gaussian's own tail totals about 0.2 for each row of the source, so a row at the cap is sure to be drawn.
    cap = max(problem.count.n_rows[0] / size, 100.0)
    usual, takes_gaps = float(np.quantile(scores(large.source.rows), 0.01)), problem.backend.takes_gaps
    rarity = partial(_rarity, usual, cap, scores)
    if not problem.sample.is_whole:
        in_source = partial(_rarity, usual, cap, replace(scores, backend=problem.source_backend))
        large = large.with_stratum(problem.source, size, problem.new_seed(), takes_gaps, rarity, in_source)
    if is_one:
        return large, large
    return small.with_stratum(large.source, size // 4, problem.new_seed(), takes_gaps, rarity), large


def heaviest_rows(problem: Problem) -> np.ndarray:
    """For each group, the most weight that a row has in the search, so that no single row passes for a cluster."""
    sample = problem.sample
    if sample.has_counts.all():  # repeats are rows like any others
        return np.full((problem.n_groups, 1), np.inf)
    weights, sizes = np.sort(sample.by_group(sample.weights), axis=1), sample.sizes
    most = 3 * weights[problem.groups, (0.9 * (sizes - 1)).astype(int) - sizes, None]
    bulk = np.minimum(weights, 100 * most).sum(axis=1, keepdims=True)
    most = np.maximum(most, constants.HEAVIEST_ROW * bulk / problem.shape.n_components)
    return np.where(sample.has_counts[:, None], np.inf, most)


def _is_heavier(sample: Sample, most: np.ndarray) -> np.ndarray:
    return sample.by_group(sample.weights) > most


def branches_of_samples(problem: Problem) -> list[np.ndarray]:
    """The conditions that this file branches on, for each group. Groups that share a search must agree on them."""
    sample = problem.sample
    return [_is_heavier(sample, heaviest_rows(problem)).max(axis=1), _is_costly(problem.shape, sample)]


def capped(sample: Sample, most: np.ndarray) -> Sample:
    if not _is_heavier(sample, most).any():
        return sample
    return replace(sample, weights=np.minimum(sample.by_group(sample.weights), most).ravel(), is_whole=False)


def widths_beside_heavy_rows(problem: Problem, models: Parameters) -> np.ndarray:
    """The least variances that keep each component of the search's models from closing in on its heaviest row.

    They bind only where one row has most of a component's weight.
    """
    sample, k = problem.sample, models.shape.n_weights
    if models.shape.is_tied or not (is_heavy := _is_heavier(sample, heaviest_rows(problem)).ravel()).any():
        return np.zeros(1)
    labels = (problem.estep(sample).per_row(models, Task.LABELS) % k + k * problem.groups[:, None]).ravel()
    heaviest = np.zeros(problem.n_groups * k)
    np.maximum.at(heaviest, labels[is_heavy], sample.weights[is_heavy])
    shares = np.nan_to_num(heaviest / np.bincount(labels, sample.weights, len(heaviest)))
    return shares.reshape(-1, k, 1)[:, : models.shape.n_components] ** 2 * models.variances
