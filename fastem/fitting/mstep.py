"""The M-step. Every kind of fit makes its parameters here."""

from dataclasses import dataclass

from ..model.moments import BatchMoments
from ..model.parameters import Parameters, Regulariser
from ..model.variational import Posterior, Prior
from .shrinkage import Shrinkage


@dataclass(frozen=True, eq=False)
class MStep:
    """Turns moments into parameters: by maximum likelihood, or as the posterior of a `prior`."""

    regulariser: Regulariser
    shrinkage: Shrinkage | None = None  # a prior does its own
    prior: Prior | None = None
    rows_per_weight: float = 1.0  # what the prior is weighed against

    def posterior(self, moments: BatchMoments) -> Posterior:
        assert self.prior is not None
        return Posterior(self.prior, moments.shape, moments.counts * self.rows_per_weight)

    def __call__(self, moments: BatchMoments, previous: Parameters | None = None) -> Parameters:
        """`previous` holds the parameters that the moments were taken under, unless they come from a start."""
        regulariser = self.regulariser
        if self.prior is not None:
            values = self.posterior(moments).values(moments, regulariser.added)
            regulariser = Regulariser(0.0, regulariser.floors)
        else:
            values = moments if self.shrinkage is None else self.shrinkage.apply(moments)
        return regulariser.factor(values.constrained(previous))
