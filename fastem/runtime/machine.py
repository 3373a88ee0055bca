"""How much memory and how many cores this process may use."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_ALWAYS_FITS = 64 << 20
_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """A container's limit is at the root. A scheduler's is on the process's own group, or one above it."""
    groups = {Path()}
    with suppress(OSError, ValueError):
        for line in _OWN_CGROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = Path(path.lstrip("/"))
                groups |= {own, *own.parents}
    for group in groups:
        yield _CGROUPS / group  # version 2 of cgroups
        yield _CGROUPS / controller / group  # version 1


@cache
def cpu_quota() -> int:
    """The cores that a container or a scheduler pays for, rounded up."""
    limits = [sys.maxsize]
    for folder in _cgroup_folders("cpu"):
        for names in ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]:
            with suppress(OSError, ValueError):  # no quota is written as "max", or as -1
                quota, period = map(int, " ".join((folder / name).read_text() for name in names).split())
                if quota > 0:
                    limits.append(math.ceil(quota / period))
    return min(limits)


def openmp_limit() -> int:
    """`OMP_NUM_THREADS`, which is how batch systems and Dask workers tell every library its share."""
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(outermost) if outermost.isdecimal() and int(outermost) else sys.maxsize


def memory_limit() -> float:
    """The least of the machine's memory, the container's, and what is left of the process's address space."""
    if sys.platform == "win32":
        return float("inf")  # Windows does not overcommit, so NumPy refuses for us
    import resource

    page = os.sysconf("SC_PAGE_SIZE")
    limits = [page * os.sysconf("SC_PHYS_PAGES")]
    for folder in _cgroup_folders("memory"):
        for name in "memory.max", "memory.limit_in_bytes":
            with suppress(OSError, ValueError):
                limits.append(int((folder / name).read_text()))
    for kind, field in (resource.RLIMIT_AS, 0), (resource.RLIMIT_DATA, 5):
        if (cap := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            with suppress(OSError):
                cap -= page * int(Path("/proc/self/statm").read_text().split()[field])
            limits.append(cap)
    return min(limits)


def require_memory(n_bytes: float, what: str, way_out: str) -> None:
    """Raise `MemoryError` now for what could only fail later."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (limit := memory_limit()):
        raise MemoryError(
            f"{what} needs about {n_bytes / 1e9:,.1f} GB, but only {limit / 1e9:,.1f} GB is available. {way_out}"
        )
