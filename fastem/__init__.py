"""Fast Gaussian mixtures with right defaults, for arrays, files, streams and clusters."""

from . import plot
from .errors import ConvergenceWarning, DegenerateWarning, NotFittedError
from .estimators.bayesian import BayesianGaussianMixture
from .estimators.bootstrap import Bootstrap
from .estimators.detector import MixtureDetector
from .estimators.fitting_groups import fit_groups
from .estimators.gaussian import GaussianMixture
from .estimators.grouped import GroupedMixtures
from .estimators.loading import from_sklearn, load
from .estimators.moments import Moments
from .estimators.precompiling import precompile
from .estimators.ratio_test import LikelihoodRatioTest, likelihood_ratio_test
from .estimators.selection import Selection, select
from .estimators.student import StudentMixture

__version__ = "0.1.0"
__all__ = [
    "BayesianGaussianMixture",
    "Bootstrap",
    "ConvergenceWarning",
    "DegenerateWarning",
    "GaussianMixture",
    "GroupedMixtures",
    "LikelihoodRatioTest",
    "MixtureDetector",
    "Moments",
    "NotFittedError",
    "Selection",
    "StudentMixture",
    "fit_groups",
    "from_sklearn",
    "likelihood_ratio_test",
    "load",
    "plot",
    "precompile",
    "select",
]
