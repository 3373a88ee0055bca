"""All that EM needs to know about some rows."""

import numpy as np

from .batch import Batch
from .matrices import outer
from .shape import Shape


class BatchMoments(Batch):
    """Each component's share of some rows, and their mean and covariance by responsibility.

    `a + b` gives the moments of both sets of rows, by the pairwise update of Chan, Golub and LeVeque.
    """

    used_float32 = saw_gaps = shared_an_anchor = False  # how the back end took them, for any of the rows

    @classmethod
    def _table_width(cls, shape: Shape) -> int:
        return shape.n_moment_values

    @classmethod
    def of(cls, values: Batch, total_weight: float) -> "BatchMoments":
        """The moments of rows that follow these parameters exactly."""
        moments = cls.from_values(values.shape, values.weights, values.means, values.covariances)
        moments.total_weights[:] = total_weight
        return moments

    @property
    def scores(self) -> np.ndarray:
        """The rows' mean log-likelihood under each model."""
        return self.table[:, self.shape.blocks["score"].start]

    @property
    def total_weights(self) -> np.ndarray:
        return self.table[:, self.shape.blocks["total_weight"].start]

    @property
    def score(self) -> float:
        """That of the first model."""
        return float(self.scores[0])

    @property
    def total_weight(self) -> float:
        """The number of rows, or the sum of their weights."""
        return float(self.total_weights[0])

    @property
    def counts(self) -> np.ndarray:
        return self.weights * self.total_weights[:, None]

    def scaled(self, factor: float) -> "BatchMoments":
        """As if every row weighed `factor` times as much."""
        scaled = self.copy()
        scaled.total_weights[:] *= factor
        return scaled

    def __add__(self, other: "BatchMoments") -> "BatchMoments":
        if not self.total_weight or not other.total_weight:
            return self if self.total_weight else other
        with np.errstate(all="ignore"):
            return self._merged(other)

    def _merged(self, other: "BatchMoments") -> "BatchMoments":
        total = self.total_weight + other.total_weight
        later = other.total_weight / total
        counts = self.counts + other.counts
        theirs = np.nan_to_num(other.counts / counts)[..., None]
        ours = np.nan_to_num(self.counts / counts, nan=1.0)[..., None]
        apart = other.means - self.means
        means = np.where(theirs < 0.5, self.means + theirs * apart, other.means - ours * apart)
        between = outer(self.shape, apart * np.sqrt(ours * theirs))
        if self.shape.is_tied:
            between = np.einsum("mk,mkij->mij", counts / total, between)[:, None]
            covariances = (1 - later) * self.covariances + later * other.covariances + between
        else:
            covariances = ours[..., None] * self.covariances + theirs[..., None] * other.covariances + between
        merged = BatchMoments.from_values(self.shape, counts / total, means, covariances, self.groups)
        merged.scores[:], merged.total_weights[:] = (1 - later) * self.scores + later * other.scores, total
        for flag in "used_float32", "saw_gaps", "shared_an_anchor":
            setattr(merged, flag, getattr(self, flag) or getattr(other, flag))
        return merged
