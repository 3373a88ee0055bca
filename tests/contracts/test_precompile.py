"""What is compiled, and when."""

import pytest

import fastem

from .processes import run

# `use` returns the kernels that it had to load or compile.
USE = """
        import itertools, warnings
        import numpy as np
        import fastem
        from fastem.runtime.cache import KernelCache

        warnings.simplefilter("ignore", UserWarning)
        rng, load, asked = np.random.default_rng(0), KernelCache.load_overload, []
        KernelCache.load_overload = lambda cache, *rest: (asked.append(cache.name), load(cache, *rest))[1]

        def use(kind, d, k=2, n=300):
            asked.clear()
            for dtype, order, has_gaps in itertools.product(["f8", "f4"], "CF", [False, True]):
                X = np.array(rng.normal(size=(n, d)) + 5 * (np.arange(n) % k)[:, None], dtype, order=order)
                X[5, 0] = np.nan if has_gaps else 0
                model = fastem.GaussianMixture(k, covariance_type=kind, random_state=0, max_iter=3)
                model.fit(X, init_responsibilities=np.arange(n) % k).fit(X, sample_weight=np.ones(n))
                model.fit(X, init_responsibilities=np.eye(k)[np.arange(n) % k]).partial_fit(X)
                for rows in X, np.tile(X, 2)[:, :d], np.tile(X, (100, 1)):
                    model.predict(rows), model.predict_proba(rows), model.score_samples(rows), model.impute(rows)
                    model.bic(rows), model.icl(rows)
            fastem.BayesianGaussianMixture(k, covariance_type=kind, max_iter=3, random_state=0).fit(X[6:].astype("i2"))
            return asked
"""


def test_precompile_leaves_nothing_to_compile(tmp_path):
    code = """
        fastem.precompile()
        cases = itertools.product(["full", "tied", "diag", "spherical"], [1, 2, 3, 4, 9, 40])
        print([name for case in cases for name in use(*case)])
    """
    assert run(tmp_path, USE + code) == "[]"


def test_precompile_for_one_shape_from_another_thread(tmp_path):
    code = """
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor() as pool:
            pool.submit(fastem.precompile, "tied", 2).result()
        print(use("tied", 2))
    """
    assert run(tmp_path, USE + code) == "[]"


def test_a_new_size_compiles_nothing(tmp_path):
    code = """
        assert use("full", 5) and use("full", 40)
        print([name for d, k in [(4, 3), (7, 9), (17, 1), (33, 5)] for name in use("full", d, k)])
    """
    assert run(tmp_path, USE + code) == "[]"


def test_precompile_warns_if_its_work_is_lost(monkeypatch):
    monkeypatch.setattr("fastem.estimators.precompiling.unsaved", {"work"})
    with pytest.warns(RuntimeWarning, match="NUMBA_CACHE_DIR"):
        fastem.precompile("diag", 2)


@pytest.mark.parametrize(
    ("name", "value"), [("covariance_types", ["full", "round"]), ("covariance_types", None), ("n_features", 0)]
)
def test_precompile_names_a_bad_argument(name, value):
    with pytest.raises(ValueError, match=name):
        fastem.precompile(**{name: value})
