"""What a user knows beyond the rows themselves."""

from dataclasses import dataclass, field

import numpy as np

from ..model.fixed import Fixed
from ..model.parameters import Parameters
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

    def fewest_rows(self, shape: Shape) -> int:
        """One for each mean that is estimated."""
        return max(shape.n_components - int(np.sum(self.fixed.masks.get("means", 0))), 1)

    def revived(self, model: Parameters, least: float) -> Parameters:
        """A copy for new rows, with at least this weight on the noise and on components that are known to exist.

        Earlier rows may have emptied them, and EM would stop before it had brought them back.
        """
        shape, revived = model.shape, model.copy()
        is_known = np.arange(shape.n_weights) >= (0 if self.tells_components_apart else shape.n_components)
        if (is_lost := is_known & (model.all_weights < least)).any():
            revived.all_weights[is_lost] = least
            revived.all_weights[:] /= revived.all_weights.sum(axis=1, keepdims=True)
            self.fixed.restore(revived)
        return revived

    def n_parameters(self, shape: Shape) -> int:
        """Those that a fit need not estimate."""
        return self.fixed.n_parameters(shape) + (self.noise_density is not None)


NOTHING_KNOWN = Known()
