"""scikit-learn's estimator protocol, without importing scikit-learn until it asks."""

import inspect
import re
from collections.abc import Iterable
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
    _takes_gaps = False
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
        is_starred = [each.kind is each.VAR_POSITIONAL for each in cls._signature()]
        n_starred = len(arguments) - is_starred.index(True) if any(is_starred) else 0
        inherited = [name for name in cls._accepted() if name not in cls._defaults()]
        model._note_forwarded([*inherited[: max(n_starred, 0)], *settings])
        return model

    def _note_forwarded(self, settings: Iterable[str]) -> None:
        if new := [name for name in settings if name not in self._defaults() and name not in self._forwarded]:
            self._forwarded = (*self._forwarded, *new)

    @classmethod
    @cache
    def _signature(cls) -> list[inspect.Parameter]:
        return list(inspect.signature(cls.__init__).parameters.values())[1:]

    @classmethod
    @cache
    def _defaults(cls) -> dict[str, Any]:
        named = (each for each in cls._signature() if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD))
        return {each.name: each.default for each in named}

    @classmethod
    def _accepted(cls) -> list[str]:
        """A constructor with **kwargs also takes the settings of the class that it extends."""
        if not any(each.kind is each.VAR_KEYWORD for each in cls._signature()):
            return list(cls._defaults())
        parent = next(base for base in cls.__mro__[1:] if issubclass(base, Estimator))
        return list(dict.fromkeys([*cls._defaults(), *(parent._accepted() if parent is not Estimator else ())]))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments."""
        forwarded = (name for name in self._forwarded if hasattr(self, name))
        return {name: getattr(self, name) for name in (*self._defaults(), *forwarded)}

    def set_params(self, **settings: Any) -> Self:
        """Change the constructor's arguments. They take effect at the next fit."""
        if unknown := settings.keys() - (known := self._accepted()):
            raise ValueError(f"Invalid parameter {min(unknown)!r} for {type(self).__name__}. Valid ones: {known}.")
        self._note_forwarded(settings)
        vars(self).update(settings)
        return self

    def __repr__(self) -> str:
        defaults = {name: repr(value) for name, value in self._defaults().items()}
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
        return Tags(estimator_type="density_estimator", target_tags=TargetTags(required=False), input_tags=inputs)

    def get_metadata_routing(self) -> Any:
        """Which methods want `sample_weight` from a scikit-learn meta-estimator."""
        from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

        if hasattr(self, "_metadata_request"):
            return get_routing_for_object(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        for method in ("fit", "score", "partial_fit"):
            if hasattr(self, method):
                getattr(request, method).add_request(param="sample_weight", alias=None)
        return request

    def _request(self, method: str, sample_weight: bool | str | None) -> Self:
        request = self.get_metadata_routing()
        if sample_weight != UNCHANGED:
            getattr(request, method).add_request(param="sample_weight", alias=sample_weight)
        self._metadata_request = request  # `clone` copies this attribute
        return self

    def set_fit_request(self, *, sample_weight: bool | str | None = UNCHANGED) -> Self:
        """Ask scikit-learn's metadata routing to pass `sample_weight` to `fit`."""
        return self._request("fit", sample_weight)

    def set_score_request(self, *, sample_weight: bool | str | None = UNCHANGED) -> Self:
        """Ask scikit-learn's metadata routing to pass `sample_weight` to `score`."""
        return self._request("score", sample_weight)
