"""Compiling ahead of time."""

from collections.abc import Iterable
from itertools import product

from ..kernels import finishing, maximizing, panels, quasi_newton, seeding, threads
from ..kernels.plan import Task, plan_for
from ..kernels.stages.screening import SCREENED_FROM
from ..kernels.tile import NARROW
from ..model.covariance import COVARIANCE_TYPES, shape_for
from . import checks


def precompile(covariance_types: Iterable[str] | str = tuple(COVARIANCE_TYPES), n_features: int | None = None) -> None:
    """Compile and cache all that these covariance types can need, for any number of columns or just `n_features`."""
    kinds = [covariance_types] if isinstance(covariance_types, str) else covariance_types
    widths = (
        [*range(1, NARROW + 2), SCREENED_FROM] if n_features is None else [checks.integer("n_features", n_features, 1)]
    )
    for kind, width, task, lane_bytes, has_gaps in product(kinds, widths, Task, (8, 4), (False, True)):
        shape = shape_for(checks.choice("covariance_types", kind, COVARIANCE_TYPES), 2, width)
        for each in (shape, shape_for("diag", 2, width)):  # a search may use diagonal models
            plan = plan_for(each, task, lane_bytes, has_gaps)
            plan.fields  # noqa: B018
            for row_major in (lane_bytes, True), (0, False):
                plan.stages(row_major, is_weighted=True)
    routines = panels.prepare, finishing.finish, finishing.first_doubt, maximizing.maximize, quasi_newton.advance
    for routine in (*routines, seeding.choose_seeds):
        routine.run  # noqa: B018
    threads.precompile()
