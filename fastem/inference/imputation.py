"""Drawing each row's gaps from their distribution, given the values that it has."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.bad_values import refuse_bad_values
from ..core.lazy import lazy
from ..core.rows import Rows
from ..core.tasks import Task
from ..model.parameters import Parameters, assemble
from ..model.shape import shape_for
from .conditional import BlockFunction, conditionals


@dataclass(frozen=True)
class Imputation(BlockFunction):
    """A row's random numbers follow from the seed and its position, so chunks and threads cannot change them."""

    seed: tuple[int, ...]

    def in_partition(self, number: int) -> "Imputation":
        """For a part of the rows whose position in the whole is unknown."""
        return replace(self, seed=(*self.seed, number + 1))

    @property
    def _row_values(self) -> int:
        shape = self.model.shape
        return shape.n_components + shape.n_features * min(shape.row_length, 16)

    @lazy
    def _roots(self) -> np.ndarray:
        whiteners = self.model.whiteners[0]
        return np.linalg.inv(whiteners) if self.model.shape.is_matrix else 1 / whiteners

    @lazy
    def _gaussians(self) -> Parameters:
        model, shape = self.model, self.model.shape
        if not shape.is_student:
            return model
        plain = shape_for(shape.covariance.name, shape.n_components, shape.n_features)
        return assemble(plain, model.weights, model.means, model.covariances)

    def _of_block(self, rows: Rows) -> np.ndarray:
        values, width = rows.matrix(), rows.n_features + 2
        refuse_bad_values(rows, takes_gaps=True)
        if (incomplete := np.flatnonzero(np.isnan(values).any(axis=1))).size:
            generator = np.random.Generator(np.random.PCG64(self.seed).advance(rows.start * width))
            uniforms = generator.random((len(rows), width))[incomplete] + 2.0**-55
            some = values[incomplete]
            values[incomplete] = np.where(np.isnan(some), self._draws(some, uniforms), some)
        return values

    def _draws(self, values: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        """Matheron's rule: the conditional mean, plus what the observed columns cannot explain of a fresh draw."""
        from scipy.special import chdtri, ndtri

        model, shape, columns = self.model, self.model.shape, np.arange(values.shape[1])
        below = self._for_each_component(values, 0, Task.PROBABILITIES).cumsum(axis=1)[:, :-1]
        components = (below < uniforms[:, -1:]).sum(axis=1)
        chosen, fresh = np.minimum(components, shape.n_components - 1), ndtri(uniforms[:, :-2])
        for k in np.unique(chosen).tolist():
            root, own = self._roots[k % shape.n_covariances], chosen == k
            # Unlike a matrix product's, these bits do not depend on the other rows.
            fresh[own] = np.einsum("ij,nj->ni", root, fresh[own]) if shape.is_matrix else fresh[own] * root.T
        fresh += model.means[0, chosen]
        means, scales = conditionals(model, self._precisions, values, columns, chosen)
        explained, variances = conditionals(self._gaussians, self._precisions, fresh + 0 * values, columns, chosen)
        rest = fresh - explained.reshape(values.shape)
        if shape.is_student:
            freedom = 1 / model.tails[0, chosen] + (values == values).sum(axis=1)
            rest *= np.sqrt(
                (scales / variances).reshape(values.shape) * (freedom / chdtri(freedom, uniforms[:, -2]))[:, None]
            )
        draws = means.reshape(values.shape) + rest
        if shape.has_noise:
            is_noise = components == shape.n_components
            draws[is_noise] = model.boxes[0, 0] + model.boxes[0, 1] * (uniforms[is_noise, :-2] - 0.5)
        return draws
