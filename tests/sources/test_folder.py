import gzip
import json

import polars as pl
import pytest

import relnb
from relnb.errors import SourceError, TableError
from relnb.sources.connection import Request
from relnb.sources.files import Files
from relnb.sources.session import Session
from tests.sources.local import rows_of, stated_relation, write

STATED = stated_relation("lines", ["order_id"], "orders", ["id"])
SCHEMA = {"relations": [STATED]}


@pytest.fixture
def folder(tmp_path):
    write(tmp_path, "orders.CSV", "id,name\n1,a\n")
    write(tmp_path, "lines.tsv.gz", gzip.compress(b"id\torder_id\n1\t1\n"))
    return tmp_path


def test_what_is_no_table_is_skipped_and_listed(folder):
    analysis = relnb.check(folder, SCHEMA)
    analysis.save(folder / "analysis.json")
    analysis.export_excel(folder / "report.xlsx")
    for format, name in [("json", "out.json"), ("ndjson", "log.ndjson"), ("text", "out.txt")]:
        write(folder, name, analysis.export(format))
    others = {
        "README.md": "# Exports",
        "about.txt": "These files are made at night, by a job.\nAsk us, if in doubt.\n",
        "empty.txt": "",
        "datapackage.json": json.dumps({"resources": [{"name": "orders"}]}),
        "settings.json": '{"debug": true}',
        "shop.sqlite": "SQLite format 3",
        "archive/orders.csv": "id\n1\n",
        "delta/_delta_log/0.json": "{}",
    }
    for name, content in {
        **others,
        ".hidden.csv": "id\n",
        "~$book.xlsx": "lock",
        "relnb.toml": "",
    }.items():
        write(folder, name, content)
    write(folder, "codes.txt", "code\nA1\nB2\n")

    declared = Files(folder).declare()
    assert list(declared.tables) == ["codes", "lines", "orders"]
    reasons = {skipped.name: skipped.reason for skipped in declared.skipped}
    made = {"analysis.json", "report.xlsx", "out.json", "log.ndjson", "out.txt"}
    assert set(reasons) == made | {name.split("/")[0] for name in others}
    assert "relnb check" in reasons["shop.sqlite"]


def test_a_subfolder_of_different_parquet_tables_is_not_taken_for_one(folder):
    for name in ("old/orders", "old/lines", "older/orders", "sales/2025", "sales/2026"):
        pl.DataFrame({"id": [1]}).write_parquet(write(folder, f"{name}.parquet", ""))
    assert list(Files(folder).declare().tables) == ["lines", "orders", "sales"]


def test_one_bad_file_fails_only_its_own_table(folder):
    write(folder, "notes.csv", "")
    write(folder, "stock.parquet", "not parquet")
    (folder / "gone.csv").symlink_to(folder / "nowhere")
    report = relnb.check(folder, SCHEMA).to_dict()
    assert report["relations"][0]["verdict"] == "confirmed"
    failed = {table["name"] for table in report["tables"] if table["state"] == "failed"}
    assert failed == {"notes", "stock", "gone"}


def test_a_name_that_two_files_claim_is_an_error_unless_excluded(folder):
    write(folder, "stock.csv", "id\n")
    write(folder, "stock.json", "[]")
    with pytest.raises(SourceError, match=r"stock\.csv and stock\.json both claim"):
        relnb.check(folder, SCHEMA)
    assert relnb.check(folder, SCHEMA, exclude=["stock"]).to_dict()["relations"]


@pytest.mark.parametrize(("name", "content"), [("orders.json", "[]"), ("orders.csv", "id\n")])
def test_an_empty_referenced_table_makes_every_value_an_orphan(folder, name, content):
    (folder / "orders.CSV").unlink()
    write(folder, name, content)
    assert relnb.check(folder, SCHEMA).to_dict()["relations"][0]["orphans"] == 1


def test_a_missing_path_or_column_names_the_nearest(folder):
    with pytest.raises(SourceError, match=r"Did you mean 'orders\.CSV'"):
        Files(folder / "order.csv")
    with pytest.raises(TableError, match="Did you mean 'name'"):
        rows_of(Files(folder), "orders", "nme")


def test_the_report_holds_no_more_of_the_path_than_was_typed(folder, monkeypatch):
    (folder / "gone.csv").symlink_to(folder / "nowhere")
    monkeypatch.chdir(folder)
    assert folder.name not in relnb.check(".", SCHEMA).export("json")
    assert Files(folder).source.name == folder.name
    assert Files(".").source.identity == Files(folder).source.identity


def test_a_file_saved_again_is_read_by_its_new_header(folder):
    files = Files(folder)
    files.declare()
    write(folder, "orders.CSV", "name;id\nabc;2\n")
    assert rows_of(files, "orders", "id") == [("2",)]


def test_a_file_that_changes_while_it_is_read_fails(folder):
    pages = Files(folder).pages(Request(table="orders", columns=("id",)))
    next(pages)
    write(folder, "orders.CSV", "id,name\n")
    with pytest.raises(TableError, match="changed while it was read"):
        next(pages)


def test_rows_of_a_text_file_are_counted_on_request(folder):
    files = Files(folder)
    files.attach(Session())
    assert files.access("orders", "").rows is None
    files.count_rows("orders", "")
    assert files.access("orders", "").rows == 1
