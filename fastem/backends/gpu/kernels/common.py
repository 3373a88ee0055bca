"""What the families share.

Each program owns a slab of rows and its own partial sums, which are then added in float64 in a fixed order. There are
no atomics, so the bits repeat.
"""

from typing import NamedTuple

import numpy as np
import torch
import triton

from ....core.layout import round_up
from ..card import Card

# Triton would compile again whenever one of these became 1, or a multiple of 16.
COUNTS = ["has_weights", "n_rows", "n_components", "slab_rows"]
_AMPLE_SHARED_BYTES = 160 << 10


class Costs(NamedTuple):
    """What the first of two kernels leaves for the second: a row's share is `2**(lowest - cost) * normaliser`."""

    memory: torch.Tensor  # the costs, in the family's own layout
    table: torch.Tensor  # a view of them: models x rows x components
    lowest: torch.Tensor  # these three are models x rows
    normaliser: torch.Tensor
    scores: torch.Tensor  # each row's weight times its log2-likelihood


class Sums(NamedTuple):
    """About the anchors, for each model and component. `second` is laid out like the covariances."""

    counts: np.ndarray
    first: np.ndarray
    second: np.ndarray


def room_for_rows(card: Card, n_models: int, n_rows: int, dtype: type) -> list[torch.Tensor]:
    """Room for `lowest`, `normaliser` and `scores`."""
    return [card.empty((n_models, n_rows), dtype) for _ in range(3)]


def weight_arguments(X: torch.Tensor, weights: torch.Tensor | None) -> tuple[torch.Tensor, int]:
    """A pointer, and whether to read it. So rows without weights need no variant of their own."""
    return (X, 0) if weights is None else (weights, 1)


def block_side(size: int, card: Card, dtype: type) -> int:
    """Of a matrix product's blocks.

    Cards for graphics, such as sm_86, have little shared memory and multiply float64 in registers. Larger blocks spill.
    """
    is_cramped = dtype is np.float64 and card.shared_bytes < _AMPLE_SHARED_BYTES
    return min(max(triton.next_power_of_2(size), 16), 16 if is_cramped else 64)


def dot_precision(dtype: type) -> str:
    """Three tf32 products have nearly float32's digits, and one has far too few. "ieee" float32 is very slow."""
    return "tf32x3" if dtype is np.float32 else "ieee"


def slabs(card: Card, n_rows: int, programs_per_slab: int, step: int, most_steps: int = 512) -> tuple[int, int]:
    """The rows in each slab, and the number of slabs. They are short, since a float32 sum takes few rows."""
    slab_rows = min(round_up(triton.cdiv(n_rows * programs_per_slab, card.n_programs), step), most_steps * step)
    return slab_rows, triton.cdiv(n_rows, slab_rows)
