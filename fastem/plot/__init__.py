"""Pictures of fitted mixtures. Each function takes and returns matplotlib axes.

`X` is anything that `fit` takes. A large one is sampled, so plots stay quick.
"""

from .curves import convergence
from .histogram import density
from .scatter import ellipses, pairs

__all__ = ["convergence", "density", "ellipses", "pairs"]
