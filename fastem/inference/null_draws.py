"""Sets of rows from a null model that look like the observed ones, for a parametric bootstrap."""

import numpy as np

from ..core.rows import GROUP_KEY, WEIGHT, Rows
from ..fitting.groups import fit_each
from ..fitting.options import FitOptions
from ..fitting.sampling import Sample
from ..fitting.scales import ColumnScales
from ..model.drawing import draw_rows
from ..model.parameters import Parameters, factored
from ..runtime.machine import require_memory
from ..sources.grouped import GroupedRows
from ..sources.source import InMemory

_BATCH_VALUES = 1 << 22


def null_likelihoods(
    observed: Sample, null: Parameters, choices: list[FitOptions], n_sets: int, generator: np.random.Generator
) -> np.ndarray:
    """Choices x sets: the total log-likelihood of each fit, or NaN where it was refused."""
    is_counted = bool(observed.has_counts[0])
    n_rows = int(observed.weights.sum()) if is_counted else len(observed)
    require_memory(
        64.0 * n_rows * (null.shape.n_features + 2), "A simulated set of rows", "Use fewer rows, or smaller weights."
    )
    is_missing = np.isnan(observed.values).repeat(observed.weights.astype(int) if is_counted else 1, axis=0)
    scales, step = ColumnScales.of(observed), max(_BATCH_VALUES // is_missing.size, 1)
    found, null = np.full((len(choices), n_sets), np.nan), _before_rounding(null, scales)
    for first in range(0, n_sets, step):
        count = min(step, n_sets - first)
        values = _rounded(
            draw_rows(null, null.weights[0], count * n_rows, generator, choices[0].backend.n_threads)[0], scales
        )
        values[np.tile(is_missing, (count, 1))] = np.nan
        extras = {GROUP_KEY: np.arange(count).repeat(n_rows)} | (
            {} if is_counted else {WEIGHT: np.tile(observed.weights, count)}
        )
        rows = GroupedRows(InMemory(Rows(values, extras)), drops_empty_rows=True)
        for totals, options in zip(found, choices, strict=True):
            for part in fit_each(rows, [options]).parts:
                totals[first + part.groups] = part.log_likelihoods
    return found


def _before_rounding(model: Parameters, scales: ColumnScales) -> Parameters:
    """The fitted variances hold the rounding errors (Sheppard), which the draws must not get twice."""
    if not scales.is_rounded.any():
        return model
    narrower = model.copy()
    narrower.variances[:] -= np.minimum(scales.is_rounded * scales.step**2 / 12, 0.9 * model.pivots.min(axis=1))
    return factored(narrower, 0.1 * model.pivots.min(axis=1))


def _rounded(values: np.ndarray, scales: ColumnScales) -> np.ndarray:
    """To the steps of the observed columns, since ties change what one more component can gain."""
    columns = np.flatnonzero(scales.is_rounded[0, 0] | scales.is_constant[0, 0])
    origins, steps = scales.centre[0, 0, columns], scales.step[0, 0, columns]
    values[:, columns] = origins + steps * np.round((values[:, columns] - origins) / np.where(steps > 0, steps, np.inf))
    return values
