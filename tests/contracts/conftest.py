import pytest

from . import workload


@pytest.fixture(scope="session")
def expected():
    """The workload's outcome on one thread."""
    return workload.outcome(n_threads=1)
