"""The fitted mixtures of many groups."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..core.arguments import Data, Keys, PathLike
from ..core.padding import similar_sizes
from ..core.rows import GROUP_KEY
from ..core.tasks import Task
from ..fitting.estep import EStep
from ..fitting.groups import GroupFits
from ..model.criteria import criterion
from ..model.parameters import Parameters
from ..sources.grouped import GroupedRows
from ..sources.keys import plain_key
from ..sources.opening import open_for_model
from ..sources.source import InMemory
from . import saving
from .attributes import with_state
from .likelihood import LikelihoodMixture
from .mixture import own_settings
from .saving_groups import groups_fields, groups_from
from .using import cpu_of

_BATCH_VALUES = 1 << 20


class GroupedMixtures(Mapping[Any, Any]):
    """The result of `fit_groups`: a read-only mapping from each fitted group's key to a new model.

    Attributes
    ----------
    table_ : list of dict
        A row for each group, as `pandas.DataFrame` takes them: `group`, `n_rows`, `fitted`, `n_components`,
        `log_likelihood`, `bic`, `converged`, `collapsed`, and the `cause` of a failure or a collapse.

    Examples
    --------
    >>> import fastem
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=400) + np.repeat([0, 10, 50, 60], 100)
    >>> wells = np.repeat(["A1", "B7"], 200)
    >>> fastem.fit_groups(X, wells, 2)["B7"].means_.round()
    array([[50.],
           [60.]])
    """

    __eq__, __hash__ = object.__eq__, object.__hash__  # a mapping's own would compare models, which are new each time

    def __init__(self, blank: LikelihoodMixture, keys: list[Any], sizes: np.ndarray, fits: GroupFits) -> None:
        self._blank, self._keys, self._sizes, self._fits = blank, keys, sizes, fits
        self._numbers = {key: group for group, key in enumerate(keys)}
        self._parts, self._places = np.full((2, len(keys)), -1)  # where each group's fit is kept
        for number, part in enumerate(fits.parts):
            self._parts[part.groups], self._places[part.groups] = number, np.arange(len(part.groups))

    def __len__(self) -> int:
        return len(self._keys) - len(self._fits.failures)

    def __iter__(self) -> Iterator[Any]:
        return (key for group, key in enumerate(self._keys) if group not in self._fits.failures)

    def __contains__(self, key: object) -> bool:
        return (group := self._numbers.get(plain_key(key))) is not None and group not in self._fits.failures

    def __getitem__(self, key: Any) -> Any:
        if (group := self._numbers[plain_key(key)]) in self._fits.failures:
            raise KeyError(f"The group {key!r} could not be fitted: {self._fits.failures[group]}")
        state = self._fits.parts[self._parts[group]].results[int(self._places[group])].state
        return with_state(self._blank, state).set_params(n_components=state.parameters.shape.n_components)

    def __repr__(self) -> str:
        return f"GroupedMixtures({len(self):,} of {len(self._keys):,} groups fitted)"

    def __getstate__(self) -> tuple[Any, ...]:
        """Pickles hold the versioned fields, so they outlive changes to the classes inside."""
        numbers = list(range(len(self._keys)))
        return self._blank, self._keys, saving.VERSION, groups_fields(numbers, self._sizes, self._fits)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        blank, keys, version, entries = state
        saving.check_version(version)
        GroupedMixtures.__init__(self, blank, keys, *groups_from(version, entries)[1:])

    @property
    def table_(self) -> list[dict[str, Any]]:
        """A row for each group, in the order of the keys."""
        unfitted = {"fitted": False, "n_components": 0, "log_likelihood": np.nan, "bic": np.nan}
        table = [
            {
                "group": key,
                "n_rows": size,
                **unfitted,
                "converged": False,
                "collapsed": False,
                "cause": self._fits.failures.get(group, ""),
            }
            for group, (key, size) in enumerate(zip(self._keys, self._sizes.tolist(), strict=True))
        ]
        for groups, results, log_likelihoods in self._fits.parts:
            shape = results.parameters.shape
            columns = {
                "log_likelihood": log_likelihoods,
                "bic": criterion("bic", results.n_parameters, log_likelihoods, np.maximum(results.seen, 1.0)),
                "converged": results.converged,
                "collapsed": results.degenerate.max(axis=1),
            }
            for place, group in enumerate(groups.tolist()):
                table[group] |= {name: values[place].item() for name, values in columns.items()}
                table[group] |= {
                    "fitted": True,
                    "n_components": shape.n_components,
                    "cause": results.causes.get(place, ""),
                }
        return table

    def predict(self, X: Data, groups: Keys) -> np.ndarray:
        """Each row's most probable component in its own group's model.

        Parameters
        ----------
        X : array-like of shape (N, D), or any other source
            Rows with the fitted columns. They are read into memory.
        groups : array-like of shape (N,), or a column's name
            Each row's key. All must be among those that were given to `fit_groups`.

        Returns
        -------
        ndarray of shape (N,)
            It is -1 for noise, and for the rows of a group that could not be fitted.

        Examples
        --------
        >>> import fastem
        >>> import numpy as np
        >>> X = np.random.default_rng(0).normal(size=400) + np.repeat([0, 10, 50, 60], 100)
        >>> wells = np.repeat(["A1", "B7"], 200)
        >>> fastem.fit_groups(X, wells, 2).predict([20, 20], ["A1", "B7"])
        array([1, 0])
        """
        return self._per_row(X, groups, Task.LABELS, -1)

    def score_samples(self, X: Data, groups: Keys) -> np.ndarray:
        """Each row's log density under its own group's model.

        Parameters
        ----------
        X : array-like of shape (N, D), or any other source
            Rows with the fitted columns. They are read into memory.
        groups : array-like of shape (N,), or a column's name
            Each row's key. All must be among those that were given to `fit_groups`.

        Returns
        -------
        ndarray of shape (N,)
            It is NaN for the rows of a group that could not be fitted.

        Examples
        --------
        >>> import fastem
        >>> import numpy as np
        >>> X = np.random.default_rng(0).normal(size=400) + np.repeat([0, 10, 50, 60], 100)
        >>> wells = np.repeat(["A1", "B7"], 200)
        >>> fastem.fit_groups(X, wells, 2).score_samples([10, 10], ["A1", "B7"]) > -5
        array([ True, False])
        """
        return self._per_row(X, groups, Task.SCORES, np.nan)

    def _per_row(self, X: Data, groups: Keys, task: Task, unfitted: float) -> np.ndarray:
        if not self._fits.parts:
            raise ValueError("No group could be fitted. `table_` has the causes.")
        first, backend = self._fits.parts[0].results, cpu_of(self._blank)
        source = open_for_model(X, type(self).__name__, first.parameters.shape.n_features, first.names, keyed(groups))
        rows = GroupedRows(source, drops_empty_rows=False)
        if unknown := [key for key in rows.keys if key not in self._numbers]:
            raise ValueError(f"groups has {len(unknown):,} keys that were not fitted, such as {unknown[0]!r}.")
        own, results = np.array([self._numbers[key] for key in rows.keys]), np.full(len(rows.codes), unfitted)
        for group, error in rows.infinities().items():
            if self._parts[own[group]] >= 0:
                raise error
        order = np.argsort(self._parts[own], kind="stable")
        for alike in np.split(order, 1 + np.flatnonzero(np.diff(self._parts[own[order]]))):
            if (part := self._parts[own[alike[0]]]) < 0:
                continue
            fitted = self._fits.parts[part].results.parameters
            for batch in similar_sizes(rows.sizes[alike], source.n_features, _BATCH_VALUES):
                padded, numbers = rows.padded(alike[batch])
                models = Parameters(fitted.shape, fitted.table[self._places[own[alike[batch]]]], np.arange(len(batch)))
                results[numbers[numbers >= 0]] = (
                    EStep(InMemory(padded), backend).per_row(models, task).ravel()[numbers >= 0]
                )
        return source.as_given(results)

    def save(self, path: PathLike) -> None:
        """Write all the models and the table as one JSON file, atomically. `fastem.load` reads it.

        Parameters
        ----------
        path : str or path
            A file that is there already is replaced.

        Examples
        --------
        >>> import fastem
        >>> import numpy as np
        >>> X = np.random.default_rng(0).normal(size=400) + np.repeat([0, 10, 50, 60], 100)
        >>> wells = np.repeat(["A1", "B7"], 200)
        >>> fastem.fit_groups(X, wells, 2).save("wells.json")
        >>> list(fastem.load("wells.json"))
        ['A1', 'B7']
        """
        fitted = groups_fields(self._keys, self._sizes, self._fits)
        saving.write(path, saving.document(GroupedMixtures.__name__, own_settings(self._blank), fitted))


def keyed(groups: Keys) -> dict[str, Any]:
    """The extras of a source whose rows have these keys."""
    if groups is None:
        raise TypeError("groups must be a key for each row, or a column's name, not None.")
    return {GROUP_KEY: groups}
