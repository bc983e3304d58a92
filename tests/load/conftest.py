import pytest


@pytest.fixture(params=["sqlite", "duckdb", "postgres", "mariadb"])
def url(request, tmp_path):
    """An empty database of each kind."""
    if request.param in ("sqlite", "duckdb"):
        return f"{request.param}:///{tmp_path}/target.{request.param}"
    return request.getfixturevalue(request.param)
