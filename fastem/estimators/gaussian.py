"""The maximum-likelihood mixture."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..backends.backend import PerRow
from ..core.arguments import Data, Out, Seed, Weights
from ..core.rows import WEIGHT
from ..core.tasks import Task
from ..fitting.estep import EStep
from ..fitting.fitted import Fitted
from ..fitting.initial import InitialValues
from ..fitting.mstep import MStep
from ..fitting.online.stepwise import absorb
from ..fitting.online.warm_up import warm_up
from ..fitting.options import FitOptions
from ..fitting.problem import weight_scale
from ..model import conditioning
from ..model.covariance import COVARIANCE_MODELS
from ..model.criteria import criterion
from ..model.moments import BatchMoments
from ..model.parameters import Parameters
from ..model.shape import shape_for
from ..sources.columns import column_indices, column_names
from ..sources.opening import open_source
from ..sources.source import NoRows
from . import checks
from .attributes import with_state
from .mixture import Mixture, fit_options
from .moments import Moments, digest_of, taken_under
from .progress import progress
from .protocol import UNCHANGED, accepted_settings
from .using import backend_of


class GaussianMixture(Mixture):
    """A Gaussian mixture fitted by EM. Explicit settings mean what they do in scikit-learn.

    N is the number of rows, D of columns, and K of components. NaN is a missing value.

    Parameters
    ----------
    n_components : int, default=1
        The number of components, K.
    covariance_type : {"full", "tied", "diag", "spherical", "EEI"}, default="full"
        A matrix for each component, one matrix for all, a diagonal for each, a variance for each, or one diagonal
        for all.
    tol : float or "auto", default="auto"
        "auto" stops when the gain still to come is negligible. A number stops when one pass gains less.
    reg_covar : float or "auto", default="auto"
        "auto" widens only covariances that are flat or short of rows. A number is added to every variance.
    max_iter : int, default=5000
        The most passes over all rows.
    n_init : int or "auto", default="auto"
        "auto" races many starts and repairs the best. A number runs that many to the end.
    init_params : {"auto", "kmeans", "k-means++", "random", "random_from_data"}, default="auto"
        The kind of start. "auto" varies it.
    weights_init : array-like of shape (K,), optional
        The weights to start from.
    means_init : array-like of shape (K, D), optional
        The means to start from. The components keep their order.
    precisions_init : array-like, optional
        The precisions to start from, shaped like `precisions_`.
    random_state : int, Generator or RandomState, optional
        A seed fixes the result on any number of threads.
    warm_start : bool, default=False
        Start each fit from the last.
    verbose : int, default=0
        1 shows progress, and 2 adds lines.
    verbose_interval : int, default=10
        The passes from one line to the next.
    accelerate : bool, default=True
        Take quasi-Newton steps, and not textbook EM steps.
    half_life : float, optional
        The rows after which `partial_fit` has half forgotten a row. By default it forgets nothing, and settles.
    n_threads : int, optional
        The most threads to use. By default, all that are available.

    Attributes
    ----------
    weights_ : ndarray of shape (K,)
    means_ : ndarray of shape (K, D)
    covariances_, precisions_, precisions_cholesky_ : ndarray
        Of shape (K, D, D) if full, (D, D) if tied, (K, D) if diag, (K,) if spherical, and (D,) if EEI.
        These five can be assigned.
    covariance_type_ : str
        The type that was fitted.
    degenerate_ : ndarray of shape (K,)
        Which components have no width of their own in some direction.
    converged_ : bool
    n_iter_ : int
        The passes over all rows in the winning run.
    lower_bounds_ : list of float
        The mean log-likelihood after each of them.
    lower_bound_ : float
    n_parameters_ : int
        The number of free parameters.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (D,)
        Only after a fit to named columns.

    Examples
    --------
    >>> import numpy as np
    >>> from fastem import GaussianMixture
    >>> X = np.random.default_rng(0).normal(size=(400, 1)) + np.repeat([[0], [10]], 200, axis=0)
    >>> model = GaussianMixture(2).fit(X)
    >>> model.means_.round()
    array([[ 0.],
           [10.]])
    >>> model.predict([1.0, 8.0])
    array([0, 1])
    """

    _takes_gaps = True
    _takes_parameters = True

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
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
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

    @classmethod
    def from_params(
        cls,
        weights: ArrayLike,
        means: ArrayLike,
        covariances: ArrayLike,
        covariance_type: str = "full",
        *,
        columns: Sequence[Any] | None = None,
    ) -> Self:
        """A ready model with these parameters.

        Parameters
        ----------
        weights : array-like of shape (K,)
            They sum to one.
        means : array-like of shape (K, D)
            With one column, the shape may be (K,).
        covariances : array-like
            Shaped like `covariances_`.
        covariance_type : str, default="full"
            As for the constructor.
        columns : sequence of D names, optional
            With these, the model finds its columns by name in a table.

        Returns
        -------
        GaussianMixture

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> model = GaussianMixture.from_params([0.5, 0.5], [0, 10], [1, 1], "diag")
        >>> model.predict([2, 8])
        array([0, 1])
        """
        centres, names = checks.means("means", means), column_names(columns)
        if names is not None and len(names) != centres.shape[1]:
            raise ValueError(f"columns has {len(names)} names, but means has {centres.shape[1]} columns.")
        shape = shape_for(checks.choice("covariance_type", covariance_type, COVARIANCE_MODELS), *centres.shape)
        parameters = checks.positive_definite("covariances", covariances, shape)
        parameters.weights[:], parameters.means[:] = checks.mixing_weights("weights", weights, len(centres)), centres
        settings: dict[str, Any] = (
            {"covariance_type": covariance_type} if "covariance_type" in accepted_settings(cls) else {}
        )
        return cls(len(centres), **settings)._of_known(Fitted.known(parameters, names))

    def _of_known(self, state: Fitted) -> Self:
        """A model with this state, and with settings that fit it. A subclass's constructor may not take them."""
        model, shape = with_state(self, state), state.parameters.shape
        model.n_components, model.covariance_type = shape.n_components, shape.covariance.name
        model.weights_init = model.means_init = model.precisions_init = None
        return model

    def _checked_half_life(self) -> float | None:
        return None if self.half_life is None else checks.number("half_life", self.half_life, above=0)

    def _own_options(self, options: FitOptions) -> FitOptions:
        shape, initial = options.shape, InitialValues()
        self._checked_half_life()  # a bad setting is refused by any fit
        if self.weights_init is not None:
            initial.weights = checks.mixing_weights("weights_init", self.weights_init, shape.n_components)
        if self.means_init is not None:
            initial.means = checks.finite_array("means_init", self.means_init, (shape.n_components, shape.n_features))
        if self.precisions_init is not None:
            initial.covariances = checks.positive_definite("precisions_init", self.precisions_init, shape).precisions[0]
        return replace(options, initial=initial, accelerate=checks.flag("accelerate", self.accelerate))

    def _criterion(self, name: str, X: Data, sample_weight: Weights) -> float:
        source = self._open(X, {WEIGHT: sample_weight})
        total, weight = self._totals(source, Task.HARD_SCORE if name == "icl" else Task.SCORE)
        scale = weight_scale(source)
        return float(criterion(name, self._fitted.parameters.shape, scale * total, scale * weight))

    def aic(self, X: Data, *, sample_weight: Weights = None) -> float:
        """Akaike's information criterion.

        Parameters
        ----------
        X : array-like of shape (N, D), or any other source
            Rows with the fitted columns. `fit` lists the sources.
        sample_weight : array-like of shape (N,), or a column's name, optional
            Integer weights equal repeated rows.

        Returns
        -------
        float
            Lower is better.

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> model = GaussianMixture.from_params([0.5, 0.5], [0, 10], [1, 1], "diag")
        >>> round(model.aic([0, 10]), 1)
        16.4
        """
        return self._criterion("aic", X, sample_weight)

    def bic(self, X: Data, *, sample_weight: Weights = None) -> float:
        """Schwarz's Bayesian information criterion.

        Parameters
        ----------
        X : array-like of shape (N, D), or any other source
            Rows with the fitted columns. `fit` lists the sources.
        sample_weight : array-like of shape (N,), or a column's name, optional
            Integer weights equal repeated rows.

        Returns
        -------
        float
            Lower is better.

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> model = GaussianMixture.from_params([0.5, 0.5], [0, 10], [1, 1], "diag")
        >>> round(model.bic([0, 10]), 1)
        9.9
        """
        return self._criterion("bic", X, sample_weight)

    def icl(self, X: Data, *, sample_weight: Weights = None) -> float:
        """Biernacki's integrated completed likelihood: BIC with each row scored by its own component alone.

        Parameters
        ----------
        X : array-like of shape (N, D), or any other source
            Rows with the fitted columns. `fit` lists the sources.
        sample_weight : array-like of shape (N,), or a column's name, optional
            Integer weights equal repeated rows.

        Returns
        -------
        float
            Lower is better.

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> model = GaussianMixture.from_params([0.5, 0.5], [0, 10], [1, 1], "diag")
        >>> round(model.icl([0, 10]), 1)
        9.9
        """
        return self._criterion("icl", X, sample_weight)

    def impute(self, X: Data, *, out: Out = None) -> Any:
        """Replace each missing value of the fitted columns by its conditional mean.

        Parameters
        ----------
        X : array-like of shape (N, D), or any other source
            Rows with the fitted columns. `fit` lists the sources.
        out : array, or path of a .npy file, optional
            Where to write the result, a chunk at a time.

        Returns
        -------
        ndarray of shape (N, D), or a table like `X`
            Without `out`, a data frame or series comes back as one, with its index and all its columns.

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> model = GaussianMixture.from_params([1], [[0, 0]], [[[1, 0.5], [0.5, 1]]], columns=["x", "y"])
        >>> model.impute([[2, None]]).round(2)
        array([[2., 1.]])
        """
        if out is not None:
            return self._per_row(X, Task.IMPUTED, out)
        return self._open(X).completed(PerRow(self._fitted.parameters, Task.IMPUTED, backend_of(self)))

    def marginal(self, columns: Sequence[int | str] | int | str) -> Self:
        """The model of some columns.

        Parameters
        ----------
        columns : name or position, or a sequence of them
            The new model has them in this order.

        Returns
        -------
        GaussianMixture

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> model = GaussianMixture.from_params([1], [[0, 0]], [[[1, 0.5], [0.5, 1]]], columns=["x", "y"])
        >>> model.marginal("y").covariances_
        array([[[1.]]])
        """
        indices = self._indices([columns] if isinstance(columns, str | Integral) else columns)  # type: ignore[arg-type]
        return self._derived(conditioning.marginal(self._fitted.parameters, indices), indices)

    def condition(self, values: Mapping[Any, float]) -> Self:
        """The model of the other columns, given the values of some.

        Parameters
        ----------
        values : mapping
            From each known column's name or position to its value.

        Returns
        -------
        GaussianMixture

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> model = GaussianMixture.from_params([1], [[0, 0]], [[[1, 0.5], [0.5, 1]]], columns=["x", "y"])
        >>> model.condition({"x": 2}).means_.round(2)
        array([[1.]])
        """
        parameters, known = self._fitted.parameters, self._indices(list(values.keys()))
        others = [j for j in range(parameters.shape.n_features) if j not in known]
        if not others:
            raise ValueError("condition must leave at least one column free.")
        row = checks.finite_array("The condition", [values[key] for key in values.keys()], (len(known),))  # noqa: SIM118
        weights = self.marginal(known).predict_proba(row[None])
        return self._derived(conditioning.conditional(parameters, known, row, others, weights), others, row)

    def _indices(self, columns: Sequence[Any]) -> list[int]:
        return column_indices(columns, self._fitted.names or (), self.n_features_in_)

    def _derived(self, parameters: Parameters, columns: list[int], known: np.ndarray | None = None) -> Self:
        names = self._fitted.names
        state = Fitted.known(parameters, names and tuple(names[j] for j in columns))
        derived = self._of_known(replace(state, degenerate=self._fitted.degenerate))
        if isinstance(self.random_state, Integral):  # under one seed, all derived models would draw the same numbers
            origin = repr(
                (int(self.random_state), columns, digest_of(parameters), None if known is None else known.tolist())
            )
            derived.random_state = zlib.crc32(origin.encode())
        return derived

    def moments(self, X: Data, *, sample_weight: Weights = None) -> Moments:
        """The E-step. Add the moments of all parts of the rows, and pass them to `update`.

        Parameters
        ----------
        X : array-like of shape (N, D), or any other source
            Rows with the fitted columns. `fit` lists the sources.
        sample_weight : array-like of shape (N,), or a column's name, optional
            Integer weights equal repeated rows.

        Returns
        -------
        Moments
            The rows' moments under the current parameters.

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> model = GaussianMixture.from_params([0.5, 0.5], [0, 10], [1, 1], "diag")
        >>> model.moments([-1, 1, 9]).counts.round(2)
        array([2., 1.])
        """
        parameters = self._fitted.parameters
        try:
            moments = EStep(self._open(X, {WEIGHT: sample_weight}), backend_of(self)).moments(parameters)
        except NoRows:  # empty partitions are routine
            moments = BatchMoments.of(parameters, 0.0)
        return Moments(moments, digest_of(parameters))

    def update(self, moments: Moments) -> Self:
        """The plain M-step, with no shrinking of covariances that are short of rows.

        Parameters
        ----------
        moments : Moments
            They must have been taken under the current parameters.

        Returns
        -------
        self

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> model = GaussianMixture.from_params([0.5, 0.5], [0, 10], [1, 1], "diag")
        >>> model.update(model.moments([0, 2, 9, 13])).means_.round(2)
        array([[ 1.],
               [11.]])
        """
        state = self._fitted
        batch = taken_under(state.parameters, moments)
        regulariser = state.regulariser_for(checks.number_or_auto("reg_covar", self.reg_covar))
        parameters = MStep(regulariser)(batch, state.parameters)
        self._state = state.stepped_to(parameters, regulariser, batch.total_weight, (*state.bounds, batch.score))
        return self

    def partial_fit(
        self, X: Data, y: object = None, *, sample_weight: Weights = None, columns: Sequence[Any] | None = None
    ) -> Self:
        """Learn from one more batch of rows, by stepwise EM. Components keep their labels.

        Parameters
        ----------
        X : array-like of shape (N, D), or any other source
            As for `fit`.
        y : ignored
        sample_weight : array-like of shape (N,), or a column's name, optional
            Integer weights equal repeated rows.
        columns : sequence of names, optional
            The columns of a table to fit. By default, all but the weights.

        Returns
        -------
        self

        Examples
        --------
        >>> import numpy as np
        >>> from fastem import GaussianMixture
        >>> X = np.random.default_rng(0).normal(size=(400, 1)) + np.repeat([[0], [10]], 200, axis=0)
        >>> GaussianMixture(2).partial_fit(X[::2]).partial_fit(X[1::2]).weights_.round(1)
        array([0.5, 0.5])
        """
        state, extras = None if self._state is None else self._fitted, {WEIGHT: sample_weight}
        source = open_source(X, extras, columns) if state is None else self._open(X, extras, columns)
        if state is None or state.n_young_rows is not None:
            with progress(source, self.verbose, self.verbose_interval) as on_pass:
                self._state = warm_up(
                    state, source, fit_options(self, source.n_features), self._checked_half_life(), on_pass
                )
        else:
            reg_covar = checks.number_or_auto("reg_covar", self.reg_covar)
            self._state = absorb(state, source, backend_of(self), reg_covar, self._checked_half_life())
        return self

    def set_partial_fit_request(self, *, sample_weight: bool | str | None = UNCHANGED) -> Self:
        """Ask scikit-learn's metadata routing to pass `sample_weight` to `partial_fit`.

        Parameters
        ----------
        sample_weight : bool, str or None, default unchanged
            Whether to pass it, or the name that it has in the meta-estimator. None makes passing it an error.

        Returns
        -------
        self

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> GaussianMixture().set_partial_fit_request(sample_weight=True).get_metadata_routing().partial_fit.requests
        {'sample_weight': True}
        """
        return self._request("partial_fit", sample_weight)
