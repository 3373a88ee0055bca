"""Refusing work that cannot fit in memory, before any of it is allocated, and keeping huge work interruptible."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

from ..fitting.shrinkage import rows_enough
from ..fitting.trials import is_wide
from ..kernels.compiler import interruptible_routines
from ..kernels.plan import Task, panel_size, plan_for, sums_size
from ..kernels.quasi_newton import state_size
from ..kernels.shape import Shape

_ALWAYS_FITS = 64 << 20
_SAMPLE_COPIES = 7  # one for each metric that starts are made in, and their temporaries
_BRIEF_OPERATIONS = 4e6  # for one model, in a routine that may take a hundred at once
_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def _cgroup_limit_files() -> Iterator[Path]:
    """A container's limit is at the root. A scheduler's is on the process's own group, or one above it."""
    groups = {Path()}
    with suppress(OSError, ValueError):
        for line in _OWN_CGROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "memory" in controllers.split(","):
                own = Path(path.lstrip("/"))
                groups |= {own, *own.parents}
    for group in groups:
        yield _CGROUPS / group / "memory.max"
        yield _CGROUPS / "memory" / group / "memory.limit_in_bytes"


def memory_limit() -> float:
    """The least of the machine's memory, the container's, and what is left of the process's address space."""
    if sys.platform == "win32":
        return float("inf")  # Windows does not overcommit, so NumPy refuses for us
    import resource

    page = os.sysconf("SC_PAGE_SIZE")
    limits = [page * os.sysconf("SC_PHYS_PAGES")]
    for path in _cgroup_limit_files():
        with suppress(OSError, ValueError):
            limits.append(int(path.read_text()))
    for kind, field in (resource.RLIMIT_AS, 0), (resource.RLIMIT_DATA, 5):
        if (cap := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            with suppress(OSError):
                cap -= page * int(Path("/proc/self/statm").read_text().split()[field])
            limits.append(cap)
    return min(limits)


def require_memory(n_bytes: float, what: str, way_out: str) -> None:
    if n_bytes > _ALWAYS_FITS and n_bytes > (limit := memory_limit()):
        raise MemoryError(
            f"{what} needs about {n_bytes / 1e9:,.1f} GB, but only {limit / 1e9:,.1f} GB is available. {way_out}"
        )


def heeding_interrupts(shape: Shape) -> AbstractContextManager[None]:
    """The context to fit in. Factoring costs a row of the covariance for each value, and seeding 40 K rows."""
    operations = shape.n_values * max(shape.covariance_shape[2], 40 * shape.n_components)
    return interruptible_routines() if operations > _BRIEF_OPERATIONS else nullcontext()


def _run_bytes(shape: Shape) -> int:
    """What one run holds: its parameters and their copies, its sums, and its curvature."""
    n_doubles = (
        8 * (shape.n_values + shape.n_covariance_values) + 2 * panel_size(shape) + 4 * sums_size(shape, Task.MOMENTS)
    )
    return 8 * (n_doubles + 3 * state_size(shape))


def require_memory_to_fit(shape: Shape, n_rows: int | None, search_rows: int = 0) -> None:
    """`search_rows` is the size of the sample that a search for a start would work on, if there is to be one."""
    k, d = shape.n_components, shape.n_features
    way_out = "Use fewer components or columns" + (', or covariance_type="diag".' if shape.is_matrix else ".")
    if n_rows is not None and n_rows < d:
        way_out += f" X has {n_rows:,} rows and {d:,} columns: is it transposed?"
    n_bytes = 200.0 * shape.n_values  # in floats first: a shape can overflow the kernels' integers
    if n_bytes < 1e15:
        n_bytes = _run_bytes(shape) + 2 * plan_for(shape, Task.MOMENTS, 8, False).fields["scratch_bytes"]
    if search_rows:
        n_waiting = 0 if k == 1 else 2 if shape.is_matrix else 5  # the fewest runs that wait while one climbs
        rows_each = (n_rows or math.inf) / shape.covariance_shape[0]
        is_plain = is_wide(shape) and rows_each < rows_enough(shape)  # such runs learn no curvature
        n_bytes += 8.0 * n_waiting * ((0 if is_plain else state_size(shape)) + 6 * shape.n_values)
        n_bytes += _SAMPLE_COPIES * 8.0 * d * min(search_rows, n_rows or 0)
        way_out += " A fit with n_init=1 needs less."
    require_memory(n_bytes, f"Fitting {k:,} components to {d:,} columns", way_out)
