"""An invalid setting gets an error that names it."""

import numpy as np
import pytest

from fastem import BayesianGaussianMixture, GaussianMixture

from ..data import clusters

X, _ = clusters(100, 2, 2, separation=8)
NEVER_VALID = ["nonsense", -1, np.nan, np.inf, 1j, [[1, 2], [3]], np.ones((3, 3, 3)), {"a": 1}, object()]
INVALID = {
    "n_components": [0, 2.0, True, None, 101],
    "covariance_type": ["Full", None, ["full"]],
    "tol": [None, True, 10**400],
    "reg_covar": [None, -1e-9],
    "max_iter": [1.5, None],
    "n_init": [0, None],
    "init_params": [None],
    "weights_init": [[0.5, 0.6], [1.5, -0.5], [1.0]],
    "means_init": [[[0, 0], [0, np.nan]], [0, 0]],
    "precisions_init": [np.zeros((2, 2, 2)), np.ones((2, 2, 2)), [[[1, 0.5], [0, 1]]] * 2, [[[1, 2], [2, 1]]] * 2],
    "random_state": [1.5],
    "warm_start": [None],
    "verbose_interval": [0],
    "half_life": [0],
    "n_threads": [0, 1.0],
    "weight_concentration_prior": [0],
    "mean_precision_prior": [0],
    "degrees_of_freedom_prior": [1],
    "covariance_prior": [np.ones((2, 2))],
}


@pytest.mark.parametrize(
    ("Model", "name"),
    [(Model, name) for Model in (GaussianMixture, BayesianGaussianMixture) for name in Model().get_params()],
)
def test_the_error_names_the_setting(Model, name):
    for value in NEVER_VALID + INVALID.get(name, []):
        model = Model(2).set_params(**{name: value})
        with pytest.raises((ValueError, TypeError), match=name):
            model.fit(X)


@pytest.mark.parametrize("name", ["tol", "reg_covar", "n_init"])
def test_numpy_scalars_are_settings_too(name):
    plain, scalar = (GaussianMixture(2, random_state=0, **{name: one}).fit(X) for one in (1, np.int32(1)))
    np.testing.assert_array_equal(plain.means_, scalar.means_)


def test_an_unknown_setting_changes_no_other():
    model = GaussianMixture(2)
    with pytest.raises(ValueError, match="n_clusters"):
        model.set_params(n_components=3, n_clusters=3)
    assert model.n_components == 2
