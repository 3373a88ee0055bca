"""How a mixture's numbers are stored. This is all that compiled code knows about a model.

A batch of models is a table with one row for each. A whitener is the inverse of a covariance's lower Cholesky factor.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from .layout import Layout
from .lazy import lazy

# |z|**2 is a cost in bits once the whitener is multiplied by this.
TO_BITS = math.sqrt(0.5 / math.log(2.0))

VALUES = Layout(
    weights=lambda storage: storage.n_components,
    noise=lambda storage: int(storage.has_noise),  # its weight, which follows the components' as if it were one more
    tails=lambda storage: storage.n_tails,  # 1 / degrees of freedom, in which the likelihood is nearly quadratic
    box=lambda storage: 2 * storage.n_features * storage.has_noise,  # the noise's centre, and then its sides
    means=lambda storage: storage.n_components * storage.n_features,
    covariances=lambda storage: storage.n_covariance_values,
)
PARAMETERS = Layout(
    **VALUES.lengths,
    whiteners=lambda storage: storage.n_covariance_values,
    flats=lambda storage: storage.n_tails,  # in a fit, the directions in which no t component's rows vary
)
# Moments leave the box empty. `routines/student.py` says what their tails and tail weights are.
MOMENTS = Layout(
    **VALUES.lengths, tail_weights=lambda storage: storage.n_tails, score=lambda _: 1, total_weight=lambda _: 1
)

_COUNTS = (
    "n_components",
    "n_weights",
    "n_features",
    "is_matrix",
    "is_tied",
    "n_covariances",
    "row_length",
    "n_values",
    "n_parameter_values",
)
STORAGE_FIELDS = (*_COUNTS, *dict.fromkeys(PARAMETERS.names + MOMENTS.names))


@dataclass(frozen=True)
class Storage:
    """The sizes of a mixture, and the form in which its covariances are kept."""

    n_components: int
    n_features: int
    is_matrix: bool  # or else a covariance and its whitener are just their diagonals
    is_tied: bool  # one covariance serves all components
    has_noise: bool = field(default=False, kw_only=True)  # a uniform background
    is_student: bool = field(
        default=False, kw_only=True
    )  # components are t distributions, and covariances their scales

    @property
    def n_weights(self) -> int:
        """The components, and the noise."""
        return self.n_components + self.has_noise

    @property
    def n_tails(self) -> int:
        return self.n_components * self.is_student

    @property
    def n_covariances(self) -> int:
        return 1 if self.is_tied else self.n_components

    @property
    def row_length(self) -> int:
        """The number of values in one row of a covariance."""
        return self.n_features if self.is_matrix else 1

    @lazy
    def covariance_shape(self) -> tuple[int, int, int]:
        return self.n_covariances, self.n_features, self.row_length

    @lazy
    def n_covariance_values(self) -> int:
        return math.prod(self.covariance_shape)

    @lazy
    def n_values(self) -> int:
        """The length of the part that parameters and moments have in common."""
        return VALUES.length(self)

    @lazy
    def n_parameter_values(self) -> int:
        return PARAMETERS.length(self)

    @lazy
    def n_moment_values(self) -> int:
        return MOMENTS.length(self)

    @lazy
    def blocks(self) -> dict[str, slice]:
        return PARAMETERS.blocks(self) | MOMENTS.blocks(self)

    @lazy
    def fields(self) -> np.ndarray:
        """The STORAGE_FIELDS, for compiled code: the counts, and then where each block starts."""
        counts = [getattr(self, name) for name in _COUNTS]
        return np.array([*counts, *(block.start for block in self.blocks.values())], np.int64)
