"""Which kernels a pass gets, the check of their first run, and which passes go to the card at all."""

import pickle
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastem
from fastem import GaussianMixture
from fastem.backends.gpu import backend
from fastem.backends.gpu.card import Card
from fastem.core.tasks import Task
from tests.backends.devices import stays_on
from tests.backends.test_pass import PRECISION, assert_step_is_right, model_and_rows
from tests.data import blobs

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(
    ("widths", "kernel", "lanes"),
    [(4, "expanded", "float32"), (16, "expanded", "float64"), (99, "expanded", "float64"), (1e4, "centred", "float64")],
)
def test_the_spread_of_the_means_chooses_the_arithmetic(widths, kernel, lanes):
    means = np.linspace(-widths, widths, 3)[:, None] * np.ones(12)
    model = GaussianMixture.from_params(np.ones(3) / 3, means, np.ones((3, 12)), "diag").set_params(device="cuda")
    X = model.sample(300, random_state=0)[0].astype(np.float32)
    with stays_on("cuda"):
        model.moments(X)
        _, launched, _, rows, *_ = Card.launch.call_args.args
    assert (launched.__name__, str(rows.dtype)) == (f"{kernel}_sums", f"torch.{lanes}")
    assert_step_is_right(model, X, tolerance=PRECISION[np.dtype(lanes).type])


@pytest.mark.parametrize("d", [2, 12])
def test_a_thin_covariance_gets_float64_lanes(d):
    model = GaussianMixture.from_params([1], np.zeros((1, d)), [1 + 1e-6 * np.eye(d)]).set_params(device="cuda")
    X = model.sample(200, random_state=0)[0].astype(np.float32)
    assert_allclose(
        np.linalg.eigvalsh(model.moments(X).covariances[0]),
        np.linalg.eigvalsh(np.cov(X.T, bias=True, dtype=float)),
        rtol=1e-6,
    )


def test_a_very_far_float64_row_stays_on_the_card():
    model, X = model_and_rows("full", 50, 12, 2)
    X[7, 1] = 1e30
    expected = model.score_samples(X)
    with stays_on("cuda"):
        assert_allclose(model.set_params(device="cuda").score_samples(X), expected, rtol=1e-12)


def test_a_column_far_tighter_than_an_expanded_model_keeps_its_digits():
    means = np.tile([[0.0], [3.0]], 12)
    model = GaussianMixture.from_params([0.5, 0.5], means, np.ones((2, 12)), "diag")
    X = model.sample(200, random_state=0)[0].astype(np.float32)
    X[:, 0] = 3 + 1e-4 * np.random.default_rng(0).normal(size=200)
    expected = model.moments(X.astype(float)).covariances
    with stays_on("cuda"):
        assert_allclose(model.set_params(device="cuda").moments(X).covariances, expected, rtol=1e-4)


@pytest.mark.parametrize(("kind", "d", "k"), [("full", 2, 3), ("diag", 2, 130), ("full", 70, 2), ("diag", 70, 70)])
def test_the_launch_sizes_of_a_small_card(card, monkeypatch, kind, d, k):
    monkeypatch.setattr(card, "shared_bytes", 100 << 10)
    monkeypatch.setattr(card, "n_programs", 4096)
    monkeypatch.setattr(backend, "check_once", lambda *_: None)  # only for speed
    model, X = model_and_rows(kind, 150, d, k, separation=1)
    expected = model.moments(X)
    with stays_on("cuda"):
        assert_allclose(model.set_params(device="cuda").moments(X).covariances, expected.covariances, rtol=1e-10)


@pytest.mark.parametrize("fault", [1.001, np.nan])
@pytest.mark.parametrize(("kind", "d"), [("full", 2), ("full", 12), ("diag", 12)])
def test_a_kernel_that_disagrees_with_the_cpu_raises(card, monkeypatch, kind, d, fault):
    model, X = model_and_rows(kind, 50, d, 2, device="cuda")
    X, launch = X.astype(np.float32), Card.launch

    def faulty(card, kernel, grid, *arguments, **constants):
        launch(card, kernel, grid, *arguments, **constants)
        arguments[-1].mul_(fault)

    monkeypatch.setattr(card, "checked", set())
    with mock.patch.object(Card, "launch", faulty):
        for _ in range(2):
            with pytest.raises(RuntimeError, match=r"Kernels? in float32 differ from the CPU"):
                model.score(X)
    counts = []
    for _ in range(2):
        with stays_on("cuda"):
            model.score(X)
            counts.append(Card.launch.call_count)
    assert counts[0] > counts[1] == 1


def test_the_search_goes_to_the_card_only_where_it_is_large(monkeypatch):
    X, tasks = blobs((60, [0], 1), (90, [4], 1))[0], []
    expected, choose = GaussianMixture(2, random_state=0).fit(X), backend.choose_arithmetic
    monkeypatch.setattr(backend, "choose_arithmetic", lambda *given: tasks.append(given[2]) or choose(*given))
    for least in backend._SHORT_NANOSECONDS, 0:
        monkeypatch.setattr(backend, "_SHORT_NANOSECONDS", least)
        assert_allclose(GaussianMixture(2, random_state=0, device="cuda").fit(X).means_, expected.means_, atol=1e-6)
        assert (Task.HARD_MOMENTS in tasks) == (least == 0)


def test_every_way_to_name_the_device(tmp_path):
    X = blobs((40, [0], 1), (60, [9], 1))[0]
    with stays_on("cuda"):
        model = fastem.select(X, [1, 2], "full", device="cuda:0").best_
    model.save(tmp_path / "model.json")
    for other in fastem.load(tmp_path / "model.json", device="cuda"), pickle.loads(pickle.dumps(model)):
        with stays_on("cuda"):
            assert other.predict([0, 9]).tolist() == [0, 1]
    with stays_on("cuda"):
        assert fastem.MixtureDetector(2, device="cuda", random_state=0).fit(X).predict([0, 30]).tolist() == [1, -1]
    expected = fastem.StudentMixture(2, random_state=0).fit(X).means_
    assert (fastem.StudentMixture(2, random_state=0, device="cuda").fit(X).means_ == expected).all()
    assert fastem.fit_groups(X, np.arange(100) % 2, 2, device="cuda")[1].device == "cuda"
