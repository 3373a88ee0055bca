"""Saved and pickled models."""

import contextlib
import copy
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy.stats import multivariate_normal

import fastem
from fastem import BayesianGaussianMixture, GaussianMixture
from tests.data import TYPES
from tests.sources.fits import NAMES, X, assert_same_fit, fitted, with_gaps

FIXTURES = Path(__file__).parents[1] / "fixtures"
FRAME = pd.DataFrame(X[:600], columns=["größe", "b", "c"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def through_json(model, path):
    model.save(path)
    return fastem.load(path)


def through_joblib(model, path):
    joblib.dump(model, path)
    return joblib.load(path, mmap_mode="r")


trips = pytest.mark.parametrize("trip", [through_json, through_joblib, lambda m, _: pickle.loads(pickle.dumps(m))])


@trips
@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize("estimator", [GaussianMixture, BayesianGaussianMixture])
def test_every_bit_is_kept(path, estimator, kind, trip):
    model = estimator(np.int64(3), covariance_type=kind, random_state=1).fit(FRAME)
    loaded = trip(model, path)
    assert type(loaded) is estimator
    assert loaded.get_params() == model.get_params()
    for name in dir(model):
        if name.endswith("_") and not name.startswith("_"):
            assert_equal(getattr(loaded, name, None), getattr(model, name, None), name)
    assert_array_equal(loaded.score_samples(X), model.score_samples(X))


@trips
def test_online_state_is_kept(path, trip):
    rows = with_gaps()
    model = GaussianMixture(3, half_life=5000, random_state=np.random.default_rng(0)).partial_fit(rows[:9000])
    loaded = trip(model, path)
    for batch in np.split(rows[-6000:], 6):
        assert_same_fit(loaded.partial_fit(batch), model.partial_fit(batch), 0)


@trips
@pytest.mark.parametrize("half_life", [None, 9000])
@pytest.mark.parametrize("n_seen", [300, 3000, 6000])
def test_no_row_is_saved(path, n_seen, half_life, trip):
    model = GaussianMixture(3, half_life=half_life, random_state=0)
    for batch in np.split(X[:n_seen], 3):
        model.partial_fit(batch)
    loaded = trip(model, path)
    assert loaded._fitted.kept_rows is None and loaded._fitted.window is None
    assert len(pickle.dumps(model)) < 4000 and (not path.exists() or path.stat().st_size < 5000)


@pytest.mark.parametrize(("n_seen", "every_batch"), [(2, False), (20, False), (2000, False), (2, True), (200, True)])
@pytest.mark.parametrize("seed", range(3))
def test_a_young_stream_resumes_well(path, n_seen, every_batch, seed):
    rows = np.random.default_rng(seed).permutation(X)[:20_000]
    model = through_json(GaussianMixture(3, random_state=seed).partial_fit(rows[:n_seen]), path)
    for batch in np.array_split(rows[n_seen:], 100):
        model = through_json(model.partial_fit(batch), path) if every_batch else model.partial_fit(batch)
    assert model.score(rows) > GaussianMixture(3, random_state=0).fit(rows).score(rows) - (
        0.01 if every_batch else 0.002
    )


def test_a_copy_of_a_young_stream_goes_on_as_the_stream_does():
    model = GaussianMixture(3, random_state=np.random.default_rng(0)).partial_fit(X[:300])
    copied = copy.deepcopy(model)
    assert_same_fit(copied.partial_fit(X[300:900]), model.partial_fit(X[300:900]), 0)


@pytest.mark.filterwarnings("ignore::fastem.DegenerateWarning")
@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize(
    "rows", [np.ones((50, 3)), X[:300, [0, 0, 1]], X[:300] * [1e-100, 1, 1e100], X[:4], X[:300] + 1e12]
)
def test_extreme_models_load(path, rows, kind):
    model = GaussianMixture(3, covariance_type=kind, random_state=0).fit(rows)
    assert_array_equal(through_json(model, path).score_samples(rows), model.score_samples(rows))


@pytest.mark.parametrize("wrap", [np.random.Generator, np.random.RandomState])
@pytest.mark.parametrize("bits", ["MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"])
def test_generators_are_kept(path, bits, wrap):
    model = fitted(X[:300]).set_params(random_state=wrap(getattr(np.random, bits)(5)))
    loaded = through_json(model, path)
    assert_array_equal(loaded.means_init, model.means_init)
    assert_array_equal(loaded.sample(5)[0], model.sample(5)[0])


@pytest.mark.parametrize("name", ["gaussian", "bayesian"])
def test_version_1_files_still_load(path, name):
    original = FIXTURES / f"{name}-version-1.json"
    model, saved = fastem.load(original), json.loads(original.read_text())["fitted"]
    assert (type(model) is BayesianGaussianMixture) == (name == "bayesian")
    assert list(model.feature_names_in_) == NAMES
    parts = zip(saved["weights"], saved["means"], saved["covariances"], strict=True)
    density = sum(weight * multivariate_normal(mean, covariance).pdf(X[:50]) for weight, mean, covariance in parts)
    assert_allclose(model.score_samples(X[:50]), np.log(density), rtol=1e-10)
    model.save(path)
    kept_rows = saved.pop("kept_rows")
    assert_array_equal(np.array(model._fitted.kept_rows, float), np.array(kept_rows, float))
    added = {"least_variances": [0.0] * len(NAMES), "warm_up_rows": kept_rows and len(kept_rows)}
    assert json.loads(path.read_text())["fitted"] == saved | added


@pytest.mark.parametrize("name", ["gaussian", "bayesian"])
def test_version_2_files_still_load(name):
    old, new = (fastem.load(FIXTURES / f"{name}-version-{version}.json") for version in (1, 2))
    assert_array_equal(new.score_samples(X[:50]), old.score_samples(X[:50]))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_file_that_an_editor_saved_again(path, encoding):
    model = GaussianMixture(3, random_state=0).fit(FRAME)
    model.save(path)
    text = json.dumps(json.loads(path.read_text()), indent=2, sort_keys=True, ensure_ascii=False).replace(".0,", ",")
    path.write_text(text, encoding, newline="\r\n")
    assert_array_equal(fastem.load(path).score_samples(FRAME), model.score_samples(FRAME))


@pytest.mark.filterwarnings("ignore::fastem.ConvergenceWarning")
@pytest.mark.parametrize("max_iter", [0, 5])
def test_unfinished_bayesian_fits_load(path, max_iter):
    models = []
    models.append(BayesianGaussianMixture(8, max_iter=max_iter, random_state=0).fit(FRAME, callback=models.append))
    for model in models:
        assert_same_fit(through_json(model, path), model, 0)


def test_failed_save_keeps_the_old_file(path, monkeypatch):
    def fail(descriptor):
        raise OSError("disk full")

    path.write_text("old")
    with pytest.raises(fastem.NotFittedError):
        GaussianMixture().save(path)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="disk full"):
        fitted(X[:300]).save(path)
    assert (os.listdir(path.parent), path.read_text()) == ([path.name], "old")


@pytest.mark.skipif(sys.platform == "win32", reason="needs links, modes and pipes")
def test_saving_respects_what_is_at_the_path(path, tmp_path):
    model = fitted(X[:300])
    path.touch(0o600)
    (tmp_path / "latest").symlink_to(path)
    model.save(tmp_path / "latest")
    assert path.stat().st_mode & 0o777 == 0o600
    assert_same_fit(fastem.load(path), model, 0)
    os.mkfifo(tmp_path / "pipe")
    for target, message in ("pipe", "regular file"), (".", "regular file"), ("absent/model.json", "does not exist"):
        with pytest.raises(OSError, match=message):
            model.save(tmp_path / target)


def test_killed_fit_resumes_from_its_checkpoint(path):
    code = (
        "import os, signal, sys\n"
        "from tests.sources.fits import X, chunked, fitted\n"
        "def checkpoint(model):\n"
        "    model.save(sys.argv[1])\n"
        "    if model.n_iter_ == 4:\n"
        "        os.kill(os.getpid(), getattr(signal, 'SIGKILL', signal.SIGTERM))\n"
        "fitted(chunked(X, 7), max_iter=10, callback=checkpoint)"
    )
    assert subprocess.run([sys.executable, "-c", code, path], cwd=FIXTURES.parents[1]).returncode
    model, expected = fastem.load(path), fitted(X, max_iter=10)
    with pytest.warns(fastem.ConvergenceWarning):
        model.set_params(warm_start=True, max_iter=10 - model.n_iter_).fit(X)
    assert_array_equal(model.means_, expected.means_)
    assert model.lower_bounds_ == expected.lower_bounds_[4:]


# Files that must be refused


def edited(name, place, value):
    content = part = json.loads((FIXTURES / f"{name}-version-1.json").read_text())
    for key in place[:-1]:
        part = part[key]
    part[place[-1]] = value
    return json.dumps(content)


def twister(position):
    state = {"bit_generator": "MT19937", "state": {"key": [1] * 624, "pos": position}}
    return {"generator": "Generator", "state": state}


@pytest.mark.parametrize(
    ("name", "place", "value", "message"),
    [
        ("gaussian", ["version"], 3, "version 3.*Upgrade"),
        ("gaussian", ["format"], "other", "not a fastem model"),
        ("gaussian", ["estimator"], "BayesianGaussianMixture", "names the estimator"),
        ("gaussian", ["fitted"], {}, "lacks the field"),
        ("gaussian", ["settings", "colour"], 1, "colour"),
        ("gaussian", ["settings", "random_state"], twister(10**8), "random_state"),
        ("gaussian", ["settings", "random_state"], twister(-1), "random_state"),
        ("gaussian", ["fitted", "covariance_type"], "diag", "shape"),
        ("gaussian", ["fitted", "columns"], ["a", "a", "c"], "columns"),
        ("gaussian", ["fitted", "weights", 0], 0.9, "sum to 1"),
        ("gaussian", ["fitted", "means", 0], [1.0], "means"),
        ("gaussian", ["fitted", "means", 0, 0], None, "NaN"),
        ("gaussian", ["fitted", "covariances", 0, 0, 0], -1, "positive definite"),
        ("gaussian", ["fitted", "covariances", 0, 0, 1], 0.123, "do not agree"),
        ("gaussian", ["fitted", "whiteners", 1, 2, 0], 0.123, "do not agree"),
        ("gaussian", ["fitted", "weight_seen"], -1, "weight_seen"),
        ("gaussian", ["fitted", "kept_rows"], [[1, 2, 3]], "kept_rows"),
        ("bayesian", ["fitted", "weights", 0], 5.0, "weights"),
        ("bayesian", ["fitted", "weights"], [0, 0], "weights"),
        ("bayesian", ["fitted", "posterior", "counts", 0], -1, "counts"),
        ("bayesian", ["fitted", "posterior", "counts", 0], 1e4, "counts"),
        ("bayesian", ["fitted", "posterior", "degrees_of_freedom"], 1, "degrees_of_freedom"),
    ],
)
def test_inconsistent_file(path, name, place, value, message):
    path.write_text(edited(name, place, value))
    with pytest.raises(ValueError, match=rf"model\.json: .*{message}"):
        fastem.load(path)


@pytest.mark.parametrize("name", ["gaussian", "bayesian"])
@pytest.mark.parametrize("value", ["text", [], {}, [[]], -(10**400), float("nan")])
def test_nonsense_in_any_fitted_field(path, name, value):
    saved = json.loads((FIXTURES / f"{name}-version-1.json").read_text())["fitted"]
    places = [[key] for key in saved] + [["posterior", key] for key in saved["posterior"] or ()]
    for place in places:
        if (place, value) != (["lower_bounds"], []):  # as in a model from known parameters
            path.write_text(edited(name, ["fitted", *place], value))
            with pytest.raises(ValueError, match="Cannot load"):
                fastem.load(path)


@pytest.mark.parametrize("name", ["gaussian", "bayesian"])
@pytest.mark.parametrize("value", [[], None, 0, -1, True, 1e300, "text", [0.0] * 3])
def test_a_file_that_loads_is_usable(path, name, value):
    content = json.loads((FIXTURES / f"{name}-version-1.json").read_text())
    n_refused = 0
    for place in [[part, key] for part in ("settings", "fitted") for key in content[part]]:
        path.write_text(edited(name, place, value))
        try:
            model = fastem.load(path)
        except ValueError:
            n_refused += 1
            continue
        assert np.isfinite(model.score(model.sample(9)[0])) and model.summary() and repr(model), place
        model.save(path)
    assert n_refused


def test_any_changed_digit_is_noticed(path):
    GaussianMixture(random_state=np.random.default_rng(0)).fit(X[:50, :2]).save(path)
    text = path.read_text()
    for at in (at for at, letter in enumerate(text) if letter.isdigit()):
        changed = text[:at] + str((int(text[at]) + 9) % 10) + text[at + 1 :]
        with contextlib.suppress(json.JSONDecodeError):
            if json.loads(changed) == json.loads(text):  # beyond a float's precision
                continue
        path.write_text(changed)
        with pytest.raises(ValueError, match="Cannot load"):
            fastem.load(path)


def test_damaged_file(path):
    whole = (FIXTURES / "gaussian-version-1.json").read_bytes()
    for content in b"", whole[:-2], whole[:100], whole + whole, b"\0" * 99, pickle.dumps(GaussianMixture()):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"model\.json: it is damaged, or is not JSON"):
            fastem.load(path)


def test_newer_pickle(monkeypatch):
    model = fitted(X[:300])
    with monkeypatch.context() as patch:
        patch.setattr(fastem.estimators.saving, "VERSION", 3)
        content = pickle.dumps(model)
    with pytest.raises(ValueError, match="Upgrade"):
        pickle.loads(content)
