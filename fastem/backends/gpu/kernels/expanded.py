"""Diagonal models, expanded about one centre, so that their costs and their sums are matrix products.

The expansion cancels digits as a mean lies more widths from the centre. `arithmetic.py` has the limits.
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

_COST_ROWS, _SUM_ROWS = 128, 32


@triton.jit(do_not_specialize=COUNTS)
def expanded_costs(
    X: tl.tensor,
    weights: tl.tensor,
    has_weights: tl.int32,
    n_rows: tl.int32,
    centres: tl.tensor,
    bases: tl.tensor,
    linear: tl.tensor,
    square: tl.tensor,
    costs: tl.tensor,
    lowest_out: tl.tensor,
    normaliser_out: tl.tensor,
    scores_out: tl.tensor,
    D: tl.constexpr,
    PADDED: tl.constexpr,
    K: tl.constexpr,
    GROUP: tl.constexpr,
    PRECISION: tl.constexpr,
    SIDE: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    """ROWS rows under one model, GROUP components at a time: `base + linear @ y + square @ y**2`."""
    LANE: tl.constexpr = X.dtype.element_ty
    row, model = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.program_id(1)
    is_row, at = row < n_rows, model * n_rows + row
    lowest, total = no_cost_yet(ROWS, LANE)
    for first in range(0, K, GROUP):
        k, cost = first + tl.arange(0, GROUP), tl.zeros((ROWS, GROUP), LANE)
        for left in range(0, D, SIDE):
            j = left + tl.arange(0, SIDE)
            x = tl.load(X + row[:, None] * D + j[None, :], is_row[:, None] & (j[None, :] < D), 0.0)
            y, term = x - tl.load(centres + model * PADDED + j)[None, :], (model * K + k[None, :]) * PADDED + j[:, None]
            cost = tl.dot(y, tl.load(linear + term), cost, input_precision=PRECISION, out_dtype=LANE)
            cost = tl.dot(y * y, tl.load(square + term), cost, input_precision=PRECISION, out_dtype=LANE)
        cost += tl.load(bases + model * K + k)[None, :]
        tl.store(costs + at[:, None] * K + k[None, :], cost, is_row[:, None])
        lower = tl.minimum(lowest, tl.min(cost, 1))
        lowest, total = lower, total * tl.exp2(lower - lowest) + tl.sum(tl.exp2(lower[:, None] - cost), 1)
    store_rows(lowest_out, normaliser_out, scores_out, weights, has_weights, n_rows, model, row, lowest, total)


@triton.jit(do_not_specialize=COUNTS)
def expanded_sums(
    X: tl.tensor,
    n_rows: tl.int32,
    slab_rows: tl.int32,
    centres: tl.tensor,
    costs: tl.tensor,
    lowest: tl.tensor,
    normaliser: tl.tensor,
    partials: tl.tensor,
    D: tl.constexpr,
    PADDED: tl.constexpr,
    K: tl.constexpr,
    GROUP: tl.constexpr,
    PRECISION: tl.constexpr,
    SIDE: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    """GROUP components of one model by SIDE columns, over a slab: the first and second sums, and the counts."""
    LANE: tl.constexpr = X.dtype.element_ty
    j, group, slab = tl.program_id(0) * SIDE + tl.arange(0, SIDE), tl.program_id(1), tl.program_id(2)
    model, k = group * GROUP // K, group * GROUP % K + tl.arange(0, GROUP)
    centre = tl.load(centres + model * PADDED + j)
    first, second, count = tl.zeros((GROUP, SIDE), LANE), tl.zeros((GROUP, SIDE), LANE), tl.zeros((ROWS, GROUP), LANE)
    for start in range(slab * slab_rows, tl.minimum((slab + 1) * slab_rows, n_rows), ROWS):
        row = (start + tl.arange(0, ROWS))[:, None]
        is_row, at = row < n_rows, model * n_rows + row
        share = load_shares(costs + at * K + k[None, :], lowest + at, normaliser + at, is_row)
        y = tl.load(X + row * D + j[None, :], is_row & (j[None, :] < D), 0.0) - centre[None, :]
        first = tl.dot(tl.trans(share), y, first, input_precision=PRECISION, out_dtype=LANE)
        second = tl.dot(tl.trans(share), y * y, second, input_precision=PRECISION, out_dtype=LANE)
        count += share
    component = (slab.to(tl.int64) * tl.num_programs(1) + group) * GROUP + tl.arange(0, GROUP)
    out = partials + component[:, None] * 3 * PADDED + j[None, :]
    tl.store(out, first)
    tl.store(out + PADDED, second)
    tl.store(out + 2 * PADDED, tl.sum(count, 0)[:, None] + tl.zeros((GROUP, SIDE), LANE))


class ExpandedKernels:
    """Its costs lie row after row, padded to whole groups of components."""

    def __init__(self, card: Card, terms: Terms, dtype: type) -> None:
        self._card, self._dtype, centres = card, dtype, rounded(terms.centres, dtype)
        self.anchors = np.broadcast_to(centres, terms.means.shape)
        n_models, k, d = terms.means.shape
        self._group, self._side = block_side(k, card, dtype), block_side(d, card, dtype)
        self._lanes, self._width = lanes, width = round_up(k, self._group), round_up(d, self._side)
        self.scratch_values = n_models * (lanes + 3)
        self._sizes = {"D": d, "PADDED": width, "K": lanes, "GROUP": self._group}
        self._sizes |= {"PRECISION": dot_precision(dtype), "num_stages": 2}
        whiteners, shifts = terms.whiteners[..., 0], terms.shifts(centres)
        bases = padded(terms.bases + (shifts**2).sum(axis=2), (lanes,), np.inf)
        factors = (padded(each, (lanes, width)) for each in (2 * shifts * whiteners, whiteners**2))
        self._model = card.upload_all(dtype, padded(centres, (width,)), bases, *factors)

    def costs(self, X: torch.Tensor, weights: torch.Tensor | None) -> Costs:
        (n_models, k, d), n = self.anchors.shape, len(X)
        costs = self._card.empty((n_models, n, self._lanes), self._dtype)
        results = room_for_rows(self._card, n_models, n, self._dtype)
        arguments = X, *weight_arguments(X, weights), n, *self._model, costs, *results
        grid, side = (triton.cdiv(n, _COST_ROWS), n_models), 16 if d <= 48 else min(self._side, 32)
        self._card.launch(expanded_costs, grid, *arguments, **self._sizes, SIDE=side, ROWS=_COST_ROWS)
        return Costs(costs, costs[..., :k], *results)

    def sums(self, X: torch.Tensor, costs: Costs) -> torch.Tensor:
        n_models, side = len(self.anchors), self._side
        n_blocks, n_groups = self._width // side, n_models * self._lanes // self._group
        slab_rows, n_slabs = slabs(self._card, len(X), n_blocks * n_groups, _SUM_ROWS)
        partials = self._card.empty((n_slabs, n_models, self._lanes, 3, self._width), self._dtype)
        arguments = X, len(X), slab_rows, self._model[0], costs.memory, costs.lowest, costs.normaliser, partials
        grid, warps = (n_blocks, n_groups, n_slabs), min(self._group * side // 512 or 1, 4)
        self._card.launch(expanded_sums, grid, *arguments, **self._sizes, SIDE=side, ROWS=_SUM_ROWS, num_warps=warps)
        return partials.sum(0, dtype=torch.float64)

    def unpack(self, totals: np.ndarray) -> Sums:
        _, k, d = self.anchors.shape
        return Sums(totals[:, :k, 2, 0], totals[:, :k, 0, :d], totals[:, :k, 1, :d, None])
