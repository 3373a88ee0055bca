"""The first time that kernels run on a card, they must agree with the CPU. Compilers and drivers have faults too."""

import numpy as np

from ...core.rows import WEIGHT, Rows
from ...core.tasks import Task
from ...model.matrices import from_diagonal, outer
from ...model.parameters import Parameters, assemble
from ...model.shape import Shape
from ..cpu.backend import CpuBackend
from .arithmetic import Arithmetic, NeedsCpu
from .card import Card
from .passes import Pass
from .rows import GpuRows
from .terms import Terms

_N_ROWS = 333  # several blocks, and a part of one
_TOLERANCE: dict[type, float] = {np.float32: 1e-4, np.float64: 1e-9}


def check_once(card: Card, shape: Shape, arithmetic: Arithmetic, is_weighted: bool, cpu: CpuBackend) -> None:
    """These fix the compiled code. Neither the task nor the number of rows or of models changes it."""
    if (variant := (shape.storage, arithmetic, is_weighted)) in card.checked:
        return
    models, rows = _trial(shape, arithmetic.dtype, is_weighted)
    expected = cpu.sum_once(models, Task.MOMENTS, None, None, [Rows(rows.matrix(), rows.extras)])
    run = Pass(card, models, Terms.of(models, None), Task.MOMENTS, arithmetic)
    try:
        found = run.moments([GpuRows(card, card.upload(np.asarray(rows.values)), rows.extras)], None)
        errors = [abs(found.scores - expected.scores).max()]
        for name in "all_weights", "means", "covariances":
            ours, theirs = getattr(found, name), getattr(expected, name)
            errors.append(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))
    except NeedsCpu:
        errors = [np.inf]
    if not max(errors) < _TOLERANCE[arithmetic.dtype]:
        raise RuntimeError(
            f"On {card.name}, {arithmetic.kernels.__name__} in {arithmetic.dtype.__name__} differ from the CPU by "
            f"{max(errors):.1e}, for {shape.n_components} components in {shape.n_features} columns. "
            "Use device='cpu', and report this with the card's name and the versions of PyTorch and Triton."
        )
    card.checked.add(variant)


def _trial(shape: Shape, dtype: type, is_weighted: bool) -> tuple[Parameters, Rows]:
    """Two models whose costs are near one in any number of columns, so that every row counts for every component.

    The user's own rows and model would not do: no tolerance could tell their rounding errors from a fault.
    """
    generator, k, d = np.random.default_rng(0), shape.n_components, shape.n_features
    unit, sizes = d**-0.5, (2, shape.n_covariances, d)
    covariances = from_diagonal(shape, 1 + unit * generator.uniform(-0.5, 0.5, sizes))
    if shape.is_matrix:
        covariances = covariances + outer(shape, unit * generator.normal(size=sizes))
    weights = generator.dirichlet(np.full(shape.n_weights, 9.0), 2)
    models = assemble(shape, weights[:, :k], unit * generator.normal(0.5, 1, (2, k, d)), covariances)
    models.noise_weights[:], models.boxes[:] = weights[:, k:], np.sqrt(2 * np.pi)
    values = unit * generator.normal(0.5, 1, (_N_ROWS, d))
    return models, Rows(values.astype(dtype), {WEIGHT: generator.uniform(0.5, 1, _N_ROWS)} if is_weighted else None)
