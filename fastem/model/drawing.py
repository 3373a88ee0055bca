"""Random rows from a mixture."""

import numpy as np

from ..runtime.threads import available_threads, run_in_plain_threads
from .parameters import Parameters

_BLOCK_VALUES = 1 << 18  # a block stays in cache


def draw_rows(
    model: Parameters, weights: np.ndarray, n_rows: int, generator: np.random.Generator, n_threads: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Independent rows and their components, or -1 for noise, so that any slice is a fair sample."""
    shape, d = model.shape, model.shape.n_features
    roots = np.linalg.inv(model.whiteners[0]).swapaxes(1, 2) if shape.is_matrix else 1 / model.whiteners[0, :, :, 0]
    rows, labels = np.empty((n_rows, d)), np.empty(n_rows, np.int64)
    weights, numbers = np.append(weights, model.noise_weights), np.r_[: shape.n_components, -1][: shape.n_weights]
    step = max(_BLOCK_VALUES // d, 256 * shape.n_components)

    def draw_block(first: int, random: np.random.Generator) -> None:
        size = min(step, n_rows - first)
        counts, block = random.multinomial(size, weights / weights.sum()), random.standard_normal((size, d))
        ends = np.cumsum(counts)
        for k in np.flatnonzero(counts):
            part = block[ends[k] - counts[k] : ends[k]]
            if k == shape.n_components:
                part[:] = model.boxes[0, 0] + model.boxes[0, 1] * (random.random(part.shape) - 0.5)
                continue
            if shape.is_student:
                part /= np.sqrt(random.chisquare(1 / model.tails[0, k], (len(part), 1)) * model.tails[0, k])
            root = roots[0 if shape.is_tied else k]
            np.add(part @ root if shape.is_matrix else part * root, model.means[0, k], out=part)
        order = random.permutation(size)
        np.take(block, order, axis=0, out=rows[first : first + size], mode="clip")
        labels[first : first + size] = np.repeat(numbers, counts)[order]

    if n_rows <= step:
        draw_block(0, generator)
        return rows, labels
    firsts = range(0, n_rows, step)  # each block has its own stream, so threads cannot change the result
    streams = [np.random.Generator(np.random.SFC64(seed)) for seed in generator.integers(2**63, size=len(firsts))]
    blocks = iter(list(zip(firsts, streams, strict=True)))  # threads can share a list's iterator

    def draw_blocks() -> None:
        try:
            for first, stream in blocks:
                draw_block(first, stream)
        finally:
            list(blocks)  # after Ctrl-C, none is left for the other threads

    run_in_plain_threads(draw_blocks, available_threads(n_threads))
    return rows, labels
