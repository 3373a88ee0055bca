"""Anomaly detection by a mixture."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ..core.arguments import Data, Out, PathLike, Seed, Weights
from ..core.rows import WEIGHT
from ..errors import NotFittedError, catchable
from ..inference.screening import normal_rows
from ..inference.tails import TailChances, Verdicts
from ..inference.threshold import threshold
from ..inference.training_rows import TrainingRows
from ..sources.opening import open_for_model, open_source
from . import checks, saving
from .attributes import state_of, with_state
from .gaussian import GaussianMixture
from .mixture import fit_options, warn_about
from .protocol import Estimator, default_settings
from .using import backend_of

_MOST_CONTAMINATION = 0.5


class MixtureDetector(Estimator):
    """Flags rows that are unlike the normal ones, at a stated rate of false alarms. NaN is a missing value.

    It follows scikit-learn's protocol for outlier detectors.

    Parameters
    ----------
    n_components : int, default=1
        The number of components, K, for the normal rows.
    false_alarm : float, default=0.01
        The share of fresh normal rows that it flags, whether or not they are Gaussian.
    contamination : float, default=0.0
        The greatest share of anomalies that the training rows may hold, up to 0.5. They are found and set aside.
    covariance_type, tol, reg_covar, max_iter, random_state, n_threads, device
        As for `GaussianMixture`.

    Attributes
    ----------
    offset_ : float
        A row is an alarm if its `score_samples` is under this.
    mixture_ : GaussianMixture
        The model of the normal rows. Its `explain` says which values caused an alarm.
    contamination_ : float
        The share of the training rows that was set aside.
    n_iter_, n_features_in_ : int
    feature_names_in_ : ndarray of shape (D,)
        Only after a fit to named columns.

    Examples
    --------
    >>> import numpy as np
    >>> from fastem import MixtureDetector
    >>> X = np.random.default_rng(0).normal(size=(2000, 1)) + np.repeat([[0], [10]], 1000, axis=0)
    >>> MixtureDetector(2, random_state=0).fit(X).predict([0, 5, 10])
    array([ 1, -1,  1])
    """

    _takes_gaps = True
    _kind = "outlier_detector"
    _learnt: tuple[GaussianMixture, float, float] | None = None  # the mixture, the offset and the share set aside

    def __init__(
        self,
        n_components: int = 1,
        false_alarm: float = 0.01,
        contamination: float = 0.0,
        *,
        covariance_type: str = "full",
        tol: float | str = "auto",
        reg_covar: float | str = "auto",
        max_iter: int = 5000,
        random_state: Seed = None,
        n_threads: int | None = None,
        device: str | None = None,
    ) -> None:
        self.n_components = n_components
        self.false_alarm = false_alarm
        self.contamination = contamination
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_threads = n_threads
        self.device = device

    def fit(
        self, X: Data, y: object = None, *, sample_weight: Weights = None, columns: Sequence[Any] | None = None
    ) -> Self:
        """Learn the normal rows and the threshold. If this fails or is interrupted, the detector stays as it was.

        Parameters
        ----------
        X : array-like of shape (N, D), or any other source
            As for `GaussianMixture.fit`. A large one is sampled.
        y : ignored
        sample_weight : array-like of shape (N,), or a column's name, optional
            How often rows like each one occur.
        columns : sequence of names, optional
            The columns of a table to fit. By default, all but the weights.

        Returns
        -------
        self

        Examples
        --------
        >>> import numpy as np
        >>> from fastem import MixtureDetector
        >>> X = np.random.default_rng(0).normal(size=2000) + 20 * (np.arange(2000) < 100)
        >>> round(MixtureDetector(contamination=0.1, random_state=0).fit(X).contamination_, 2)
        0.05
        """
        false_alarm, contamination = (
            checks.share("false_alarm", self.false_alarm),
            checks.number("contamination", self.contamination),
        )
        if contamination > _MOST_CONTAMINATION:
            raise ValueError(f"contamination must be at most {_MOST_CONTAMINATION}, not {contamination}.")
        source, blank = open_source(X, {WEIGHT: sample_weight}, columns), self._blank()
        options = fit_options(blank, source)
        generator = options.new_generator()
        with np.errstate(all="ignore"):
            rows = TrainingRows.of(source, options, false_alarm, generator)
            result = rows.fit(is_normal := normal_rows(rows, contamination))
            offset = threshold(rows, is_normal, result.state.parameters, false_alarm, contamination, generator)
        warn_about(result, "The fit", options.max_iter)
        self._learnt = with_state(blank, result.state), offset, rows.share(~is_normal)
        return self

    def _blank(self) -> GaussianMixture:
        shared = default_settings(MixtureDetector).keys() & default_settings(GaussianMixture)
        return GaussianMixture(**{name: getattr(self, name) for name in shared})

    def __sklearn_is_fitted__(self) -> bool:
        return self._learnt is not None

    @property
    def _state(self) -> tuple[GaussianMixture, float, float]:
        if self._learnt is None:
            raise catchable(NotFittedError)(f"This {type(self).__name__} is not fitted yet. Call `fit` first.")
        return self._learnt

    @property
    def mixture_(self) -> GaussianMixture:
        """A copy of the model of the normal rows."""
        return copy.copy(self._state[0]).set_params(n_threads=self.n_threads, device=self.device)

    @property
    def offset_(self) -> float:
        """The threshold on `score_samples`. It can be assigned."""
        return self._state[1]

    @offset_.setter
    def offset_(self, value: float) -> None:
        self._learnt = self._state[0], checks.finite_array("offset_", value, ()).item(), self._state[2]

    @property
    def contamination_(self) -> float:
        """The share of the training rows that was set aside."""
        return self._state[2]

    @property
    def n_iter_(self) -> int:
        """That of `mixture_`."""
        return self._state[0].n_iter_

    @property
    def n_features_in_(self) -> int:
        """The number of columns, D."""
        return self._state[0].n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """Shape (D,). Only a detector that was fitted to named columns has it."""
        return self._state[0].feature_names_in_

    def _judge(self, X: Data, offset: float, gives_labels: bool, out: Out) -> np.ndarray:
        state = state_of(mixture := self.mixture_)
        source = open_for_model(X, type(self).__name__, self.n_features_in_, state.names)
        return source.map(
            Verdicts(TailChances(state.parameters, backend_of(mixture, source), as_logs=True), offset, gives_labels),
            out,
        )

    def score_samples(self, X: Data, *, out: Out = None) -> np.ndarray:
        """The log of each row's tail probability, so lower is more unusual. It is zero where a row has no value.

        Parameters
        ----------
        X : array-like of shape (N, D), or any other source
            Rows with the fitted columns.
        out : array, or path of a .npy file, optional
            Where to write the result, a chunk at a time.

        Returns
        -------
        ndarray of shape (N,)
            For a Dask collection, a lazy one with those values.

        Examples
        --------
        >>> import numpy as np
        >>> from fastem import MixtureDetector
        >>> detector = MixtureDetector(random_state=0).fit(np.random.default_rng(0).normal(size=2000))
        >>> detector.score_samples([1, 4]).round()
        array([ -1., -10.])
        """
        return self._judge(X, 0.0, False, out)

    def decision_function(self, X: Data, *, out: Out = None) -> np.ndarray:
        """`score_samples` less `offset_`, which is negative for an alarm.

        Parameters
        ----------
        X : array-like of shape (N, D), or any other source
            Rows with the fitted columns.
        out : array, or path of a .npy file, optional
            Where to write the result, a chunk at a time.

        Returns
        -------
        ndarray of shape (N,)
            For a Dask collection, a lazy one with those values.

        Examples
        --------
        >>> import numpy as np
        >>> from fastem import MixtureDetector
        >>> detector = MixtureDetector(random_state=0).fit(np.random.default_rng(0).normal(size=2000))
        >>> detector.decision_function([1, 4]) < 0
        array([False,  True])
        """
        return self._judge(X, self.offset_, False, out)

    def predict(self, X: Data, *, out: Out = None) -> np.ndarray:
        """1 for a normal row, and -1 for an alarm.

        Parameters
        ----------
        X : array-like of shape (N, D), or any other source
            Rows with the fitted columns.
        out : array, or path of a .npy file, optional
            Where to write the result, a chunk at a time.

        Returns
        -------
        ndarray of shape (N,)
            For a Dask collection, a lazy one with those values.

        Examples
        --------
        >>> import numpy as np
        >>> from fastem import MixtureDetector
        >>> detector = MixtureDetector(random_state=0).fit(np.random.default_rng(0).normal(size=2000))
        >>> detector.predict([1, 4])
        array([ 1, -1])
        """
        return self._judge(X, self.offset_, True, out)

    def fit_predict(self, X: Data, y: object = None, **fit_arguments: Any) -> np.ndarray:
        """Fit the detector, and judge the same rows.

        Parameters
        ----------
        X : array-like of shape (N, D), or any other source
            As for `fit`.
        y : ignored
        **fit_arguments
            Passed on to `fit`.

        Returns
        -------
        ndarray of shape (N,)
            1 for a normal row, and -1 for an alarm.

        Examples
        --------
        >>> import numpy as np
        >>> from fastem import MixtureDetector
        >>> MixtureDetector(random_state=0).fit_predict(np.r_[np.random.default_rng(0).normal(size=500), 9])[-2:]
        array([ 1, -1])
        """
        return self.fit(X, y, **fit_arguments).predict(X)

    def save(self, path: PathLike) -> None:
        """Write the detector and its threshold as JSON, atomically. `fastem.load` reads it.

        Parameters
        ----------
        path : str or path
            A file that is there already is replaced.

        Examples
        --------
        >>> import numpy as np
        >>> from fastem import MixtureDetector
        >>> MixtureDetector().fit(np.random.default_rng(0).normal(size=500)).save("detector.json")
        """
        mixture, offset, contamination = self._state
        fitted = {"offset": offset, "contamination": contamination, "model": saving.fitted_fields(state_of(mixture))}
        settings = {name: getattr(self, name) for name in default_settings(MixtureDetector)}
        saving.write(path, saving.document(MixtureDetector.__name__, settings, fitted))


def detector_from(settings: dict[str, Any], version: int, saved: dict[str, Any]) -> MixtureDetector:
    detector, state = MixtureDetector().set_params(**settings), saving.fitted_from(version, saved["model"])
    if state.posterior is not None or state.parameters.shape.is_student:
        raise ValueError("its model is no GaussianMixture.")
    offset, contamination = (
        checks.finite_array("offset", saved["offset"], ()).item(),
        checks.number("contamination", saved["contamination"]),
    )
    detector._learnt = with_state(detector._blank(), state), offset, contamination
    return detector
