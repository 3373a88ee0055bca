"""Each kind of model works with each way of giving rows, and with all that is done with a fit."""

import pickle
from pathlib import Path

import dask.array
import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

import fastem
from fastem import GaussianMixture, StudentMixture
from tests.reference_covariances import CODES
from tests.reference_mixtures import Mixture


class Case:
    """A model with its planted rows."""

    def __init__(self, name, n=1200):
        self.estimator = StudentMixture if name in ("student", "everything") else GaussianMixture
        kind, has_noise = (
            name if name in CODES else "VEE" if name == "everything" else "VVV",
            name in ("noise", "everything"),
        )
        self.truth = Mixture.random(kind, 3, 3, 12, 1, self.estimator is StudentMixture, has_noise)
        self.X, components = self.truth.to_fastem().sample(n, random_state=0)
        self.settings = {"covariance_type": kind, "noise": has_noise, "random_state": 0}
        self.labels = np.where(np.arange(n) % 10 == 0, components, -1) if name in ("labels", "everything") else None
        if name in ("fixed", "everything"):
            self.settings |= {"means_init": self.truth.means, "fixed": {"means": range(1)}}

    def new(self, **settings):
        return self.estimator(3, **self.settings, **settings)

    def fit(self, X=None, **arguments):
        return self.new().fit(self.X if X is None else X, **{"labels": self.labels} | arguments)

    def assert_is_found(self, model):
        means = model.means_ if self.labels is not None else model.means_[np.argsort(model.means_[:, 0])]
        wanted = self.truth.means if self.labels is not None else self.truth.means[np.argsort(self.truth.means[:, 0])]
        assert_allclose(means, wanted, atol=0.35)


NAMES = [
    "EII",
    "EEI",
    "VEI",
    "EVI",
    "VEE",
    "EVE",
    "VVE",
    "EEV",
    "VEV",
    "EVV",
    "noise",
    "student",
    "labels",
    "fixed",
    "everything",
]
every_kind = pytest.mark.parametrize("name", NAMES)


@every_kind
def test_weights_are_repeats_also_with_gaps(name):
    case, repeats = Case(name), np.arange(1200) % 3
    case.X[np.random.default_rng(0).random(case.X.shape) < 0.1] = np.nan
    weighted = case.fit(sample_weight=repeats)
    repeated = case.fit(
        case.X.repeat(repeats, axis=0), labels=None if case.labels is None else case.labels.repeat(repeats)
    )
    Mixture.of(repeated).assert_equals(weighted, 5e-3)
    case.assert_is_found(weighted)


@every_kind
def test_streams_dask_and_threads_give_the_same_fit(name):
    case = Case(name, 30_000)
    expected = case.fit()
    case.assert_is_found(expected)
    for same in (
        case.fit(lambda: iter(np.array_split(case.X, 7))),
        case.new(n_threads=1).fit(case.X, labels=case.labels),
    ):
        assert_array_equal(same.means_, expected.means_)
    Mixture.of(expected).assert_equals(case.fit(dask.array.from_array(case.X, (11_000, 3))), 5e-3)


@every_kind
@pytest.mark.parametrize("half_life", [None, 5000])
def test_partial_fit_follows_a_stream(name, half_life):
    case = Case(name, 24_000)
    model = case.new(half_life=half_life)
    for rows in np.split(np.arange(24_000), 12):
        model.partial_fit(case.X[rows], labels=None if case.labels is None else case.labels[rows])
    case.assert_is_found(model)
    assert model.score(case.X) > case.fit().score(case.X) - 0.01 and model.n_parameters_ == case.fit().n_parameters_


@every_kind
def test_groups_and_select_give_the_fits_that_fit_does(name, tmp_path):
    case, keys = Case(name, 2100), np.arange(2100) // 800
    arguments = {"estimator": case.estimator, "labels": case.labels, **case.settings}
    fastem.fit_groups(case.X, keys, 3, **arguments).save(tmp_path / "fits.json")
    for key, model in fastem.load(tmp_path / "fits.json").items():
        alone = case.fit(case.X[keys == key], labels=None if case.labels is None else case.labels[keys == key])
        Mixture.of(alone).assert_equals(model, 5e-3)
        assert type(model) is case.estimator and model.n_parameters_ == alone.n_parameters_
    best = fastem.select(case.X, 3 if "fixed" in case.settings else range(2, 5), **arguments).best_
    Mixture.of(case.fit()).assert_equals(best, 5e-3)


@every_kind
def test_a_fit_is_saved_whole_and_can_be_shown(name, tmp_path):
    case = Case(name)
    (model := case.fit()).save(tmp_path / "model.json")
    for other in fastem.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(other.predict_proba(case.X), model.predict_proba(case.X))
        assert (
            type(other) is type(model) and other.bic(case.X) == model.bic(case.X) and other.summary() == model.summary()
        )
        assert other.fit(case.X, labels=case.labels).n_parameters_ == model.n_parameters_
    grid, density = fastem.plot.density(model, case.X, column=1).lines[-1].get_data()
    assert_allclose(density, np.exp(model.marginal(1).score_samples(grid)), rtol=1e-9)
    assert len(fastem.plot.ellipses(model, case.X).lines) == 6
    pyplot.close("all")


def test_a_stored_file_opens():
    model = fastem.load(Path(__file__).parents[1] / "fixtures" / "student-version-2.json")
    scales = np.array([[[2.0, 1], [1, 1]], [[6, 3], [3, 3]]])
    stored = Mixture(
        "VEE",
        np.array([0.5, 0.4, 0.1]),
        np.array([[0.0, 0], [5, 1]]),
        scales,
        np.array([3.0, 3]),
        np.array([[-9.0, -8], [9, 8]]),
    )
    assert model.score(stored.means) == pytest.approx(stored.score(stored.means), rel=1e-12)
    assert (model.n_parameters_, model.fixed) == (9, {"means": [0]})
