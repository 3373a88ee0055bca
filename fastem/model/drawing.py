"""Random rows from a mixture."""

import numpy as np

from .parameters import Parameters

_BLOCK_VALUES = 1 << 17  # a block stays in cache


def draw_rows(
    model: Parameters, weights: np.ndarray, n_rows: int, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Independent rows and their components, so that any slice is a fair sample."""
    shape, d = model.shape, model.shape.n_features
    roots = np.linalg.inv(model.whiteners[0]).swapaxes(1, 2) if shape.is_matrix else 1 / model.whiteners[0, :, :, 0]
    rows, labels = np.empty((n_rows, d)), np.empty(n_rows, np.int64)
    step = max(_BLOCK_VALUES // d, 256 * shape.n_components)
    for first in range(0, n_rows, step):
        size = min(step, n_rows - first)
        counts, block = generator.multinomial(size, weights / weights.sum()), generator.standard_normal((size, d))
        for k, part in enumerate(np.split(block, np.cumsum(counts)[:-1])):
            root = roots[0 if shape.is_shared else k]
            np.add(part @ root if shape.is_matrix else part * root, model.means[0, k], out=part)
        order = generator.permutation(size)
        np.take(block, order, axis=0, out=rows[first : first + size], mode="clip")
        labels[first : first + size] = np.repeat(np.arange(shape.n_components), counts)[order]
    return rows, labels
