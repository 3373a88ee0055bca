"""The saved form of a model. `docs/saved-models.md` describes it."""

import hashlib
import json
import os
from dataclasses import fields
from typing import Any

import numpy as np

from ..fitting.fitted import Fitted
from ..model.covariance import COVARIANCE_MODELS
from ..model.matrices import diagonal_of
from ..model.parameters import Parameters, Regulariser
from ..model.shape import Shape, from_public, public_shape, shape_for, to_public
from ..model.variational import Posterior, Prior
from ..runtime.files import as_path, written_whole
from . import checks

FORMAT, VERSION = "fastem", 2
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")


def _check_usable(settings: dict[str, Any]) -> None:
    """Predictions and draws read these two. A fit checks the others."""
    if not isinstance(seed := settings.get("random_state"), np.random.RandomState | None):
        checks.generator(seed)
    if settings.get("n_threads") is not None:
        checks.integer("n_threads", settings["n_threads"], 1)


def document(estimator: str, settings: dict[str, Any], fitted: Any) -> dict[str, Any]:
    _check_usable(settings)
    return {
        "format": FORMAT,
        "version": VERSION,
        "estimator": estimator,
        "settings": {name: value for name, value in settings.items() if name != "device"},  # the reader may have none
        "fitted": fitted,
    }


def fitted_fields(state: Fitted) -> dict[str, Any]:
    model, shape, posterior = state.parameters, state.parameters.shape, state.posterior
    return {
        "covariance_type": shape.covariance.name,
        "columns": state.names and list(state.names),
        "weights": model.weights[0],
        "means": model.means[0],
        "covariances": to_public(shape, model.covariances[0]),
        "whiteners": to_public(shape, model.whiteners[0]),
        "added_variance": state.regulariser.added,
        "variance_floors": state.regulariser.floors[0],
        "least_variances": state.regulariser.limits(shape)[0, 1],
        "degenerate": state.degenerate,
        "lower_bounds": list(state.bounds),
        "converged": state.converged,
        "weight_seen": state.seen,
        "warm_up_rows": state.n_young_rows,
        "posterior": posterior and {"counts": posterior.counts[0], **vars(posterior.prior)},
    } | _optional_fields(state)


def _optional_fields(state: Fitted) -> dict[str, Any]:
    model, found = state.parameters, dict[str, Any]()
    if model.shape.has_noise:
        found["noise"] = {"weight": model.noise_weights[0, 0], "centre": model.boxes[0, 0], "sides": model.boxes[0, 1]}
    if model.shape.is_student:
        found["tails"] = model.tails[0]
    return found | ({"known_parameters": state.n_known} if state.n_known else {})


def _plain(value: Any) -> Any:
    if isinstance(value, np.random.Generator):
        return {"generator": "Generator", "state": value.bit_generator.state}
    if isinstance(value, np.random.RandomState):
        return {"generator": "RandomState", "state": value.get_state(legacy=False)}
    if isinstance(value, range | set | frozenset):  # as `fixed` may hold
        return sorted(value)
    if not hasattr(value, "__array__"):
        raise TypeError(f"A setting of type {type(value).__name__} cannot be saved.")
    array = np.asarray(value)
    return (np.where(np.isnan(array), None, array) if array.dtype.kind == "f" else array).tolist()  # type: ignore[call-overload]


