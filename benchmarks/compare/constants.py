"""The planted problems that a default fit gets wrong, with each of its constants halved and doubled."""

import time
from unittest.mock import patch

from fastem.fitting import constants

from ..planted import FAMILIES, wrong_seeds
from .timing import header, row

_SEEDS = range(100, 108)


def _outcome():
    started = time.process_time()
    n_wrong = sum(len(wrong_seeds(name, _SEEDS)) for name in FAMILIES)
    return f"{n_wrong} in {time.process_time() - started:.0f} s"


def report(arguments):
    _outcome()  # compiles
    print(f"Wrong fits of {len(FAMILIES) * len(_SEEDS)}, and CPU time. With no change: {_outcome()}.\n")
    header("constant", "value", "halved", "doubled")
    for name in filter(str.isupper, list(vars(constants))):
        value, cells = getattr(constants, name), []
        for factor in 0.5, 2:
            with patch.object(constants, name, type(value)(value * factor)):
                cells.append(_outcome())
        row(name, f"{value:g}", *cells)
