"""Making covariances obey a coupled model. `routines/coupling.py` has the method."""

from functools import lru_cache

import numpy as np

from ..core.storage import Storage
from ..routines.coupling import ROOM, couple_models, coupling_nanoseconds
from ..runtime.interrupts import interruptibly
from ..runtime.sharing import pieces, shared
from .parameters import Parameters

_LAPACK_FROM = 7  # columns; from there, Jacobi's rotations are quick only from a good guess


@lru_cache(maxsize=256)
def _room(storage: Storage) -> tuple[np.ndarray, int]:
    return np.array(list(ROOM.starts(storage).values()), np.int64), ROOM.length(storage)


def couple(models: Parameters, previous: Parameters | None = None) -> None:
    """Replace the covariances by the likeliest that obey the model, for rows that had them as their scatter."""
    shape, covariance = models.shape, models.shape.covariance
    (places, length), before = _room(shape.storage), (models if previous is None else previous).table
    shares = covariance.volume == "E", covariance.shape == "E", covariance.orientation != "V"

    def couple_some(which: slice) -> None:
        table = models.table[which]
        axes = _guessed_axes(models[which]) if shares[1:] == (True, False) else table
        couple_models.run(shape.fields, places, *shares, table, before[which], axes, np.zeros((1, length)))

    shared(couple_some, pieces(len(models), coupling_nanoseconds(shape)))


def _guessed_axes(models: Parameters) -> np.ndarray:
    """A row for each model, with each covariance's axes."""
    d, count = models.shape.n_features, models.shape.n_covariances
    if d < _LAPACK_FROM:
        return np.eye(d).reshape(1, -1).repeat(len(models) * count, axis=0).reshape(len(models), -1)
    columns = interruptibly(np.linalg.eigh, np.nan_to_num(models.covariances))[1]
    return np.ascontiguousarray(columns.swapaxes(2, 3)).reshape(len(models), -1)
