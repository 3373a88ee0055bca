"""The labels that hold rows to their components."""

from collections.abc import Iterable

import numpy as np

from ..core.rows import LABEL, Rows
from .source import Source


def _greatest(chunks: Iterable[Rows]) -> tuple[int, int]:
    found = (-1, 0)
    for rows in chunks:
        row = int(np.argmax(rows.extras[LABEL]))
        found = max(found, (int(rows.extras[LABEL][row]), -rows.start - row))
    return found


def components_labelled(source: Source, n_components: int) -> int:
    """One more than the greatest label, which must be under `n_components`. It takes a pass."""
    label, row = source.reduce(_greatest, max)
    if label >= n_components:
        raise ValueError(
            f"{LABEL} holds {label} at row {-row}, but with n_components={n_components} they end at {n_components - 1}."
        )
    return label + 1


def count_unlabelled(chunks: Iterable[Rows]) -> np.ndarray:
    """The rows without a label, and all rows."""
    return np.array([(np.count_nonzero(rows.extras[LABEL] < 0), len(rows)) for rows in chunks]).sum(axis=0)