def _checksum(content: dict[str, Any]) -> str:
    """Of the values, so that a program may indent the file, sort its keys, or write 1.0 as 1."""
    values = json.loads(json.dumps(content), parse_float=_whole_if_possible)
    return hashlib.sha256(json.dumps(values, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _whole_if_possible(text: str) -> int | float:
    number = float(text)
    return int(number) if number.is_integer() else number


def write(path: str | os.PathLike[str], content: dict[str, Any]) -> None:
    content = json.loads(json.dumps(content, default=_plain, allow_nan=False))
    text = json.dumps({**content, "checksum": _checksum(content)})
    with written_whole(path) as draft:
        draft.write_text(text + "\n", encoding="utf-8")


def check_version(version: Any) -> None:
    if checks.integer("version", version, 1) > VERSION:
        raise ValueError(
            f"it has format version {version}, which is newer than this fastem reads ({VERSION}). Upgrade fastem."
        )


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The document, with its settings ready to use. Its fitted part has not been checked."""
    try:
        content = json.loads(as_path(path).read_bytes())
    except ValueError as error:
        raise ValueError(f"it is damaged, or is not JSON ({error}).") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise ValueError("it is not a fastem model.")
    check_version(content["version"])
    if (content["version"] > 1 or "checksum" in content) and content.pop("checksum") != _checksum(content):
        raise ValueError("it has been damaged or edited since it was saved: its checksum does not match.")
    settings = dict(content["settings"])
    if isinstance(saved := settings.get("random_state"), dict):
        settings["random_state"] = _generator_from(saved["generator"], saved["state"])
    _check_usable(settings)
    return content | {"settings": settings}


def _generator_from(kind: str, state: dict[str, Any]) -> np.random.Generator | np.random.RandomState:
    bits = getattr(np.random, checks.choice("bit_generator", state["bit_generator"], _BIT_GENERATORS))()
    # NumPy reads its buffers at these positions unchecked.
    if not (0 <= dict(state["state"]).get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4):
        raise ValueError("random_state has a position outside its buffer.")
    if kind == "RandomState":
        legacy = np.random.RandomState(bits)
        legacy.set_state(state)
        return legacy
    bits.state = state
    return np.random.Generator(bits)


def fitted_from(version: int, saved: dict[str, Any]) -> Fitted:
    """Nothing here is trusted: kernels take the shapes on faith, and users the values."""
    if version == 1:
        n_young_rows = None if saved["kept_rows"] is None else len(saved["kept_rows"])
        saved = {**saved, "least_variances": np.zeros(np.size(saved["variance_floors"])), "warm_up_rows": n_young_rows}
    means = checks.finite_array("means", saved["means"])
    if means.ndim != 2 or not means.size:
        raise ValueError(f"means must have shape (K, D), but has shape {means.shape}.")
    (k, d), names, kept_rows = means.shape, saved["columns"], saved["kept_rows"] if version == 1 else None
    kind = checks.choice("covariance_type", saved["covariance_type"], COVARIANCE_MODELS)
    shape = shape_for(kind, k, d, "noise" in saved, "tails" in saved)
    if names is not None and not (
        isinstance(names, list) and len(names) == d == len({n for n in names if isinstance(n, str)})
    ):
        raise ValueError(f"columns must be {d} different names.")
    floors = checks.finite_array("variance_floors", saved["variance_floors"], (d,))
    checks.number("variance_floors", floors.min())
    least = checks.finite_array("least_variances", saved["least_variances"], (d,))
    checks.number("least_variances", least.min())
    if kept_rows is not None:
        kept_rows = np.array(kept_rows, np.float64)
        if kept_rows.shape[1:] != (d + 1,) or np.isinf(kept_rows).any() or not (kept_rows[:, -1] > 0).all():
            raise ValueError(f"kept_rows must have {d} finite values and a positive weight in each row.")
    posterior = None if saved["posterior"] is None else _posterior_from(saved["posterior"], shape)
    state = Fitted(
        _parameters_from(saved, shape, means, sums_to_one=posterior is None),
        Regulariser(checks.number("added_variance", saved["added_variance"]), floors[None], least),
        checks.finite_array("degenerate", saved["degenerate"], (k,)) != 0,
        None if names is None else tuple(names),
        tuple(checks.finite_array("lower_bounds", saved["lower_bounds"], (len(saved["lower_bounds"]),)).tolist()),
        checks.flag("converged", saved["converged"]),
        checks.number("weight_seen", saved["weight_seen"]),
        None if saved["warm_up_rows"] is None else checks.integer("warm_up_rows", saved["warm_up_rows"], 1),
        kept_rows,
        posterior,
        n_known=checks.integer("known_parameters", saved.get("known_parameters", 0), 0),
    )
    if posterior is not None and state.bounds:  # predictions follow the weights, but `weights_` follows the counts
        with np.errstate(all="ignore"):
            implied = posterior.predictive_weights
        if not np.allclose(state.parameters.weights, implied, rtol=1e-6, atol=1e-200):
            raise ValueError("weights do not agree with the posterior's counts and priors.")
    return state


def _parameters_from(saved: dict[str, Any], shape: Shape, means: np.ndarray, sums_to_one: bool) -> Parameters:
    weights = checks.finite_array("weights", saved["weights"], (shape.n_components,))
    if shape.has_noise:
        weights = np.append(weights, checks.number("noise weight", saved["noise"]["weight"]))
    checks.mixing_weights("weights", weights if sums_to_one else weights / (abs(weights).sum() or 1), len(weights))
    covariances, whiteners = (
        from_public(shape, checks.finite_array(name, saved[name], public_shape(shape)))
        for name in ("covariances", "whiteners")
    )
    model = Parameters.from_values(shape, 0.0, means[None], covariances)
    model.all_weights[:], model.whiteners[:] = weights, whiteners
    if shape.has_noise:
        model.boxes[0] = [
            checks.finite_array(name, saved["noise"][name], (shape.n_features,)) for name in ("centre", "sides")
        ]
        checks.number("sides", model.boxes[0, 1].min(), above=0)
    if shape.is_student:
        model.tails[0] = checks.finite_array("tails", saved["tails"], (shape.n_components,))
        checks.number("tails", model.tails.min(), above=1e-300)
    with np.errstate(all="ignore"):
        widths = np.sqrt(diagonal_of(covariances))
        if shape.is_matrix:  # W C W' is the identity, to the rounding that its cancellation allows
            scaled, correlations = whiteners * widths[:, None], covariances / widths[:, None] / widths[..., None]
            size = abs(scaled).sum(axis=2)
            error = abs(scaled @ correlations @ scaled.swapaxes(1, 2) - np.eye(shape.n_features))
            agrees = (error <= 1e-6 + 1e-13 * size[:, None] * size[..., None]).all() and not np.triu(whiteners, 1).any()
        else:
            agrees = (abs(whiteners[..., 0] * widths - 1) < 1e-6).all()
    if not (agrees and (diagonal_of(whiteners) > 0).all()):
        raise ValueError("covariances are not positive definite, or do not agree with whiteners.")
    return model


def _posterior_from(saved: dict[str, Any], shape: Shape) -> Posterior:
    d, values = shape.n_features, {field.name: saved[field.name] for field in fields(Prior)}
    counts = checks.finite_array("counts", saved["counts"], (shape.n_components,))
    checks.number("counts", counts.min())
    prior = Prior(
        checks.flag("is_process", values["is_process"]),
        checks.number("concentration", values["concentration"], above=0),
        checks.number("mean_precision", values["mean_precision"], above=0),
        checks.finite_array("mean", values["mean"], (d,)),
        checks.number("degrees_of_freedom", values["degrees_of_freedom"], above=d - 1),
        checks.finite_array("covariance", values["covariance"], shape.covariance_shape[1:]),
    )
    return Posterior(prior, shape, counts[None])
