"""Where a table's rows come from, and the types they get."""

import io
import sqlite3
from contextlib import closing
from datetime import date

import openpyxl
import polars as pl
import pytest
from msoffcrypto.format.ooxml import OOXMLFile

import relnb
from tests.catalog.support import relation, rows


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        for row in cells:
            sheet.append(row)
    book.save(path)


def test_a_file_with_its_character_set_thousands_and_dates(folder, define):
    text = "id;name;amount;day\n1;Café;1.234,5;03-02-2025\n2;Zoë;12;13-02-2025\n"
    (folder / "a.csv").write_bytes(text.encode("cp1252"))
    source = {"file": "a.csv", "encoding": "cp1252", "thousands": ".", "date_format": "%d-%m-%Y"}
    assert rows(define(source)) == [
        (1, "Café", 1234.5, date(2025, 2, 3)),
        (2, "Zoë", 12.0, date(2025, 2, 13)),
    ]


def test_several_sources_are_matched_by_column_name(folder, write, define):
    write(a="id,amount\n1,2\n")
    workbook(
        folder / "b.xlsx", Orders=[["Amount", "id", "note"], [2.5, 2, "x"]], Other=[["z"], [1]]
    )
    catalog = define("a.csv", "b.xlsx")
    assert catalog.load()["t"].notes == ("a.csv lacks note: empty in its rows.",)
    assert catalog["t"].collect_schema().names() == ["id", "amount", "note"]
    assert rows(catalog) == [(1, 2.0, None), (2, 2.5, "x")]
    assert rows(define({"file": "b.xlsx", "sheet": "Other"})) == [(1,)]


def test_a_pattern_takes_every_file_that_matches(write, define):
    write(y2024="id\n1\n", y2025="id\n2\n", other="id\n3\n")
    assert rows(define("y*.csv")) == [(1,), (2,)]


def test_ids_keep_their_spelling_whichever_file_shows_that_they_are_text(write, define):
    write(a="id,big\n7,9007199254740993\n", b="id,big\n007,1.5\n")
    assert rows(define("a.csv", "b.csv")) == [("007", "1.5"), ("7", "9007199254740993")]


def test_a_protected_workbook(folder, define, monkeypatch):
    plain = io.BytesIO()
    workbook(plain, Orders=[["id"], *([n] for n in range(900))])
    with (folder / "b.xlsx").open("wb") as file:
        OOXMLFile(plain).encrypt("sesame", file)
    monkeypatch.setenv("BOOK", "sesame")
    assert len(rows(define({"file": "b.xlsx", "password": "${BOOK}"}))) == 900
    catalog = define("b.xlsx")
    catalog.passwords["b.xlsx"] = "guess-1"
    with pytest.raises(relnb.CatalogError, match="does not open with this password") as refusal:
        catalog.load()
    assert "guess-1" not in str(refusal.value)


@pytest.fixture
def database(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        connection.executescript(
            "CREATE TABLE orders (id integer primary key, customer text, amount real);"
            "INSERT INTO orders VALUES (1, 'a', 1.5), (2, 'a', 2), (3, 'b', 4);"
        )
    return tmp_path / "shop.db"


@pytest.mark.parametrize("size", [{}, {"fetch_size": 1}])
def test_a_query_at_the_source(database, define, size):
    catalog = define(
        {"query": "SELECT id, amount FROM orders WHERE id < 3"} | size, source=database
    )
    assert rows(catalog) == [(1, 1.5), (2, 2.0)]


def test_a_query_cannot_write(database, define):
    with pytest.raises(relnb.RelnbError, match="one SELECT"):
        define({"query": "DELETE FROM orders"}, source=database).load()


def test_a_table_without_sources_is_the_sources_own(database):
    schema = {"tables": {"orders": {"formulas": {"twice": "amount * 2"}}}}
    catalog = relnb.Catalog(database, schema)
    assert catalog["orders"].collect()["twice"].to_list() == [3, 4, 8]
    assert catalog.columns("orders")["function"].to_list()[:3] == ["key", "dimension", "measure"]


def test_sources_of_several_connections(database, folder, write):
    write(late="id,customer,amount\n4,c,1\n")
    frames = pl.DataFrame({"id": [5], "customer": ["d"], "amount": [2.0]})
    sources = [{"table": "db.orders"}, {"file": "late.csv"}, {"table": "more"}]
    given = {"db": database, "files": folder, "more": frames}
    catalog = relnb.Catalog(given, {"tables": {"t": {"sources": sources}}})
    assert [row[0] for row in rows(catalog)] == [1, 2, 3, 4, 5]


def test_a_table_of_a_web_platform():
    with relnb.demo.platform() as platform:
        connection = platform.connect()
        source = {"table": "customers", "partition": connection.partitions()[0]}
        catalog = relnb.Catalog(connection, {"tables": {"t": {"sources": [source]}}})
        assert catalog["t"].collect()["id"].is_unique().all()
        assert catalog.last_load("t").rows > 10


def test_a_query_over_defined_tables_follows_them(write, define):
    write(a="customer,amount\na,1\na,2\nb,4\n")
    query = "SELECT customer, sum(twice) AS total FROM t GROUP BY customer"
    others = {"totals": {"sources": [{"query": query}]}}
    catalog = define("a.csv", formulas={"twice": "amount * 2"}, others=others)
    assert rows(catalog, "totals") == [("a", 6), ("b", 8)]
    catalog.set_formula("t", "twice", "amount * 3")
    assert rows(catalog, "totals") == [("a", 9), ("b", 12)]


def test_a_circular_definition(define):
    others = {"u": {"sources": [{"query": "SELECT * FROM t"}]}}
    with pytest.raises(relnb.SchemaError, match="circular"):
        define({"query": "SELECT * FROM u"}, others=others)
    with pytest.raises(relnb.SchemaError, match="circular"):
        define("a.csv", formulas={"a": "b + 1", "b": "a + 1"})


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM read_csv('a.csv')",
        "SELECT * FROM 'a.csv'",
        "DROP TABLE a",
        "SELECT 1; SELECT 2",
    ],
)
def test_a_query_over_defined_tables_reads_no_file(write, define, query, folder, monkeypatch):
    write(a="id\n1\n")
    monkeypatch.chdir(folder)
    with pytest.raises(relnb.RelnbError):
        define({"query": query}).load()


