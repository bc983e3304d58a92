import shutil

import pytest

import relnb


@pytest.fixture
def shop(tmp_path):
    """A copy of the example files that a test may change."""
    return shutil.copytree(relnb.demo.files(), tmp_path / "shop")
