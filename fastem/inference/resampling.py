"""Refitting a model to resamples of its rows. Each is a group, so that many share the cost of a call."""

from dataclasses import replace

import numpy as np

from ..core.rows import WEIGHT, extras_of
from ..fitting.fit import new_fit, opened_problem
from ..fitting.initial import InitialValues
from ..fitting.options import FitOptions
from ..fitting.sampling import Sample, draw
from ..model.batch import stacked
from ..model.parameters import Parameters
from ..routines.quasi_newton import STATE
from ..runtime.machine import require_memory
from ..runtime.sharing import shared
from ..sources.source import Source

_BATCH_VALUES = 1 << 19


def all_rows(source: Source, takes_gaps: bool, purpose: str) -> Sample:
    """Those that have weight and a value, in memory."""
    n_rows = source.length()
    require_memory(8.0 * n_rows * (5 * source.n_features + 10), purpose, "Use a random part of the rows.")
    with np.errstate(all="ignore"):
        return draw(source, 1 << 200, 0, takes_gaps)[0]  # so large that even the lightest row is drawn


def _resampled(sample: Sample, n_resamples: int, generator: np.random.Generator) -> Sample:
    """Whole-number weights are repeats, which are drawn one by one. Any others stay with their rows."""
    n, sizes = len(sample), np.full(n_resamples, len(sample))
    if sample.has_counts[0] and (total := sample.weights.sum()) > n:
        rows = np.tile(np.arange(n), n_resamples)
        weights = 1.0 * generator.multinomial(int(total), sample.weights / total, n_resamples).ravel()
    else:
        weights = sample.weights[rows := generator.integers(n, size=n * n_resamples)]
    extras = extras_of(sample.unweighted_extras, rows) | ({WEIGHT: weights} if WEIGHT in sample.extras else {})
    return Sample(sample.values.take(rows, axis=0), weights, extras, True, sizes)


def refits(source: Source, model: Parameters, options: FitOptions, n_resamples: int) -> tuple[Parameters, np.ndarray]:
    """A model for each resample, and whether it converged. All start from `model`, which keeps them aligned with it."""
    sample, shape = all_rows(source, options.backend.takes_gaps, "The bootstrap"), model.shape
    require_memory(24.0 * n_resamples * shape.n_parameter_values, "Keeping the refits", "Use fewer resamples.")
    step = max(_BATCH_VALUES // (sample.values.size + 2 * len(sample) + STATE.length(shape) // 4), 1)
    counts = [min(step, n_resamples - first) for first in range(0, n_resamples, step)]
    seeds = options.new_generator().integers(2**63, size=len(counts)).tolist()
    (whole := sample.source).names = source.names

    def refit(batch: tuple[int, int]) -> tuple[Parameters, np.ndarray]:
        (count, seed), first = batch, np.zeros(batch[0], np.int64)
        problem = original.of_resamples(_resampled(sample, count, np.random.default_rng(seed)))
        start = InitialValues(Parameters(shape, model.table[first], problem.groups))
        results = new_fit(problem, replace(options, initial=start, repairs=False)).run()
        return results.parameters, results.converged

    with opened_problem(whole, options, provisional=False) as original:
        original.of_resamples(sample)  # what the threads share is worked out first
        parts = shared(refit, list(zip(counts, seeds, strict=True)))
    return stacked([models for models, _ in parts]), np.concatenate([converged for _, converged in parts])
