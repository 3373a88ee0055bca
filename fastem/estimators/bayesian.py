"""The variational Bayesian mixture."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.arguments import Seed
from ..fitting.options import FitOptions, PriorOptions
from ..model.covariance import CLASSIC_TYPES
from ..model.shape import public_shape, to_public
from ..model.variational import PRIOR_TYPES, Posterior
from . import checks
from .attributes import attribute
from .mixture import Mixture


class BayesianGaussianMixture(Mixture):
    """A Gaussian mixture fitted by variational Bayes, which leaves unneeded components nearly empty.

    The priors and attributes are scikit-learn's. Missing values and labels are refused.

    Parameters
    ----------
    n_components : int, default=1
        The most components, K.
    covariance_type : {"full", "tied", "diag", "spherical"}, default="full"
        As for `GaussianMixture`.
    tol : float or "auto", default="auto"
        "auto" stops when the gain still to come is negligible. A number bounds the change in the total lower bound.
    reg_covar, max_iter, n_init, init_params
        As for `GaussianMixture`.
    weight_concentration_prior_type : {"dirichlet_process", "dirichlet_distribution"}, default="dirichlet_process"
        Stick-breaking weights, or a finite Dirichlet distribution.
    weight_concentration_prior : float, default=1 / K
        Lower values favour fewer components.
    mean_precision_prior : float, default=1
        How many rows the prior on the means is worth.
    mean_prior : array-like of shape (D,), optional
        By default, the mean of the rows.
    degrees_of_freedom_prior : float, default=D
        How many rows the prior on the covariances is worth. It must exceed D - 1.
    covariance_prior : array-like, optional
        Of shape (D, D) if full or tied, (D,) if diag, and one number if spherical. By default, that of the rows.
    random_state, warm_start, verbose, verbose_interval, n_threads, device
        As for `GaussianMixture`.

    Attributes
    ----------
    weight_concentration_ : ndarray of shape (K,), or a pair of them for the stick-breaking prior
    mean_precision_ : ndarray of shape (K,)
    degrees_of_freedom_ : ndarray of shape (K,), or a float if tied
    weight_concentration_prior_, mean_precision_prior_, mean_prior_, degrees_of_freedom_prior_, covariance_prior_
        The prior that was used. It has all the attributes of `GaussianMixture` too, but none can be assigned.

    Examples
    --------
    >>> import numpy as np
    >>> from fastem import BayesianGaussianMixture
    >>> X = np.random.default_rng(0).normal(size=(400, 1)) + np.repeat([[0], [10]], 200, axis=0)
    >>> BayesianGaussianMixture(4, random_state=0).fit(X).weights_.round(1)
    array([0.5, 0.5, 0. , 0. ])
    """

    _covariance_types = (*CLASSIC_TYPES, *CLASSIC_TYPES.values())
    _not_assignable = "follows from the posterior, and cannot be set. Use GaussianMixture.from_params."

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float | str = "auto",
        reg_covar: float | str = "auto",
        max_iter: int = 5000,
        n_init: int | str = "auto",
        init_params: str = "auto",
        weight_concentration_prior_type: str = "dirichlet_process",
        weight_concentration_prior: float | None = None,
        mean_precision_prior: float | None = None,
        mean_prior: ArrayLike | None = None,
        degrees_of_freedom_prior: float | None = None,
        covariance_prior: ArrayLike | None = None,
        random_state: Seed = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        n_threads: int | None = None,
        device: str | None = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weight_concentration_prior_type = weight_concentration_prior_type
        self.weight_concentration_prior = weight_concentration_prior
        self.mean_precision_prior = mean_precision_prior
        self.mean_prior = mean_prior
        self.degrees_of_freedom_prior = degrees_of_freedom_prior
        self.covariance_prior = covariance_prior
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.n_threads = n_threads
        self.device = device

    def _own_options(self, options: FitOptions) -> FitOptions:
        def setting(name: str, default: float, above: float = 0) -> float:
            return default if getattr(self, name) is None else checks.number(name, getattr(self, name), above)

        shape, d, covariance = options.shape.of_one_covariance, options.shape.n_features, None
        kind = checks.choice("weight_concentration_prior_type", self.weight_concentration_prior_type, PRIOR_TYPES)
        if self.covariance_prior is not None:
            given = checks.finite_array("covariance_prior", self.covariance_prior, public_shape(shape)[1:] or (1,))
            covariance = checks.positive_definite("covariance_prior", given.reshape(public_shape(shape)), shape)
        prior = PriorOptions(
            is_process=kind == "dirichlet_process",
            concentration=setting("weight_concentration_prior", 1 / options.shape.n_components),
            mean_precision=setting("mean_precision_prior", 1.0),
            mean=None if self.mean_prior is None else checks.finite_array("mean_prior", self.mean_prior, (d,)),
            degrees_of_freedom=setting("degrees_of_freedom_prior", float(d), above=d - 1),
            covariance=None if covariance is None else covariance.covariances[0, 0],
        )
        return replace(options, prior=prior)

    @property
    def _posterior(self) -> Posterior:
        assert self._fitted.posterior is not None
        return self._fitted.posterior

    @attribute[Any]
    def weight_concentration_(self) -> Any:
        """Shape (K,), or a pair of those for the stick-breaking prior."""
        parts = tuple(part[0].copy() for part in self._posterior.concentration)
        return parts if self._posterior.prior.is_process else parts[0]

    @attribute[np.ndarray]
    def mean_precision_(self) -> np.ndarray:
        """Shape (K,)."""
        return self._posterior.mean_precision[0]

    @attribute[Any]
    def degrees_of_freedom_(self) -> Any:
        """Shape (K,), or one number if tied."""
        freedom = self._posterior.degrees_of_freedom[0]
        return float(freedom[0]) if self._posterior.shape.is_tied else freedom

    @attribute[float]
    def weight_concentration_prior_(self) -> float:
        """The setting, or its default."""
        return self._posterior.prior.concentration

    @attribute[float]
    def mean_precision_prior_(self) -> float:
        """The setting, or its default."""
        return self._posterior.prior.mean_precision

    @attribute[np.ndarray]
    def mean_prior_(self) -> np.ndarray:
        """Shape (D,)."""
        return self._posterior.prior.mean

    @attribute[float]
    def degrees_of_freedom_prior_(self) -> float:
        """The setting, or its default."""
        return self._posterior.prior.degrees_of_freedom

    @attribute[Any]
    def covariance_prior_(self) -> Any:
        """Shape (D, D) if full or tied, (D,) if diag, and one number if spherical."""
        return to_public(self._posterior.shape.of_one_covariance, self._posterior.prior.covariance[None])[0]
