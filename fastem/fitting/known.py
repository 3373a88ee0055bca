"""What a user knows beyond the rows themselves."""

from dataclasses import dataclass, field

import numpy as np

from ..model.fixed import Fixed
from ..model.shape import Shape


@dataclass(frozen=True, eq=False)
class Known:
    """Without a `box`, that of the noise is measured on the rows."""

    fixed: Fixed = field(default_factory=Fixed)
    has_labels: bool = False  # some rows carry the component that they belong to
    noise_density: float | None = None
    box: np.ndarray | None = None

    @property
    def tells_components_apart(self) -> bool:
        """Then they cannot change places."""
        return self.has_labels or bool(self.fixed.masks)

    def n_parameters(self, shape: Shape) -> int:
        """Those that a fit need not estimate."""
        return self.fixed.n_parameters(shape) + (self.noise_density is not None)


NOTHING_KNOWN = Known()
