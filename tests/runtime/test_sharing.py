"""Work that is shared among threads."""

import threading

import numpy as np
import pytest

from fastem.runtime import sharing
from fastem.runtime.sharing import pieces, shared, sharing_among


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setattr(sharing, "available_threads", lambda limit: limit or 4)


@pytest.mark.parametrize(("n_items", "nanoseconds"), [(1, 1e9), (7, 1), (7, 5e5), (1000, 1e7)])
def test_pieces_cover_each_item_once(n_items, nanoseconds):
    items = list(range(n_items))
    assert [item for piece in pieces(n_items, nanoseconds) for item in items[piece]] == items


def test_threads_work_at_once_and_keep_the_order():
    barrier = threading.Barrier(3, timeout=30)
    with sharing_among(3):
        assert shared(lambda item: (barrier.wait(), 2 * item)[1], range(6)) == [0, 2, 4, 6, 8, 10]


def test_nothing_is_shared_unasked_or_twice():
    def threads_used(_):
        return set(shared(lambda _: threading.get_ident(), range(20))) == {threading.get_ident()}

    assert threads_used(None)
    with sharing_among(None):
        assert all(shared(threads_used, range(8)))


def test_an_error_reaches_the_caller_with_its_float_settings():
    with sharing_among(2), np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        shared(lambda item: 1 / np.float64(item), [3, 0, 1, 2])
