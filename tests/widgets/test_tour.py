import json
import re

import pytest

from relnb.cli import main
from tests.support import ROOT


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_tour_is_copied_and_opened(tmp_path, monkeypatch):
    started = []
    monkeypatch.setattr("jupyterlab.labapp.main", started.append)
    assert main(["tour", "--", "--no-browser"]) == 0
    assert started == [["relnb-tour.ipynb", "--no-browser"]]
    tour = ROOT / "notebooks" / "tour.ipynb"
    assert (tmp_path / "relnb-tour.ipynb").read_bytes() == tour.read_bytes()


def test_an_earlier_copy_is_kept(tmp_path, capsys):
    (tmp_path / "relnb-tour.ipynb").write_text("mine")
    assert main(["tour", "--copy-only"]) == 0
    assert (tmp_path / "relnb-tour.ipynb").read_text() == "mine"
    assert "Keeping" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["tour", "metered-platform"])
def test_notebooks_are_executed_small_and_name_no_local_path(name):
    text = (ROOT / "notebooks" / f"{name}.ipynb").read_text(encoding="utf-8")
    cells = [cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
    assert all(cell["execution_count"] for cell in cells)
    assert "relnb-saved" in text
    assert len(text) < 300_000
    assert not re.search(rf"{re.escape(str(ROOT))}|/tmp/|/home/|/Users/", text)
