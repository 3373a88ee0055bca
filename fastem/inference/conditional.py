"""Functions of a chunk that rest on each value's distribution, given the rest of its row."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ..backends.backend import Backend, PerRow
from ..core.bad_values import refuse_bad_values
from ..core.lazy import lazy
from ..core.rows import Rows
from ..core.tasks import Task
from ..model.conditioning import marginal
from ..model.parameters import Parameters
from ..model.univariate import Univariate
from ..routines.conditionals import find_conditionals
from ..runtime.sharing import shared, sharing_among
from .patterns import patterns_of

_BLOCK_VALUES = 1 << 17  # for all components; a block stays in the cache
_FARTHEST = 1e60  # widths; a value is explained as if it were no farther, so that its square stays finite


def conditionals(
    model: Parameters, precisions: np.ndarray, values: np.ndarray, wanted: np.ndarray, chosen: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Means and variances, each components x (rows x wanted). With a `chosen` component for each row, there is one."""
    shape, patterns = model.shape, patterns_of(np.isnan(values))[1]
    means, variances = np.zeros((2, shape.n_components if chosen is None else 1, len(values) * len(wanted)))
    rows = (
        values,
        patterns,
        patterns.argsort(kind="stable"),
        wanted,
        np.empty(0, np.int64) if chosen is None else chosen,
    )
    work = np.zeros((2 + shape.row_length, shape.n_features))
    find_conditionals.run(
        shape.fields, model.table, precisions.reshape(len(precisions), -1), *rows, work, means, variances
    )
    return means, variances


@dataclass(frozen=True)
class BlockFunction(ABC):
    """A function of a chunk that works on blocks of it, in float64, on all threads."""

    model: Parameters
    backend: Backend
    dtype = np.float64

    @property
    def row_shape(self) -> tuple[int, ...]:
        return (self.model.shape.n_features,)

    @property
    def _row_values(self) -> int:
        """How many a row takes in the making."""
        return self.model.shape.n_components * self.model.shape.n_features

    @abstractmethod
    def _of_block(self, rows: Rows) -> np.ndarray: ...

    def __call__(self, rows: Rows) -> np.ndarray:
        result, step = np.empty((len(rows), *self.row_shape)), max(_BLOCK_VALUES // self._row_values, 64)

        def fill(first: int) -> None:
            result[first : first + step] = self._of_block(rows[first : first + step])

        with np.errstate(all="ignore"), sharing_among(self.backend.n_threads):
            shared(fill, range(0, len(rows), step))
        return result

    @lazy
    def _precisions(self) -> np.ndarray:
        return np.ascontiguousarray(self.model.precisions[0])

    def _for_each_component(self, values: np.ndarray, start: int, task: Task) -> np.ndarray:
        return PerRow(self.model, task, self.backend)(Rows(values, start=start))

    def _mixtures(self, values: np.ndarray, wanted: np.ndarray, weights: np.ndarray) -> Univariate:
        """One for each row and wanted column, from weights for each row."""
        model, (means, variances) = self.model, conditionals(self.model, self._precisions, values, wanted)
        freedom = box = None
        if model.shape.is_student:
            is_observed = values == values
            freedom = 1 / model.tails.T + (is_observed.sum(axis=1, keepdims=True) - is_observed[:, wanted]).ravel()
        if model.shape.has_noise:
            box = np.tile(model.boxes[0][:, wanted], len(values))
        return Univariate(weights.T.repeat(len(wanted), axis=1), means, np.sqrt(variances), freedom, box)


class Surprises(BlockFunction):
    """Each value's z-score. A gap has NaN."""

    def _of_block(self, rows: Rows) -> np.ndarray:
        values, means = rows.matrix(), self.model.means[0]
        reach = _FARTHEST * np.sqrt(self.model.variances[0].max(axis=0))
        values = np.where(np.isinf(values), values, values.clip(means.min(axis=0) - reach, means.max(axis=0) + reach))
        joint = self._for_each_component(values, rows.start, Task.COMPONENT_SCORES)
        mixtures, points = self._mixtures(values, np.arange(rows.n_features), joint), values.ravel()
        weights = mixtures.weights  # logs so far, and with the value itself among the evidence
        weights -= mixtures.log_densities(points)
        weights -= weights.max(axis=0)
        np.exp(weights, out=weights)
        weights /= weights.sum(axis=0)
        return mixtures.z_scores(points).reshape(values.shape)


@dataclass(frozen=True)
class Regression(BlockFunction):
    """For each of the `targets`: the mean, then the standard deviation if it is wanted, and then any quantiles.

    A chunk has all the model's columns, or all but the targets.
    """

    targets: tuple[int, ...]
    has_deviation: bool
    chances: tuple[float, ...]

    @property
    def row_shape(self) -> tuple[int, ...]:
        return (len(self.targets) * (1 + self.has_deviation + len(self.chances)),)

    @property
    def _row_values(self) -> int:
        return self.model.shape.n_components * len(self.targets) + self.model.shape.n_features

    @lazy
    def _others(self) -> list[int]:
        return [j for j in range(self.model.shape.n_features) if j not in self.targets]

    @lazy
    def _marginal(self) -> Parameters:
        return marginal(self.model, self._others)

    def _of_block(self, rows: Rows) -> np.ndarray:
        values, given = np.full((len(rows), self.model.shape.n_features), np.nan), rows.matrix()
        if is_whole := rows.n_features > len(self._others):
            given[:, self.targets] = np.nan
        refuse_bad_values(Rows(given, start=rows.start), takes_gaps=True)
        values[:, self._others] = known = given[:, self._others] if is_whole else given
        weights = PerRow(self._marginal, Task.PROBABILITIES, self.backend)(Rows(known))
        mixtures = self._mixtures(values, np.array(self.targets), weights)
        parts = [mixtures.mean(), *([mixtures.standard_deviation()] if self.has_deviation else [])]
        parts += [mixtures.quantiles(np.full(len(parts[0]), chance)) for chance in self.chances]
        return np.stack(parts, axis=1).reshape(len(rows), -1)


@dataclass(frozen=True)
class Picked:
    """Some of the results of a `Regression`, on the axes that `places` has."""

    regression: Regression
    places: np.ndarray
    dtype = np.float64

    @property
    def row_shape(self) -> tuple[int, ...]:
        return self.places.shape

    def __call__(self, rows: Rows) -> np.ndarray:
        return self.regression(rows).take(self.places, axis=1)


class Distribution(BlockFunction):
    """The distribution function of a model with one column."""

    row_shape = ()

    def _of_block(self, rows: Rows) -> np.ndarray:
        return Univariate.of(self.model).cdf(rows.matrix()[:, 0])


class Quantiles(BlockFunction):
    """Its inverse."""

    row_shape = ()

    def _of_block(self, rows: Rows) -> np.ndarray:
        return Univariate.of(self.model).quantiles(rows.matrix()[:, 0])
