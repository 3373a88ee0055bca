"""MAP adaptation, against equations 11 to 14 of Reynolds, Quatieri and Dunn (2000)."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from fastem import GaussianMixture
from tests.reference_covariances import assert_obeys, diagonals
from tests.reference_mixtures import Mixture


def background_and_rows(kind, **extensions):
    truth = Mixture.random(kind, 4, 3, **extensions)
    return truth, 1.2 * truth.to_fastem().sample(150, random_state=0)[0] + 0.5


def outer(vectors):
    return vectors[:, :, None] * vectors[:, None]


@pytest.mark.parametrize("kind", ["VVI", "VVV"])
@pytest.mark.parametrize(
    "update", [("means",), ("weights",), ("means", "covariances"), ("weights", "means", "covariances")]
)
def test_it_follows_the_paper(kind, update):
    old, X = background_and_rows(kind)
    model, shares = old.to_fastem(), softmax(old.log_joint(X), axis=1)
    counts = shares.sum(axis=0)
    alpha = counts / (counts + 10)
    weights = alpha * counts / len(X) + (1 - alpha) * old.weights
    means = (shares.T @ X + 10 * old.means) / (counts + 10)[:, None]
    squares = np.einsum("nk,nij->kij", shares, outer(X)) + 10 * (old.covariances + outer(old.means))
    covariances = squares / (counts + 10)[:, None, None] - outer(means)
    new = {
        "weights": weights / weights.sum(),
        "means": means,
        "covariances": covariances if kind == "VVV" else diagonals(covariances),
    }
    Mixture(**vars(old) | {name: new[name] for name in update}).assert_equals(model.adapt(X, 10, update), 1e-11)
    old.assert_equals(model, 1e-14)


def test_covariances_alone_are_taken_about_the_old_means():
    model = GaussianMixture.from_params([1], [100], [1], "diag").adapt([97, 103, 103, 103], 4, "covariances")
    assert (model.means_.item(), model.covariances_.item()) == (100, pytest.approx(5))


@pytest.mark.parametrize("kind", ["EEE", "VII", "VEV", "EVE"])
@pytest.mark.parametrize("is_extended", [False, True])
def test_relevance_runs_from_an_em_step_to_no_change(kind, is_extended):
    old, X = background_and_rows(kind, is_student=is_extended, has_noise=is_extended)
    X[::7, 1], everything = np.nan, ("weights", "means", "covariances")
    kept = {"degrees_of_freedom": range(4)} if is_extended else None
    old.step(X, fixed=kept).assert_equals(old.to_fastem().adapt(X, 0, everything), 1e-5)
    old.assert_equals(old.to_fastem().adapt(X, 1e12, everything), 1e-8)
    assert_obeys(kind, Mixture.of(old.to_fastem().adapt(X, 16, everything)).covariances)


def test_weights_are_repeats_and_chunks_change_nothing():
    old, X = background_and_rows("VVV")
    model, repeats = old.to_fastem(), np.arange(150) % 3
    expected = Mixture.of(model.adapt(X.repeat(repeats, axis=0)))
    expected.assert_equals(model.adapt(lambda: iter(np.split(X, 3)), sample_weight=repeats), 1e-12)


@pytest.mark.parametrize("relevance", [0, 16])
def test_what_gets_no_rows_or_is_fixed_stays(relevance):
    model = GaussianMixture.from_params([0.4, 0.3, 0.3], [0, 1e4, 50], [1, 2, 3], "diag").set_params(
        fixed={"means": [2]}
    )
    new = model.adapt([1, 2, 52, 53], relevance, ["means", "covariances"])
    assert_array_equal(new.means_[1:], model.means_[1:])
    assert new.covariances_[1, 0] == pytest.approx(2)
    for nothing in np.empty((0, 1)), [np.nan]:
        assert_allclose(model.adapt(nothing, relevance, ["weights", "means"]).means_, model.means_)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((-1,), "relevance must be"), ((16, ["mean"]), "A name in update"), ((16, {"means": [0]}), "names alone")],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        GaussianMixture.from_params([1], [0], [1], "diag").adapt([1.0], *arguments)
