"""Costs and sums about each component's own anchor, in any number of columns.

Matrices are cut into a triangle of SIDE x SIDE blocks for the matrix units. Diagonals come here only when they are too
far apart for `expanded.py`, which is several times faster.
"""

import numpy as np
import torch
import triton
import triton.language as tl

from ....core.layout import round_up
from ..card import Card
from ..terms import Terms, padded, rounded
from .common import COUNTS, Costs, Sums, block_side, dot_precision, room_for_rows, slabs, weight_arguments
from .softmax import load_shares, no_cost_yet, store_rows


@triton.jit(do_not_specialize=COUNTS)
def centred_costs(
    X: tl.tensor,
    weights: tl.tensor,
    has_weights: tl.int32,
    n_rows: tl.int32,
    n_components: tl.int32,
    bases: tl.tensor,
    anchors: tl.tensor,
    shifts: tl.tensor,
    whiteners: tl.tensor,
    costs: tl.tensor,
    lowest_out: tl.tensor,
    normaliser_out: tl.tensor,
    scores_out: tl.tensor,
    D: tl.constexpr,
    PADDED: tl.constexpr,
    SIDE: tl.constexpr,
    IS_MATRIX: tl.constexpr,
    PRECISION: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    """ROWS rows under one model, a component at a time."""
    LANE: tl.constexpr = X.dtype.element_ty
    row, model, side = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.program_id(1), tl.arange(0, SIDE)
    is_row, x = row < n_rows, X + row[:, None] * D
    lowest, total = no_cost_yet(ROWS, LANE)
    for k in range(model * n_components, (model + 1) * n_components):
        cost = tl.load(bases + k) + tl.zeros((ROWS,), LANE)
        for top in range(0, PADDED, SIDE):
            z = tl.zeros((ROWS, SIDE), LANE)
            for left in range(0 if IS_MATRIX else top, top + SIDE, SIDE):
                j = left + side
                values = tl.load(x + j[None, :], is_row[:, None] & (j[None, :] < D), 0.0)
                offset = values - tl.load(anchors + k * PADDED + j)[None, :]
                if IS_MATRIX:
                    block = tl.load(whiteners + (k * PADDED + top + side[None, :]).to(tl.int64) * PADDED + j[:, None])
                    z = tl.dot(offset, block, z, input_precision=PRECISION, out_dtype=LANE)
                else:
                    z = offset * tl.load(whiteners + k * PADDED + j)[None, :]
            z += tl.load(shifts + k * PADDED + top + side)[None, :]
            cost += tl.sum(z * z, 1)
        tl.store(costs + k * n_rows + row, cost, is_row)
        lower = tl.minimum(lowest, cost)
        lowest, total = lower, total * tl.exp2(lower - lowest) + tl.exp2(lower - cost)
    store_rows(lowest_out, normaliser_out, scores_out, weights, has_weights, n_rows, model, row, lowest, total)


@triton.jit(do_not_specialize=COUNTS)
def centred_sums(
    X: tl.tensor,
    n_rows: tl.int32,
    n_components: tl.int32,
    slab_rows: tl.int32,
    anchors: tl.tensor,
    corners: tl.tensor,
    costs: tl.tensor,
    lowest: tl.tensor,
    normaliser: tl.tensor,
    partials: tl.tensor,
    D: tl.constexpr,
    PADDED: tl.constexpr,
    SIDE: tl.constexpr,
    IS_MATRIX: tl.constexpr,
    PRECISION: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    """One block of one component's second moments over a slab, and then its first moments and its count."""
    LANE: tl.constexpr = X.dtype.element_ty
    HEIGHT: tl.constexpr = SIDE if IS_MATRIX else 1
    k, corner, slab, side = tl.program_id(0), tl.program_id(1), tl.program_id(2), tl.arange(0, SIDE)
    i, j = tl.load(corners + 2 * corner) * SIDE + side, tl.load(corners + 2 * corner + 1) * SIDE + side
    anchor_i, anchor_j = tl.load(anchors + k * PADDED + i), tl.load(anchors + k * PADDED + j)
    model_start = k // n_components * n_rows
    second = tl.zeros((SIDE if IS_MATRIX else ROWS, SIDE), LANE)
    first, count = tl.zeros((ROWS, SIDE), LANE), tl.zeros((ROWS,), LANE)
    for start in range(slab * slab_rows, tl.minimum((slab + 1) * slab_rows, n_rows), ROWS):
        row = start + tl.arange(0, ROWS)
        is_row, x = row < n_rows, X + row[:, None] * D
        share = load_shares(
            costs + k * n_rows + row, lowest + model_start + row, normaliser + model_start + row, is_row
        )
        offset = tl.load(x + i[None, :], is_row[:, None] & (i[None, :] < D), 0.0) - anchor_i[None, :]
        weighted = share[:, None] * offset
        if IS_MATRIX:
            other = tl.load(x + j[None, :], is_row[:, None] & (j[None, :] < D), 0.0) - anchor_j[None, :]
            second = tl.dot(tl.trans(weighted), other, second, input_precision=PRECISION, out_dtype=LANE)
        else:
            second += weighted * offset
        first, count = first + weighted, count + share
    out = partials + ((slab * tl.num_programs(0) + k) * tl.num_programs(1) + corner).to(tl.int64) * (HEIGHT + 2) * SIDE
    if IS_MATRIX:
        tl.store(out + side[:, None] * SIDE + side[None, :], second)
    else:
        tl.store(out + side, tl.sum(second, 0))
    tl.store(out + HEIGHT * SIDE + side, tl.sum(first, 0))
    tl.store(out + (HEIGHT + 1) * SIDE + side, tl.sum(count, 0) + tl.zeros((SIDE,), LANE))


class CentredKernels:
    """Its costs lie component after component."""

    def __init__(self, card: Card, terms: Terms, dtype: type) -> None:
        self._card, self._dtype, self._is_matrix = card, dtype, terms.is_matrix
        self.anchors = rounded(terms.anchors, dtype)
        n_models, k, d = self.anchors.shape
        self.scratch_values = n_models * (k + 3)
        self._side = side = block_side(d, card, dtype) if terms.is_matrix else 16
        width = round_up(d, side)
        self._sizes = {"D": d, "PADDED": width, "SIDE": side, "IS_MATRIX": terms.is_matrix}
        self._sizes |= {"PRECISION": dot_precision(dtype), "num_stages": 2}
        blocks = range(width // side)
        self._corners = [(top, left) for top in blocks for left in blocks[0 if terms.is_matrix else top : top + 1]]
        self._corner_table = card.upload(np.array(self._corners, np.int32))
        anchors, shifts = (padded(each, (width,)) for each in (self.anchors, terms.shifts(self.anchors)))
        whiteners = padded(terms.whiteners, (width, width if terms.is_matrix else 1))
        self._model = card.upload_all(dtype, terms.bases, anchors, shifts, whiteners)

    def costs(self, X: torch.Tensor, weights: torch.Tensor | None) -> Costs:
        (n_models, k, _), n, rows = self.anchors.shape, len(X), 64 if self._side == 64 else 128
        costs = self._card.empty((n_models, k, n), self._dtype)
        results = room_for_rows(self._card, n_models, n, self._dtype)
        arguments = X, *weight_arguments(X, weights), n, k, *self._model, costs, *results
        self._card.launch(centred_costs, (triton.cdiv(n, rows), n_models), *arguments, **self._sizes, ROWS=rows)
        return Costs(costs, costs.swapaxes(1, 2), *results)

    def sums(self, X: torch.Tensor, costs: Costs) -> torch.Tensor:
        (n_models, k, _), side, rows = self.anchors.shape, self._side, max(self._side, 32)
        n_all, n_corners = n_models * k, len(self._corners)
        slab_rows, n_slabs = slabs(self._card, len(X), n_all * n_corners, rows)
        height = side if self._is_matrix else 1
        partials = self._card.empty((n_slabs, n_all, n_corners, height + 2, side), self._dtype)
        shares = costs.memory, costs.lowest, costs.normaliser
        arguments = X, len(X), k, slab_rows, self._model[1], self._corner_table, *shares
        grid, warps = (n_all, n_corners, n_slabs), side // 16
        self._card.launch(centred_sums, grid, *arguments, partials, **self._sizes, ROWS=rows, num_warps=warps)
        return partials.sum(0, dtype=torch.float64)

    def unpack(self, totals: np.ndarray) -> Sums:
        (n_models, k, d), side = self.anchors.shape, self._side
        totals, width = totals.reshape(n_models, k, *totals.shape[1:]), round_up(d, side)
        first, second = np.empty((n_models, k, width)), np.empty((n_models, k, width, width if self._is_matrix else 1))
        for corner, (top, left) in enumerate(self._corners):
            i, j = slice(top * side, (top + 1) * side), slice(left * side, (left + 1) * side)
            block = totals[:, :, corner]
            first[..., i], products = block[..., -2, :], block[..., :-2, :]
            if not self._is_matrix:
                second[..., i, :] = products.swapaxes(2, 3)
                continue
            if top == left:  # its two triangles differ by rounding
                products = (products + products.swapaxes(2, 3)) / 2
            second[..., i, j], second[..., j, i] = products, products.swapaxes(2, 3)
        return Sums(totals[:, :, 0, -1, 0], first[..., :d], second[..., :d, :d])
