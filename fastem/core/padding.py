"""Sets of rows of unequal sizes, padded to one length so that NumPy can work on many at once."""

import numpy as np

_FREE_PADDING = 1 << 15  # values that cost less than another round of calls


def similar_sizes(sizes: np.ndarray, n_columns: int, most_values: int) -> list[np.ndarray]:
    """The sets' numbers in batches, the largest sets first, so that under half of a batch is padding."""
    order = np.argsort(-sizes, kind="stable")
    falling, batches, first = -sizes[order], [], 0
    while first < len(order):
        length = -int(falling[first])
        n_alike = max(int(falling.searchsorted(-length / 2)) - first, _FREE_PADDING // (length * n_columns + 1))
        batches.append(order[first : first + max(min(n_alike, most_values // (length * n_columns + 1)), 1)])
        first += len(batches[-1])
    return batches


def padded_rows(firsts: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row numbers of sets that start at `firsts`, and which are real. Padding repeats a set's first row."""
    places = np.arange(sizes.max())
    is_real = places < sizes[:, None]
    return firsts[:, None] + places * is_real, is_real


def ranks_within(groups: np.ndarray) -> np.ndarray:
    """Each item's place in its own group. The groups must be in order."""
    return np.arange(len(groups)) - groups.searchsorted(groups)
