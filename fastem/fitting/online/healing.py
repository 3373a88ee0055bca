"""Getting a forgetful stream's model out of places that stepwise EM never leaves.

Once in each half-life, the search's moves are tried on a sample of the latest rows.
"""

from dataclasses import replace

import numpy as np

from ...backends.backend import Backend
from ...core.rows import WEIGHT, Rows
from ...model.matrices import diagonal_of
from ...model.moments import BatchMoments
from ...model.parameters import Parameters, Regulariser
from ...sources.source import InMemory
from .. import constants
from ..known import Known
from ..ordering import keeping_labels
from ..problem import Problem
from ..runs import Runs
from ..search.improving import improve
from ..search.search import new_race
from ..steps.quasi_newton import default_steps
from ..tailoring import tailor
from .window import Window


def heal(
    model: Parameters, regulariser: Regulariser, window: Window, backend: Backend, known: Known, seed: int
) -> tuple[Parameters, Regulariser, Window]:
    """The model, or a fit to the window if that is clearly better or has a column's true scale; and the next window."""
    table = np.vstack(window.parts)
    source = InMemory(Rows(table[:, :-1], {WEIGHT: table[:, -1] / table[:, -1].max()}))
    known, generator = replace(known, box=model.boxes if model.shape.has_noise else None), np.random.default_rng(seed)
    problem = Problem(source, model.shape, regulariser.added or None, backend, generator, True, known)
    is_constant, due = problem.scales.is_constant[0, 0], window.measurements_due
    is_new = (due > 0) & ~is_constant
    next_window = Window(window.size, np.maximum(due - is_new, 0))
    race = new_race(default_steps(problem), None, constants.LONG_RUN, is_scikit_learns=False)
    trials = race.large
    start = _rescaled(model, problem, is_new) if is_new.any() else model
    run = Runs.new(start, trials.steps)
    trials.run_em(run, constants.LONG_RUN if is_new.any() else 2)
    may_move, gain = not known.tells_components_apart, trials.clear_gain
    has_moved = may_move and improve(trials, race.budget, run, least_promise=gain, margin=gain).any()
    if not (has_moved or is_new.any()):
        return model, regulariser, next_window
    tailoring = tailor(trials, trials.assess(run))
    healed = keeping_labels(trials.estep, start, tailoring.model) if may_move else tailoring.model
    return healed, tailoring.lasting, next_window


def _rescaled(model: Parameters, problem: Problem, is_new: np.ndarray) -> Parameters:
    """The model, with nothing known about the new columns but their centre and spread."""
    start = BatchMoments.of(model, 1.0)
    start.means[..., is_new] = problem.scales.centre[..., is_new]
    if model.shape.is_matrix:
        start.covariances[:] *= np.outer(~is_new, ~is_new)
    diagonal_of(start.covariances)[..., is_new] = problem.scales.spread[..., is_new] ** 2
    return problem.m_step(start)
