"""Values given the rest of their rows, against sums over a fine grid of the joint density."""

import dask.array
import dask.dataframe
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import logsumexp

from fastem import GaussianMixture, StudentMixture
from tests.reference_mixtures import Mixture

every_kind = pytest.mark.parametrize(
    ("kind", "extensions"),
    [(kind, {}) for kind in ("VVV", "EEE", "VVI", "VII", "VEV")]
    + [(kind, {name: True}) for kind in ("VVV", "EEI") for name in ("is_student", "has_noise")],
)
GRID = np.sinh(np.linspace(-6.5, 6.5, 40_001))


def case(kind, extensions, n=6):
    truth = Mixture.random(kind, 3, 4, **extensions)
    truth = truth if truth.freedom is None else Mixture(**vars(truth) | {"freedom": truth.freedom + 3})
    X = truth.to_fastem().sample(n, random_state=0)[0]
    X[1::3, 0] = X[2::3, 3] = X[4::6, 1] = np.nan
    return truth, truth.to_fastem(), X


def on_grid(truth, row, column):
    """The chance of each point of the grid."""
    rows = np.tile(row, (len(GRID), 1))
    rows[:, column] = GRID
    logs = truth.log_joint(rows)
    if truth.box is not None:
        logs[(truth.box[0, column] > GRID) | (truth.box[1, column] < GRID), -1] = -np.inf
    chances = np.exp(logsumexp(logs, axis=1)) * np.gradient(GRID)
    return chances / chances.sum()


@every_kind
def test_regress_gives_conditional_means_deviations_and_quantiles(kind, extensions):
    truth, model, X = case(kind, extensions)
    (means, deviations), quantiles = (
        model.regress(X, [2, 1], return_std=True),
        model.regress(X, [2, 1], quantiles=[0.02, 0.5, 0.9]),
    )
    for i, t in np.ndindex(means.shape):
        chances = on_grid(truth, np.where([0, 1, 1, 0], np.nan, X[i]), (2, 1)[t])
        mean = chances @ GRID
        assert_allclose([means[i, t], deviations[i, t]], [mean, np.sqrt(chances @ (GRID - mean) ** 2)], atol=2e-3)
        assert_allclose(np.interp(quantiles[i, t], GRID, chances.cumsum() - chances / 2), [0.02, 0.5, 0.9], atol=2e-4)


@every_kind
def test_explain_gives_each_values_conditional_rank(kind, extensions):
    truth, model, X = case(kind, extensions)
    scores = model.explain(X)
    assert_array_equal(np.isnan(scores), np.isnan(X))
    for i, j in np.argwhere(~np.isnan(X)):
        chances = on_grid(truth, X[i], j)
        assert stats.norm.cdf(scores[i, j]) == pytest.approx(
            np.interp(X[i, j], GRID, chances.cumsum() - chances / 2), abs=2e-4
        )


@pytest.mark.parametrize("size", [9, -40, 1e3, -1e8])
def test_a_wild_value_keeps_its_z_score_and_stands_out(size):
    model = GaussianMixture.from_params([1], [[0, 0]], [[[1, 0.6], [0.6, 1]]])
    assert_allclose(model.explain([[0, 0.8 * size]]), [[-0.6 * size, size]], rtol=1e-9)
    for extensions in {}, {"is_student": True}, {"has_noise": True}:
        truth = Mixture.random("VVV", 3, 5, **extensions)
        scores = truth.to_fastem().explain(truth.means[:1] + 3 * size * np.eye(5)[2])[0]
        assert np.isfinite(scores).all() and abs(scores).argmax() == 2 and scores[2] * size > 0


@every_kind
def test_imputed_draws_are_the_models_own(kind, extensions):
    _, model, X = case(kind, extensions, 60_000)
    X[5::6], fresh = np.nan, model.sample(200_000, random_state=1)[0]
    filled = model.impute(X, random_state=0)
    assert_array_equal(filled[X == X], X[X == X])
    for first in 1, 2, 4, 5:
        assert stats.ks_2samp(model.score_samples(filled[first::6]), model.score_samples(fresh)).pvalue > 1e-4
        assert stats.ks_2samp(filled[first::6] @ [1, -1, 1, 1], fresh @ [1, -1, 1, 1]).pvalue > 1e-4


def test_a_seed_fixes_the_draws_and_partitions_do_not_repeat_them():
    _, model, X = case("VVV", {}, 40_000)
    expected = model.impute(X, random_state=3)
    assert (expected != model.impute(X, random_state=4))[np.isnan(X)].all()
    assert_allclose(model.impute(dask.array.from_array(X, (7001, 4)), random_state=3).compute(), expected, rtol=1e-11)
    assert_allclose(
        model.set_params(n_threads=1).impute(lambda: iter(np.split(X, 8)), random_state=3), expected, rtol=1e-11
    )
    empty = dask.dataframe.from_pandas(pd.DataFrame(np.full((100, 4), np.nan)), npartitions=4)
    assert model.impute(empty, random_state=0).compute()[0].nunique() == 100


