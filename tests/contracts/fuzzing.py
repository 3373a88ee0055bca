"""For scripts: random inputs and edited model files, run against guarded buffers."""

import copy
import json
import warnings
from pathlib import Path

import numpy as np
from guards import Guards

import fastem
from fastem.estimators import saving

KINDS = "full", "tied", "diag", "spherical"
_DTYPES = ["f8", "f4"] * 5 + ["i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1", ">f8", "f2"]
_ROWS = 1, 2, 7, 15, 16, 17, 31, 33, 47, 48, 49, 63, 64, 65, 127, 128, 129, 383, 385, 767, 768, 769, 1537, 13_000
_WIDTHS = 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 41
_EDITS = None, True, -1, 0, 2.5, 10**400, 1e308, 1e-320, float("nan"), "x", "diag", [], [[]], {}, [1.0], [[1.0] * 9]


def _case(seed):
    """Rows, weights, strides and settings."""
    rng = np.random.default_rng(seed)
    n, d, dtype = int(rng.choice(_ROWS)), int(rng.choice(_WIDTHS)), np.dtype(rng.choice(_DTYPES))
    k, size = min(int(rng.choice([1, 2, 3, 5, 9, 17])), n), dtype.itemsize
    X = (abs(rng.normal(0, 4, (n, d))) + 6 * rng.integers(k, size=(n, 1))).clip(0, 127).astype(dtype)
    if dtype.kind == "f":
        X[1:][rng.random((n - 1, d)) < rng.choice([0, 0, 0.002, 0.2, 0.95])] = np.nan
    layouts = [(d * size, size)] * 3 + [(size, n * size), ((d + 3) * size, size), (-d * size, size)]
    layouts += [(d * size, -size), (2 * d * size, 2 * size), (d * size + 1, size), (-size, -n * size - 3)]
    weights = None if rng.random() < 0.5 else np.r_[np.ones(k), rng.integers(3, size=n - k)]
    settings = {"n_components": k, "covariance_type": KINDS[seed % 4], "max_iter": 3, "random_state": seed}
    return (
        X,
        weights,
        layouts[rng.integers(len(layouts))],
        settings | {"n_init": 2, "n_threads": int(rng.choice([1, 2]))},
    )


def _use(model, X, weights=None):
    results = [model.predict(X), model.predict_proba(X), model.score_samples(X), model.score(X, sample_weight=weights)]
    if isinstance(model, fastem.GaussianMixture):
        results += [model.impute(X), model.icl(X), model.partial_fit(X).means_]
    return results


def _fit_and_use(X, weights, settings):
    model, k = fastem.GaussianMixture(**settings), settings["n_components"]
    labels = np.arange(len(X)) % k
    start = [None, labels, np.eye(k)[labels]][settings["random_state"] % 3]
    model.fit(X, sample_weight=weights, init_responsibilities=start)
    return [model.means_, model.covariances_, *_use(model, X, weights)]


def inputs(seeds):
    """Guards and dirty scratch must change no bit. Returns how many cases ran."""
    warnings.simplefilter("ignore", UserWarning)
    cases, guards, plain = [_case(seed) for seed in seeds], Guards(), []
    for X, weights, strides, settings in cases:
        print(X.shape, X.dtype, strides, settings, flush=True)
        plain.append(_fit_and_use(guards.strided(X, strides), weights, settings))
    guards.install()
    for (X, weights, strides, settings), expected in zip(cases, plain, strict=True):
        print(X.shape, X.dtype, strides, settings, flush=True)
        for at_end in True, False:
            guards.at_end = at_end
            guarded_weights = None if weights is None else guards.copy(weights)
            np.testing.assert_equal(_fit_and_use(guards.strided(X, strides), guarded_weights, settings), expected)
    return len(plain)


def _edited(document, rng):
    """A copy with one part replaced, dropped or repeated."""
    parent = document = copy.deepcopy(document)
    key = "fitted" if rng.random() < 0.8 else str(rng.choice(list(document)))
    while isinstance(child := parent[key], dict | list) and child and (parent is document or rng.random() < 0.7):
        parent, key = child, str(rng.choice(list(child))) if isinstance(child, dict) else rng.integers(len(child))
    if (action := rng.random()) < 0.15:
        del parent[key]
    elif action < 0.3 and isinstance(parent, list):
        parent.append(parent[key])
    else:
        parent[key] = _EDITS[rng.integers(len(_EDITS))]
    return document


def model_files(count):
    """An edited file must be refused with a ValueError, or be safe to use. Returns how many were of each sort."""
    warnings.simplefilter("ignore")
    rng, path, documents, guards, n_used = np.random.default_rng(0), Path("model.json"), [], Guards(), 0
    X = rng.normal(size=(70, 5))
    for kind in KINDS:
        settings = {"n_components": 3, "covariance_type": kind, "random_state": 0, "n_init": 1, "max_iter": 3}
        young = fastem.GaussianMixture(**settings).partial_fit(X[:20])
        for model in (
            young,
            fastem.GaussianMixture(**settings).fit(X),
            fastem.BayesianGaussianMixture(**settings).fit(X),
        ):
            model.save(path)
            documents.append(json.loads(path.read_text()))
            del documents[-1]["checksum"]
    guards.install()
    holed = np.where(rng.random(X.shape) < 0.2, np.nan, X)
    for i in range(count):
        guards.at_end = i % 5 > 0
        edited = _edited(documents[i % len(documents)], rng)
        path.write_text(json.dumps({**edited, "checksum": saving._checksum(edited)}))  # as a faulty writer would
        try:
            model = fastem.load(path).set_params(verbose=0)
            rows = holed if isinstance(model, fastem.GaussianMixture) and i % 7 > 2 else X
            labels = model.predict(guards.copy(rows))
            assert ((labels >= 0) & (labels < len(model.weights_))).all()
            model.sample(3), _use(model, guards.copy(rows))
            n_used += 1
        except ValueError:
            pass
    return n_used, count - n_used
