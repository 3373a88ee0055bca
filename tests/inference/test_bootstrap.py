"""Standard errors, intervals and the likelihood ratio test, against theory and by simulation."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fastem
from fastem import GaussianMixture, likelihood_ratio_test
from tests.data import blobs
from tests.reference_mixtures import Mixture


@pytest.mark.parametrize("n", [400, 20_000])
def test_distant_clusters_have_the_textbook_standard_errors(n):
    X, y = blobs((n // 4, [0], 1), (3 * n // 4, [50], 2))
    errors = GaussianMixture(2).fit(X).bootstrap(X, 600, random_state=0).standard_errors_
    parts = [X[y == k, 0] for k in (0, 1)]
    assert_allclose(errors["weights"], np.sqrt(0.25 * 0.75 / n), rtol=0.1)
    assert_allclose(errors["means"][:, 0], [stats.sem(part) for part in parts], rtol=0.1)
    assert_allclose(errors["covariances"][:, 0, 0], [stats.sem((part - part.mean()) ** 2) for part in parts], rtol=0.1)


def test_intervals_cover_the_truth():
    truth, covered = (
        GaussianMixture.from_params([0.35, 0.65], [[0, 0], [3, 2]], [[[1, 0.3], [0.3, 1]], [[1, 0], [0, 2]]]),
        {},
    )
    for seed in range(150):
        X = truth.sample(600, random_state=seed)[0]
        result = GaussianMixture(2, random_state=seed).fit(X).bootstrap(X, 199)
        for name, (low, high) in result.intervals_.items():
            covered.setdefault(name, []).append(
                (low <= getattr(truth, name + "_")) & (getattr(truth, name + "_") <= high)
            )
    assert all(0.91 < np.mean(each) < 0.985 for each in covered.values())


def test_components_stay_aligned_in_the_models_own_order():
    X = blobs((200, [0, 0], 1), (200, [0.05, 6], 1), (200, [0.1, 3], 0.5))[0]
    model = GaussianMixture(3, means_init=[[0, 6], [0, 0], [0, 3]]).fit(X)
    assert abs(model.bootstrap(X, random_state=0).resamples_["means"] - model.means_).max() < 0.7


def test_counts_are_resampled_as_rows_and_other_weights_stay():
    X = blobs((700, [0], 3), (300, [20], 3))[0].round()
    (values, counts), model = np.unique(X, return_counts=True), GaussianMixture(2).fit(X)
    expected = model.bootstrap(X, random_state=0).standard_errors_
    for rows, weights in (values, counts), (X, np.full(1000, 0.001)):
        for name, errors in model.bootstrap(rows, random_state=1, sample_weight=weights).standard_errors_.items():
            assert_allclose(errors, expected[name], rtol=0.12)


@pytest.mark.parametrize("kind", ["EII", "VII", "EEE", "VEV"])
def test_other_models_with_gaps_labels_and_fixed_values(kind):
    truth = Mixture.random(kind, 2, 2, separation=8, is_student=True, has_noise=True)
    X, components = truth.to_fastem().sample(500, random_state=0)
    X[::7, 0], labels = np.nan, np.where(np.arange(500) < 20, components, -1)
    model = truth.to_fastem().set_params(warm_start=True, fixed={"means": [0]}).fit(X, labels=labels)
    result = model.bootstrap(X, 60, confidence_level=0.8, random_state=0, labels=labels)
    assert set(result.estimates_) == {"weights", "means", "scales", "degrees_of_freedom", "noise_weight"}
    for name, values in result.estimates_.items():
        assert_allclose(values, getattr(model, name + "_"))
        assert result.intervals_[name].shape == (2, *np.shape(values))
    assert not result.standard_errors_["means"][0].any() and (result.standard_errors_["means"][1] > 0.02).all()
    assert len(pd.DataFrame(result.table_)) == sum(map(np.size, result.estimates_.values()))


def test_a_seed_fixes_the_result_on_any_source_and_threads(tmp_path):
    frame = pd.DataFrame(blobs((2000, [0, 0], 1), (2000, [3, 0], 1))[0], columns=["a", "b"])
    frame.to_parquet(tmp_path / "rows.parquet")
    means = (model := GaussianMixture(2).fit(frame)).means_.copy()
    one = model.bootstrap(frame, 99, random_state=5)
    other = model.set_params(n_threads=1).bootstrap(tmp_path / "rows.parquet", 99, random_state=5)
    assert_array_equal(one.resamples_["means"], other.resamples_["means"])
    assert_array_equal(model.means_, means)


def test_forgotten_weights_are_noticed():
    X, y = blobs((300, [0], 1), (100, [9], 1))
    model = GaussianMixture(2).fit(X, sample_weight=1 + 9 * y)
    with pytest.warns(UserWarning, match="refits lie far from the model"):
        model.bootstrap(X, 50, random_state=0)


@pytest.mark.parametrize("unit", [1e-90, 1e90])
def test_standard_errors_follow_the_units(unit):
    X = np.random.default_rng(0).normal(size=(200, 2))
    plain, scaled = (GaussianMixture().fit(rows).bootstrap(rows, 50, random_state=0) for rows in (X, unit * X))
    assert_allclose(scaled.standard_errors_["covariances"] / unit**2, plain.standard_errors_["covariances"], rtol=1e-6)


def test_refits_that_do_not_converge_warn_once():
    X = blobs((200, [0], 1), (200, [2], 1))[0]
    with pytest.warns(fastem.ConvergenceWarning, match="50 of 50 refits") as caught:
        GaussianMixture(2).fit(X).set_params(max_iter=2).bootstrap(X, 50)
    assert len(caught) == 1


@pytest.mark.filterwarnings("ignore::fastem.DegenerateWarning")
@pytest.mark.parametrize("form", ["plain", "rounded with gaps"])
def test_the_ratio_test_holds_its_level(form):
    pvalues = []
    for seed in range(150):
        X = np.random.default_rng(seed).normal(size=(120, 1 if form == "plain" else 2))
        if form != "plain":
            X = (1.5 * X).round()
            X[::4, 0] = np.nan
        pvalues.append(likelihood_ratio_test(X, 1, 2, 19, random_state=seed).pvalue)
    assert np.mean(np.array(pvalues) <= 0.05) < 0.1 and 0.12 < np.mean(np.array(pvalues) <= 0.2) < 0.29
    assert np.mean(pvalues) == pytest.approx(0.525, abs=0.07)


@pytest.mark.filterwarnings("ignore::fastem.DegenerateWarning")
def test_coarse_rounding_is_not_applied_twice():
    """Half of these statistics are zero, so only the lower p-values can be uniform."""
    sets = np.random.default_rng(0).normal(0, 0.6, (200, 300)).round()
    pvalues = np.array([likelihood_ratio_test(X, 1, 2, 19, random_state=seed).pvalue for seed, X in enumerate(sets)])
    assert np.mean(pvalues <= 0.05) < 0.085 and 0.12 < np.mean(pvalues <= 0.2) < 0.27


def test_it_finds_the_clusters_that_are_there_and_no_more():
    X = blobs((150, [0, 0], 1), (150, [4, 0], 1))[0]
    result = likelihood_ratio_test(X, 1, 2, random_state=0)
    assert result.pvalue == 1 / 200 and result.null_distribution.shape == (199,)
    gain = GaussianMixture(2).fit(X).score(X) - GaussianMixture(1).fit(X).score(X)
    assert result.statistic == pytest.approx(600 * gain, abs=1e-3)
    assert (result.null_model.n_components, result.alternative_model.n_components) == (1, 2)
    assert likelihood_ratio_test(X, 2, 3, 49, random_state=0).pvalue > 0.05
    assert_array_equal(
        likelihood_ratio_test(X, 1, 2, random_state=0, n_threads=1).null_distribution, result.null_distribution
    )


def test_counts_and_heavy_tails():
    X = stats.t(3).ppf((np.arange(600) + 0.5) / 600)  # with no luck in it
    values, counts = np.unique((4 * X).round(), return_counts=True)
    assert likelihood_ratio_test(values, 1, 2, 39, sample_weight=counts, random_state=0).pvalue == 1 / 40
    assert likelihood_ratio_test(X, 1, 2, 39, estimator=fastem.StudentMixture, random_state=0).pvalue > 0.05


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X: likelihood_ratio_test(X, 2, 2), "n_alternative must be an integer of at least 3"),
        (lambda X: likelihood_ratio_test(X, 1, 2, 0), "n_resamples must be"),
        (lambda X: likelihood_ratio_test(X[:1], 1, 2), "needs as many rows"),
        (lambda X: GaussianMixture().fit(X).bootstrap(X, 1), "n_resamples must be"),
        (lambda X: GaussianMixture().fit(X).bootstrap(X, confidence_level=95), "between 0 and 1"),
        (lambda X: GaussianMixture().fit(X).bootstrap(X, sample_weight=0 * X), "nothing to fit"),
        (lambda X: GaussianMixture().fit(X).bootstrap(X * np.inf), "infinity"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(np.arange(1.0, 30))
