"""Which threads read and compute, and what the user sees meanwhile."""

import re
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import numba
import pandas as pd

from fastem import GaussianMixture
from fastem.runtime.threads import available_threads
from fastem.sources.opening import open_source
from fastem.sources.source import chunk_rows

from .fits import NAMES, X, assert_same_fit, chunked, fitted


def test_sqlite_cursor_stays_in_its_thread():
    with closing(sqlite3.connect(":memory:")) as database:
        pd.DataFrame(X, columns=NAMES).to_sql("points", database, index=False)

        def read():
            cursor = database.execute("select * from points")
            return iter(lambda: cursor.fetchmany(7000), [])

        assert_same_fit(fitted(read), fitted(X))


def test_csv_through_pandas(tmp_path):
    path = tmp_path / "rows.csv"
    pd.DataFrame(X, columns=NAMES).to_csv(path, encoding="utf-8-sig", lineterminator="\r\n")
    assert_same_fit(fitted(lambda: pd.read_csv(path, chunksize=7000), columns=NAMES), fitted(X))


def test_reading_overlaps_computing():
    computing, has_read_on = threading.Event(), threading.Event()

    def read():
        yield X[:1].repeat(chunk_rows(3), axis=0)
        if computing.wait(30):
            has_read_on.set()

    def fold(chunks):
        next(iter(chunks))
        computing.set()
        return has_read_on.wait(30)

    assert open_source(read).reduce(fold)


def test_callers_thread_limit_holds_while_reading_overlaps():
    before = numba.get_num_threads()
    numba.set_num_threads(1)
    try:
        assert open_source(chunked(X, 3)).reduce(lambda _: available_threads(None)) == 1
    finally:
        numba.set_num_threads(before)


def test_progress_is_shown_only_on_request(capsys):
    GaussianMixture(3, random_state=0).fit(chunked(X, 3))
    assert capsys.readouterr() == ("", "")
    model = GaussianMixture(3, random_state=0, verbose=2, verbose_interval=1).fit(chunked(X, 3))
    shown = capsys.readouterr().err
    assert re.search(rf"\d[kM]? rows/s, pass {model.n_iter_}, log-likelihood {model.lower_bound_:.6f}", shown)
    assert f"pass 1: log-likelihood {model.lower_bounds_[0]:.9f}" in shown


def test_progress_leaves_the_start_method_open():
    code = (
        "import multiprocessing, fastem\n"
        "fastem.GaussianMixture(verbose=1).fit([[1, 2, 3], [4, 6, 5], [9, 8, 7], [0, 5, 1], [3, 3, 8]])\n"
        "print(multiprocessing.get_start_method(allow_none=True))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "None\n"
