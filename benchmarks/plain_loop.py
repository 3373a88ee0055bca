"""The pass as a plain `@njit(parallel=True)` loop, to show what the explicit vector stages are worth."""

import numba
import numpy as np

from .workloads import Benchmark, Workload, cases

SHAPES = [("full", 2, 2, 2_000_000), ("full", 8, 16, 400_000), ("full", 32, 16, 100_000)]
_BLOCKS = 64


@numba.njit(parallel=True, fastmath=True)
def sums(X, log_weights, means, whiteners):
    """Each component's count, and its first and second moments about its mean. `log_weights` has the determinants."""
    (n, d), k = X.shape, len(means)
    counts, first, second = np.zeros((_BLOCKS, k)), np.zeros((_BLOCKS, k, d)), np.zeros((_BLOCKS, k, d, d))
    for block in numba.prange(_BLOCKS):
        apart, logs = np.empty((k, d)), np.empty(k)
        for row in range(block * n // _BLOCKS, (block + 1) * n // _BLOCKS):
            highest, total = -1e300, 0.0
            for c in range(k):
                logs[c] = log_weights[c]
                for j in range(d):
                    apart[c, j] = X[row, j] - means[c, j]
                for j in range(d):
                    z = 0.0
                    for i in range(j + 1):
                        z += whiteners[c, j, i] * apart[c, i]
                    logs[c] -= 0.5 * z * z
                highest = max(highest, logs[c])
            for c in range(k):
                logs[c] = np.exp(logs[c] - highest)
                total += logs[c]
            for c in range(k):
                responsibility = logs[c] / total
                counts[block, c] += responsibility
                for j in range(d):
                    weighted = responsibility * apart[c, j]
                    first[block, c, j] += weighted
                    for i in range(j + 1):
                        second[block, c, j, i] += weighted * apart[c, i]
    return counts, first, second


def both_passes(workload):
    """The plain pass and fastem's, as functions, once they are seen to agree."""
    model = workload.model()

    def plain():
        return sums(workload.X, np.log(model.weights_), workload.means, workload.identity)

    counts, first, _ = (each.sum(axis=0) for each in plain())
    expected = model.update(model.moments(workload.X)).means_
    np.testing.assert_allclose(workload.means + first / counts[:, None], expected, atol=1e-9)
    model = workload.model()
    return plain, lambda: model.moments(workload.X)


class PlainLoop(Benchmark):
    params, param_names = (cases(*SHAPES),), ("shape",)

    def setup(self, shape):
        if not hasattr(self, "plain"):
            self.plain, self.staged = both_passes(Workload(*shape))

    def time_plain_loop(self, shape):
        self.plain()

    def time_vector_stages(self, shape):
        self.staged()
