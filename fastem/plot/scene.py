"""A model and a sample of its rows, as pictures need them. It reads only the model's public attributes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.arguments import Data, Weights
from ..core.rows import WEIGHT
from ..fitting.sampling import draw
from ..model import conditioning
from ..model.batch import Batch
from ..model.parameters import Parameters
from ..model.shape import from_public, shape_for
from ..sources.columns import column_indices
from ..sources.opening import open_for_model

_FEW_ROWS = 10


class Scene:
    """The `sample` is None without rows."""

    def __init__(self, model: Any, X: Data | None, sample_weight: Weights, size: int) -> None:
        if hasattr(type(model), "mixture_"):
            raise TypeError("Plots draw a mixture. Pass the detector's `mixture_`.")
        self.components = np.flatnonzero(model.weights_ >= min(5e-4, 0.01 * model.weights_.max()))  # those in use
        self.model, self._names, self.sample = model, tuple(getattr(model, "feature_names_in_", ())), None
        self.is_student, self.noise_weight = hasattr(model, "scales_"), getattr(model, "noise_weight_", 0.0)
        self._limits: dict[int, tuple[float, float]] = {}
        if X is not None:
            title, extras = type(model).__name__, {WEIGHT: sample_weight}
            source = open_for_model(X, title, model.n_features_in_, self._names or None, extras)
            with np.errstate(all="ignore"):
                self.sample = draw(source, size, 0, takes_gaps=True)[0]
            if not len(self.sample):
                raise ValueError("X has nothing to draw: every sample_weight is zero, or every value is missing.")

    def indices(self, columns: Sequence[int | str]) -> list[int]:
        return column_indices(
            [columns] if isinstance(columns, str) else columns, self._names, self.model.n_features_in_
        )

    def name(self, column: int) -> str:
        return self._names[column] if self._names else f"x{column}"

    def marginal(self, columns: list[int]) -> Parameters:
        """With the scales of t components as covariances."""
        model, shape = self.model, shape_for(self.model.covariance_type_, *self.model.means_.shape)
        widths = from_public(shape, model.scales_ if self.is_student else model.covariances_)
        return conditioning.marginal(Batch.from_values(shape, model.weights_, model.means_[None], widths), columns)

    def observed(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """The sample's values in a column, in rising order, and their weights."""
        if self.sample is None:
            return np.empty(0), np.empty(0)
        values = self.sample.values[:, column]
        order = values.argsort()[: np.count_nonzero(values == values)]
        return values[order], self.sample.weights[order]

    def limits(self, column: int) -> tuple[float, float]:
        """By the bulk of the rows, or else of the model. Wild values and the components on them are left outside."""
        if column not in self._limits:  # a grid of pairs asks many times
            self._limits[column] = self._measured_limits(column)
        return self._limits[column]

    def _measured_limits(self, column: int) -> tuple[float, float]:
        values, weights = self.observed(column)
        if len(values) < _FEW_ROWS or values[0] == values[-1]:  # the model's draws then weigh as much as the rows
            drawn = self.model.sample(20_000, random_state=0)[0][:, column]
            weights = np.r_[weights, np.full(len(drawn), (weights.sum() or 1) / len(drawn))]
            values = np.r_[values, drawn]
            values, weights = np.sort(values), weights[values.argsort()]
        ranks = weights.cumsum() / weights.sum()
        outer, inner, middle = (values[ranks.searchsorted([share, 1 - share])] for share in (0.005, 0.02, 0.1))
        # The outer limits, unless a heavy tail would squeeze the middle. Nothing within the inner ones is hidden.
        reach = 3 * (middle[1] - middle[0]) or np.inf
        low, high = np.clip(middle + np.array([-reach, reach]), [outer[0], inner[1]], [inner[0], outer[1]])
        low, high = (low, high) if low < high else (values[0], values[-1])
        low, high = self._with_small_clusters(column, low, high)
        reach, margin = 0.3 * (high - low), 0.05 * (high - low)
        return max(low - reach, values[0]) - margin, min(high + reach, values[-1]) + margin

    def _with_small_clusters(self, column: int, low: float, high: float) -> tuple[float, float]:
        """Wider limits, for components of 1% or more that are neither broad nor very far."""
        model, extent = self.marginal([column]), high - low
        means, reaches = np.broadcast_arrays(model.means[0, :, 0], 2 * np.sqrt(model.variances[0, :, 0]))
        is_shown = (model.weights[0] >= 0.01) & (reaches < extent / 2) & (abs(means - (low + high) / 2) < 5 * extent)
        return (means - reaches)[is_shown].min(initial=low), (means + reaches)[is_shown].max(initial=high)
