"""The maximum-likelihood mixture."""

from collections.abc import Sequence
from typing import Any, Self

from numpy.typing import ArrayLike

from ..core.arguments import Seed
from .likelihood import FixedSetting, LikelihoodMixture


class GaussianMixture(LikelihoodMixture):
    """A Gaussian mixture fitted by EM. Explicit settings mean what they do in scikit-learn.

    N is the number of rows, D of columns, and K of components. NaN is a missing value.

    Parameters
    ----------
    n_components : int, default=1
        The number of components, K.
    covariance_type : {"full", "tied", "diag", "spherical"}, or one of mclust's 14 from "EII" to "VVV", default="full"
        A matrix for each component, one matrix for all, a diagonal for each, or a variance for each. mclust's letters
        say whether volumes, shapes and orientations are Equal, Vary, or are the Identity's.
    noise : bool or float, default=False
        True adds a uniform background over the rows' bounding box, and a number states its density.
    fixed : iterable of str, or mapping, optional
        Which of "weights", "means" and "covariances" keep their starting values. A mapping lists each one's components.
    tol : float or "auto", default="auto"
        "auto" stops when the gain still to come is negligible. A number stops when one pass gains less.
    reg_covar : float or "auto", default="auto"
        "auto" widens only covariances that are flat or short of rows. A number is added to every variance.
    max_iter : int, default=5000
        The most passes over all rows.
    n_init : int or "auto", default="auto"
        "auto" races many starts and repairs the best. A number runs that many to the end.
    init_params : {"auto", "kmeans", "k-means++", "random", "random_from_data"}, default="auto"
        The kind of start. "auto" varies it.
    weights_init : array-like of shape (K,), optional
        The weights to start from. What they leave of one goes to any noise.
    means_init : array-like of shape (K, D), optional
        The means to start from. The components keep their order.
    precisions_init : array-like, optional
        The precisions to start from, shaped like `precisions_`.
    random_state : int, Generator or RandomState, optional
        A seed fixes the result on any number of threads.
    warm_start : bool, default=False
        Start each fit from the last.
    verbose : int, default=0
        1 shows progress, and 2 adds lines.
    verbose_interval : int, default=10
        The passes from one line to the next.
    accelerate : bool, default=True
        Take quasi-Newton steps, and not textbook EM steps.
    half_life : float, optional
        The rows after which `partial_fit` has half forgotten a row. By default it forgets nothing, and settles.
    n_threads : int, optional
        The most threads to use. By default, all that are available.
    device : {"cpu", "cuda", "cuda:1", ...}, optional
        Where the passes run. By default, where the rows lie. A GPU needs the extra `gpu`. `save` does not keep it.

    Attributes
    ----------
    weights_ : ndarray of shape (K,)
    means_ : ndarray of shape (K, D)
    covariances_, precisions_, precisions_cholesky_ : ndarray
        Of shape (K, D, D) if full, (D, D) if tied, (K, D) if diag, and (K,) if spherical. Of mclust's types, EII has
        one number, EEI has (D,), VEI and EVI are like diag, and the rest like full. These five can be assigned.
    noise_weight_ : float
    noise_density_ : float
    noise_box_ : ndarray of shape (2, D)
        These two only with noise.
    covariance_type_ : str
        The type that was fitted.
    degenerate_ : ndarray of shape (K,)
        Which components have no width of their own in some direction.
    converged_ : bool
    n_iter_ : int
        The passes over all rows in the winning run.
    lower_bounds_ : list of float
        The mean log-likelihood after each of them.
    lower_bound_ : float
    n_parameters_ : int
        The number of free parameters.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (D,)
        Only after a fit to named columns.

    Examples
    --------
    >>> import numpy as np
    >>> from fastem import GaussianMixture
    >>> X = np.random.default_rng(0).normal(size=(400, 1)) + np.repeat([[0], [10]], 200, axis=0)
    >>> model = GaussianMixture(2).fit(X)
    >>> model.means_.round()
    array([[ 0.],
           [10.]])
    >>> model.predict([1.0, 8.0])
    array([0, 1])
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        noise: bool | float = False,
        fixed: FixedSetting = None,
        tol: float | str = "auto",
        reg_covar: float | str = "auto",
        max_iter: int = 5000,
        n_init: int | str = "auto",
        init_params: str = "auto",
        weights_init: ArrayLike | None = None,
        means_init: ArrayLike | None = None,
        precisions_init: ArrayLike | None = None,
        random_state: Seed = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        accelerate: bool = True,
        half_life: float | None = None,
        n_threads: int | None = None,
        device: str | None = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.noise = noise
        self.fixed = fixed
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.accelerate = accelerate
        self.half_life = half_life
        self.n_threads = n_threads
        self.device = device

    @classmethod
    def from_params(
        cls,
        weights: ArrayLike,
        means: ArrayLike,
        covariances: ArrayLike,
        covariance_type: str = "full",
        *,
        columns: Sequence[Any] | None = None,
        noise_box: ArrayLike | None = None,
    ) -> Self:
        """A ready model with these parameters.

        Parameters
        ----------
        weights : array-like of shape (K,)
            They sum to one, or leave the rest to the noise.
        means : array-like of shape (K, D)
            With one column, the shape may be (K,).
        covariances : array-like
            Shaped like `covariances_`. mclust's types also take (K, D, D).
        covariance_type : str, default="full"
            As for the constructor.
        columns : sequence of D names, optional
            With these, the model finds its columns by name in a table.
        noise_box : array-like of shape (2, D), optional
            The lower and upper corners of a uniform background.

        Returns
        -------
        GaussianMixture

        Examples
        --------
        >>> from fastem import GaussianMixture
        >>> model = GaussianMixture.from_params([0.5, 0.5], [0, 10], [1, 1], "diag")
        >>> model.predict([2, 8])
        array([0, 1])
        """
        return cls._from_values(weights, means, covariances, covariance_type, columns, noise_box)
