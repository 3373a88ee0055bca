"""Stepwise EM through `partial_fit`."""

import copy

import dask.array
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import mixture
from threadpoolctl import threadpool_limits

from fastem import GaussianMixture
from tests.data import TYPES, blobs, clusters
from tests.sources.fits import NAMES, WEIGHTS, X, chunked, with_gaps, with_value


def learn(model, rows, size, first=()):
    for batch in np.split(rows, [*first, *range(size, len(rows), size)]):
        model.partial_fit(batch)
    return model


def batch_score(rows, labels, kind="full"):
    """scikit-learn's optimum, from the true means."""
    means = [rows[labels == k].mean(axis=0) for k in range(labels.max() + 1)]
    options = {"covariance_type": kind, "init_params": "k-means++", "tol": 1e-5, "max_iter": 500, "random_state": 0}
    with threadpool_limits(1):  # BLAS threads crawl on a busy machine
        return mixture.GaussianMixture(len(means), means_init=means, **options).fit(rows).score(rows)


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize(("separation", "allowed"), [(12, 0.001), (2, 0.01)])
def test_one_pass_nears_the_batch_fit(kind, separation, allowed):
    rows, labels = clusters(20_000, 3, 3, separation)
    best = batch_score(rows, labels, kind)
    for size, first in (200, [1, 2, 4]), (9000, []):
        model = learn(GaussianMixture(3, covariance_type=kind, random_state=0), rows, size, first)
        assert model.score(rows) > best - allowed


def test_separated_clusters_waste_no_rows():
    """With many parameters for each row, only plain averages come near the batch fit."""
    rows, labels = clusters(20_000, 16, 4, 30)
    model = learn(GaussianMixture(4, random_state=0), rows, 700)
    assert model.score(rows) > batch_score(rows, labels) - 0.001


def test_one_row_at_a_time():
    model = GaussianMixture(3, random_state=0).partial_fit(X[:1])
    assert model.predict(X[:1]).shape == (1,)
    assert np.isfinite(model.score(X))
    assert learn(model, X[1:600], 1).score(X) > GaussianMixture(3, random_state=0).fit(X[:600]).score(X) - 0.02


@pytest.mark.parametrize(("rows", "weights"), [(with_gaps(), np.ones(len(X))), (X, WEIGHTS * (1 + 5 * (X[:, 0] > 0)))])
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_gaps_and_weights(rows, weights, scale):
    model, best = GaussianMixture(3, random_state=0), GaussianMixture(3, random_state=0)
    for batch, batch_weights in chunked(rows, 60, scale * weights)():
        model.partial_fit(batch, sample_weight=batch_weights)
    best.fit(rows, sample_weight=weights)
    assert model.score(rows, sample_weight=weights) > best.score(rows, sample_weight=weights) - 0.002


def test_labels_are_stable():
    rows = clusters(12_000, 3, 3, 15)[0]
    model = GaussianMixture(3, random_state=0).partial_fit(rows[:90])
    labels = model.predict(rows)
    for batch in np.array_split(rows[90:], 130):
        assert (model.partial_fit(batch).predict(rows) == labels).mean() > 0.99


@pytest.mark.parametrize("convert", [np.asarray, lambda rows: chunked(rows, 7)], ids=["array", "stream"])
def test_one_call_refines_rough_parameters(convert):
    rows, labels = clusters(30_000, 3, 3, 30)
    means = np.array([rows[labels == k].mean(axis=0) for k in range(3)])
    model = GaussianMixture.from_params([0.8, 0.1, 0.1], means + 2, [16 * np.eye(3)] * 3)
    assert model.partial_fit(convert(rows)).score(rows) > batch_score(rows, labels) - 0.001
    assert_allclose(model.means_, means, atol=0.05)


def test_dask_batch_is_one_step():
    model = GaussianMixture(random_state=0).fit(X).set_params(half_life=1000)
    model.partial_fit(dask.array.from_array(X + 5, 7000))
    assert_allclose(model.means_[0], X.mean(axis=0) + 5, atol=1e-6)


def test_one_batch_cannot_wipe_out_a_long_history():
    model = GaussianMixture().fit(X)
    model.partial_fit(X.mean(axis=0) + np.ones((30, 3)))
    assert_allclose(model.means_[0] - X.mean(axis=0), 30 / (len(X) + 30), rtol=1e-9)


def test_half_life_halves_the_past():
    model = GaussianMixture(half_life=500).fit(X)
    learn(model, X.mean(axis=0) + np.ones((500, 3)), 50)
    assert_allclose(model.means_[0] - X.mean(axis=0), 0.5, rtol=1e-9)


