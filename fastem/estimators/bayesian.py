"""The variational Bayesian mixture."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..fitting.fit import Outcome
from ..fitting.problem import Problem
from ..fitting.steps import Steps
from ..fitting.variational import GuidedVariationalSteps, TextbookVariationalSteps, VariationalSteps, overall_moments
from ..fitting.variational_fit import VariationalFit
from ..model.covariance import public_shape, to_public
from ..model.variational import PRIOR_TYPES, Posterior, Prior
from . import checks
from .attributes import attribute
from .fitted import Fitted
from .mixture import Mixture


class BayesianGaussianMixture(Mixture):
    """A Gaussian mixture fitted by variational Bayes, which leaves unneeded components nearly empty.

    The settings and attributes are scikit-learn's. `reg_covar`, `max_iter`, `n_init`, `init_params`, `n_threads`
    and `tol="auto"` are those of `GaussianMixture`. A numeric `tol` bounds the change in the total, not the mean,
    lower bound.
    A prior left at None comes from the data: concentration 1 / K, mean precision 1, the rows' mean,
    D degrees of freedom, and the rows' covariance.
    """

    _fit_class = VariationalFit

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
        mean_prior: Any = None,
        degrees_of_freedom_prior: float | None = None,
        covariance_prior: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        n_threads: int | None = None,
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

    def _steps(self, problem: Problem) -> Steps:
        def setting(name: str, default: float, above: float = 0) -> float:
            return default if getattr(self, name) is None else checks.number(name, getattr(self, name), above)

        tol = None if checks.is_auto(self.tol) else checks.number("tol", self.tol)
        shape, d = problem.shape, problem.shape.n_features
        kind = checks.choice("weight_concentration_prior_type", self.weight_concentration_prior_type, PRIOR_TYPES)
        mean, covariance = overall_moments(problem)
        if self.covariance_prior is not None:
            single = replace(shape, n_components=1, is_shared=False)
            given = checks.finite_array("covariance_prior", self.covariance_prior, public_shape(single)[1:] or (1,))
            covariance = checks.positive_definite(
                "covariance_prior", given.reshape(public_shape(single)), single
            ).covariances[0, 0]
        prior = Prior(
            kind == "dirichlet_process",
            setting("weight_concentration_prior", 1 / shape.n_components),
            setting("mean_precision_prior", 1.0),
            mean if self.mean_prior is None else checks.finite_array("mean_prior", self.mean_prior, (d,)),
            setting("degrees_of_freedom_prior", float(d), above=d - 1),
            covariance,
        )
        if tol is None:
            return GuidedVariationalSteps(problem, prior, problem.count.size, problem.count.total_weight)
        return TextbookVariationalSteps(problem, tol, prior)

    def _kept(self, outcome: Outcome, steps: Steps) -> Fitted:
        assert isinstance(steps, VariationalSteps)
        model = outcome.parameters
        counts = (
            outcome.moments.counts * steps.scale
            if outcome.moments
            else model.weights / model.weights.sum() * steps.problem.count.size
        )
        return replace(super()._kept(outcome, steps), posterior=Posterior(steps.prior, model.shape, counts))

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
        return float(freedom[0]) if self._posterior.shape.is_shared else freedom

    @attribute[float]
    def weight_concentration_prior_(self) -> float:
        return self._posterior.prior.concentration

    @attribute[float]
    def mean_precision_prior_(self) -> float:
        return self._posterior.prior.mean_precision

    @attribute[np.ndarray]
    def mean_prior_(self) -> np.ndarray:
        """Shape (D,)."""
        return self._posterior.prior.mean

    @attribute[float]
    def degrees_of_freedom_prior_(self) -> float:
        return self._posterior.prior.degrees_of_freedom

    @attribute[Any]
    def covariance_prior_(self) -> Any:
        """Shape (D, D) if full or tied, (D,) if diag, and one number if spherical."""
        single = replace(self._posterior.shape, n_components=1, is_shared=False)
        return to_public(single, self._posterior.prior.covariance[None])[0]
