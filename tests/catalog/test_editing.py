"""Changing definitions from Python, and saving them."""

import pytest

import relnb
from tests.catalog.support import rows

TEXT = """\
# Kept by the data team.
[tables.t]
key = ["id"]  # never reused
sources = [
  { file = "a.csv" },  # the archive
]

# The end.
"""


def test_functions_come_from_the_data_until_they_are_chosen(write, define):
    write(a="id,customer_id,amount,name\n1,2,1.5,x\n")
    catalog = define("a.csv", key=["id"])
    assert catalog.columns("t").select("type", "function").rows() == [
        ("long", "key"),
        ("long", "dimension"),
        ("double", "measure"),
        ("string", "dimension"),
    ]
    assert catalog.last_load("t") is None
    catalog.set_column("t", "customer_id", function="key", type="string")
    assert catalog.definition("t").key == ("id", "customer_id")
    assert rows(catalog) == [(1, "2", 1.5, "x")]


def test_update_columns_follows_the_source_and_keeps_the_choices(write, define):
    write(a="id,old,amount\n1,x,2\n")
    choices = {"old": {"label": "Old"}, "amount": {"label": "Amount", "type": "double"}}
    catalog = define("a.csv", columns=choices)
    catalog.load()
    write(a="id,amount,new\n1,2,y\n")
    changes = catalog.update_columns("t")
    assert (changes.added, changes.removed) == (("new",), ("old",))
    assert catalog.labelled("t").collect().to_dicts() == [{"id": 1, "Amount": 2.0, "new": "y"}]


def test_a_refused_change_leaves_everything(write, define):
    write(a="id\n1\n")
    catalog = define("a.csv", key=["id"])
    catalog.load()
    for change in (
        lambda: catalog.set_formula("t", "f", "nope + 1"),
        lambda: catalog.set_column("t", "id", include=False),
        lambda: catalog.define("t", security_filter="nope = 1"),
        lambda: catalog.add_source("t", fil="b.csv"),
    ):
        with pytest.raises(relnb.SchemaError):
            change()
    assert not catalog.has_unsaved_changes


def test_saving_keeps_the_comments_and_gives_the_same_catalog(folder, write):
    write(a="id,v\n1,x\n", b="id,v\n2,y\n", kinds="v\nX\n")
    (folder / "relnb.toml").write_text(TEXT)
    catalog = relnb.Catalog(folder).add_source("t", file="b.csv").set_formula("t", "w", "upper(v)")
    catalog.set_column("t", "v", label='A "label"').add_join("t", ["w"], "kinds", ["v"])
    catalog.add_source("u.v", query="SELECT id FROM t")
    assert catalog.has_unsaved_changes
    text = catalog.save().read_text()
    assert [line for line in TEXT.splitlines() if "#" in line and line not in text] == []
    assert not catalog.has_unsaved_changes
    assert relnb.Catalog(folder).schema == catalog.schema

    catalog.remove("u.v")
    catalog.remove("t")
    text = catalog.save().read_text()
    assert "# The end." in text
    assert relnb.Catalog(folder).names == ()


def test_a_file_that_is_no_schema_is_not_overwritten(folder, write):
    write(a="id\n1\n")
    (folder / "pyproject.toml").write_text("[project]\n")
    with pytest.raises(relnb.ExportError, match="left as it is"):
        relnb.Catalog(folder).add_source("t", file="a.csv").save(folder / "pyproject.toml")
    assert (folder / "pyproject.toml").read_text() == "[project]\n"
