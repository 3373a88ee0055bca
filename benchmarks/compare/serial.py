"""The share of a default fit, on one thread, that more threads could not share. It limits what many cores gain."""

import sys
import time
from contextlib import ExitStack
from unittest.mock import patch

import fastem
from fastem.backends.cpu import launching
from fastem.runtime import sharing

from ..workloads import LARGE_FITS, WIDE_FITS, Workload
from .timing import header, row


class _Clock:
    """Adds up the time in calls that would have run on several threads."""

    def __init__(self):
        self.seconds, self._is_running = 0.0, False

    def timed(self, function, is_shared):
        def call(*arguments, **named):
            if self._is_running or not is_shared(*arguments, **named):
                return function(*arguments, **named)
            self._is_running, started = True, time.perf_counter()
            result = function(*arguments, **named)
            self._is_running, self.seconds = False, self.seconds + time.perf_counter() - started
            return result

        return call


def serial_share(fit):
    """The seconds that the call takes, and the share of them outside passes and `shared` work."""
    clock = _Clock()
    shared = clock.timed(sharing.shared, lambda _, items, is_worthwhile=True: len(items) > 1 and is_worthwhile)
    with ExitStack() as patches:
        patches.enter_context(patch.object(launching, "launch", clock.timed(launching.launch, lambda *_: True)))
        for name, module in list(sys.modules.items()):
            if name.startswith("fastem.") and module is not sharing and vars(module).get("shared") is sharing.shared:
                patches.enter_context(patch.object(module, "shared", shared))
        started = time.perf_counter()
        fit()
        elapsed = time.perf_counter() - started
    return elapsed, 1 - clock.seconds / elapsed


def report(arguments):
    header("type", "D", "K", "rows", "fit on one thread, s", "% not shared")
    for kind, d, k, n, separation in LARGE_FITS + WIDE_FITS:
        X = Workload(kind, d, k, n, separation=separation).X
        model = fastem.GaussianMixture(k, covariance_type=kind, random_state=0, n_threads=1)
        model.fit(X[: 20 * k])
        elapsed, share = serial_share(lambda model=model, X=X: model.fit(X))
        if elapsed >= 1:
            row(kind, d, k, f"{n:,}", f"{elapsed:.1f}", f"{100 * share:.0f}")
