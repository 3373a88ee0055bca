"""The rows that a detector learns from, and fits and scores of some of them."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.rows import WEIGHT, Rows
from ..fitting.fit import fit
from ..fitting.fitted import FitResult
from ..fitting.initial import InitialValues
from ..fitting.options import FitOptions
from ..fitting.sampling import draw
from ..fitting.scales import ColumnScales
from ..model.parameters import Parameters
from ..sources.source import InMemory, Source
from .tails import TailChances

_ALARMS, _FEWEST_ROWS, _MOST_VALUES = 1000, 100_000, 1 << 25  # a sample has this many false alarms, within the limits


@dataclass(frozen=True)
class TrainingRows:
    """A sample in memory. Fits see it `blurred`, and scores as it is."""

    values: np.ndarray
    blurred: np.ndarray
    weights: np.ndarray
    names: tuple[str, ...] | None
    options: FitOptions

    @classmethod
    def of(
        cls, source: Source, options: FitOptions, false_alarm: float, generator: np.random.Generator
    ) -> "TrainingRows":
        size = int(max(min(_ALARMS / false_alarm, _MOST_VALUES / source.n_features), _FEWEST_ROWS))
        sample = draw(source, size, int(generator.integers(2**63)), takes_gaps=True)[0]
        if not len(sample):
            raise ValueError("X has nothing to fit: every sample_weight is zero, or every value is missing.")
        values, weights = sample.values, sample.weights if source.is_weighted else np.ones(len(sample))
        if source.is_weighted and sample.has_counts[0]:  # each repeat needs its own blur and its own fold
            repeats = np.ceil(weights * min(size / weights.sum(), 1.0)).astype(np.int64)
            values, weights = values.repeat(repeats, axis=0), (weights / repeats).repeat(repeats)
        blurred = values + _steps(ColumnScales.of(sample)) * generator.uniform(-0.5, 0.5, values.shape)
        return cls(values, blurred, weights, source.names, options)

    def share(self, which: np.ndarray) -> float:
        return float(self.weights[which].sum() / self.weights.sum())

    def fit(self, which: np.ndarray, options: FitOptions | None = None, start: Parameters | None = None) -> FitResult:
        """To some of the rows. With other `options` than the detector's own, any few rows will do."""
        weights, is_own = self.weights[which], options is None and start is None
        rows = InMemory(Rows(self.blurred[which], {} if (weights == 1).all() else {WEIGHT: weights}), self.names)
        options = options or self.options
        if start is not None:
            options = replace(options, initial=InitialValues(start), repairs=False)
        return fit(rows, options, provisional=not is_own)

    def log_chances(self, model: Parameters, values: np.ndarray) -> np.ndarray:
        return TailChances(model, self.options.backend, as_logs=True)(Rows(values))


def _steps(scales: ColumnScales) -> np.ndarray:
    """A rounded reading stands for any value within half a step, so no component may be narrower than that.

    A column that is always one whole number gets a third of a step, so that another whole number is still an alarm.
    Any other constant gets a thousandth of itself, or the fit would take its width from the other columns.
    """
    of_constants = np.where(scales.centre == scales.centre.round(), 1 / 3, np.minimum(1e-3 * abs(scales.centre), 1 / 3))
    return np.where(scales.is_constant, of_constants, scales.step * scales.is_rounded)[0]
