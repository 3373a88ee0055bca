"""Compiling ahead of time."""

from collections.abc import Iterable
from itertools import product

from ..errors import warn
from ..kernels import cache, threads
from ..kernels.compiler import ROUTINES
from ..kernels.plan import Task, plan_for
from ..kernels.stages.screening import SCREENED_FROM
from ..kernels.tile import NARROW
from ..model.covariance import COVARIANCE_TYPES, shape_for
from . import checks


def precompile(covariance_types: Iterable[str] | str = tuple(COVARIANCE_TYPES), n_features: int | None = None) -> None:
    """Compile and cache all that these covariance types can need, for any number of columns or just `n_features`."""
    is_one = isinstance(covariance_types, str) or not isinstance(covariance_types, Iterable)
    given = [covariance_types] if is_one else covariance_types
    kinds = [checks.choice("covariance_types", kind, COVARIANCE_TYPES) for kind in given]
    widths = (
        [*range(1, NARROW + 2), SCREENED_FROM] if n_features is None else [checks.integer("n_features", n_features, 1)]
    )
    for kind, width, task, lane_bytes, has_gaps in product(kinds, widths, Task, (8, 4), (False, True)):
        shape = shape_for(kind, 2, width)
        for each in (shape, shape_for("diag", 2, width)):  # a search may use diagonal models
            plan = plan_for(each, task, lane_bytes, has_gaps)
            plan.fields  # noqa: B018
            for row_major in (lane_bytes, True), (lane_bytes, False), (0, False):
                plan.stages(row_major, is_weighted=True)
    threads.precompile()
    for routine in ROUTINES:
        routine.run  # noqa: B018
    if cache.unsaved:
        warn("The compiled code could not be saved. Set NUMBA_CACHE_DIR to a folder that is writable.", RuntimeWarning)
