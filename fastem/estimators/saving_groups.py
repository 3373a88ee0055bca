"""The saved form of many groups' models. `docs/saved-models.md` describes it."""

import datetime
import decimal
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ..fitting.fitted import FitResults, Fitted
from ..fitting.groups import GroupFits, Part
from ..model.shape import Shape
from . import checks, saving

_MICROSECOND = datetime.timedelta(microseconds=1)
# Keys that JSON has no form for: their type, and how each becomes text and comes back. A datetime is a date too.
_AS_TEXT: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "datetime": (datetime.datetime, lambda key: key.isoformat(), datetime.datetime.fromisoformat),
    "date": (datetime.date, str, datetime.date.fromisoformat),
    "time": (datetime.time, str, datetime.time.fromisoformat),
    "timedelta": (datetime.timedelta, lambda key: str(key // _MICROSECOND), lambda text: int(text) * _MICROSECOND),
    "datetime64": (np.datetime64, str, np.datetime64),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (decimal.Decimal, str, decimal.Decimal),
    "uuid": (uuid.UUID, str, uuid.UUID),
}


def _saved_key(key: Any) -> Any:
    if isinstance(key, tuple):
        return list(map(_saved_key, key))
    if key is None or isinstance(key, str | int) or (type(key) is float and np.isfinite(key)):
        return key
    for name, (kind, as_text, from_text) in _AS_TEXT.items():
        with suppress(ValueError):
            if isinstance(key, kind) and from_text(as_text(key)) == key:
                return {name: as_text(key)}
    raise TypeError(f"The key {key!r} cannot be saved. Use numbers, text, dates, or tuples of them.")


def _key_from(saved: Any) -> Any:
    if isinstance(saved, dict):
        ((name, text),) = saved.items()
        return _AS_TEXT[name][2](text)
    return tuple(map(_key_from, saved)) if isinstance(saved, list) else saved


def groups_fields(keys: list[Any], sizes: np.ndarray, fits: GroupFits) -> list[dict[str, Any]]:
    entries = [
        {"key": _saved_key(key), "n_rows": size, "cause": fits.failures.get(group, ""), "model": None}
        for group, (key, size) in enumerate(zip(keys, sizes.tolist(), strict=True))
    ]
    for groups, results, log_likelihoods in fits.parts:
        for place, (group, total) in enumerate(zip(groups.tolist(), log_likelihoods.tolist(), strict=True)):
            result = results[place]
            entries[group] |= {
                "cause": result.cause,
                "log_likelihood": total,
                "model": saving.fitted_fields(result.state),
            }
    return entries


def groups_from(version: int, entries: list[dict[str, Any]]) -> tuple[list[Any], np.ndarray, GroupFits]:
    """The keys, the numbers of rows, and the fits."""
    keys, fits, by_shape = [_key_from(entry["key"]) for entry in entries], GroupFits(), dict[Shape, dict[int, Fitted]]()
    if len(set(keys)) < len(keys):
        raise ValueError("it has a key twice.")
    for group, entry in enumerate(entries):
        if entry["model"] is None:
            fits.failures[group] = str(entry["cause"])
        else:
            state = saving.fitted_from(version, entry["model"])
            by_shape.setdefault(state.parameters.shape, {})[group] = state
    states = [state for alike in by_shape.values() for state in alike.values()]
    if (
        len(
            {
                (
                    state.names,
                    state.parameters.shape.n_features,
                    state.regulariser.added,
                    state.parameters.shape.is_student,
                )
                for state in states
            }
        )
        > 1
    ):
        raise ValueError("its models differ in their kind, their columns or their added variance.")
    for alike in by_shape.values():
        causes = {place: str(entries[group]["cause"]) for place, group in enumerate(alike) if entries[group]["cause"]}
        totals = checks.finite_array(
            "log_likelihood", [entries[group]["log_likelihood"] for group in alike], (len(alike),)
        )
        fits.parts.append(
            Part(np.array(list(alike)), replace(FitResults.of(list(alike.values())), causes=causes), totals)
        )
    return keys, np.array([checks.integer("n_rows", entry["n_rows"], 0) for entry in entries], int), fits
