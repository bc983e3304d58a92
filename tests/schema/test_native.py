import random
import subprocess
import sys
import tomllib

import pytest

from relnb.errors import SchemaError
from relnb.model.declarations import Relation, Schema, Table, Target, Tolerance
from relnb.schema import read_schema, write_schema
from tests.support import ROOT

LINES = {
    "table": "lines",
    "columns": ["invoice_id"],
    "ref_table": "invoices",
    "ref_columns": ["id"],
}
EVERYTHING = """
[connection]
url = "https://example.com/api"
paging = { style = "cursor", size = 100 }

[tables."sales.orders"]
key = ["id", "Año"]
null_values = []
read_through = "orders_bulk"
staged = true
sources = [{ file = "2025.csv", thousands = "." }, { query = "select 1", since = 2026-01-31 }]
columns.amount = { label = "Amount", type = "double" }
formulas.customer_id = "upper(trim(customer))"
security_filter = "region = :region"
endpoint = { path = "/orders" }

[tables.accounts]
parts = ["customers", "suppliers"]

[[relations]]
table = "lines"
columns = "invoice_id"
ref_table = "invoices"
ref_columns = "id"
carried = { currency = "currency" }
where = "kind = 'I'"
ref_where = "not void"
unique = false
link = "https://example.com"
quote = "Two\\nlines"
tolerance = { fraction = 0.01, reason = "legacy" }

[[relations]]
table = "notes"
columns = ["about"]
ref_table = "invoices"
ref_columns = ["id"]
also_in = [{ table = "orders", columns = "id" }]
condition = "the note is about a document"

[[relations]]
table = "customers"
columns = ["id"]
ref_table = "erased"
ref_columns = ["id"]
must_not_match = true
kind = "candidate"
tolerance = { count = 0, reason = "none so far" }
"""


def one_relation(**changes):
    return {"relations": [LINES | changes]}


def test_every_entry_is_read():
    schema = read_schema(tomllib.loads(EVERYTHING))
    orders = schema.tables["sales.orders"]
    assert (orders.key, orders.null_values, orders.read_through) == (
        ("id", "Año"),
        (),
        ("orders_bulk",),
    )
    assert set(orders.definition) == {"staged", "sources", "columns", "formulas", "security_filter"}
    assert orders.endpoint == {"path": "/orders"}
    assert schema.connection["paging"] == {"style": "cursor", "size": 100}
    assert schema.tables["accounts"].definition == {"parts": ["customers", "suppliers"]}
    lines, notes, erased = schema.relations
    assert (lines.kind, lines.columns, lines.unique) == ("stated", ("invoice_id",), False)
    assert lines.tolerance == Tolerance(fraction=0.01, reason="legacy")
    assert (notes.kind, notes.also_in) == ("textual", (Target("orders", ("id",)),))
    assert (erased.kind, erased.must_not_match, erased.tolerance.count) == ("candidate", True, 0)


def test_a_written_schema_reads_back_equal():
    schema = read_schema(tomllib.loads(EVERYTHING))
    assert read_schema(tomllib.loads(write_schema(schema, "toml"))) == schema


@pytest.mark.parametrize("seed", range(20))
def test_any_name_survives_writing(seed):
    rng = random.Random(seed)

    def name():
        return "".join(
            rng.choices("aB_ .\"'\\#=[]\n\r\t\x00\x1b\x7f\x85é名\u202e😀", k=rng.randint(1, 8))
        )

    relation = {"table": name(), "columns": name(), "ref_table": name(), "ref_columns": name()}
    relation |= {"carried": {name(): name()}, "quote": name()}
    schema = read_schema({"tables": {name(): {"key": name()}}, "relations": [relation]})
    assert read_schema(tomllib.loads(write_schema(schema, "toml"))) == schema


