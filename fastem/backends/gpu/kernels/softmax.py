"""The pieces of Triton code that pass responsibilities from a kernel of costs to a kernel of sums."""

import triton
import triton.language as tl


@triton.jit
def no_cost_yet(ROWS: tl.constexpr, LANE: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """The start of a running log-sum-exp. It is finite, so that an infinite cost adds zero and not NaN."""
    return tl.full((ROWS,), 3e38 if tl.float32 == LANE else 1e308, LANE), tl.zeros((ROWS,), LANE)


@triton.jit
def store_rows(
    lowest_out: tl.tensor,
    normaliser_out: tl.tensor,
    scores_out: tl.tensor,
    weights: tl.tensor,
    has_weights: tl.tensor,
    n_rows: tl.tensor,
    model: tl.tensor,
    row: tl.tensor,
    lowest: tl.tensor,
    total: tl.tensor,
) -> None:
    """The three results of `Costs` for a block of rows. A bad value leaves a score that is not finite."""
    at, is_row = model * n_rows + row, row < n_rows
    weight = tl.load(weights + row, row < n_rows * has_weights, 1.0)
    tl.store(lowest_out + at, lowest, is_row)
    tl.store(normaliser_out + at, weight / total, is_row)
    tl.store(scores_out + at, weight * (tl.log2(total) - lowest), is_row)


@triton.jit
def load_shares(costs: tl.tensor, lowest: tl.tensor, normaliser: tl.tensor, is_row: tl.tensor) -> tl.tensor:
    """Each row's weight times its responsibility, or zero past the last row."""
    exponent = tl.load(lowest, is_row, 0.0) - tl.load(costs, is_row, 0.0)
    return tl.exp2(exponent) * tl.load(normaliser, is_row, 0.0)
