"""Tail probabilities, against closed forms, quadrature and the model's own draws."""

import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from fastem import GaussianMixture
from tests.reference_mixtures import Mixture


@pytest.mark.parametrize("is_student", [False, True])
@pytest.mark.parametrize(("kind", "d"), [("VVV", 1), ("VVV", 5), ("VVI", 300)])
def test_one_component_has_its_closed_form_far_into_the_tail(kind, d, is_student):
    truth, rng = Mixture.random(kind, 1, d, is_student=is_student), np.random.default_rng(0)
    X = truth.means + rng.normal(size=(200, d)) * np.geomspace(0.01, 2 if d > 5 else 12, 200)[:, None]
    X[::2, 1::2] = np.nan
    for rows, seen in (slice(0, None, 2), np.arange(0, d, 2)), (slice(1, None, 2), np.arange(d)):
        offsets = (X[rows] - truth.means)[:, seen]
        squares = (offsets * np.linalg.solve(truth.covariances[0][np.ix_(seen, seen)], offsets.T).T).sum(axis=1)
        expected = stats.f(len(seen), 2.5).sf(squares / len(seen)) if is_student else stats.chi2(len(seen)).sf(squares)
        assert_allclose(truth.to_fastem().tail_probability(X)[rows], expected, rtol=1e-4, atol=1e-250)


def test_overlapping_components_agree_with_quadrature():
    model = GaussianMixture.from_params([0.5, 0.3, 0.2], [0, 1.5, 5], [1, 0.3, 4], "diag")
    grid, points = np.linspace(-25, 35, 600_001), np.array([-9, -4, -2, 0, 1, 3, 6, 11, 16, 22.0])
    densities = np.exp(model.score_samples(grid))
    expected = [densities[densities < level].sum() * 1e-4 for level in np.exp(model.score_samples(points))]
    assert_allclose(model.tail_probability(points), expected, rtol=0.25)
    assert_allclose(model.tail_probability(points[1:-2]), expected[1:-2], rtol=0.01)


@pytest.mark.parametrize("extensions", [{}, {"is_student": True}, {"has_noise": True}])
@pytest.mark.parametrize(
    ("kind", "d", "k", "separation"), [("VVV", 6, 4, 2), ("EEE", 4, 2, 1), ("VVI", 20, 40, 3), ("VII", 5, 3, 9)]
)
def test_it_is_uniform_for_every_pattern_of_gaps(kind, d, k, separation, extensions):
    model = Mixture.random(kind, k, d, separation, **extensions).to_fastem()
    X = model.sample(200_000, random_state=1)[0]
    for n_missing in 0, 3, d - 1:
        chances = model.tail_probability(np.where(np.arange(d) < n_missing, np.nan, X))
        assert stats.kstest(chances, "uniform").statistic < 0.015
        assert (chances < 0.01).mean() == pytest.approx(0.01, rel=0.15)
        assert (chances < 0.001).mean() == pytest.approx(0.001, rel=0.35)


def test_it_is_uniform_when_nearly_every_row_has_its_own_gaps():
    model = Mixture.random("VVV", 3, 16, 2).to_fastem()
    X = model.sample(3000, random_state=0)[0]
    X[np.random.default_rng(0).random(X.shape) < 0.4] = np.nan
    assert stats.kstest(model.tail_probability(X), "uniform").pvalue > 0.001


@pytest.mark.parametrize("extensions", [{}, {"is_student": True}, {"has_noise": True}])
def test_it_ranks_rows_as_their_density_does(extensions):
    model = Mixture.random("VVV", 5, 3, **extensions).to_fastem()
    X = np.random.default_rng(0).normal(size=(20_000, 3)) * np.geomspace(0.1, 1e4, 20_000)[:, None]
    order = np.lexsort((chances := model.tail_probability(X), model.score_samples(X)))
    assert (np.diff(chances[order]) >= -1e-12).all() and 0 <= chances.min() < 1e-9 and 0.9 < chances.max() <= 1


def test_a_rows_result_depends_on_no_other_row():
    truth = Mixture.random("VVV", 3, 5, has_noise=True)
    X = truth.to_fastem().sample(300, random_state=0)[0]
    X[np.random.default_rng(0).random(X.shape) < 0.4], X[0] = np.nan, np.nan
    together, alone = truth.to_fastem().tail_probability(X), truth.to_fastem().set_params(n_threads=1)
    assert_allclose([alone.tail_probability(row[None])[0] for row in X], together, rtol=1e-12)
    assert_array_equal(np.isnan(together), np.isnan(X).all(axis=1))


def test_the_tables_go_with_their_model():
    model = Mixture.random("VVV", 2, 2).to_fastem()
    model.tail_probability([[0, 0]])
    parameters = weakref.ref(model._fitted.parameters)
    del model
    gc.collect()
    assert parameters() is None
