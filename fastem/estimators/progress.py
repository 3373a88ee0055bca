"""The progress bar of `verbose=1`."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..fitting.options import OnPass
from ..sources.source import Source
from . import checks


@contextmanager
def progress(source: Source, verbose: int, interval: int) -> Iterator[OnPass]:
    """Count the rows read, and yield what to call with each pass's bound. Above 1, every `interval` gets a line."""
    checks.integer("verbose", int(verbose) if isinstance(verbose, bool) else verbose, 0)
    checks.integer("verbose_interval", interval, 1)
    if not verbose:
        yield None
        return
    from tqdm.std import TqdmDefaultWriteLock, tqdm

    class Bar(tqdm):
        """A bar that leaves nothing behind in the process."""

        monitor_interval = 0  # its thread would outlive the fit
        _lock = TqdmDefaultWriteLock.th_lock  # a lock between processes would pin multiprocessing's start method

    bounds: list[float] = []

    def on_pass(bound: float) -> None:
        bounds.append(bound)
        bar.set_postfix_str(f"pass {len(bounds)}, log-likelihood {bound:.6f}", refresh=False)
        if verbose > 1 and len(bounds) % interval == 0:
            bar.write(f"pass {len(bounds)}: log-likelihood {bound:.9f}", file=bar.fp)

    with Bar(desc="fastem", unit=" rows", unit_scale=True) as bar:
        source.on_rows = bar.update
        yield on_pass
