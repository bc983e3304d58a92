"""A catalog as the source of an analysis, and its security filters."""

import json

import pytest

import relnb
from relnb.cli import main
from relnb.export import FORMATS
from tests.catalog.support import relation, rows

SCHEMA = """\
[tables.orders]
key = ["id"]
staged = true
sources = [{ file = "2025.csv", update_file = "changes.csv" }, { file = "2026.csv" }]
formulas.customer_id = "upper(trim(customer))"

[[relations]]
table = "orders"
columns = ["customer_id"]
ref_table = "customers"
ref_columns = ["id"]
"""
FILTER = "region = :region"


@pytest.fixture
def shop(folder, write):
    write(
        **{"2025": "id,customer,region\n1, a,EU\n2,b,EU\n", "2026": "id,customer,region\n3,c,US\n"},
        changes="id,customer,region\n3,a,US\n",
        customers="id,region\nA,EU\nB,US\n",
    )
    (folder / "relnb.toml").write_text(SCHEMA)
    return folder


def outcome(analysis):
    (result,) = (r for r in analysis.report.relations if r.declared)
    return result.verdict, result.filled, result.orphans


def test_a_schema_with_defined_tables_needs_no_catalog_of_the_users(shop):
    analysis = relnb.check(shop)
    assert outcome(analysis) == ("contradicted", 3, 1)
    assert set(analysis.tables["name"]) == {"orders", "customers"}
    assert analysis.exceptions("orders", ["customer_id"])["id"].cast(int).to_list() == [3]
    assert "orders" in analysis.export("html")


def test_an_analysis_sees_what_was_loaded_and_can_be_reopened(shop, tmp_path):
    catalog = relnb.Catalog(shop, staging=tmp_path / "staged")
    catalog.load()
    catalog.load(incremental=True)
    analysis = relnb.check(catalog)
    assert outcome(analysis) == ("confirmed", 3, 0)
    assert any("as it was loaded at" in note for note in analysis.report.notes)
    analysis.save(tmp_path / "a.json")
    again = relnb.Catalog(shop, staging=tmp_path / "staged")
    assert outcome(relnb.Analysis.open(tmp_path / "a.json", again).read()) == ("confirmed", 3, 0)


def test_a_further_schema_adds_to_the_catalogs(shop):
    more = {"relations": [relation("orders", "region", "customers", "region")]}
    assert len(relnb.check(relnb.Catalog(shop), more, declared_only=True).relations) == 2
    with pytest.raises(relnb.SchemaError, match="to the Catalog itself"):
        relnb.check(relnb.Catalog(shop), {"tables": {"orders": {"security_filter": "false"}}})


def test_the_command_line_stages_and_checks(shop, tmp_path, capsys):
    where = [str(shop), "--staging", str(tmp_path / "staged")]
    assert main(["stage", *where]) == 0
    assert "orders: loaded in full, 3 rows staged" in capsys.readouterr().out
    assert main(["check", *where]) == 1
    capsys.readouterr()
    assert main(["stage", *where, "--incremental", "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out)["tables"][0]["updated"] == 1
    assert main(["check", *where]) == 0
    assert main(["stage", str(shop)]) == 2


def filtered(shop, variables, tables=("orders", "customers")):
    catalog = relnb.Catalog(shop, variables=variables)
    for name in tables:
        catalog.define(name, security_filter=FILTER)
    return catalog


def test_a_hidden_row_is_not_tested_and_makes_no_orphan(shop):
    analysis = relnb.check(filtered(shop, {"region": "EU"}))
    assert outcome(analysis) == ("confirmed", 2, 0)
    assert FILTER in analysis.evidence(analysis.report.relations[0].id)
    assert FILTER in repr(analysis)
    assert FILTER in analysis.export("markdown")
    assert outcome(relnb.check(filtered(shop, {"region": "US"}))) == ("contradicted", 1, 1)


def test_a_filter_that_leaves_no_row_confirms_nothing(shop):
    assert outcome(relnb.check(filtered(shop, {"region": "x' OR '1'='1"})))[0] != "confirmed"


def test_no_way_of_reading_passes_the_filter(shop):
    catalog = filtered(shop, {"region": "EU"})
    catalog.add_source("copy", query="SELECT * FROM orders").define("copy", staged=True)
    catalog.load()
    reads = [
        catalog["orders"],
        catalog.labelled("orders"),
        catalog.joined("orders"),
        catalog["copy"],
    ]
    for frame in (*(read.collect() for read in reads), catalog.preview("orders")):
        assert frame["id"].to_list() == [1, 2]
    assert catalog.joined("orders").collect()["customers.id"].to_list() == ["A", None]
    with pytest.raises(relnb.CatalogError, match="no table '2026'"):
        catalog["2026"]


def test_a_hidden_repeated_key_shows_in_no_export(shop, write):
    write(customers="id,region\nA,EU\nB,US\nHIDDEN,US\nHIDDEN,US\n")
    analysis = relnb.check(filtered(shop, {"region": "EU"}).define("customers", key=["id"]))
    assert [format for format in FORMATS if "HIDDEN" in analysis.export(format)] == []


@pytest.mark.parametrize("variables", [None, {"region": None}, {"region": ""}, {"other": "EU"}])
def test_a_missing_variable_is_an_error(shop, variables):
    catalog = filtered(shop, variables)
    for read in (catalog.__getitem__, catalog.preview, lambda _: relnb.check(catalog)):
        with pytest.raises(relnb.CatalogError, match="needs the variable 'region'"):
            read("orders")


def test_a_list_as_a_variable(write, define):
    write(a="id\n1\n2\n3\n")
    for ids, expected in (([1, 3], [(1,), (3,)]), (["2"], [(2,)]), ([], [])):
        catalog = define("a.csv", security_filter="id IN (:ids)", variables={"ids": ids})
        assert rows(catalog) == expected


def test_variables_on_the_command_line(shop, capsys):
    (shop / "relnb.toml").write_text(
        SCHEMA.replace("staged = true", f'security_filter = "{FILTER}"')
    )
    assert main(["check", str(shop)]) == 2
    assert "--variable region=" in capsys.readouterr().err
    assert main(["check", str(shop), "--variable", "region=EU"]) == 0
    assert main(["check", str(shop), "--variable", "region=US"]) == 1
