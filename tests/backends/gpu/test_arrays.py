"""PyTorch's and CuPy's arrays on a GPU, beside the same rows on the host."""

import sys
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import fastem
from fastem import GaussianMixture
from fastem.backends.gpu import backend
from fastem.backends.gpu.card import Card
from fastem.backends.gpu.rows import GpuRows
from tests.backends.devices import stays_on
from tests.backends.gpu.cards import IS_REAL, plain, to_card
from tests.backends.test_pass import model_and_rows
from tests.data import blobs

pytestmark = pytest.mark.gpu


def fetched(result):
    assert result.is_cuda
    return result.cpu().numpy()


@pytest.mark.parametrize("method", ["predict", "predict_proba", "score_samples", "component_log_densities", "score"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_tensor_is_read_where_it_lies_and_gets_a_tensor_back(method, dtype):
    model, X = model_and_rows("full", 200, 3, 2)
    expected, rows = getattr(model, method)(X.astype(dtype)), to_card(X.astype(dtype))
    never = property(lambda _: pytest.fail("the rows were downloaded"))
    with stays_on("cuda"), mock.patch.object(GpuRows, "values", never):
        found = getattr(model, method)(rows)
        assert Card.launch.call_args.args[3].data_ptr() == rows.data_ptr()
    assert_allclose(found if method == "score" else fetched(found), expected, rtol=1e-4, atol=1e-6)
    assert method == "score" or fetched(found).dtype == expected.dtype


FORMS = {
    "transposed": lambda X: X.T.contiguous().T,
    "every other column": lambda X: X.repeat_interleave(2, 1)[:, ::2],
    "not aligned": lambda X: torch.cat([X[:1], X])[1:],
    "with gradients": lambda X: X.clone().requires_grad_(),
    "half": lambda X: X.half(),
    "bfloat16": lambda X: X.bfloat16(),
    "integers": lambda X: X.to(torch.int16),
    "unsigned": lambda X: X.to(torch.uint16),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("device", [None, "cpu"])
def test_any_layout_and_type(form, device):
    model, X = model_and_rows("full", 200, 3, 2, device=device)
    X, weights = abs(X).round(), np.arange(200) % 3
    expected, rows = model.moments(X, sample_weight=weights), FORMS[form](to_card(X))
    with stays_on(device or "cuda"):
        assert_allclose(model.moments(rows, sample_weight=to_card(weights)).means, expected.means, atol=1e-5)
        assert_array_equal(fetched(model.predict(rows)), model.predict(X))
    assert_allclose(
        GaussianMixture(device=device).fit(rows, sample_weight=weights).means_[0], weights @ X / weights.sum()
    )


def test_what_the_host_works_out_comes_back_to_the_card():
    model, X = model_and_rows("full", 100, 3, 2)
    X[::7, 1], keys = np.nan, np.arange(100) % 2
    groups, detector = fastem.fit_groups(to_card(X), to_card(keys), 1), fastem.MixtureDetector(random_state=0).fit(X)
    for call in (
        model.predict_proba,
        model.impute,
        model.tail_probability,
        model.explain,
        detector.decision_function,
        lambda X: model.regress(X, 0),
        lambda X: model.regress(X, [0, 1], quantiles=[0.1, 0.9], return_std=True)[0],
        lambda X: model.marginal(0).cdf(X[:, 0]),
        lambda X: groups.score_samples(X, keys),
    ):
        assert_allclose(fetched(call(to_card(X))), call(X), rtol=1e-12)


def test_results_go_to_any_array_or_file(tmp_path):
    model, X = model_and_rows("diag", 100, 3, 2)
    expected = model.score_samples(X)
    for rows in X, to_card(X):
        out = to_card(np.zeros(100, np.float32))
        assert model.score_samples(rows, out=out) is out
        assert_allclose(fetched(out), expected, rtol=1e-6)
    assert_allclose(model.score_samples(to_card(X), out=tmp_path / "scores.npy"), expected)
    with pytest.raises(ValueError, match=r"out has shape \(99,\)"):
        model.score_samples(X, out=to_card(np.zeros(99)))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.zeros((0, 2)), "no rows"),
        (np.zeros((4, 0)), "0 feature"),
        (np.zeros((4, 2, 3)), r"shape \(4, 2, 3\)"),
        (np.zeros((4, 2), complex), "Complex"),
        (np.where(np.arange(80).reshape(40, 2) == 61, np.inf, np.arange(40)[:, None]), "row 30, column 1"),
    ],
)
def test_a_bad_tensor_is_refused_as_an_array_is(values, message):
    with pytest.raises(ValueError, match=message):
        GaussianMixture().fit(to_card(values))


