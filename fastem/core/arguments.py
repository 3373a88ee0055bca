"""The types of the arguments that users pass."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike


class Shaped(Protocol):
    """A data frame, a Dask collection, or a stored array such as h5py's."""

    @property
    def shape(self) -> Any: ...


class Writable(Shaped, Protocol):
    """An array in memory or in a file."""

    def __setitem__(self, key: Any, value: Any, /) -> None: ...


PathLike: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = ArrayLike | Shaped | PathLike | Sequence[PathLike] | Callable[[], Iterable[Any]]
Weights: TypeAlias = ArrayLike | Shaped | str | None
Labels: TypeAlias = ArrayLike | Shaped | str | None
Keys: TypeAlias = ArrayLike | Shaped | Sequence[Any] | str
Out: TypeAlias = Writable | PathLike | None
Seed: TypeAlias = "int | np.random.Generator | np.random.RandomState | None"  # quoted: `np.random` is slow to import
