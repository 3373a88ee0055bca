"""The maximum-likelihood mixture."""

import hashlib
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from ..fitting.estep import EStep
from ..fitting.given import Given
from ..fitting.online import Progress, absorb, known_rows, stand_ins, warm_up_rows
from ..fitting.ordering import matching_order
from ..fitting.problem import Problem, weight_scale
from ..fitting.sampling import draw
from ..fitting.steps import GuidedSteps, Steps, TextbookSteps
from ..kernels.plan import Task
from ..kernels.rows import Rows
from ..kernels.shape import Shape
from ..model import conditioning
from ..model.covariance import COVARIANCE_TYPES, shape_for, type_name
from ..model.criteria import criterion
from ..model.expectation import PerRow
from ..model.moments import Moments
from ..model.parameters import Parameters, Regulariser
from ..sources.opening import column_names, open_source
from ..sources.source import InMemory, NoRows, Source
from . import checks
from .fitted import Fitted
from .limits import require_memory_to_fit
from .mixture import Mixture
from .protocol import UNCHANGED


class GaussianMixture(Mixture):
    """A Gaussian mixture fitted by EM. Explicit settings mean what they do in scikit-learn.

    Parameters
    ----------
    n_components : the number of components, K
    covariance_type : "full", "tied", "diag" or "spherical"
    tol : "auto" stops when the gain still to come is negligible; a number, when one pass gains less
    reg_covar : "auto" widens only covariances that are flat or short of rows; a number is added to every variance
    max_iter : the most passes over all rows
    n_init : "auto" races many starts and repairs the best; a number runs that many to the end
    init_params : "auto" varies the starts; or "kmeans", "k-means++", "random" or "random_from_data"
    weights_init, means_init, precisions_init : a start, in the shapes of the fitted attributes
    random_state : a seed or a NumPy generator; a seed fixes the result on any number of threads
    warm_start : start each fit from the last
    verbose : 1 shows progress, and 2 adds a line every `verbose_interval` passes
    accelerate : take quasi-Newton steps; False takes textbook EM steps
    half_life : the rows after which `partial_fit` has half forgotten a row; None settles instead
    n_threads : the most threads to use; None takes Numba's limit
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
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Any = None,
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
        weights: Any,
        means: Any,
        covariances: Any,
        covariance_type: str = "full",
        *,
        columns: Sequence[Any] | None = None,
    ) -> Self:
        """A ready model from K weights, K x D means, and covariances shaped like `covariances_`.

        With the D names of its `columns`, it finds them by name in a table.
        """
        centres, names = checks.means("means", means), column_names(columns)
        if names is not None and len(names) != centres.shape[1]:
            raise ValueError(f"columns has {len(names)} names, but means has {centres.shape[1]} columns.")
        shape = shape_for(checks.choice("covariance_type", covariance_type, COVARIANCE_TYPES), *centres.shape)
        model = checks.positive_definite("covariances", covariances, shape)
        model.weights[:], model.means[:] = checks.mixing_weights("weights", weights, len(centres)), centres
        settings: dict[str, Any] = {"covariance_type": covariance_type} if "covariance_type" in cls._accepted() else {}
        return cls(len(centres), **settings)._of_known(Fitted.known(model, names))

    def _of_known(self, state: Fitted) -> Self:
        """A model with this state, and with settings that fit it. A subclass's constructor may not take them."""
        model, shape = self._with(state), state.parameters.shape
        model.n_components, model.covariance_type = shape.n_components, type_name(shape)
        model.weights_init = model.means_init = model.precisions_init = None
        return model

    def _steps(self, problem: Problem) -> Steps:
        self._half_life  # noqa: B018 (a bad setting is refused by any fit)
        tol = None if checks.is_auto(self.tol) else checks.number("tol", self.tol)
        is_scikit_learns = not any(map(checks.is_auto, (self.reg_covar, self.n_init, self.init_params)))
        if (checks.flag("accelerate", self.accelerate) and not is_scikit_learns) or tol is None:
            return GuidedSteps(problem, tol, bool(self.accelerate))
        return TextbookSteps(problem, tol)

    def _given(self, shape: Shape) -> Given:
        given = Given()
        if self.weights_init is not None:
            given.weights = checks.mixing_weights("weights_init", self.weights_init, shape.n_components)
        if self.means_init is not None:
            given.means = checks.finite_array("means_init", self.means_init, (shape.n_components, shape.n_features))
        if self.precisions_init is not None:
            given.covariances = checks.positive_definite("precisions_init", self.precisions_init, shape).precisions[0]
        return given

    def _criterion(self, name: str, X: Any, sample_weight: Any) -> float:
        source = self._open(X, sample_weight)
        total, weight = self._totals(source, Task.HARD_SCORE if name == "icl" else Task.SCORE)
        scale = weight_scale(source)
        return criterion(name, self._fitted.parameters.shape, scale * total, scale * weight)

    def aic(self, X: Any, *, sample_weight: Any = None) -> float:
        """Akaike's information criterion. Lower is better."""
        return self._criterion("aic", X, sample_weight)

    def bic(self, X: Any, *, sample_weight: Any = None) -> float:
        """The Bayesian information criterion. Lower is better."""
        return self._criterion("bic", X, sample_weight)

    def icl(self, X: Any, *, sample_weight: Any = None) -> float:
        """BIC with each row scored by its own component alone, which penalises overlap. Lower is better."""
        return self._criterion("icl", X, sample_weight)

    def impute(self, X: Any, *, out: Any = None) -> Any:
        """`X`, with each missing value of the fitted columns replaced by its conditional mean.

        A data frame or series comes back as one, with its index and all its columns. Anything else, or any call
        with `out`, gives an array of shape (N, D).
        """
        if out is not None:
            return self._per_row(X, Task.IMPUTED, out)
        return self._open(X).completed(PerRow(self._fitted.parameters, Task.IMPUTED, self._policy))

    def marginal(self, columns: Sequence[int | str] | int | str) -> Self:
        """The model of some columns, given by name or index, in that order."""
        indices = self._indices([columns] if isinstance(columns, str | Integral) else columns)  # type: ignore[arg-type]
        return self._derived(conditioning.marginal(self._fitted.parameters, indices), indices)

    def condition(self, values: Mapping[Any, float]) -> Self:
        """The model of the other columns, given `{column: value}` by name or index."""
        model, known = self._fitted.parameters, self._indices(list(values.keys()))
        others = [j for j in range(model.shape.n_features) if j not in known]
        if not others:
            raise ValueError("condition must leave at least one column free.")
        row = checks.finite_array("The condition", [values[key] for key in values.keys()], (len(known),))  # noqa: SIM118
        weights = self.marginal(known).predict_proba(row[None])
        return self._derived(conditioning.conditional(model, known, row, others, weights), others, row)

    def _derived(self, model: Parameters, columns: list[int], known: np.ndarray | None = None) -> Self:
        names = self._fitted.names
        state = Fitted.known(model, names and tuple(names[j] for j in columns))
        derived = self._of_known(replace(state, degenerate=self._fitted.degenerate))
        if isinstance(self.random_state, Integral):  # under one seed, all derived models would draw the same numbers
            origin = repr((int(self.random_state), columns, _digest(model), None if known is None else known.tolist()))
            derived.random_state = zlib.crc32(origin.encode())
        return derived

    def moments(self, X: Any, *, sample_weight: Any = None) -> Moments:
        """The E-step: the rows' moments under the current parameters. Add those of all parts, then `update`."""
        model = self._fitted.parameters
        try:
            moments = EStep(self._open(X, sample_weight), self._policy).moments(model)
        except NoRows:  # empty partitions are routine
            moments = Moments.of(model, 0.0)
        moments.digest = _digest(model)
        return moments

    def update(self, moments: Moments) -> Self:
        """The M-step, from moments that were taken under the current parameters."""
        state = self._fitted
        if not isinstance(moments, Moments):
            raise TypeError(f"update takes the Moments that `moments` returns, not {type(moments).__name__}.")
        if moments.digest != _digest(state.parameters):
            raise ValueError("These moments were taken under other parameters than the model has now.")
        if not moments.total_weight:
            raise ValueError("These moments hold no rows with weight.")
        regulariser = self._regulariser(state)
        self._step_to(regulariser.maximize(moments), regulariser, moments.total_weight, (*state.bounds, moments.score))
        return self

    def _regulariser(self, state: Fitted) -> Regulariser:
        """The current setting's, with the floors of the last fit."""
        floors = (
            state.regulariser.floors
            if state.regulariser.floors.any()
            else Fitted.known(state.parameters).regulariser.floors
        )
        added = 0.0 if checks.is_auto(self.reg_covar) else checks.number("reg_covar", self.reg_covar)
        return Regulariser(added, 0 * floors) if added else Regulariser(0.0, floors, state.regulariser.least)

    def _step_to(self, model: Parameters, regulariser: Regulariser, seen: float, bounds: tuple[float, ...]) -> None:
        degenerate = np.broadcast_to(regulariser.is_binding(model)[0].any(axis=1), model.weights[0].shape).copy()
        self._state = Fitted(model, regulariser, degenerate, self._fitted.names, bounds, False, seen)

    @property
    def _half_life(self) -> float | None:
        return None if self.half_life is None else checks.number("half_life", self.half_life, above=0)

    def partial_fit(
        self, X: Any, y: Any = None, *, sample_weight: Any = None, columns: Sequence[Any] | None = None
    ) -> Self:
        """Learn from one more batch of rows, by stepwise EM. Components keep their labels."""
        state = None if self._state is None else self._fitted
        source = open_source(X, sample_weight, columns) if state is None else self._open(X, sample_weight, columns)
        model = self._with(state)
        with np.errstate(all="ignore"):
            if state is None or state.n_young_rows is not None:
                model._warm_up(source, state)
            else:
                model._absorb(source)
        self._state = model._state
        return self

    def _absorb(self, source: Source) -> None:
        state = self._fitted
        seen, is_warming_up = state.seen or known_rows(state.parameters.shape), state.n_young_rows is not None
        before = Progress(state.parameters, state.regulariser, seen, state.window)
        after, moments = absorb(before, self._regulariser(state), source, self._policy, self._half_life, is_warming_up)
        if moments.total_weight:
            self._step_to(after.model, after.regulariser, after.seen, (moments.score,))
            self._state = replace(self._fitted, window=after.window)

    def _warm_up(self, source: Source, old: Fitted | None) -> None:
        """Keep a young stream's rows, and fit them afresh each time that they have doubled."""
        problem = self._problem(source, provisional=True)
        shape = problem.shape
        if old is None:
            require_memory_to_fit(problem, self._recipe(shape, None, None))
        enough = warm_up_rows(shape)
        batch, count = draw(source, 2 * enough, 0, self._policy)
        if old is not None and not len(batch):
            return
        if old is None and not batch.is_whole:
            self._state = self._fit(source)[0]
            return
        earlier = np.empty((0, shape.n_features + 1)) if old is None else old.kept_rows
        if old is not None and earlier is None:  # the model was saved, and its rows were not
            earlier = stand_ins(old.parameters, old.n_young_rows or 1, old.seen)
        assert earlier is not None
        kept = np.vstack([earlier, np.c_[batch.values, batch.weights * count.scale]])
        if len(earlier).bit_length() == len(kept).bit_length() and 32 < len(kept) < enough:
            self._absorb(source)
        else:
            rows = InMemory(Rows(kept[:, :-1], kept[:, -1]), source.names if old is None else old.names)
            self._state = new = self._fit(rows, provisional=True)[0]
            if old is not None and new.parameters.shape == old.parameters.shape:
                order = matching_order(EStep(rows, self._policy), old.parameters, new.parameters)
                self._state = replace(new, parameters=new.parameters.reordered(order), degenerate=new.degenerate[order])
        if len(kept) < enough:
            self._state = replace(self._fitted, n_young_rows=len(kept), kept_rows=kept)

    def set_partial_fit_request(self, *, sample_weight: bool | str | None = UNCHANGED) -> Self:
        """Ask scikit-learn's metadata routing to pass `sample_weight` to `partial_fit`."""
        return self._request("partial_fit", sample_weight)


def _digest(model: Parameters) -> str:
    return hashlib.blake2b(repr(model.shape).encode() + model.table.tobytes(), digest_size=16).hexdigest()
