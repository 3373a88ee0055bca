import pytest


def pytest_ignore_collect(collection_path, config):
    """Without `-m gpu`, nothing imports PyTorch."""
    return (collection_path.name == "gpu" and config.option.markexpr != "gpu") or None


@pytest.fixture(autouse=True)
def card(request, monkeypatch):
    if request.node.get_closest_marker("gpu"):
        from tests.backends.gpu.cards import opened_card

        return opened_card(monkeypatch)
