"""Parameters that a fit leaves as they were given."""

from dataclasses import dataclass, field

import numpy as np

from ..core.lazy import lazy
from .moments import BatchMoments
from .parameters import Parameters
from .shape import Shape


@dataclass(frozen=True, eq=False)
class Fixed:
    """For some of "weights", "means", "covariances" and "tails": which components keep those of `values`.

    A `tail` is every component's. Unlike the others, it leaves the components free to change places.
    """

    masks: dict[str, np.ndarray] = field(default_factory=dict)
    values: Parameters | None = None
    tail: float | None = None

    def n_parameters(self, shape: Shape) -> int:
        """How many free parameters that takes away."""
        counts = dict.fromkeys(("weights", "means", "covariances", "tails"), 0)
        counts |= {name: int(mask.sum()) for name, mask in self.masks.items()}
        return (
            min(counts["weights"], shape.n_weights - 1)
            + counts["means"] * shape.n_features
            + counts["covariances"] * shape.n_covariance_parameters // shape.n_components
            + (counts["tails"] if self.tail is None else shape.n_tails)
        )

    @lazy
    def covariances(self) -> np.ndarray | None:
        """Which of the stored covariances are fixed, if any are."""
        if self.values is None or "covariances" not in self.masks:
            return None
        return self.masks["covariances"][: self.values.shape.n_covariances]

    def imposed_on(self, moments: BatchMoments) -> BatchMoments:
        """The moments whose plain M-step has the fixed means and covariances, and is the best beside them."""
        if self.values is None:
            return moments
        is_fixed = self.masks.get("means", np.zeros(1, bool))[:, None]
        imposed = moments.about(np.where(is_fixed, self.values.means, moments.means))
        if self.covariances is not None:
            imposed.covariances[:, self.covariances] = self.values.covariances[:, self.covariances]
        return imposed

    def losses(self, models: Parameters) -> np.ndarray:
        """Models x K x K: what the rows of the last axis's component would lose, with the other's weight and width."""
        assert self.values is not None
        shape, shares = models.shape, models.weights[:, None] + 1e-300
        losses = np.zeros((len(models), shape.n_components, shape.n_components))
        if "weights" in self.masks:
            ratios = (self.values.weights[..., None] + 1e-300) / shares
            losses += self.masks["weights"][:, None] * (ratios - 1 - np.log(ratios))
        if self.covariances is not None:
            squares = np.einsum("kij,mcij->mkc", self.values.precisions[0], models.covariances) - shape.n_features
            volumes = np.log(self.values.pivots).sum(axis=2)[..., None] - np.log(models.pivots).sum(axis=2)[:, None]
            losses += self.covariances[:, None] * 0.5 * (squares + volumes)
        return shares * losses

    def restore(self, models: Parameters) -> None:
        """Write the fixed values, to the bit. The other weights share what is left, in proportion."""
        if self.tail is not None:
            models.tails[:] = self.tail
        if (values := self.values) is None:
            return
        for name, mask in self.masks.items():
            if name == "covariances":
                models.whiteners[:, self.covariances] = values.whiteners[:, self.covariances]
                models.covariances[:, self.covariances] = values.covariances[:, self.covariances]
            else:
                getattr(models, name)[:, mask] = getattr(values, name)[:, mask]
        if "weights" in self.masks:
            is_free = np.append(~self.masks["weights"], np.ones(int(models.shape.has_noise), bool))
            free, left = models.all_weights[:, is_free] + 1e-300, 1 - values.all_weights[0, ~is_free].sum()
            models.all_weights[:, is_free] = free / free.sum(axis=1, keepdims=True) * max(left, 0.0)
