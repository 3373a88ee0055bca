"""What each thread runs: claim a block of rows and a model, and take its tiles through the stages.

Every block has its own sums, and they are added in row order, so the thread count cannot change a bit.
"""

from ...core.layout import round_up
from ...runtime.compiling import helper
from ...runtime.pointers import Address, address_of, call, cast, fetch_add
from .tile import (
    BLOCKS_ADDED,
    BLOCKS_WAITING,
    N_FIELDS,
    NEXT_TASK,
    NEXT_WORKER,
    PANEL_START,
    REFUSED_ROW,
    SCRATCH_START,
    STAGES,
    SUMS_START,
    Tile,
    stage,
)


@helper
def _run_block(tile: Tile, first: int, stages: Address) -> bool:
    last, skipped = tile.last_row, 0
    if tile.group_rows:
        group = tile.groups[tile.model_index]
        last, skipped = last if last < tile.group_sizes[group] else tile.group_sizes[group], group * tile.group_rows
    last = first + tile.block_rows if first + tile.block_rows < last else last
    for start in range(first, last, tile.tile_rows):
        tile.start, tile.place = skipped + start, tile.model_index * tile.per_row_length + start
        tile.count = tile.tile_rows if start + tile.tile_rows < last else last - start
        tile.padded_count = round_up(tile.count, tile.strip_rows)
        tile.weighted, tile.weight_unit, tile.n_gaps, tile.is_masked = 0, 1.0, 0, 0
        step = 0
        while stages[step] != 0:
            call(stages[step], address_of(tile))
            if tile.refused:
                return False
            step += 1
    return True


@helper
def _add_finished_blocks(tile: Tile, shared: Address) -> None:
    """One worker at a time adds, and takes on the blocks that others finish meanwhile. None ever waits."""
    totals, size = tile.totals, tile.n_models * tile.sums_size
    is_adding = fetch_add(shared + BLOCKS_WAITING, 1) == 0
    while is_adding:
        while fetch_add(tile.finished + shared[BLOCKS_ADDED], 0) == tile.n_models:
            block = tile.partials + shared[BLOCKS_ADDED] * size
            for i in range(size):
                totals[i] += block[i]
            tile.finished[shared[BLOCKS_ADDED]] = 0
            shared[BLOCKS_ADDED] += 1
        is_adding = fetch_add(shared + BLOCKS_WAITING, -1) > 1


@stage
def work(job: Tile) -> None:
    shared = cast(address_of(job), job.index)
    scratch = job.scratch + fetch_add(shared + NEXT_WORKER, 1) * job.scratch_bytes
    tile, words = cast(scratch, job), cast(scratch, shared)
    for field in range(PANEL_START):
        words[field] = shared[field] + (scratch if field >= SCRATCH_START else 0)
    size, n_models = tile.sums_size, tile.n_models
    n_tasks = (tile.last_row - tile.first_row + tile.block_rows - 1) // tile.block_rows * n_models
    while True:
        task = fetch_add(shared + NEXT_TASK, 1)
        if task >= n_tasks:
            return
        tile.task, tile.model_index, sums = task, task % n_models, tile.partials + task * size
        panel = tile.panels + tile.model_index * tile.panel_bytes
        for field in range(PANEL_START, N_FIELDS):
            words[field] = shared[field] + (address_of(sums) if field >= SUMS_START else panel)
        for i in range(size):
            sums[i] = 0.0
        if not _run_block(tile, tile.first_row + task // n_models * tile.block_rows, shared + STAGES):
            shared[REFUSED_ROW] = tile.start
            fetch_add(shared + NEXT_TASK, n_tasks)
        elif fetch_add(tile.finished + task // n_models, 1) == n_models - 1:
            _add_finished_blocks(tile, shared)
