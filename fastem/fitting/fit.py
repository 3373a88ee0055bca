"""The one way into a fit. `fit`, `partial_fit` and `select` all come through here."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from ..runtime.interrupts import interruptible_routines
from ..runtime.sharing import sharing_among
from ..sources.source import InMemory, Source
from .fitted import FitResult, Fitted
from .maximum_likelihood import Fit
from .memory import require_memory_to_fit
from .options import FitOptions, OnPass
from .problem import Problem
from .steps.quasi_newton import QuasiNewtonSteps
from .steps.textbook import TextbookSteps
from .steps.variational import variational_steps
from .variational_fit import VariationalFit, completed_prior


def fit(
    source: Source,
    options: FitOptions,
    on_pass: OnPass = None,
    callback: Callable[[Fitted], object] | None = None,
    provisional: bool = False,
) -> FitResult:
    """A whole fit. The rows of a `provisional` one are the first few of a stream."""
    with opened_problem(source, options, provisional) as problem:
        return new_fit(problem, options).run(on_pass, callback)[0]


@contextmanager
def opened_problem(source: Source, options: FitOptions, provisional: bool) -> Iterator[Problem]:
    """Refuse what cannot be fitted, and give the problem. Fits of it must run inside the block."""
    shape = options.shape
    problem = Problem(
        source, shape, options.reg_covar, options.backend, options.new_generator(), provisional, options.known
    )
    if isinstance(source, InMemory) and not source.is_weighted:
        problem.check_enough_rows(source.n_rows)
    require_memory_to_fit(options, source.n_rows)
    # Factoring costs a row of the covariance for each value, and seeding 40 K rows.
    n_operations = shape.n_values * max(shape.row_length, 40 * shape.n_components)
    # Underflow is routine in a fit, whatever the user has asked NumPy to do about it.
    with np.errstate(all="ignore"), interruptible_routines(n_operations), sharing_among(options.backend.n_threads):
        yield problem


def new_fit(problem: Problem, options: FitOptions) -> Fit:
    """The kind of fit and of step that the options ask for."""
    if options.prior is not None:
        prior, count = completed_prior(problem, options.prior), problem.count
        return VariationalFit(
            variational_steps(problem, prior, options.tol, count.size[0], count.total_weight[0]), options
        )
    m_step = problem.m_step
    is_all_explicit = None not in (options.reg_covar, options.n_init, options.init_params)
    if options.tol is None or (options.accelerate and not is_all_explicit):
        return Fit(QuasiNewtonSteps(problem, m_step, options.tol, accelerate=options.accelerate), options)
    return Fit(TextbookSteps(problem, m_step, options.tol), options)
