"""The M-step. Every kind of fit makes its parameters here."""

from dataclasses import dataclass

import numpy as np

from ..model.coupling import couple
from ..model.fixed import Fixed
from ..model.moments import BatchMoments
from ..model.parameters import Parameters, Regulariser
from ..model.variational import Posterior, Prior
from ..routines.student import fit_tails
from .known import NOTHING_KNOWN
from .shrinkage import Shrinkage

# A start that has no noise gets the first share. The least one lets noise come back when a stream brings some.
FIRST_NOISE, _LEAST_NOISE = 0.05, 1e-12


@dataclass(frozen=True, eq=False)
class MStep:
    """Turns moments into parameters: by maximum likelihood, or as the posterior of a `prior`."""

    regulariser: Regulariser
    shrinkage: Shrinkage | None = None  # a prior does its own
    prior: Prior | None = None
    rows_per_weight: float = 1.0  # what the prior is weighed against
    fixed: Fixed = NOTHING_KNOWN.fixed
    boxes: np.ndarray | None = None  # each group's, for the noise; None keeps the previous ones

    def posterior(self, moments: BatchMoments) -> Posterior:
        assert self.prior is not None
        return Posterior(self.prior, moments.shape, moments.counts * self.rows_per_weight)

    def __call__(self, moments: BatchMoments, previous: Parameters | None = None) -> Parameters:
        """`previous` holds the parameters that the moments were taken under, unless they come from a start."""
        regulariser, shape = self.regulariser, moments.shape
        if self.prior is not None:
            values = self.posterior(moments).values(moments, regulariser.added)
            regulariser = Regulariser(0.0, regulariser.floors)
        else:
            values = self.fixed.imposed_on(_for_a_start(moments) if shape.is_student and previous is None else moments)
            values = values if self.shrinkage is None else self.shrinkage.apply(values)
        models = regulariser.factor(values.averaged())
        if shape.is_student:
            fit_tails.run(shape.fields, (models if previous is None else previous).table, models.table)
            regulariser.mark_flats(models)
        if shape.has_noise:
            _keep_noise(models, previous)
        return self.constrain(models, previous)

    def constrain(self, models: Parameters, previous: Parameters | None = None) -> Parameters:
        """Make factored models obey their covariance model and what is known, in place.

        Covariances are coupled after they have been limited, so that the limits cannot break what they share.
        """
        if models.shape.covariance.is_coupled:
            couple(models, previous)
        if self.boxes is not None:
            models.boxes[:] = self.boxes[models.groups]
        self.fixed.restore(models)
        return models


def _for_a_start(moments: BatchMoments) -> BatchMoments:
    """Their tail weights came from a rough model. They serve to discount wild rows, but tell nothing of the widths."""
    start, tail_weights = moments.copy(), moments.tail_weights
    if moments.shape.is_tied:
        tail_weights = (moments.pulls + 1e-300).sum(axis=1, keepdims=True) / (moments.weights + 1e-300).sum(
            axis=1, keepdims=True
        )
    start.covariances[:] /= np.maximum(tail_weights, 1e-300)[..., None, None]
    start.tails[:], start.tail_weights[:] = 0.0, 1.0
    return start


def _keep_noise(models: Parameters, previous: Parameters | None) -> None:
    if previous is None:
        first = FIRST_NOISE * (models.noise_weights == 0)
        models.all_weights[:] *= 1 - first
        models.noise_weights[:] += first
    else:
        models.boxes[:] = previous.boxes
    np.maximum(models.noise_weights, _LEAST_NOISE, out=models.noise_weights)
