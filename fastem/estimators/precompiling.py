"""Compiling ahead of time."""

from collections.abc import Iterable

from ..backends.cpu.precompiling import precompile_passes
from ..errors import warn
from ..model.covariance import CLASSIC_TYPES, COVARIANCE_MODELS
from ..runtime.cache import unsaved
from ..runtime.compiling import ROUTINES
from . import checks


def precompile(covariance_types: Iterable[str] | str = tuple(CLASSIC_TYPES), n_features: int | None = None) -> None:
    """Compile and cache all the code that some models can need, so that no later process waits for it.

    Parameters
    ----------
    covariance_types : str or iterable of str, default=("full", "tied", "diag", "spherical")
        The types to compile for, or "all".
    n_features : int, optional
        The number of columns. By default, any.

    Examples
    --------
    >>> import fastem
    >>> fastem.precompile("diag", n_features=1)
    """
    kinds = checks.covariance_types("covariance_types", covariance_types)
    n_features = None if n_features is None else checks.integer("n_features", n_features, 1)
    models = [COVARIANCE_MODELS[kind] for kind in (*kinds, "diag")]  # a search may use diagonal models
    for is_matrix, is_tied in {(model.is_matrix, model.is_tied) for model in models}:
        precompile_passes(is_matrix, is_tied, n_features)
    for routine in ROUTINES:
        routine.compile()
    if unsaved:
        warn("The compiled code could not be saved. Set NUMBA_CACHE_DIR to a folder that is writable.", RuntimeWarning)