FITS = {
    "default": lambda X: GaussianMixture(2, random_state=0).fit(X),
    "noise": lambda X: GaussianMixture(2, noise=True, covariance_type="diag", random_state=0).fit(X),
    "labels": lambda X: GaussianMixture(2, random_state=0).fit(X, labels=to_card(np.repeat([1, -1, 0], [5, 190, 5]))),
    "bayesian": lambda X: fastem.BayesianGaussianMixture(2, random_state=0).fit(X),
    "select": lambda X: fastem.select(X, [1, 2], "tied", random_state=0).best_,
    "stream": lambda X: GaussianMixture(2, random_state=0, half_life=500).fit(X[::2]).partial_fit(X[1::2]),
    "adapt": lambda X: GaussianMixture.from_params([0.5, 0.5], [[0, 0], [5, 5]], [1, 1], "spherical").adapt(X),
}


@pytest.mark.parametrize("name", FITS)
def test_a_fit_to_a_tensor_is_that_to_an_array(name, monkeypatch):
    monkeypatch.setattr(backend, "_SHORT_NANOSECONDS", 0)  # or so small a search would stay on the CPU
    X = blobs((80, [0, 0], 1), (120, [7, 6], 1))[0]
    expected = FITS[name](X)
    with stays_on("cuda"):
        found = FITS[name](to_card(X))
    assert type(found.means_) is np.ndarray and found.means_.dtype == np.float64
    assert_allclose(found.means_, expected.means_, atol=1e-7)


def test_the_cpu_takes_a_tensor_from_a_card_that_the_kernels_cannot_use(monkeypatch):
    model, X = model_and_rows("full", 100, 3, 2, device="cpu")
    monkeypatch.setattr("fastem.backends.gpu.card.card_for_kernels", lambda _: pytest.fail("it is not needed"))
    monkeypatch.setitem(sys.modules, "triton", None)
    assert_array_equal(fetched(model.predict(to_card(X))), model.predict(X))


def test_a_function_may_yield_tensors():
    model, X = model_and_rows("full", 100, 3, 2)
    assert_array_equal(model.predict(lambda: map(to_card, np.split(X, 4))), model.predict(X))


@pytest.fixture
def cupy(monkeypatch):
    """Without a card, the little of CuPy that fastem calls."""
    if IS_REAL:
        return pytest.importorskip("cupy")

    class ndarray:
        def __init__(self, values):
            self._values, self.shape, self.strides, self.dtype = values, values.shape, values.strides, values.dtype
            self.__dlpack__, self.__dlpack_device__ = values.__dlpack__, values.__dlpack_device__

        def get(self):
            return self._values.copy()

        def copy(self):
            return ndarray(self.get())

        def __getitem__(self, place):
            return ndarray(self._values[place])

        def __setitem__(self, place, values):
            self._values[place] = values.get()

    from_dlpack = torch.from_dlpack
    module = SimpleNamespace(ndarray=ndarray, asarray=ndarray, from_dlpack=lambda x: ndarray(np.from_dlpack(plain(x))))
    monkeypatch.setitem(sys.modules, "cupy", module)
    monkeypatch.setattr(torch, "from_dlpack", lambda array: to_card(from_dlpack(array)))
    return module


def test_a_cupy_array_gets_one_back(cupy):
    model, X = model_and_rows("full", 100, 3, 2)
    rows, out = cupy.asarray(X), cupy.asarray(np.zeros(100))
    with stays_on("cuda"):
        labels = model.predict(rows)
        assert model.score(rows, sample_weight=cupy.asarray(np.ones(100))) == pytest.approx(model.score(X))
    assert isinstance(labels, cupy.ndarray) and model.score_samples(rows, out=out) is out
    assert_array_equal(labels.get(), model.predict(X))
    assert_allclose(out.get(), model.score_samples(X))
    assert_array_equal(model.predict(rows[::-1]).get(), model.predict(X[::-1]))
