"""Moving a fitted mixture on by steps, without a whole fit."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ..core.arguments import Data, Labels, Weights
from ..core.rows import LABEL, WEIGHT
from ..fitting.adaptation import adapted
from ..fitting.estep import EStep
from ..fitting.fitted import Fitted
from ..fitting.known import Known
from ..fitting.mstep import MStep
from ..fitting.online.stepwise import absorb
from ..fitting.online.warm_up import warm_up
from ..fitting.problem import weight_scale
from ..model.fixed import Fixed
from ..model.moments import BatchMoments
from ..model.noise import with_density
from ..model.parameters import Parameters
from ..sources.opening import open_source
from ..sources.source import NoRows
from . import checks
from .attributes import with_state
from .fixing import all_but
from .mixture import Mixture, fit_options, has_labels, with_labels
from .moments import Moments, digest_of, taken_under
from .progress import progress
from .protocol import UNCHANGED
from .using import backend_of


class WithUpdates(Mixture):
    """The methods that take single steps of EM."""

    half_life: float | None
    fixed: Any

    @abstractmethod
    def _known(self, start: Parameters) -> Known:
        """What the settings say, for steps from these parameters."""

    def _checked_half_life(self) -> float | None:
        return None if self.half_life is None else checks.number("half_life", self.half_life, above=0)

    def moments(self, X: Data, *, sample_weight: Weights = None, labels: Labels = None) -> Moments:
        """The E-step. Add the moments of all parts of the rows, and pass them to `update`.

        Parameters
        ----------
        X : array-like of shape (N, D), or any other source
            Rows with the fitted columns. `fit` lists the sources.
        sample_weight : array-like of shape (N,), or a column's name, optional
            Integer weights equal repeated rows.
        labels : array-like of shape (N,), or a column's name, optional
            As for `fit`.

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
            source = self._open(X, {WEIGHT: sample_weight, LABEL: labels})
            is_held = has_labels(source, labels, parameters.shape.n_components)
            moments = EStep(source, backend_of(self, source), is_held).moments(parameters)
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
        batch, known = taken_under(state.parameters, moments), self._known(state.parameters)
        regulariser = state.regulariser_for(checks.number_or_auto("reg_covar", self.reg_covar))
        parameters = MStep(regulariser, fixed=known.fixed)(batch, state.parameters)
        if known.noise_density is not None:
            parameters.boxes[:] = with_density(parameters.boxes, known.noise_density)
        self._state = state.stepped_to(parameters, regulariser, batch.total_weight, (*state.bounds, batch.score), known)
        return self

    def partial_fit(
        self,
        X: Data,
        y: object = None,
        *,
        sample_weight: Weights = None,
        columns: Sequence[Any] | None = None,
        labels: Labels = None,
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
            The columns of a table to fit. By default, all but the weights and the labels.
        labels : array-like of shape (N,), or a column's name, optional
            As for `fit`.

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
        state, extras = None if self._state is None else self._fitted, {WEIGHT: sample_weight, LABEL: labels}
        source = open_source(X, extras, columns) if state is None else self._open(X, extras, columns)
        if state is None or state.n_young_rows is not None:
            earlier = None if self.fixed is None else state  # it has the values to keep
            options = with_labels(fit_options(self, source, earlier), source, labels)
            with progress(source, self.verbose, self.verbose_interval) as on_pass:
                self._state = warm_up(state, source, options, self._checked_half_life(), on_pass)
        else:
            reg_covar, k = checks.number_or_auto("reg_covar", self.reg_covar), state.parameters.shape.n_components
            known = replace(self._known(state.parameters), has_labels=has_labels(source, labels, k))
            self._state = absorb(state, source, backend_of(self, source), reg_covar, self._checked_half_life(), known)
        return self

    def adapt(
        self, X: Data, relevance: float = 16, update: Iterable[str] | str = ("means",), *, sample_weight: Weights = None
    ) -> Self:
        """A new model, moved towards these rows by the MAP adaptation of Reynolds, Quatieri and Dunn.

        Its components keep their order, and one that gets no rows stays where it was.

        Parameters
        ----------
        X : array-like of shape (N, D), or any other source
            Rows with the fitted columns. `fit` lists the sources.
        relevance : float, default=16
            A component that gets this many rows moves half of the way to them.
        update : iterable of str, default=("means",)
            Any of "weights", "means" and "covariances". What the setting `fixed` names stays as it is.
        sample_weight : array-like of shape (N,), or a column's name, optional
            Integer weights equal repeated rows.

        Returns
        -------
        A model of the same class

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> model = GaussianMixture.from_params([0.5, 0.5], [0, 10], [1, 1], "diag")
        >>> model.adapt([2] * 16).means_.round(2)
        array([[ 1.],
               [10.]])
        """
        state, relevance = self._fitted, checks.number("relevance", relevance)
        model, own = state.parameters, self._known(state.parameters).fixed
        fixed = Fixed(all_but(update, model.shape, own.masks), model)
        try:
            source = self._open(X, {WEIGHT: sample_weight})
            rows = EStep(source, backend_of(self, source)).moments(model).scaled(weight_scale(source))
        except NoRows:
            return with_state(self, state)
        with np.errstate(all="ignore"):
            model = adapted(model, rows, relevance, fixed, state.regulariser_for(None).floors)
        moved = Fitted(model, state.regulariser, state.degenerate, state.names, seen=state.seen, n_known=state.n_known)
        return with_state(self, moved)

    def set_partial_fit_request(
        self, *, sample_weight: bool | str | None = UNCHANGED, labels: bool | str | None = UNCHANGED
    ) -> Self:
        """Ask scikit-learn's metadata routing to pass `sample_weight` or `labels` to `partial_fit`.

        Parameters
        ----------
        sample_weight, labels : bool, str or None, default unchanged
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
        return self._request("partial_fit", sample_weight=sample_weight, labels=labels)
