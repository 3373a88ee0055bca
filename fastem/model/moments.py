"""All that EM needs to know about some rows."""

import numpy as np

from ..routines.student import expect_tails
from .batch import Batch
from .matrices import outer
from .parameters import Parameters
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
    def of(cls, values: Parameters, total_weight: float) -> "BatchMoments":
        """The moments of rows that follow these parameters exactly."""
        moments = cls.from_values(values.shape, values.weights, values.means, values.covariances)
        moments.total_weights[:], moments.noise_weights[:], moments.tails[:] = (
            total_weight,
            values.noise_weights,
            values.tails,
        )
        if values.shape.is_student:
            expect_tails.run(values.shape.fields, values.table, moments.table)
        return moments

    def _set_first_tails(self) -> None:
        self.tail_weights[:] = 1.0

    @property
    def _like_tails(self) -> tuple[np.ndarray, ...]:
        return self.tails, self.tail_weights

    @property
    def tail_weights(self) -> np.ndarray:
        """Models x K, or x 0 for Gaussians. Rows count in the means and the scatter by these too."""
        return self.table[:, self.shape.blocks["tail_weights"]]

    @property
    def pulls(self) -> np.ndarray:
        """Each component's share, in so far as it counts in its mean."""
        return self.weights * self.tail_weights if self.shape.is_student else self.weights

    def _pooled(self, totals: np.ndarray) -> np.ndarray:
        """Covariances from each component's total scatter, as a share of all the rows' weight."""
        shares = self.weights[..., None, None]
        if self.shape.is_tied:
            totals, shares = totals.sum(axis=1, keepdims=True), shares.sum(axis=1, keepdims=True)
        return totals / np.where(shares > 0, shares, np.inf)

    def about(self, means: np.ndarray) -> "BatchMoments":
        """With these means, and the scatter about them."""
        moved = self.copy()
        moved.covariances[:] += self._pooled(outer(self.shape, (self.means - means) * np.sqrt(self.pulls)[..., None]))
        moved.means[:] = means
        return moved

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
        shape, later = self.shape, other.total_weight / total
        earlier, merged = self.total_weight / total, BatchMoments(shape, np.zeros_like(self.table), self.groups)
        merged.all_weights[:] = earlier * self.all_weights + later * other.all_weights
        merged.scores[:], merged.total_weights[:] = earlier * self.scores + later * other.scores, total

        ours, theirs = _fractions(earlier * self.pulls, later * other.pulls)
        apart, pulls = other.means - self.means, (earlier * self.pulls + later * other.pulls)[..., None]
        merged.means[:] = np.where(theirs < 0.5, self.means + theirs * apart, other.means - ours * apart)
        between = merged._pooled(outer(shape, apart * np.sqrt(ours * theirs * pulls)))

        shares = earlier * self.weights, later * other.weights
        ours, theirs = _fractions(*shares)
        if shape.is_student:
            for both, one, another in zip(merged._like_tails, self._like_tails, other._like_tails, strict=True):
                both[:] = ours[..., 0] * one + theirs[..., 0] * another
        if shape.is_tied:
            ours, theirs = _fractions(*(each.sum(axis=1, keepdims=True) for each in shares))
        merged.covariances[:] = ours[..., None] * self.covariances + theirs[..., None] * other.covariances + between
        for flag in "used_float32", "saw_gaps", "shared_an_anchor":
            setattr(merged, flag, getattr(self, flag) or getattr(other, flag))
        return merged


def _fractions(ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each one's part of their sum, with a last axis to broadcast over columns. Where both are zero, ours is all."""
    both = ours + theirs
    return np.where(both > 0, ours / both, 1.0)[..., None], np.where(both > 0, theirs / both, 0.0)[..., None]
