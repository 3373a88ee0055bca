"""The M-step of isotropic covariances."""

import numpy as np

from ..runtime.compiling import INTEGERS, TABLE, routine
from ..runtime.pointers import read_storage, row_of


@routine(INTEGERS, TABLE)
def average_variances(fields: np.ndarray, table: np.ndarray) -> None:
    """Give all columns of each diagonal covariance their mean variance."""
    storage = read_storage(fields)
    d = storage.n_features
    for m in range(table.shape[0]):
        for c in range(storage.n_covariances):
            variances = row_of(table, m) + (storage.covariances + c * d)
            first, excess = variances[0], 0.0
            for j in range(d):
                excess += (variances[j] - first) / d  # variances that are equal already stay as they are
            for j in range(d):
                variances[j] = first + excess