def test_half_life_follows_drift():
    rows = np.random.default_rng(0).permutation(blobs((20_000, [0, 0, 0], 1), (20_000, [0, 9, 0], 1))[0])
    rows[:, 0] += np.linspace(0, 10, len(rows))
    settling, forgetting = (learn(GaussianMixture(2, half_life=h, random_state=0), rows, 100) for h in (None, 500))
    assert_allclose(forgetting.means_[:, 0], 10 - 500 / np.log(2) * 10 / len(rows), atol=0.12)
    assert (settling.means_[:, 0] < 8).all()


def test_added_variance_does_not_pile_up():
    model = learn(GaussianMixture(reg_covar=5.0), X, 100)
    assert_allclose(model.covariances_[0], np.cov(X.T) + 5 * np.eye(3), atol=0.15)


def test_history_loses_only_the_variance_that_was_added_to_it():
    model = GaussianMixture().fit(X).set_params(reg_covar=50.0).partial_fit(X[:10])
    assert_allclose(model.covariances_[0], np.cov(X.T) + 50 * np.eye(3), atol=0.05)


def test_columns_are_matched_by_name():
    frame = pd.DataFrame(X, columns=NAMES).assign(w=WEIGHTS)
    model, expected = GaussianMixture(3, random_state=0), GaussianMixture(3, random_state=0)
    for first in range(0, 6000, 1000):
        part = slice(first, first + 1000)
        model.partial_fit(frame[part].iloc[:, :: -1 if first else 1], sample_weight="w")
        expected.partial_fit(X[part], sample_weight=WEIGHTS[part])
    assert list(model.feature_names_in_) == NAMES
    assert_allclose(model.means_, expected.means_, rtol=1e-9)


@pytest.mark.parametrize("n_seen", [100, 10_000])
def test_bad_and_weightless_batches_leave_no_trace(n_seen):
    model = learn(GaussianMixture(3, random_state=0), X[:n_seen], 50)
    untouched = copy.deepcopy(model)
    for bad, message in (with_value(-1, 1, np.inf), "row 29999, column 1"), (X[:, :2], "2 features"):
        with pytest.raises(ValueError, match=message):
            model.partial_fit(bad)
    model.partial_fit(X[:9], sample_weight=np.zeros(9)).partial_fit(np.full((9, 3), np.nan))
    assert_array_equal(model.partial_fit(X[-200:]).means_, untouched.partial_fit(X[-200:]).means_)


@pytest.mark.parametrize("half_life", [0, -1, np.nan, "long"])
def test_bad_half_life(half_life):
    with pytest.raises(ValueError, match="half_life"):
        GaussianMixture(half_life=half_life).partial_fit(X[:50])


@pytest.mark.parametrize("trouble", ["early outlier", "late cluster", "flat column", "missing column"])
def test_a_forgetful_stream_heals(trouble):
    rows, labels = clusters(60_000, 3, 3, 30)
    rows[:, 2] *= 1e-7
    if trouble == "early outlier":
        rows[50, :2] = 1e4
    elif trouble == "late cluster":
        rows = rows[(labels != 2) | (np.arange(len(rows)) > 20_000)]
    else:
        rows[:8000, 2] = 0.0 if trouble == "flat column" else np.nan
    model, latest = learn(GaussianMixture(3, half_life=2000, random_state=0), rows, 1000), rows[-6000:]
    assert model.score(latest) > GaussianMixture(3, random_state=0).fit(latest).score(latest) - 0.05


def test_dask_batches_heal_too():
    model, centres = GaussianMixture(3, half_life=2000, random_state=0), [[0, 0], [8, 8], [16, 0]]
    for seed, k in enumerate([2] * 4 + [3] * 6):
        rows = np.random.default_rng(seed).permutation(blobs(*[(1500, at, 1) for at in centres[:k]], seed=seed)[0])
        model.partial_fit(dask.array.from_array(rows, (2500, 2)))
    assert_allclose(model.means_[model.means_[:, 0].argsort()], centres, atol=0.2)


def test_small_weights_are_relative():
    rows, weights = clusters(9000, 2, 2)[0], np.random.default_rng(0).uniform(0.5, 1.5, 3000)
    models = [GaussianMixture(2, half_life=4000, random_state=0) for _ in range(2)]
    for batch in np.split(rows, 3):
        for model, scale in zip(models, (1e-3, 1e-9), strict=True):
            model.partial_fit(batch, sample_weight=scale * weights)
    assert_allclose(models[0].means_, models[1].means_, rtol=1e-5)


def test_the_fits_of_a_warm_up_show_their_progress(capsys):
    GaussianMixture(3, verbose=2, verbose_interval=1, random_state=0).partial_fit(X[:500])
    assert "pass 1: log-likelihood" in capsys.readouterr().err
