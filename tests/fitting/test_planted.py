"""A slice of the quality benchmark."""

import pytest

from benchmarks.planted import FAMILIES, wrong_seeds


@pytest.mark.parametrize("name", FAMILIES)
def test_planted_clusters_are_found(name):
    assert wrong_seeds(name, range(3)) == []
