"""For scripts: work that is large enough to use threads. Importing this does not import fastem."""

import hashlib
import os
import signal
import traceback

import numpy as np

_rng = np.random.default_rng(0)
X = _rng.normal(size=(60_000, 5)) + 4.0 * _rng.integers(3, size=(60_000, 1))


def digest(*arrays):
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def fitted(**settings):
    import fastem

    return fastem.GaussianMixture(3, random_state=0, **settings).fit(X)


def outcome(n_threads=None):
    model = fitted(n_threads=n_threads)
    return digest(model.means_, model.covariances_, model.predict_proba(X))


def most_threads(n_threads=None):
    """The most workers that any launch of a fit asks for."""
    from fastem.backends.cpu import launching

    launch, counts = launching.launch, []
    launching.launch = lambda job, count, *rest: (counts.append(count), launch(job, count, *rest))
    try:
        outcome(n_threads)
    finally:
        launching.launch = launch
    return max(counts)


def other_parallel_code():
    import numba

    @numba.njit(parallel=True)
    def total(n):
        result = 0
        for i in numba.prange(n):
            result += i
        return result

    return total


def in_forked_child(function):
    """What `function` returns, as text, in a child of a bare fork."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            signal.alarm(300)  # a child that hangs must not outlive the test
            os.write(writing, str(function()).encode())
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(0)
    os.close(writing)
    assert os.waitpid(child, 0)[1] == 0
    with os.fdopen(reading) as pipe:
        return pipe.read()
