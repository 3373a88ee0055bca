"""Compiling the stages ahead of time."""

from itertools import product

from ...core.storage import Storage
from ...core.tasks import Task
from .launching import precompile_driver
from .layouts import NARROW
from .plan import Plan
from .stages.remote import remote_costs
from .stages.screening import SCREENED_FROM

# One number of columns for each set of stages that there is.
_DISTINCT_COLUMN_COUNTS = *range(1, NARROW + 2), SCREENED_FROM


def precompile_passes(is_matrix: bool, is_tied: bool, n_features: int | None) -> None:
    """Compile all that a pass on such covariances can need, for `n_features` columns or any number of them."""
    counts = _DISTINCT_COLUMN_COUNTS if n_features is None else [n_features]
    for d, task, lane_bytes, has_gaps, is_student in product(counts, Task, (8, 4), (False, True), (False, True)):
        storage = Storage(2, d, is_matrix, is_tied, has_noise=True, is_student=is_student)
        plan = Plan(storage, task, lane_bytes, has_gaps)
        for row_major in (lane_bytes, True), (lane_bytes, False), (0, False):
            plan.stages(row_major, is_weighted=True)
        plan.called_stages()
    remote_costs.address(8, counts[0])
    precompile_driver()
