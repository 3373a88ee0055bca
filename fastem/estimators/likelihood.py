"""What the mixtures that are fitted by maximum likelihood share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ..fitting.fitted import Fitted
from ..fitting.initial import InitialValues
from ..fitting.known import Known
from ..fitting.mstep import FIRST_NOISE
from ..fitting.options import FitOptions
from ..model.covariance import COVARIANCE_MODELS
from ..model.noise import corners_of, log_densities
from ..model.parameters import Parameters
from ..model.shape import Shape, shape_for
from ..sources.columns import column_names
from . import checks
from .attributes import attribute, with_state
from .bootstrap import WithBootstrap
from .conditioning import WithConditioning
from .criteria import WithCriteria
from .fixing import fixed_values
from .protocol import accepted_settings
from .surprise import WithSurprise
from .updating import WithUpdates

FixedSetting: TypeAlias = Mapping[str, Iterable[int] | int] | Iterable[str] | str | None


class LikelihoodMixture(WithCriteria, WithConditioning, WithSurprise, WithBootstrap, WithUpdates):
    """Checks their own settings, and makes models from given parameters."""

    weights_init: ArrayLike | None
    means_init: ArrayLike | None
    precisions_init: ArrayLike | None
    accelerate: bool
    noise: bool | float
    fixed: FixedSetting
    _takes_gaps = True
    _is_student = False

    def _fixed_tail(self) -> float | None:
        return None

    def _noise_density(self) -> float | None:
        """If it is stated."""
        if isinstance(self.noise, bool | np.bool_):
            return None
        try:
            return checks.number("noise", self.noise, above=0)
        except ValueError:
            raise ValueError(f"noise must be True, False or a density above 0, not {self.noise!r}.") from None

    def _shape(self, covariance_type: str, n_components: int, n_features: int) -> Shape:
        has_noise = bool(self._noise_density() or self.noise)
        return shape_for(covariance_type, n_components, n_features, has_noise, self._is_student)

    def _known(self, start: Parameters) -> Known:
        return self._known_from(start.shape, InitialValues(start))

    def _known_from(self, shape: Shape, initial: InitialValues) -> Known:
        fixed = fixed_values(self.fixed, shape, initial, self._fixed_tail())
        return Known(fixed, noise_density=self._noise_density() if shape.has_noise else None)

    def _own_options(self, options: FitOptions) -> FitOptions:
        self._checked_half_life()  # a bad setting is refused by any fit
        shape, given = options.shape, self._given_start(options.shape)
        initial = given if options.initial.model is None else options.initial
        accelerate, known = checks.flag("accelerate", self.accelerate), self._known_from(shape, initial)
        return replace(options, initial=initial, accelerate=accelerate, known=known)

    def _given_start(self, shape: Shape) -> InitialValues:
        initial = InitialValues()
        if self.weights_init is not None:
            is_fixed = self.fixed is not None and "weights" in checks.one_or_more(self.fixed)
            initial.weights = checks.all_weights("weights_init", self.weights_init, shape, FIRST_NOISE * (not is_fixed))
            if is_fixed and shape.has_noise and not initial.weights[-1]:
                raise ValueError(
                    "weights_init must sum to less than 1 and leave the noise its share, if weights are fixed."
                )
        if self.means_init is not None:
            initial.means = checks.finite_array("means_init", self.means_init, (shape.n_components, shape.n_features))
        if self.precisions_init is not None:
            initial.covariances = checks.positive_definite("precisions_init", self.precisions_init, shape).precisions[0]
        return initial

    @classmethod
    def _from_values(
        cls,
        weights: ArrayLike,
        means: ArrayLike,
        covariances: ArrayLike,
        covariance_type: str,
        columns: Sequence[Any] | None,
        noise_box: ArrayLike | None,
        tails: np.ndarray | None = None,
    ) -> Self:
        centres, names = checks.means("means", means), column_names(columns)
        if names is not None and len(names) != centres.shape[1]:
            raise ValueError(f"columns has {len(names)} names, but means has {centres.shape[1]} columns.")
        checks.choice("covariance_type", covariance_type, COVARIANCE_MODELS)
        shape = shape_for(covariance_type, len(centres), centres.shape[1], noise_box is not None, cls._is_student)
        name = "scales" if cls._is_student else "covariances"
        model = checks.obeys_its_type(name, checks.positive_definite(name, covariances, shape))
        model.all_weights[:], model.means[:] = checks.all_weights("weights", weights, shape, 0.0), centres
        if noise_box is not None:
            model.boxes[:] = checks.box("noise_box", noise_box, shape.n_features)
        if tails is not None:
            model.tails[:] = tails
        settings: dict[str, Any] = (
            {"covariance_type": covariance_type} if "covariance_type" in accepted_settings(cls) else {}
        )
        return cls(len(centres), **settings)._of_known(Fitted.known(model, names))

    def _of_known(self, state: Fitted) -> Self:
        """The settings are assigned, since a subclass's constructor may not take them."""
        model, shape = with_state(self, state), state.parameters.shape
        model.n_components, model.covariance_type = shape.n_components, shape.covariance.name
        model.weights_init = model.means_init = model.precisions_init = model.fixed = None
        model.noise = shape.has_noise
        return model

    @attribute[float]
    def noise_weight_(self) -> float:
        """The noise's share of the rows, or zero. With it, `weights_` sum to one."""
        return float(self._fitted.parameters.noise_weights.sum())

    @property
    def _box(self) -> np.ndarray:
        if not self._fitted.parameters.shape.has_noise:
            raise AttributeError("The model has no noise. Fit it with noise=True.")
        return self._fitted.parameters.boxes[0]

    @attribute[float]
    def noise_density_(self) -> float:
        """The density of the noise, which is one over the volume of its box. Only a model with noise has it."""
        with np.errstate(all="ignore"):
            return float(np.exp(log_densities(self._box)))

    @attribute[np.ndarray]
    def noise_box_(self) -> np.ndarray:
        """Shape (2, D): the lower and upper corners of the noise's box. Only a model with noise has it."""
        return corners_of(self._box)


def checked_estimator(estimator: Any) -> Callable[..., LikelihoodMixture]:
    if not (isinstance(estimator, type) and issubclass(estimator, LikelihoodMixture)):
        raise TypeError(f"estimator must be the class GaussianMixture or StudentMixture, not {estimator!r}.")
    return estimator
