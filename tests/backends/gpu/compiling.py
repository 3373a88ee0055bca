"""Compiles kernels for cards that are not there. It needs a process of its own, without Triton's interpreter.

A variant is a kernel with one precision and one set of launch sizes. The number of columns is compiled in too, so
each variant is compiled at one, and "all" compiles it at each of those below, which takes about ten times as long. The
fused kernel's switches, for weights and for shifts, vary among the variants.

    python -m tests.backends.gpu.compiling 90 fused [all]    prints a line of JSON for each
"""

import json
import re
import subprocess
import sys
import tempfile
from itertools import product

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget

from fastem.backends.gpu.card import Card
from fastem.backends.gpu.kernels.centred import CentredKernels
from fastem.backends.gpu.kernels.expanded import ExpandedKernels
from fastem.backends.gpu.kernels.fused import FusedKernel, ShiftedFusedKernel
from fastem.backends.gpu.terms import Terms
from tests.backends.gpu.test_compiling import SHARED_BYTES

# Whether the covariances are matrices, K and D. Aligned rows of many blocks come first: they need most shared memory.
NARROW = [(is_matrix, d) for d in range(8, 0, -1) for is_matrix in (True, False)]
WIDE = 128, 70, 64, 50, 48, 39, 32, 17, 16, 9, 1
SHAPES = {
    "fused": (FusedKernel, [(m, 2**i, d) for i in range(9) for m, d in NARROW[2 * i - i % 2 :] + NARROW]),
    "centred": (CentredKernels, [(m, 3, d) for m in (True, False) for d in WIDE]),
    "expanded": (ExpandedKernels, [(False, k, d) for k in (128, 64, 32, 16) for d in WIDE]),
}


class AbsentCard(Card):
    """It is also Triton's driver, and compiles what it is told to launch."""

    def __init__(self, capability, compiles_all):
        self._device, self.n_programs = torch.device("cpu"), 4096
        self.shared_bytes = SHARED_BYTES[capability]
        self.capability, self.compiles_all, self.compiled = capability, compiles_all, {}
        triton.runtime.driver.set_active(self)

    def get_current_device(self):
        return self.capability

    def get_current_stream(self, device):
        return 0

    def get_current_target(self):
        return GPUTarget("cuda", self.capability, 32)

    def launch(self, kernel, grid, *arguments, **constants):
        is_fused = kernel.__name__ == "fused_pass"
        ignored = ("D", "IS_MATRIX", "IS_SHIFTED") if is_fused else ("D", "PADDED", "K")
        sizes = [each for each in constants.items() if self.compiles_all or each[0] not in ignored]

        def compile_only(*arguments, **constants):
            self.compiled[variant] = kernel.warmup(*arguments, grid=grid, **constants), constants

        if (variant := (kernel.__name__, str(arguments[0].dtype), *sizes)) not in self.compiled:
            super().launch({grid: compile_only}, grid, *arguments, **constants)


def launch_all(card, kernels, dtype, is_matrix, k, d, is_weighted, n_models=1, n_rows=1000):
    means = np.zeros((n_models, k, d))
    terms = Terms(means[..., 0], means, np.ones((*means.shape, d if is_matrix else 1)), means, means[:, 0, 0])
    family, X = kernels(card, terms, dtype), card.empty((n_rows, d), dtype)
    weights = card.empty((n_rows,), dtype) if is_weighted else None
    if isinstance(family, FusedKernel):
        family.scores_and_sums(X, weights)
    else:
        family.sums(X, family.costs(X, weights))


def spilled_bytes(compiled):
    with tempfile.NamedTemporaryFile() as file:
        file.write(compiled.asm["cubin"])
        file.flush()
        usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name], text=True)
    return int(re.search(r"STACK:(\d+)", usage)[1])


def check_that_counts_change_no_code(capability, kernels, shape):
    """Or the check of a kernel's first run would not cover its later ones."""
    hashes = set()
    for counts in (1, 1000), (2, 1), (16, 4096):
        launch_all(card := AbsentCard(capability, True), kernels, np.float32, *shape, True, *counts)
        hashes.add(tuple(compiled.hash for compiled, _ in card.compiled.values()))
    assert len(hashes) == 1


if __name__ == "__main__":
    card, (kernels, shapes) = AbsentCard(int(sys.argv[1]), "all" in sys.argv), SHAPES[sys.argv[2]]
    switches = np.random.default_rng(0)
    for dtype, shape in product((np.float32, np.float64), shapes):
        is_weighted, is_shifted = switches.random(2) < [0.5, 0.5 * (kernels is FusedKernel and dtype is np.float32)]
        launch_all(card, ShiftedFusedKernel if is_shifted else kernels, dtype, *shape, is_weighted)
    for (name, dtype, *_), (compiled, constants) in card.compiled.items():
        facts = {"shared": compiled.metadata.shared, "spilled": spilled_bytes(compiled)}
        print(json.dumps({"kernel": name, "dtype": dtype, **facts, **constants}))
    check_that_counts_change_no_code(card.capability, kernels, shapes[0])
