import pytest

import relnb


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def write(folder):
    def write(**files):
        for stem, text in files.items():
            (folder / f"{stem}.csv").write_text(text, encoding="utf-8")

    return write


@pytest.fixture
def define(folder, tmp_path):
    """A catalog whose table `t` has these entries."""

    def define(*sources, variables=None, relations=(), others=None, source=folder, **entries):
        listed = [{"file": each} if isinstance(each, str) else each for each in sources]
        table = entries | ({"sources": listed} if listed else {})
        schema = {"tables": {"t": table, **(others or {})}, "relations": list(relations)}
        return relnb.Catalog(source, schema, staging=tmp_path / "staged", variables=variables)

    return define
