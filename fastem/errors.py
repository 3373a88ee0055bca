"""The errors and warnings that fastem raises."""

import os
import sys
import warnings
from functools import cache
from typing import Any

_PACKAGE = os.path.dirname(__file__) + os.sep


class NotFittedError(ValueError, AttributeError):
    """The model has no parameters yet. scikit-learn's class of this name catches it too.

    Examples
    --------
    >>> import fastem
    >>> try:
    ...     fastem.GaussianMixture().sample()
    ... except fastem.NotFittedError as error:
    ...     print(error)
    This GaussianMixture is not fitted yet. Call `fit` first.
    """


class ConvergenceWarning(UserWarning):
    """The fit ran out of passes. A filter on scikit-learn's class of this name takes it too.

    Examples
    --------
    >>> import warnings
    >>> import fastem
    >>> with warnings.catch_warnings(action="ignore", category=fastem.ConvergenceWarning):
    ...     fastem.GaussianMixture(max_iter=1, tol=0).fit([1.0, 2.0, 4.0]).converged_
    False
    """


class DegenerateWarning(UserWarning):
    """A component has almost no rows, or no spread in a column. `degenerate_` marks it.

    Examples
    --------
    >>> import warnings
    >>> import fastem
    >>> with warnings.catch_warnings(action="ignore", category=fastem.DegenerateWarning):
    ...     fastem.GaussianMixture().fit([0.5] * 9).degenerate_
    array([ True])
    """


@cache
def _both(ours: type, theirs: type) -> type:
    members = {"__module__": "fastem", "__reduce__": lambda error: (_rebuild, (ours, error.args))}
    return type(ours.__name__, (ours, theirs), members)


def _rebuild(ours: type, args: tuple[Any, ...]) -> Any:
    return catchable(ours)(*args)


def catchable(ours: type) -> type:
    """`ours`, made a subclass of scikit-learn's class of the same name if the user has loaded that."""
    theirs = getattr(sys.modules.get("sklearn.exceptions"), ours.__name__, None)
    return ours if theirs is None else _both(ours, theirs)


def warn(message: str, category: type) -> None:
    """Warn at the first line outside fastem."""
    frame: Any = sys._getframe()
    level = 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, catchable(category), stacklevel=level)
