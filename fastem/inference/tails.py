"""The chance that a model draws a row less dense than a given one."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from ..backends.backend import Backend, PerRow
from ..core.rows import Rows
from ..core.tasks import Task
from ..model.parameters import Parameters
from ..routines.tail_lookup import look_up_tails
from ..runtime.sharing import pieces, shared, sharing_among
from .calibration import Calibrator
from .patterns import patterns_of

_KEPT_VALUES = 1 << 22  # of one model's calibrations
_BLOCK_ROWS = 1 << 18


class _Tables:
    """What has been worked out for one model. Threads that race here only repeat some work."""

    def __init__(self, model: Parameters) -> None:
        self._model, self.without_noise = model.copy(), model.copy()  # the model itself must stay free to be collected
        self.without_noise.noise_weights[:], self.without_noise.is_final = 0.0, True
        self._calibrators: dict[int, Calibrator] = {}
        self._calibrations: dict[bytes, np.ndarray] = {}

    def calibrator(self, n_observed: int) -> Calibrator:
        if n_observed not in self._calibrators:
            self._calibrators[n_observed] = Calibrator(self._model, n_observed)
        return self._calibrators[n_observed]

    def calibrations(self, columns: np.ndarray, backend: Backend) -> np.ndarray:
        """For each row of observed columns."""
        calibrator, keys = self.calibrator(columns.shape[1]), [each.tobytes() for each in columns]
        found = {key: self._calibrations[key] for key in keys if key in self._calibrations}
        if new := [number for number, key in enumerate(keys) if key not in found]:
            draws, size = calibrator.draws(), calibrator.batch_size
            batches = [columns[new[first : first + size]] for first in range(0, len(new), size)]
            made = np.concatenate(shared(lambda some: calibrator.calibrations(some, draws, backend), batches))
            found |= zip((keys[number] for number in new), made, strict=True)
            if (len(self._calibrations) + len(new)) * made.shape[1] <= _KEPT_VALUES:
                self._calibrations.update(found)
        return np.array([found[key] for key in keys])


_tables: WeakKeyDictionary[Parameters, _Tables] = WeakKeyDictionary()


@dataclass(frozen=True)
class TailChances:
    """As a function of a chunk. A row with nothing observed gets NaN."""

    model: Parameters
    backend: Backend
    as_logs: bool = False
    row_shape = ()
    dtype = np.float64

    def __call__(self, rows: Rows) -> np.ndarray:
        tables = _tables.get(self.model) or _tables.setdefault(self.model, _Tables(self.model))
        values = PerRow(tables.without_noise, Task.SCORES, self.backend)(rows)
        with np.errstate(all="ignore"), sharing_among(self.backend.n_threads):
            for first in range(0, len(rows), _BLOCK_ROWS):
                self._look_up(tables, rows[first : first + _BLOCK_ROWS], values[None, first : first + _BLOCK_ROWS])
            return values if self.as_logs else np.exp(values, out=values)

    def _look_up(self, tables: _Tables, rows: Rows, values: np.ndarray) -> None:
        is_missing, numbers = patterns_of(
            np.isnan(rows.values if isinstance(rows.values, np.ndarray) else rows.matrix())
        )
        counts = (~is_missing).sum(axis=1)
        for n_observed in set(counts.tolist()) - {0}:
            is_alike = counts == n_observed
            calibrations = tables.calibrations(
                np.nonzero(~is_missing[is_alike])[1].reshape(-1, n_observed), self.backend
            )
            listed = np.flatnonzero(is_alike[numbers])
            which = (is_alike.cumsum() - 1)[numbers[listed]]
            self._convert(tables.calibrator(n_observed), calibrations, listed, which, values)

    def _convert(
        self,
        calibrator: Calibrator,
        calibrations: np.ndarray,
        listed: np.ndarray,
        which: np.ndarray,
        values: np.ndarray,
    ) -> None:
        k, noise_weight = self.model.shape.n_components, self.model.noise_weights.sum()
        tables = np.log(self.model.weights), noise_weight, calibrator.survivals, calibrator.n_knots, calibrations

        def convert(some: slice) -> None:
            look_up_tails.run(*tables, listed[some], which[some], np.empty((1, k + 1)), values)

        shared(convert, pieces(len(listed), 30.0 + 20 * k))


@dataclass(frozen=True)
class Verdicts:
    """A detector's scores less an offset, or its labels. A row with nothing observed is no alarm."""

    log_chances: TailChances
    offset: float
    gives_labels: bool
    row_shape = ()

    @property
    def dtype(self) -> type:
        return np.int64 if self.gives_labels else np.float64

    def __call__(self, rows: Rows) -> np.ndarray:
        margins = np.fmin(self.log_chances(rows), 0.0) - self.offset
        return np.where(margins < 0, -1, 1).astype(np.int64) if self.gives_labels else margins
