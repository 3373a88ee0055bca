"""Many small fits leave nothing behind."""

from .processes import linux_only, run


@linux_only
def test_ten_thousand_small_fits(tmp_path):
    code = """
        import gc, os, sys, warnings
        import numpy as np
        import fastem

        warnings.simplefilter("ignore", fastem.ConvergenceWarning)
        rng = np.random.default_rng(0)

        def fit(count):
            for i in range(count):
                k, d = 1 + i % 3, 1 + i % 5
                X = rng.normal(size=(60 + i % 101, d))
                quick = {"n_init": 1, "init_params": "k-means++", "max_iter": 2, "tol": 1e-3, "reg_covar": 1e-6}
                settings = quick if i % 50 else {"covariance_type": "diag"}
                fastem.GaussianMixture(k, random_state=i, **settings).fit(X).predict(X)
            gc.collect()
            resident = int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
            handles = [len(os.listdir(f"/proc/self/{kind}")) for kind in ("fd", "task")]
            return np.array([resident, sys.getallocatedblocks(), *handles])

        warnings.simplefilter("ignore", fastem.DegenerateWarning)
        before = fit(1000)
        print(*fit(10_000) - before)
    """
    resident, blocks, files, threads = map(int, run(tmp_path, code, NUMBA_NUM_THREADS=1).split())
    assert resident < 20 << 20  # idle passes may hold 16 MiB
    assert blocks < 5000  # under one object for each fit
    assert files == threads == 0
