"""The shape of a mixture, and where its numbers lie in the flat rows that kernels exchange.

A batch of models is a table with one row for each:

    parameters:  weights | means | covariances | whiteners
    moments:     shares  | means | covariances | mean log-likelihood | total weight

A whitener is the inverse of the covariance's lower Cholesky factor. Without `is_matrix`, a covariance
and its whitener are just their diagonals.
"""

from dataclasses import astuple, dataclass

import numpy as np
from numba.extending import register_jitable

from .compiler import lazy
from .simd.cpu import VECTOR_BYTES
from .tile import NARROW

SCORE, WEIGHT = -2, -1
# Below this many columns, picking out the rows that matter costs more than it saves.
SPARSE_FROM = 8


@dataclass(frozen=True)
class Shape:
    n_components: int
    n_features: int
    is_matrix: bool
    is_shared: bool  # one covariance for all components
    is_pooled: bool  # one variance for all columns

    def __reduce__(self) -> tuple[type, tuple[int, ...]]:
        return Shape, astuple(self)  # the padding belongs to this CPU

    @lazy
    def covariance_shape(self) -> tuple[int, int, int]:
        return 1 if self.is_shared else self.n_components, self.n_features, self.n_features if self.is_matrix else 1

    @lazy
    def n_covariance_values(self) -> int:
        count, rows, width = self.covariance_shape
        return count * rows * width

    @lazy
    def n_values(self) -> int:
        return self.n_components * (1 + self.n_features) + self.n_covariance_values

    @lazy
    def padded_features(self) -> int:
        reads_rows = not self.is_matrix and self.n_features >= max(SPARSE_FROM, NARROW + 1)
        return round_up(self.n_features, VECTOR_BYTES // 2 if reads_rows else 4)

    @lazy
    def sizes(self) -> np.ndarray:
        """The shape as compiled code takes it, indexed by the names below."""
        count, d, width = self.covariance_shape
        flags = self.is_matrix, self.is_shared, self.is_pooled
        return np.array([self.n_components, d, count, width, self.padded_features, *flags], np.int64)


N_COMPONENTS, N_FEATURES, N_COVARIANCES, WIDTH, PADDED, IS_MATRIX, IS_SHARED, IS_POOLED = range(8)


@register_jitable(_nrt=False)
def round_up(number: int, step: int) -> int:
    return (number + step - 1) // step * step


@register_jitable(_nrt=False)
def value_offsets(sizes: np.ndarray) -> tuple[int, int, int]:
    """Where the means and the covariances start in a row, and where the covariances end."""
    covariances = sizes[N_COMPONENTS] * (1 + sizes[N_FEATURES])
    return sizes[N_COMPONENTS], covariances, covariances + sizes[N_COVARIANCES] * sizes[N_FEATURES] * sizes[WIDTH]


@register_jitable(_nrt=False)
def strides(sizes: np.ndarray) -> tuple[int, int]:
    """The length of one packed factor, and of one component's second moments."""
    d, padded = sizes[N_FEATURES], sizes[PADDED]
    return (d * (d + 3) // 2, padded * padded) if sizes[IS_MATRIX] else (0, padded)


@register_jitable(_nrt=False)
def panel_offsets(sizes: np.ndarray) -> tuple[int, int, int, int, int, int, int, int]:
    """Where each of a tile's PANEL_FIELDS starts, then the rounding errors of the bases and the constant."""
    k, d = sizes[N_COMPONENTS], sizes[N_FEATURES]
    anchors = 2 * d + 2 * k
    factors = anchors + k * sizes[PADDED]
    pairs = factors + sizes[N_COVARIANCES] * strides(sizes)[0]
    return 0, d, 2 * d, 2 * d + k, anchors, factors, pairs, pairs + 2 * k * d


@register_jitable(_nrt=False)
def sum_offsets(sizes: np.ndarray) -> tuple[int, int, int, int, int]:
    """Where each of a tile's SUM_FIELDS starts, and their end."""
    first = round_up(2 + sizes[N_COMPONENTS], 8)
    second = first + sizes[N_COMPONENTS] * sizes[PADDED]
    return 0, 2, first, second, second + sizes[N_COVARIANCES] * strides(sizes)[1]
