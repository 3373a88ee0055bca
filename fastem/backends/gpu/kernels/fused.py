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
from .common import COUNTS, Sums, weight_arguments

_MOST_COLUMNS, _MOST_COMPONENTS = 8, 256
_MOST_SLAB_STEPS = 2048  # a float32 sum takes few rows


@triton.jit(do_not_specialize=COUNTS)
def fused_pass(
    X: tl.tensor,
    weights: tl.tensor,
    has_weights: tl.int32,
    n_rows: tl.int32,
    slab_rows: tl.int32,
    panels: tl.tensor,
    partials: tl.tensor,
    D: tl.constexpr,
    K: tl.constexpr,
    ROWS: tl.constexpr,
    IS_MATRIX: tl.constexpr,
) -> None:
    """One slab under one model. A panel has K values for each of: base, D anchors, D shifts, the whitener's terms.

    The partial sums have K values for each of: score, count, D first moments, the second moments' terms.
    """
    TERMS: tl.constexpr = D * (D + 1) // 2 if IS_MATRIX else D
    IS_ROUNDED: tl.constexpr = X.dtype.element_ty == tl.float32  # or else the anchors are the means, exactly
    slab, model = tl.program_id(0), tl.program_id(1)
    zero = tl.zeros((ROWS, K), X.dtype.element_ty)
    place = tl.arange(0, ROWS)[:, None] + tl.zeros((ROWS, K), tl.int32)
    panel = panels + model * (1 + 2 * D + TERMS) * K + tl.arange(0, K)[None, :] + tl.zeros((ROWS, K), tl.int32)
    base = tl.load(panel)
    anchor, shift, whitener, sums = (), (), (), ()
    for j in tl.static_range(D):
        anchor += (tl.load(panel + (1 + j) * K),)
        if IS_ROUNDED:
            shift += (tl.load(panel + (1 + D + j) * K),)
    for term in tl.static_range(TERMS):
        whitener += (tl.load(panel + (1 + 2 * D + term) * K),)
    for _ in tl.static_range(2 + D + TERMS):
        sums += (zero,)

    first_row = slab * slab_rows
    X, weights, count = X + first_row * D, weights + first_row, tl.minimum(slab_rows, n_rows - first_row)
    for start in range(0, count, ROWS):
        row = start + place
        is_row, cost, offset = row < count, base, ()
        for j in tl.static_range(D):
            offset += (tl.load(X + row * D + j, is_row, 0.0) - anchor[j],)
            z = whitener[j * (j + 3) // 2 if IS_MATRIX else j] * offset[j]
            if IS_ROUNDED:
                z += shift[j]
            for i in tl.static_range(j if IS_MATRIX else 0):
                z += whitener[j * (j + 1) // 2 + i] * offset[i]
            cost += z * z

        lowest = tl.min(cost, 1, keep_dims=True)
        share = tl.exp2(lowest - cost)
        total = tl.sum(share, 1, keep_dims=True)
        # With a step that it knew to be one, Triton would load these in another layout, and shuffle them in each turn.
        weight = tl.load(weights + row * has_weights, row < count * has_weights, 1.0)
        share = tl.where(is_row, weight * share / total, 0.0)
        score = tl.where(is_row, weight * (tl.log2(total) - lowest), 0.0)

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

    scratch_values = 1

    def __init__(self, card: Card, terms: Terms, dtype: type) -> None:
        self._card, self._is_matrix, self.anchors = card, terms.is_matrix, rounded(terms.anchors, dtype)
        _, k, d = self.anchors.shape
        self._lanes = triton.next_power_of_2(k)
        self._terms = np.tril_indices(d) if terms.is_matrix else (np.arange(d), np.zeros(d, int))
        parts = terms.bases[..., None], self.anchors, terms.shifts(self.anchors), terms.whiteners[:, :, *self._terms]
        panels = padded(np.concatenate(parts, axis=2).swapaxes(1, 2), (self._lanes,))
        panels[:, 0, k:] = np.inf
        (self._panels,) = card.upload_all(dtype, panels)

    def scores_and_sums(self, X: torch.Tensor, weights: torch.Tensor | None) -> tuple[torch.Tensor, torch.Tensor]:
        (n, d), n_models, n_terms, lanes = X.shape, len(self.anchors), len(self._terms[0]), self._lanes
        warps = max(4, lanes // 32)
        rows = 32 * warps // lanes * (4 if n_terms <= 6 else 1)
        slab_rows = rows * min(triton.cdiv(n * n_models, rows * self._card.n_programs), _MOST_SLAB_STEPS)
        partials = self._card.empty((triton.cdiv(n, slab_rows), n_models, 2 + d + n_terms, lanes), np.float64)
        arguments = X, *weight_arguments(X, weights), n, slab_rows, self._panels, partials
        sizes = {"D": d, "K": lanes, "ROWS": rows, "IS_MATRIX": self._is_matrix}
        self._card.launch(fused_pass, partials.shape[:2], *arguments, **sizes, num_warps=warps)
        totals = partials.sum(0)
        return totals[:, 0, 0], totals[:, 1:]

    def unpack(self, totals: np.ndarray) -> Sums:
        n_models, k, d = self.anchors.shape
        totals, second = totals.swapaxes(1, 2)[:, :k], np.empty((n_models, k, d, d if self._is_matrix else 1))
        second[:, :, *self._terms] = totals[..., 1 + d :]
        if self._is_matrix:
            second[:, :, *self._terms[::-1]] = totals[..., 1 + d :]
        return Sums(totals[..., 0], totals[..., 1 : 1 + d], second)
