import numpy as np
import pandas as pd
import pytest

from fastem import GaussianMixture
from tests.backends.test_pass import model_and_rows
from tests.data import TYPES, clusters


@pytest.mark.parametrize("kind", TYPES)
def test_a_marginal_scores_as_the_model_does_with_the_rest_missing(kind):
    model, X = model_and_rows(kind, 50, 5, 3)
    hidden = np.where(np.isin(np.arange(5), [3, 0]), X, np.nan)
    np.testing.assert_allclose(model.marginal([3, 0]).score_samples(X[:, [3, 0]]), model.score_samples(hidden))


@pytest.mark.parametrize("kind", TYPES)
def test_a_conditional_is_the_joint_over_the_marginal(kind):
    model, X = model_and_rows(kind, 50, 5, 3)
    X[:, 4], X[:, 1] = 0.7, -1.2
    conditional = model.condition({4: 0.7, 1: -1.2})
    wanted = model.score_samples(X) - model.marginal([1, 4]).score_samples(X[:, [1, 4]])
    np.testing.assert_allclose(conditional.score_samples(X[:, [0, 2, 3]]), wanted)
    imputed = model.impute([[np.nan, -1.2, np.nan, np.nan, 0.7]])[0, [0, 2, 3]]
    np.testing.assert_allclose(conditional.weights_ @ conditional.means_, imputed)


def test_columns_go_by_name_and_keep_their_names():
    frame = pd.DataFrame(clusters(200, 3, 2)[0], columns=["a", "b", "c"])
    model = GaussianMixture(2, random_state=0).fit(frame)
    assert list(model.marginal(["c", 0]).feature_names_in_) == ["c", "a"]
    assert list(model.condition({"b": 1.0}).feature_names_in_) == ["a", "c"]
    np.testing.assert_array_equal(model.condition({"b": 1.0}).means_, model.condition({1: 1.0}).means_)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.marginal(["z"]), "no column 'z'"),
        (lambda model: model.marginal([0, 0]), "each once"),
        (lambda model: model.marginal([2]), "no column 2"),
        (lambda model: model.condition({0: 1.0, 1: 2.0}), "at least one column free"),
        (lambda model: model.condition({0: np.inf}), "infinity"),
    ],
)
def test_bad_columns_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(model_and_rows("full", 1, 2, 2)[0])


def test_derived_models_draw_their_own_numbers():
    model = GaussianMixture.from_params([1], [[0, 0, 0]], [[1, 1, 1]], "diag").set_params(random_state=0)
    family = [model, model.marginal(0), model.marginal(1), *(model.condition({0: value}) for value in (0, 1))]
    assert len({each.sample()[0][0, 0] for each in family}) == len(family)
    assert model.marginal(0).sample()[0] == family[1].sample()[0]


def test_from_params_takes_columns():
    model = GaussianMixture.from_params([1], [[3, 4]], [[1, 1]], "diag", columns=["x", "y"])
    assert model.marginal("y").means_ == 4
    with pytest.raises(ValueError, match="1 names"):
        GaussianMixture.from_params([1], [[3, 4]], [[1, 1]], "diag", columns=["x"])
