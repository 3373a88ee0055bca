"""The result of an E-step, as users see it."""

import hashlib
from weakref import WeakKeyDictionary

import numpy as np

from ..model.moments import BatchMoments
from ..model.parameters import Parameters
from ..model.shape import to_public

_digests: WeakKeyDictionary[Parameters, str] = WeakKeyDictionary()


class Moments:
    """All that EM needs to know about some rows. `GaussianMixture.moments` makes them.

    They are small and picklable. `a + b` gives those of both sets of rows, if they come from the same parameters.

    Attributes
    ----------
    total_weight, score : float
    weights, counts : ndarray of shape (K,)
    means : ndarray of shape (K, D)
    covariances : ndarray
        Shaped like the model's `covariances_`.

    Examples
    --------
    >>> from fastem import GaussianMixture
    >>> model = GaussianMixture.from_params([0.5, 0.5], [0, 10], [1, 1], "diag")
    >>> (model.moments([-1, 1]) + model.moments([9, 13])).means.round(2)
    array([[ 0.],
           [11.]])
    """

    def __init__(self, moments: BatchMoments, digest: str) -> None:
        self._moments, self._digest = moments, digest

    @property
    def total_weight(self) -> float:
        """The number of rows, or the sum of their weights."""
        return self._moments.total_weight

    @property
    def score(self) -> float:
        """The rows' mean log-likelihood."""
        return self._moments.score

    @property
    def weights(self) -> np.ndarray:
        """Each component's share of the rows, shape (K,)."""
        return self._moments.weights[0].copy()

    @property
    def counts(self) -> np.ndarray:
        """The sum of each component's responsibilities, shape (K,)."""
        return self._moments.counts[0]

    @property
    def means(self) -> np.ndarray:
        """The rows' mean by each component's responsibilities, shape (K, D)."""
        return self._moments.means[0].copy()

    @property
    def covariances(self) -> np.ndarray:
        """Their covariance about that mean, without regularisation, shaped like `covariances_`."""
        return to_public(self._moments.shape, self._moments.averaged().covariances[0]).copy()

    def __repr__(self) -> str:
        return f"Moments(total_weight={self.total_weight:g}, score={self.score:g})"

    def __radd__(self, other: object) -> "Moments":
        return self if isinstance(other, int) and other == 0 else NotImplemented  # so that `sum` works

    def __add__(self, other: "Moments") -> "Moments":
        if not isinstance(other, Moments):
            return NotImplemented
        if self._digest != other._digest:
            raise ValueError("These moments were taken under different parameters, so they cannot be added.")
        return Moments(self._moments + other._moments, self._digest)


def digest_of(parameters: Parameters) -> str:
    """Of a fitted model's, which never change."""
    if (digest := _digests.get(parameters)) is None:
        shape = parameters.shape
        title = f"{shape.covariance.name} {shape.n_components} {shape.n_features} {shape.is_student}"
        digest = hashlib.blake2b(title.encode() + parameters.table.tobytes(), digest_size=16).hexdigest()
        _digests[parameters] = digest
    return digest


def taken_under(parameters: Parameters, moments: Moments) -> BatchMoments:
    """What an M-step needs of the moments, if they are right for one from these parameters."""
    if not isinstance(moments, Moments):
        raise TypeError(f"update takes the Moments that `moments` returns, not {type(moments).__name__}.")
    if moments._digest != digest_of(parameters):
        raise ValueError("These moments were taken under other parameters than the model has now.")
    if not moments.total_weight:
        raise ValueError("These moments hold no rows with weight.")
    return moments._moments
