"""A search spends by difficulty. Effort is counted in rows that pass through a model, never in time."""

import numpy as np
import pytest

import fastem
from fastem import GaussianMixture
from fastem.backends.cpu.passes import Pass
from tests.data import blobs, clusters


@pytest.fixture
def passes(monkeypatch):
    """How many times a call takes as many rows as X has through a model."""
    counts, add = [], Pass.add

    def counted(run, rows, per_row=None):
        counts.append(rows.group_rows * len(run._models))
        add(run, rows, per_row)

    def of(call, X):
        counts.clear()
        call(X)
        return sum(counts) / len(X)

    monkeypatch.setattr(Pass, "add", counted)
    return of


def test_clusters_that_stand_apart_cost_little(passes):
    easy, hard = (passes(GaussianMixture(3, random_state=0).fit, clusters(600, 3, 3, gap)[0]) for gap in (12, 0.5))
    assert easy < 40 < hard / 5


def test_cost_is_smooth_where_sampling_starts(passes):
    rng, k = np.random.default_rng(0), 64
    X = 2 * rng.normal(size=(k, 16))[rng.integers(k, size=170 * k)] + rng.normal(size=(170 * k, 16))
    fit = GaussianMixture(k, covariance_type="diag", random_state=0).fit
    assert 0.5 < passes(fit, X[: 155 * k]) / passes(fit, X) < 2


def test_hopeless_candidates_cost_less_than_their_own_fits(passes):
    X = clusters(500, 2, 2, 9)[0]
    together = passes(lambda X: fastem.select(X, range(1, 8), "full", random_state=0), X)
    assert 2 * together < sum(passes(GaussianMixture(k, random_state=0).fit, X) for k in range(1, 8))


@pytest.mark.parametrize("seed", range(3))
def test_a_candidate_whose_first_starts_are_stuck_is_not_given_up(seed):
    X = blobs((2500, [0], 1), (150, [0.5], 0.01), (150, [-0.7], 0.01), seed=seed)[0]
    assert fastem.select(X, range(1, 6), "full", random_state=seed).best_.n_components == 3


@pytest.mark.parametrize("seed", range(6))
def test_clusters_in_one_column_of_many(seed):
    rng, labels = np.random.default_rng(seed), np.arange(1200) % 3
    X = np.c_[8 * labels + rng.normal(size=1200), rng.normal(size=(1200, 50))]
    found = GaussianMixture(3, covariance_type="diag", random_state=seed).fit(X)
    assert np.sort(found.means_[:, 0]) == pytest.approx([0, 8, 16], abs=0.3)


@pytest.mark.filterwarnings("ignore::fastem.DegenerateWarning")
def test_runs_with_shrunk_covariances_do_not_go_round_in_circles():
    X = np.random.default_rng(0).normal(size=(300 * 200, 2))
    fits = fastem.fit_groups(X, np.arange(len(X)) // 200, 4, random_state=0)
    assert max(model.n_iter_ for model in fits.values()) < 1000
