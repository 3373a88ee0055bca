"""scikit-learn's estimator protocol, without importing scikit-learn until it asks."""

import inspect
import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, Self

UNCHANGED = "$UNCHANGED$"  # scikit-learn's marker

# scikit-learn's mixtures call these private methods, so people override them.
_HOOKS = re.compile(
    r"_([em]_step|initialize(_parameters)?|[gs]et_parameters|n_parameters|compute_lower_bound|print_verbose_msg_\w+"
    r"|check_(\w+_)?parameters?|checkcovariance_prior_parameter"
    r"|estimate_(log_prob(_resp)?|log_weights|weighted_log_prob|weights|means|precisions|wishart_\w+))"
)


class Estimator:
    """Settings, cloning, tags and the routing of `sample_weight`."""

    _takes_gaps = False
    _kind = "density_estimator"
    _forwarded: tuple[str, ...] = ()  # the settings that a subclass's constructor took as *args or **kwargs

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if hooks := [name for name in dir(cls) if _HOOKS.fullmatch(name)]:
            raise TypeError(
                f"{cls.__name__} defines {', '.join(hooks)}, which scikit-learn would call but fastem never does. "
                "For your own EM loop, use `moments` and `update`, and assign the parameters between steps."
            )

    def __new__(cls, *arguments: Any, **settings: Any) -> Self:
        model = super().__new__(cls)
        kinds = [each.kind for each in _signature(cls)]
        if inspect.Parameter.VAR_POSITIONAL in kinds:
            inherited = [name for name in accepted_settings(cls) if name not in default_settings(cls)]
            model._note_forwarded(inherited[: max(len(arguments) - kinds.index(inspect.Parameter.VAR_POSITIONAL), 0)])
        model._note_forwarded(settings)
        return model

    def _note_forwarded(self, settings: Iterable[str]) -> None:
        known = {*default_settings(type(self)), *self._forwarded}
        if new := [name for name in settings if name not in known]:
            self._forwarded = (*self._forwarded, *new)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments.

        Parameters
        ----------
        deep : bool, default=True
            Has no effect, since no setting is an estimator.

        Returns
        -------
        dict

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> GaussianMixture(3).get_params()["n_components"]
        3
        """
        forwarded = (name for name in self._forwarded if hasattr(self, name))
        return {name: getattr(self, name) for name in (*default_settings(type(self)), *forwarded)}

    def set_params(self, **settings: Any) -> Self:
        """Change the constructor's arguments. They take effect at the next fit.

        Parameters
        ----------
        **settings
            The new values, by name.

        Returns
        -------
        self

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> GaussianMixture().set_params(n_components=3)
        GaussianMixture(n_components=3)
        """
        if unknown := settings.keys() - (known := accepted_settings(type(self))):
            raise ValueError(f"Invalid parameter {min(unknown)!r} for {type(self).__name__}. Valid ones: {known}.")
        self._note_forwarded(settings)
        vars(self).update(settings)
        return self

    def __repr__(self) -> str:
        defaults = {name: repr(value) for name, value in default_settings(type(self)).items()}
        changed = {
            name: text for name, value in self.get_params().items() if (text := repr(value)) != defaults.get(name)
        }
        shown = (
            f"{name}={text if len(text) < 60 and chr(10) not in text else '...'}" for name, text in changed.items()
        )
        return f"{type(self).__name__}({', '.join(shown)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        inputs = InputTags(allow_nan=self._takes_gaps)
        return Tags(estimator_type=self._kind, target_tags=TargetTags(required=False), input_tags=inputs)

    def get_metadata_routing(self) -> Any:
        """Which methods want `sample_weight` from a scikit-learn meta-estimator.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRequest

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> GaussianMixture().get_metadata_routing().fit.requests
        {'sample_weight': None}
        """
        from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

        if hasattr(self, "_metadata_request"):
            return get_routing_for_object(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        for method in ("fit", "score", "partial_fit"):
            if hasattr(self, method):
                getattr(request, method).add_request(param="sample_weight", alias=None)
        return request

    def _request(self, method: str, **aliases: bool | str | None) -> Self:
        request = self.get_metadata_routing()
        for name, alias in aliases.items():
            if alias != UNCHANGED:
                getattr(request, method).add_request(param=name, alias=alias)
        self._metadata_request = request  # `clone` copies this attribute
        return self

    def set_fit_request(
        self, *, sample_weight: bool | str | None = UNCHANGED, labels: bool | str | None = UNCHANGED
    ) -> Self:
        """Ask scikit-learn's metadata routing to pass `sample_weight` or `labels` to `fit`.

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
        >>> GaussianMixture().set_fit_request(sample_weight=True).get_metadata_routing().fit.requests
        {'sample_weight': True}
        """
        return self._request("fit", sample_weight=sample_weight, labels=labels)


def _signature(cls: type) -> list[inspect.Parameter]:
    return _parameters_of(cls.__init__)  # type: ignore[misc]


@cache
def _parameters_of(method: Callable[..., Any]) -> list[inspect.Parameter]:
    return list(inspect.signature(method).parameters.values())[1:]


def default_settings(cls: type) -> dict[str, Any]:
    named = (each for each in _signature(cls) if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD))
    return {each.name: each.default for each in named}


def accepted_settings(cls: type) -> list[str]:
    """A constructor with **kwargs also takes the settings of the class that it extends."""
    if not any(each.kind is each.VAR_KEYWORD for each in _signature(cls)):
        return list(default_settings(cls))
    parent = next(base for base in cls.__mro__[1:] if issubclass(base, Estimator))
    return list(
        dict.fromkeys([*default_settings(cls), *(accepted_settings(parent) if parent is not Estimator else ())])
    )