def test_a_schema_that_came_with_the_folder_stays_inside_it(folder, tmp_path):
    (tmp_path / "outside.csv").write_text("id\n1\n")
    (folder / "relnb.toml").write_text('[tables.t]\nsources = [{ file = "../outside.csv" }]\n')
    with pytest.raises(relnb.SchemaError, match="outside the source folder"):
        relnb.Catalog(folder).load()
    assert rows(relnb.Catalog(folder, folder / "relnb.toml")) == [(1,)]


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        ("integer", "1", "3000000000"),
        ("long", "1", "1.5"),
        ("double", "1.5", "private"),
        ("date", "2025-01-31", "2025-02-30"),
        ("boolean", "yes", "private"),
        ("decimal(9,2)", "1.25", "1.255"),
    ],
)
def test_a_value_that_does_not_fit_names_source_row_and_column(write, define, kind, good, bad):
    write(a=f"id,v\n1,{good}\n2,\n", b=f"id,v\n3,{good}\n4,{bad}\n")
    with pytest.raises(relnb.CatalogError, match=r"b\.csv, row 2 .*column 'v'") as refusal:
        define("a.csv", "b.csv", columns={"v": {"type": kind}}).load()
    assert bad not in str(refusal.value)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"sources": [{"file": "a.csv", "query": "SELECT 1"}]}, "exactly one"),
        ({"sources": [{"file": "a.csv", "encodng": "x"}]}, "encodng"),
        ({"sources": [{"file": "a.csv", "sheet": "x"}]}, "only a workbook"),
        ({"sources": [{"file": "b.csv"}]}, "no file 'b.csv'"),
        ({"sources": [{"file": "a.csv"}], "columns": {"id": {"type": "dubble"}}}, "'double'"),
        ({"sources": [{"file": "a.csv"}], "columns": {"idd": {"label": "Id"}}}, "'id'"),
        ({"sources": [{"file": "a.csv"}], "key": ["nope"]}, "no column 'nope'"),
    ],
)
def test_a_faulty_definition_is_named(folder, write, entries, message):
    write(a="id\n1\n")
    with pytest.raises(relnb.RelnbError, match=message):
        relnb.Catalog(folder, {"tables": {"t": entries}}).load()


def test_a_table_is_fetched_with_its_parents(write, define):
    write(a="id,customer\n1,7\n2,8\n3,\n", customers="no,name\n7,Acme\n9,Other\n")
    catalog = define("a.csv", relations=[relation("t", "customer", "customers", "no")])
    joined = catalog.joined("t").collect()
    assert joined["customers.name"].to_list() == ["Acme", None, None]
    assert catalog.child_joins("customers") == catalog.parent_joins("t") != ()
    write(customers="no,name\n7,Acme\n7,Again\n")
    with pytest.raises(relnb.CatalogError, match="repeats"):
        define("a.csv", relations=[relation("t", "customer", "customers", "no")]).joined("t")


def test_points_that_may_mark_thousands_are_not_guessed_at(write, define):
    write(a="count;weight\n35;1.125\n1.200;2.500\n")
    catalog = define("a.csv")
    assert "may mark thousands" in repr(catalog.load())
    assert rows(catalog) == [("1.200", 2.5), ("35", 1.125)]
    assert rows(define({"file": "a.csv", "thousands": "."})) == [(1200, 2500), (35, 1125)]
