import numpy as np
import pytest
from sklearn import mixture

from fastem import BayesianGaussianMixture
from tests.data import TYPES, blobs, clusters

PRIORS = ["dirichlet_process", "dirichlet_distribution"]


class FromLabels(mixture.BayesianGaussianMixture):
    """scikit-learn's fit, started from `labels`."""

    def _initialize_parameters(self, X, random_state, **_):
        self._initialize(X, np.eye(self.n_components)[self.labels])


def assert_same(ours, theirs, X):
    for name in (name for name in vars(theirs) if name.endswith("_") and name not in ("n_iter_", "lower_bounds_")):
        assert name == "lower_bound_" or np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name)), name
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-6, atol=1e-8, err_msg=name)
    for method in "predict", "predict_proba", "score", "score_samples":
        np.testing.assert_allclose(
            getattr(ours, method)(X), getattr(theirs, method)(X), rtol=1e-6, atol=1e-8, err_msg=method
        )


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("kind", TYPES)
def test_default_starts_reach_sklearns_fixed_point(kind, prior):
    X = blobs((100, [0, 0, 0], 1), (300, [15, 0, 5], [1, 2, 1]), (200, [0, 15, 9], 0.5))[0]
    settings = {"n_components": 3, "covariance_type": kind, "weight_concentration_prior_type": prior, "tol": 1e-9}
    ours, theirs = BayesianGaussianMixture(random_state=0, **settings).fit(X), FromLabels(reg_covar=0, **settings)
    theirs.labels = ours.predict(X)
    assert np.bincount(theirs.labels).tolist() == [300, 200, 100]
    assert_same(ours, theirs.fit(X), X)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore::fastem.ConvergenceWarning")
@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("kind", TYPES)
def test_iterates_with_given_priors_are_sklearns(kind, prior):
    X, labels = clusters(500, 2, 4)
    settings = {
        "n_components": 4,
        "covariance_type": kind,
        "weight_concentration_prior_type": prior,
        "weight_concentration_prior": 0.02,
        "mean_precision_prior": 0.3,
        "mean_prior": [1.0, -1.0],
        "degrees_of_freedom_prior": 4.5,
        "covariance_prior": {"diag": [2.0, 0.5], "spherical": 1.5}.get(kind, [[2.0, 0.3], [0.3, 1.0]]),
        "reg_covar": 1e-3,
        "max_iter": 7,
        "tol": 0.0,
    }
    theirs = FromLabels(**settings)
    theirs.labels = labels
    assert_same(BayesianGaussianMixture(**settings).fit(X, init_responsibilities=labels), theirs.fit(X), X)


def test_unneeded_components_empty():
    X = blobs((400, [0], 1), (200, [12], 1))[0]
    model = BayesianGaussianMixture(6, random_state=0).fit(X)
    np.testing.assert_allclose(np.sort(model.weights_)[-2:], [1 / 3, 2 / 3], atol=0.01)


def test_weights_are_repeated_rows():
    (X, labels), counts = clusters(200, 2, 2, separation=9), np.arange(200) % 3
    weighted = BayesianGaussianMixture(2).fit(X, sample_weight=counts, init_responsibilities=labels)
    repeated = BayesianGaussianMixture(2).fit(
        np.repeat(X, counts, axis=0), init_responsibilities=np.repeat(labels, counts)
    )
    np.testing.assert_allclose(weighted.covariances_, repeated.covariances_, rtol=1e-9)


@pytest.mark.parametrize("n_rows", [100, 100_000])
def test_nan_is_refused_by_row_and_column(n_rows):
    X = clusters(n_rows, 2, 2, separation=20)[0]
    model = BayesianGaussianMixture(2, random_state=0).fit(X)
    X[77, 1] = np.nan
    for call in model.fit, model.predict:
        with pytest.raises(ValueError, match="NaN at row 77, column 1"):
            call(X)


def test_every_setting_of_theirs_is_ours():
    assert mixture.BayesianGaussianMixture().get_params().keys() <= BayesianGaussianMixture().get_params().keys()