@settings(max_examples=60)
@given(
    k=st.integers(1, 6),
    separation=st.sampled_from([0.5, 5, 500]),
    switches=st.tuples(st.booleans(), st.booleans()),
    seed=st.integers(0, 99),
)
def test_cdf_is_scipys_and_ppf_is_its_inverse(k, separation, switches, seed):
    truth = Mixture.random("VVV", k, 1, separation, seed, *switches)
    model, chances = truth.to_fastem(), np.r_[1e-30, 1e-9, np.random.default_rng(seed).random(30), 1 - 1e-9]
    points, own = model.ppf(chances), (truth.means[:, 0], np.sqrt(truth.covariances[:, 0, 0]))
    parts = (stats.norm(*own) if truth.freedom is None else stats.t(truth.freedom, *own)).cdf(points[:, None])
    parts = parts if truth.box is None else np.c_[parts, stats.uniform(truth.box[0], np.ptp(truth.box)).cdf(points)]
    assert_allclose(model.cdf(points), parts @ truth.weights, rtol=1e-9)
    assert_allclose(parts @ truth.weights, chances, rtol=1e-7, atol=1e-14 * switches[1])


def test_cdf_and_ppf_take_numbers_and_the_ends():
    model = StudentMixture.from_params([0.5, 0.5], [0, 10], [1, 1], "diag", degrees_of_freedom=3)
    assert (model.cdf(5), model.ppf(0.5)) == (pytest.approx(0.5), pytest.approx(5))
    assert_array_equal(model.cdf([-np.inf, np.nan, np.inf]), [0, np.nan, 1])
    assert_array_equal(model.ppf([[0, np.nan, 1]]), [[-np.inf, np.nan, np.inf]])


def test_every_source_gives_the_same_and_the_target_may_be_absent(tmp_path):
    truth, _, X = case("VVV", {}, 15_000)
    model, frame = (
        GaussianMixture.from_params(truth.weights, truth.means, truth.covariances, columns=list("abcd")),
        pd.DataFrame(X, columns=list("abcd")),
    )
    frame[list("dcab")].to_parquet(tmp_path / "rows.parquet")
    calls = (
        model.tail_probability,
        model.explain,
        lambda X: model.regress(X, "c"),
        lambda X: model.regress(X, ["c", 0], quantiles=[0.1, 0.7]),
    )
    for source in (
        frame,
        tmp_path / "rows.parquet",
        dask.array.from_array(X, (4000, 4)),
        dask.dataframe.from_pandas(frame, 3),
    ):
        for call in calls:
            assert_allclose(np.asarray(call(source)).reshape(len(X), -1), call(X).reshape(len(X), -1), rtol=1e-9)
    for source in frame.drop(columns="c"), frame.assign(c="text"), X[:, [0, 1, 3]], X + np.array([0, 0, np.inf, 0]):
        assert_array_equal(model.regress(source, "c"), model.regress(X, 2))
    assert [model.regress(X, "c", quantiles=each).shape for each in (0.5, [0.5])] == [(15_000,), (15_000, 1)]
    assert_allclose(model.regress(X, "c"), model.impute(frame.assign(c=np.nan))["c"], rtol=1e-9)


def test_results_go_to_a_file_or_have_their_names(tmp_path):
    frame = pd.DataFrame(case("VVV", {}, 300)[2], columns=list("abcd"))
    model, lazy = GaussianMixture(2, random_state=0).fit(frame), dask.dataframe.from_pandas(frame, 3)
    for arguments in {"target": "b"}, {"target": ["c", "a"], "quantiles": [0.1, 0.9]}:
        assert_array_equal(
            model.regress(frame, **arguments, out=tmp_path / "out.npy"), model.regress(frame, **arguments)
        )
    quantiles, deviations = model.regress(lazy, ["c", "a"], return_std=True, quantiles=[0.1, 0.9])
    assert list(quantiles.compute()) == ["c_0.1", "c_0.9", "a_0.1", "a_0.9"] and list(deviations) == ["c_std", "a_std"]
    assert model.regress(lazy, "b").compute().name == "b" and list(model.explain(lazy).compute()) == list("abcd")


def test_a_value_too_large_to_square_is_explained():
    model = GaussianMixture.from_params([0.5, 0.5], [[0, 0], [3, 3]], [[1, 1], [2, 2]], "diag")
    (found,) = model.explain([[-1e300, 3]])
    assert found[0] < -1e30 and abs(found[1]) < 4


def test_infinity_is_named_by_its_first_place():
    _, model, X = case("VVV", {}, 90_000)
    X[[50_000, 70_000], 3] = np.inf
    for call in (
        model.tail_probability,
        model.explain,
        lambda X: model.regress(X, 0),
        lambda X: model.impute(X, random_state=0),
    ):
        with pytest.raises(ValueError, match="row 50000, column 3"):
            call(X)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.regress([[1, 2]], [0, 1]), "no target"),
        (lambda model: model.regress([[1, 2]], "z"), "no column 'z'"),
        (lambda model: model.regress([[1, 2, 3]], 0), "has 3 features"),
        (lambda model: model.regress([[1, 2]], 0, quantiles=[5, 95]), "from 0 to 1, but holds 5"),
        (lambda model: model.regress([[1, 2]], 0, quantiles=[]), "a number or a list"),
        (lambda model: model.cdf([1]), "for one column"),
        (lambda model: model.marginal(0).ppf(-0.1), "from 0 to 1"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(GaussianMixture.from_params([1], [[0, 0]], [[1, 1]], "diag"))
