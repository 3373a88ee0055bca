"""The whole pass in one kernel, for few columns. Each lane keeps one component's parameters and sums in registers.

Triton cannot index a block's registers, so whatever runs over the columns is a tuple of blocks.
"""

# mypy: disable-error-code="assignment, misc, var-annotated"

import numpy as np
import torch
import triton
import triton.language as tl

from ..card import Card
from ..terms import Terms, padded, rounded
from .common import COUNTS, Sums, slabs

_MOST_COLUMNS, _MOST_COMPONENTS = 8, 256
_MOST_SLAB_STEPS = 2048


@triton.jit(do_not_specialize=COUNTS)
def fused_pass(
    X: tl.tensor,
    weights: tl.tensor,
    n_rows: tl.int32,
    slab_rows: tl.int32,
    panels: tl.tensor,
    partials: tl.tensor,
    D: tl.constexpr,
    K: tl.constexpr,
    ROWS: tl.constexpr,
    IS_MATRIX: tl.constexpr,
    IS_SHIFTED: tl.constexpr,
) -> None:
    """One slab under one model. A panel has K values for each of: base, D anchors, D shifts, the whitener's terms.

    The partial sums have K values for each of: score, count, D first moments, the second moments' terms.
    `weights` may be None.
    """
    TERMS: tl.constexpr = D * (D + 1) // 2 if IS_MATRIX else D
    slab, model = tl.program_id(0), tl.program_id(1)
    zero = tl.zeros((ROWS, K), X.dtype.element_ty)
    place = tl.arange(0, ROWS)[:, None] + tl.zeros((ROWS, K), tl.int32)
    panel = panels + model * (1 + 2 * D + TERMS) * K + tl.arange(0, K)[None, :] + tl.zeros((ROWS, K), tl.int32)
    base = tl.load(panel)
    anchor, shift, whitener, sums = (), (), (), ()
    for j in tl.static_range(D):
        anchor += (tl.load(panel + (1 + j) * K),)
        if IS_SHIFTED:
            shift += (tl.load(panel + (1 + D + j) * K),)
    for term in tl.static_range(TERMS):
        whitener += (tl.load(panel + (1 + 2 * D + term) * K),)
    for _ in tl.static_range(2 + D + TERMS):
        sums += (zero,)

    first_row = slab * slab_rows
    X, count = X + first_row * D, tl.minimum(slab_rows, n_rows - first_row)
    for start in range(0, count, ROWS):
        row = start + place
        is_row, cost, offset = row < count, base, ()
        for j in tl.static_range(D):
            offset += (tl.load(X + row * D + j, is_row, 0.0) - anchor[j],)
            z = whitener[j * (j + 3) // 2 if IS_MATRIX else j] * offset[j]
            if IS_SHIFTED:
                z += shift[j]
            for i in tl.static_range(j if IS_MATRIX else 0):
                z += whitener[j * (j + 1) // 2 + i] * offset[i]
            cost += z * z

        lowest = tl.min(cost, 1, keep_dims=True)
        share = tl.exp2(lowest - cost)
        total = tl.sum(share, 1, keep_dims=True)
        share, score = share / total, tl.log2(total) - lowest
        if weights is not None:
            # If it knew that these are adjacent, Triton would load them in another layout, and shuffle them each turn.
            weight = tl.load(weights + first_row + tl.where(is_row, row, 0))
            share, score = weight * share, weight * score
        share, score = tl.where(is_row, share, 0.0), tl.where(is_row, score, 0.0)

        new, weighted = (sums[0] + score, sums[1] + share), ()
        for j in tl.static_range(D):
            weighted += (share * offset[j],)
            new += (sums[2 + j] + weighted[j],)
        for j in tl.static_range(D):
            for i in tl.static_range(0 if IS_MATRIX else j, j + 1):
                new += (sums[2 + D + (j * (j + 1) // 2 + i if IS_MATRIX else j)] + weighted[j] * offset[i],)
        sums = new

    out = partials + (slab * tl.num_programs(1) + model) * (2 + D + TERMS) * K + tl.arange(0, K)
    for term in tl.static_range(2 + D + TERMS):
        tl.store(out + term * K, tl.sum(sums[term].to(tl.float64), 0))


def fits_registers(terms: Terms) -> bool:
    return terms.means.shape[1] <= _MOST_COMPONENTS and terms.means.shape[2] <= _MOST_COLUMNS


class FusedKernel:
    """It gives soft moments and their score, and nothing else."""

    is_shifted = False

    def __init__(self, card: Card, terms: Terms, dtype: type) -> None:
        self._card, self._is_matrix, self.anchors = card, terms.is_matrix, rounded(terms.anchors, dtype)
        n_models, k, d = self.anchors.shape
        self._lanes = triton.next_power_of_2(k)
        self._terms = np.tril_indices(d) if terms.is_matrix else (np.arange(d), np.zeros(d, int))
        self._warps, self._n_sums = max(4, self._lanes // 32), 2 + d + len(self._terms[0])
        self._rows = 32 * self._warps // self._lanes * (4 if len(self._terms[0]) <= 6 else 1)
        self.scratch_values = triton.cdiv(n_models * self._n_sums * self._lanes, self._rows * _MOST_SLAB_STEPS)
        parts = terms.bases[..., None], self.anchors, terms.shifts(self.anchors), terms.whiteners[:, :, *self._terms]
        panels = padded(np.concatenate(parts, axis=2).swapaxes(1, 2), (self._lanes,))
        panels[:, 0, k:] = np.inf
        (self._panels,) = card.upload_all(dtype, panels)

    def scores_and_sums(self, X: torch.Tensor, weights: torch.Tensor | None) -> tuple[torch.Tensor, torch.Tensor]:
        (n, d), n_models = X.shape, len(self.anchors)
        slab_rows, n_slabs = slabs(self._card, n, n_models, self._rows, _MOST_SLAB_STEPS)
        partials = self._card.empty((n_slabs, n_models, self._n_sums, self._lanes), np.float64)
        arguments = X, weights, n, slab_rows, self._panels, partials
        sizes = {"D": d, "K": self._lanes, "ROWS": self._rows, "num_warps": self._warps}
        switches = {"IS_MATRIX": self._is_matrix, "IS_SHIFTED": self.is_shifted}
        self._card.launch(fused_pass, (n_slabs, n_models), *arguments, **sizes, **switches)
        totals = partials.sum(0)
        return totals[:, 0, 0], totals[:, 1:]

    def unpack(self, totals: np.ndarray) -> Sums:
        n_models, k, d = self.anchors.shape
        totals, second = totals.swapaxes(1, 2)[:, :k], np.empty((n_models, k, d, d if self._is_matrix else 1))
        second[:, :, *self._terms] = totals[..., 1 + d :]
        if self._is_matrix:
            second[:, :, *self._terms[::-1]] = totals[..., 1 + d :]
        return Sums(totals[..., 0], totals[..., 1 : 1 + d], second)


class ShiftedFusedKernel(FusedKernel):
    """For means so far from the origin that float32 rounds them noticeably. The shifts take more registers."""

    is_shifted = True
