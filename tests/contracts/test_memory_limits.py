"""Work that cannot fit in memory is refused before it is allocated."""

import re
import tracemalloc

import numpy as np
import pytest

import fastem
from fastem.fitting import memory
from fastem.runtime import machine

from .processes import linux_only, run

pytestmark = linux_only


@pytest.mark.parametrize(("cap", "field"), [("RLIMIT_AS", 0), ("RLIMIT_DATA", 5)])
def test_refusals_under_a_cap(tmp_path, cap, field):
    code = f"""
        import resource, tracemalloc
        import numpy as np
        import fastem
        from workload import X, fitted

        fitted()
        wide = np.random.default_rng(0).normal(size=(20, 50_000))
        many = fastem.GaussianMixture.from_params(np.full(5000, 2e-4), np.zeros((5000, 5)), np.ones(5000), "spherical")
        np.save("rows.npy", X)
        used = int(open("/proc/self/statm").read().split()[{field}]) * resource.getpagesize()
        resource.setrlimit(resource.{cap}, (used + 10**9, resource.RLIM_INFINITY))
        tracemalloc.start()
        for request in (
            lambda: fastem.GaussianMixture(2).fit(wide),
            lambda: fastem.GaussianMixture(2).fit(wide[:, :3000]),
            lambda: fastem.GaussianMixture(2).partial_fit(wide),
            lambda: fastem.BayesianGaussianMixture(2, covariance_type="tied").fit(wide),
            lambda: fastem.select(wide),
            lambda: many.predict_proba(X),
            lambda: many.predict_proba("rows.npy"),
            lambda: many.predict_proba(X.astype(">f4")),
            lambda: many.predict(np.broadcast_to(X[0], (10**9, 5))),
            lambda: many.sample(10**8),
        ):
            try:
                request()
            except MemoryError as error:
                print(error)
        assert tracemalloc.get_traced_memory()[1] < 20e6
        tracemalloc.stop()
        assert fitted().converged_
    """
    messages = run(tmp_path, code).split("\n")
    ways_out = ['covariance_type="diag". X has 20 rows and .* transposed'] * 5 + ["Pass out="] * 4 + ["in parts"]
    for message, way_out in zip(messages, ways_out, strict=True):
        assert re.search(rf"needs about [\d,.]+ GB, but only 1.0 GB is available.*{way_out}", message)


@pytest.mark.parametrize(
    ("line", "limit_file"),
    [
        ("0::/", "memory.max"),
        ("0::/jobs/one/step", "jobs/one/memory.max"),
        ("4:cpu,memory:/jobs/one", "memory/jobs/one/memory.limit_in_bytes"),
    ],
)
def test_the_limit_of_a_container_or_a_scheduler(tmp_path, monkeypatch, line, limit_file):
    (tmp_path / limit_file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / limit_file).write_text("200000000\n")
    (tmp_path / "own").write_text(line + "\n")
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_OWN_CGROUPS", tmp_path / "own")
    with pytest.raises(MemoryError, match=r"only 0\.2 GB"):
        fastem.GaussianMixture(2).fit(np.eye(1000))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("n", "d", "kind"), [(50, 150, "full"), (30, 10_000, "diag"), (1000, 1000, "diag"), (5000, 800, "diag")]
)
def test_the_estimate_is_near_what_a_default_fit_takes(monkeypatch, n, d, kind):
    X, estimates = np.random.default_rng(0).normal(size=(n, d)), []
    model = fastem.GaussianMixture(3, covariance_type=kind, max_iter=2, random_state=0)
    model.fit(X[:, :50])  # compiling takes memory too
    monkeypatch.setattr(memory, "require_memory", lambda n_bytes, *_: estimates.append(n_bytes))
    tracemalloc.start()
    try:
        model.fit(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak / 2 < max(estimates) < 2 * peak


def test_a_stream_with_an_absurd_number_of_components():
    with pytest.raises(MemoryError, match="fewer components"):
        fastem.GaussianMixture(10**30).fit(lambda: iter([np.eye(3)]))


def test_results_of_unknown_length_are_refused_before_memory_runs_out(monkeypatch):
    model, n_read = fastem.GaussianMixture.from_params(np.full(100, 0.01), np.arange(100), np.ones(100), "diag"), []
    monkeypatch.setattr(machine, "memory_limit", lambda: 10**8)
    with pytest.raises(MemoryError, match="Pass out="):
        model.predict_proba(lambda: (n_read.append(1) or np.zeros((100_000, 1)) for _ in range(1000)))
    assert len(n_read) < 100
