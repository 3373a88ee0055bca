"""The mixture of t distributions."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..core.arguments import Seed
from ..fitting.fitted import Fitted
from ..model.shape import to_public
from . import checks
from .attributes import attribute
from .likelihood import FixedSetting, LikelihoodMixture

_FEWEST_DEGREES, _MOST_DEGREES = 0.1, 1e6  # beyond these, draws overflow and densities lose their digits


class StudentMixture(LikelihoodMixture):
    """A mixture of multivariate t distributions, for clusters with heavy tails. It is used as `GaussianMixture` is.

    Parameters
    ----------
    n_components : int, default=1
        The number of components, K.
    degrees_of_freedom : float or "auto", default="auto"
        "auto" estimates each component's, from 1 to 1,000. A number is that of all. Fewer make the tails heavier.
    covariance_type : str, default="full"
        As for `GaussianMixture`, but it constrains the scales.
    noise : bool or float, default=False
        As for `GaussianMixture`.
    fixed : iterable of str, or mapping, optional
        Which of "weights", "means", "scales" and "degrees_of_freedom" keep their starting values.
    tol, reg_covar, max_iter, n_init, init_params, weights_init, means_init, precisions_init
        As for `GaussianMixture`. Precisions are the inverses of the scales.
    random_state, warm_start, verbose, verbose_interval, accelerate, half_life, n_threads, device
        As for `GaussianMixture`.

    Attributes
    ----------
    scales_ : ndarray
        What SciPy's `multivariate_t` calls `shape`, shaped like a `GaussianMixture`'s `covariances_`.
    degrees_of_freedom_ : ndarray of shape (K,)
    covariances_ : ndarray
        The components' true covariances. It has all other attributes of `GaussianMixture`, but none can be assigned.

    Examples
    --------
    >>> import numpy as np
    >>> from fastem import StudentMixture
    >>> X = np.random.default_rng(0).standard_t(3, size=(20_000, 1)) + np.repeat([[0], [20]], 10_000, axis=0)
    >>> StudentMixture(2, random_state=0).fit(X).degrees_of_freedom_.round()
    array([3., 3.])
    """

    _is_student = True
    _not_assignable = "cannot be set. Use StudentMixture.from_params."

    def __init__(
        self,
        n_components: int = 1,
        *,
        degrees_of_freedom: float | str = "auto",
        covariance_type: str = "full",
        noise: bool | float = False,
        fixed: FixedSetting = None,
        tol: float | str = "auto",
        reg_covar: float | str = "auto",
        max_iter: int = 5000,
        n_init: int | str = "auto",
        init_params: str = "auto",
        weights_init: ArrayLike | None = None,
        means_init: ArrayLike | None = None,
        precisions_init: ArrayLike | None = None,
        random_state: Seed = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        accelerate: bool = True,
        half_life: float | None = None,
        n_threads: int | None = None,
        device: str | None = None,
    ) -> None:
        self.n_components = n_components
        self.degrees_of_freedom = degrees_of_freedom
        self.covariance_type = covariance_type
        self.noise = noise
        self.fixed = fixed
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.accelerate = accelerate
        self.half_life = half_life
        self.n_threads = n_threads
        self.device = device

    @classmethod
    def from_params(
        cls,
        weights: ArrayLike,
        means: ArrayLike,
        scales: ArrayLike,
        covariance_type: str = "full",
        *,
        degrees_of_freedom: ArrayLike,
        columns: Sequence[Any] | None = None,
        noise_box: ArrayLike | None = None,
    ) -> Self:
        """A ready model with these parameters.

        Parameters
        ----------
        weights, means, scales, covariance_type
            As for `GaussianMixture.from_params`, with the scales in place of the covariances.
        degrees_of_freedom : float, or array-like of shape (K,)
            From 0.1 to a million.
        columns, noise_box
            As for `GaussianMixture.from_params`.

        Returns
        -------
        StudentMixture

        Examples
        --------
        >>> from fastem import StudentMixture
        >>> StudentMixture.from_params([1], [0], [1], "diag", degrees_of_freedom=3).covariances_
        array([[3.]])
        """
        each = (len(checks.means("means", means)),) if np.ndim(degrees_of_freedom) else None
        tails = _tails(checks.finite_array("degrees_of_freedom", degrees_of_freedom, each))
        return cls._from_values(weights, means, scales, covariance_type, columns, noise_box, tails)

    def _fixed_tail(self) -> float | None:
        if checks.is_auto(self.degrees_of_freedom):
            return None
        return float(_tails(np.array(checks.number("degrees_of_freedom", self.degrees_of_freedom, above=0))))

    def _of_known(self, state: Fitted) -> Self:
        model = super()._of_known(state)
        if (state.parameters.tails != self._fixed_tail()).any():  # conditioning adds to them
            model.degrees_of_freedom = "auto"
        return model

    @attribute[np.ndarray]
    def scales_(self) -> np.ndarray:
        """Shaped like a `GaussianMixture`'s `covariances_`."""
        parameters = self._fitted.parameters
        return to_public(parameters.shape, parameters.covariances[0])

    @attribute[np.ndarray]
    def degrees_of_freedom_(self) -> np.ndarray:
        """Shape (K,)."""
        return np.array(
            [float(f"{1 / tail:.15g}") for tail in self._fitted.parameters.tails[0]]
        )  # 1 / (1 / 49) is not 49

    @attribute[np.ndarray]
    def covariances_(self) -> np.ndarray:
        """The scales times v / (v - 2), or infinite up to 2 degrees of freedom. Each component has its own."""
        model, freedom = self._fitted.parameters, self.degrees_of_freedom_[:, None, None]
        with np.errstate(all="ignore"):
            covariances = np.where(freedom > 2, model.covariances[0] * (freedom / (freedom - 2)), np.inf)
        return to_public(model.shape.untied, covariances)


def _tails(freedom: np.ndarray) -> np.ndarray:
    if freedom.min() < _FEWEST_DEGREES or freedom.max() > _MOST_DEGREES:
        raise ValueError(
            f"degrees_of_freedom must be from {_FEWEST_DEGREES} to {_MOST_DEGREES:,.0f}, not {freedom.tolist()}."
        )
    return 1 / freedom
