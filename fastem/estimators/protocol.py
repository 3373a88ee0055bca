"""scikit-learn's estimator protocol, without importing scikit-learn until it asks."""

import inspect
from functools import cache
from typing import Any, Self

UNCHANGED = "$UNCHANGED$"  # scikit-learn's marker


class Estimator:
    _takes_gaps = False

    @classmethod
    @cache
    def _defaults(cls) -> dict[str, Any]:
        return {name: parameter.default for name, parameter in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments."""
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **settings: Any) -> Self:
        """Change the constructor's arguments. They take effect at the next fit."""
        if unknown := settings.keys() - (known := self._defaults()).keys():
            raise ValueError(
                f"Invalid parameter {min(unknown)!r} for {type(self).__name__}. Valid ones: {list(known)}."
            )
        vars(self).update(settings)
        return self

    def __repr__(self) -> str:
        defaults = self._defaults()
        changed = {
            name: text for name, value in self.get_params().items() if (text := repr(value)) != repr(defaults[name])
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