def test_what_was_found_is_marked_in_comments():
    fields = {name: tuple(v) if isinstance(v, list) else v for name, v in LINES.items()}
    candidate = Relation(**fields, kind="candidate", score=0.9, reasons=("the\nname fits",))
    tables = {
        "invoices": Table(name="invoices", key=("id",), key_origin="found"),
        "accounts": Table(name="accounts", parts=("a", "b")),
    }
    text = write_schema(Schema(relations=(candidate,)), "toml", tables)
    assert 'key = ["id"]  # found in the data, not declared' in text
    assert "# Candidate, score 0.90. Remove its kind to declare it.\n# - the name fits\n" in text
    again = read_schema(tomllib.loads(text))
    assert [(r.id, r.kind) for r in again.relations] == [(candidate.id, "candidate")]
    assert again.tables["accounts"].definition == {"parts": ["a", "b"]}


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"relation": []}, "'relation' is unknown. Did you mean 'relations'"),
        ({"relations": LINES}, r"\[\[relations\]\]"),
        ({"relations": ["lines"]}, "In relation 1, names with values were expected"),
        ({"tables": {"a": {"keys": "id"}}}, "table 'a'.*'keys' is unknown. Did you mean 'key'"),
        ({"tables": {"sales": {"orders": {"key": "id"}}}}, "dot needs quotes"),
        ({"tables": {"a": {"key": ["id", "id"]}}}, "twice"),
        ({"tables": {"a": {"key": [1]}}}, "'key' must be text"),
        ({"tables": {2026: {}}}, "2026 must be text"),
        (one_relation(ref_colums="id"), "relation 1 .of 'lines'.*Did you mean 'ref_columns'"),
        (one_relation(ref_columns=["a", "b"]), "differ in number"),
        (one_relation(also_in=[{"table": "t", "columns": ["a", "b"]}]), "differ in number"),
        (one_relation(also_in=[{"table": "t", "column": "a"}]), "Did you mean 'columns'"),
        (one_relation(columns=[]), "'columns' is missing or empty"),
        (one_relation(columns=[""]), "empty name"),
        (one_relation(kind="statd"), "Did you mean 'stated'"),
        (one_relation(unique="false"), "true or false"),
        (one_relation(carried=["currency"]), "'carried' of relation 1"),
        (one_relation(carried={"a": "b"}, must_not_match=True), "no referenced row"),
        (one_relation(tolerance={"count": 1}), "'reason' is missing"),
        (one_relation(tolerance={"reason": "r"}), "either a 'count' or a 'fraction'"),
        (one_relation(tolerance={"count": 1, "fraction": 0.1, "reason": "r"}), "either"),
        (one_relation(tolerance={"count": True, "reason": "r"}), "whole number"),
        (one_relation(tolerance={"count": -1, "reason": "r"}), "0 or more"),
        (one_relation(tolerance={"fraction": 5, "reason": "r"}), "between 0 and 1"),
        (one_relation(tolerance={"fraction": float("nan"), "reason": "r"}), "between 0 and 1"),
        (["lines"], "a path or a dict, not list"),
        ("[tables.a]\nkey = 'id'", "Save this text to a file"),
    ],
)
def test_a_wrong_schema_is_told_where_and_what(document, message):
    with pytest.raises(SchemaError, match=message):
        read_schema(document)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_as_editors_and_shells_save_it(tmp_path, encoding):
    path = tmp_path / "relnb.TOML"
    path.write_text('[tables."Año"]\nkey = "id"\n', encoding=encoding, newline="\r\n")
    schema = read_schema(str(path))
    assert (list(schema.tables), schema.path) == (["Año"], path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.toml", b"[tables.a]\nkey = id\n", "a.toml: This is not valid TOML.*line 2"),
        ("a.toml", b'\n[tables."A\xf1o"]', "Line 2 is not UTF-8"),
        ("a.json", b"{", "not valid JSON"),
        ("a.json", b"[]", "no schema. A schema is a relnb.toml"),
        ("a.json", b'{"format": 1, "relations": [], "tables": []}', "no schema"),
        ("a.json", b"[" * 100_000, "nested too deeply"),
        ("a.yml", b"name: shop\nprofile: shop\nmodels: {shop: {}}", "no schema"),
        ("a.yml", b"a: [hunter2\nb: c", r"^(?!.*hunter2).*not valid YAML.*line 2"),
        ("a.yml", b"", "no schema"),
        ("a.sql", b"select 1", "no CREATE TABLE or ALTER TABLE"),
        ("a.csv", b"id\n1", "not named .toml"),
    ],
)
def test_a_document_of_another_kind_is_told_what_was_expected(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SchemaError, match=message):
        read_schema(tmp_path / name)


def test_a_missing_file_names_its_neighbour(tmp_path):
    (tmp_path / "relnb.toml").touch()
    with pytest.raises(SchemaError, match=r"no such file\. Did you mean 'relnb\.toml'"):
        read_schema(tmp_path / "relbn.toml")


def test_a_schema_and_its_summary_need_no_heavy_library():
    script = (
        "import sys, relnb.schema, relnb.export, tests.export.reports as made\n"
        "relnb.schema.read_schema({})\n"
        "[relnb.export.render(made.varied(), format) for format in ('text', 'json')]\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=ROOT).split()
    heavy = {"yaml", "jinja2", "openpyxl", "sqlalchemy", "sqlglot", "altair", "pandas", "httpx"}
    assert not heavy.intersection(loaded)
