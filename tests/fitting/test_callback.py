"""Snapshots show the final run, and watching it changes nothing."""

import numpy as np
import pytest

from tests.data import clusters

from .common import both_sizes, every_type, fit, log_likelihood


@every_type
@both_sizes
@pytest.mark.parametrize("n_init", ["auto", 2])
def test_one_usable_snapshot_for_each_pass(kind, n_rows, n_init):
    X, snapshots = clusters(n_rows, 2, 3, separation=5)[0], []
    model = fit(X, 3, kind, n_init=n_init, callback=snapshots.append)
    assert [snapshot.n_iter_ for snapshot in snapshots] == list(range(1, model.n_iter_ + 1))
    assert [snapshot.lower_bound_ for snapshot in snapshots] == model.lower_bounds_
    assert snapshots[0].score(X[:200]) == pytest.approx(log_likelihood(snapshots[0], X[:200]))
    assert not np.array_equal(snapshots[0].means_, model.means_)
    np.testing.assert_array_equal(snapshots[-1].means_, model.means_)
    np.testing.assert_array_equal(fit(X, 3, kind, n_init=n_init).means_, model.means_)
