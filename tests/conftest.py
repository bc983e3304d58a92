import pytest

pytest_plugins = ["tests.servers"]


@pytest.fixture(autouse=True)
def own_cache_folder(tmp_path_factory, monkeypatch):
    """Keep every test away from the user's page cache and stored tokens."""
    monkeypatch.setenv("RELNB_HOME", str(tmp_path_factory.mktemp("home")))
