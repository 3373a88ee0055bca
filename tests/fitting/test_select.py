import numpy as np
import pandas as pd
import pytest

from fastem import DegenerateWarning, GaussianMixture, select
from tests import reference
from tests.data import TYPES, blobs


def drawn(kind, n_rows):
    covariances = {
        "full": [[[1, 0.8], [0.8, 1]], [[1, -0.8], [-0.8, 1]], [[2, 0], [0, 0.3]]],
        "tied": [[1, 0.8], [0.8, 1]],
        "diag": [[2, 0.3], [0.3, 2], [1, 1]],
        "spherical": [0.3, 1, 2],
    }[kind]
    return GaussianMixture.from_params([0.3, 0.3, 0.4], [[0, 0], [8, 0], [0, 9]], covariances, kind).sample(
        n_rows, random_state=0
    )[0]


@pytest.mark.parametrize("n_rows", [900, 60_000])
@pytest.mark.parametrize("kind", TYPES)
def test_finds_the_model_that_made_the_data(kind, n_rows):
    X = drawn(kind, n_rows)
    result = select(X, range(1, 6), random_state=0)
    assert (result.best_.covariance_type, result.best_.n_components, result.best_.converged_) == (kind, 3, True)
    table = pd.DataFrame(result.table_)
    assert len(table) == 20
    assert table.adjusted.min() == pytest.approx(result.best_.bic(X), rel=1e-12)


def test_icl_scores_each_row_by_its_own_component():
    X = blobs((1500, [0], 1), (1500, [2.6], 1))[0]
    model = GaussianMixture(2, random_state=0).fit(X)
    largest = reference.responsibilities(X, *reference.parameters_of(model)).max(axis=1)
    assert model.icl(X) == pytest.approx(model.bic(X) - 2 * np.log(largest).sum())
    chosen = [select(X, [1, 2], "full", criterion, 0).best_.n_components for criterion in ("bic", "icl")]
    assert chosen == [2, 1]


@pytest.mark.parametrize("width", [0.7, 1, 3])
def test_a_rounded_gaussian_is_one_component(width):
    assert select(np.random.default_rng(0).normal(0, width, 2000).round(), random_state=0).best_.n_components == 1


def test_a_constant_column_disqualifies_none_and_warns_once():
    with pytest.warns(DegenerateWarning, match="column 2 is constant") as caught:
        result = select(np.c_[drawn("full", 900), np.full(900, 7.0)], range(1, 5), random_state=0)
    assert len(caught) == 1
    assert (result.best_.covariance_type, result.best_.n_components) == ("full", 3)


def test_weights_are_repeated_rows():
    X, counts = drawn("diag", 200), np.arange(200) % 3
    weighted, repeated = select(X, 3, "diag", sample_weight=counts), select(np.repeat(X, counts, axis=0), 3, "diag")
    for name in "bic", "aic", "icl":
        assert weighted.table_[0][name] == pytest.approx(repeated.table_[0][name], rel=1e-6)


def test_more_components_than_rows_are_left_out():
    assert max(row["n_components"] for row in select([0.0, 1.3, 2.1, 5.4], random_state=0).table_) == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"criterion": "mdl"}, "criterion"),
        ({"n_components": []}, "at least one"),
        ({"n_components": [0]}, "n_components"),
        ({"n_components": [500]}, "only 50"),
        ({"covariance_type": ["round"]}, "covariance_type"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        select(drawn("full", 50), **arguments)


@pytest.mark.parametrize("seed", range(6))
def test_components_of_a_row_or_two_are_not_free(seed):
    X = blobs((7, [0] * 10, 1), (7, [8] * 10, 1), seed=seed)[0]
    assert select(X, range(1, 8), random_state=seed).best_.n_components == 2


@pytest.mark.parametrize(
    "settings",
    [
        {"reg_covar": 0.5},
        {"n_init": 2, "accelerate": False},
        {"tol": 1e-3, "reg_covar": 1e-6, "n_init": 1, "init_params": "kmeans"},
        {"max_iter": 0},
    ],
)
def test_settings_reach_every_candidate(settings):
    X = blobs((300, [0, 0], 1), (300, [9, 9], 1))[0]
    result = select(X, range(1, 4), random_state=0, **settings)
    assert result.best_.n_components == 2 and any(model is result.best_ for model in result.models_)
    for model, row in zip(result.models_, result.table_, strict=True):
        assert model.get_params().items() >= settings.items()
        assert model.bic(X) == pytest.approx(row["bic"])
    assert result.best_.covariances_.max() > 1.3 or "reg_covar" not in settings or "tol" in settings
    with pytest.raises(TypeError, match="colour"):
        select(X, colour=1)
