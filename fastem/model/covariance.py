"""The covariance models, by mclust's three letters.

They say whether the components' volumes, shapes and orientations are Equal, or Vary, or are those of the Identity.
"""

from dataclasses import dataclass, field

from ..core.lazy import lazy

CODES = "EII", "VII", "EEI", "VEI", "EVI", "VVI", "EEE", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "VVV"
CLASSIC_TYPES = {"full": "VVV", "tied": "EEE", "diag": "VVI", "spherical": "VII"}  # scikit-learn's names


@dataclass(frozen=True)
class CovarianceModel:
    """What the components' covariances may be."""

    volume: str
    shape: str
    orientation: str
    name: str = field(compare=False)  # as the user spelt it

    def __repr__(self) -> str:
        return self.name

    @lazy
    def code(self) -> str:
        return self.volume + self.shape + self.orientation

    @property
    def classic_name(self) -> str | None:
        return next((name for name, code in CLASSIC_TYPES.items() if code == self.code), None)

    @property
    def is_matrix(self) -> bool:
        """This and `is_tied` choose the storage, which is all that a back end sees."""
        return self.orientation != "I"

    @property
    def is_tied(self) -> bool:
        return "V" not in self.code

    @lazy
    def is_isotropic(self) -> bool:
        """A covariance is one number, so columns cannot have limits or units of their own."""
        return self.shape == "I"

    @lazy
    def is_coupled(self) -> bool:
        """Each component has its own covariance, but shares a part of it. That constraint is not linear."""
        return "V" in self.code and "E" in self.code

    @lazy
    def has_free_correlations(self) -> bool:
        """Those of a stored covariance owe nothing to the others."""
        return not self.is_coupled or self.code == "EVV"

    def n_parameters(self, k: int, d: int) -> int:
        """Of all the covariances."""
        copies = {"I": 0, "E": 1, "V": k}
        return copies[self.volume] + copies[self.shape] * (d - 1) + copies[self.orientation] * d * (d - 1) // 2


COVARIANCE_MODELS = {
    name: CovarianceModel(code[0], code[1], code[2], name)
    for name, code in (CLASSIC_TYPES | dict(zip(CODES, CODES, strict=True))).items()
}
