import json
import sqlite3
from contextlib import closing

import duckdb
import pandas as pd
import polars as pl
import pytest

import relnb
from relnb import LineageError, trace_lineage
from tests.lineage.support import chains


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_editors_save_it(tmp_path, encoding):
    path = tmp_path / "my load.SQL"
    path.write_bytes("-- Größe\r\nselect größe\r\nfrom t".encode(encoding))
    for given in (path, str(path)):
        edges = trace_lineage(given).edges
        assert edges["source", "file", "line"].rows() == [("t.größe", "my load.SQL", 2)]


def test_a_folder_runs_makers_before_readers_and_a_list_runs_as_given(tmp_path):
    files = {
        "a/report.sql": "create table report as select x from stage",
        "b/stage.sql": "create table stage as select x from raw",
        ".ipynb_checkpoints/old.sql": "select y from old",
    }
    assert chains(write(tmp_path, files)) == {"raw.x>report.x"}
    listed = [tmp_path / name for name in list(files)[:2]]
    assert chains(listed) == {"stage.x>report.x", "raw.x>stage.x"}


def test_numbered_files_run_by_number(tmp_path):
    files = {"2.sql": "create table t as select x from a", "10.sql": "alter table t rename to u"}
    assert chains(write(tmp_path, files)) == {"a.x>u.x"}


MODELS = {"mart": 'select id from "db"."dev"."stg"', "stg": "select n as id from raw.mart"}


def test_a_dbt_project_by_its_manifest(tmp_path):
    nodes = {
        name: {
            "resource_type": "model",
            "original_file_path": f"models/{name}.sql",
            "relation_name": f'"db"."dev"."{name}"',
            "compiled_code": sql,
        }
        for name, sql in MODELS.items()
    }
    nodes["check"] = {"resource_type": "test", "compiled_code": "select z from y"}
    manifest = {"metadata": {"adapter_type": "duckdb"}, "nodes": nodes}
    write(tmp_path, {"target/manifest.json": json.dumps(manifest)})
    assert chains(tmp_path) == {"raw.mart.n>db.dev.mart.id"}


def test_a_dbt_project_by_its_compiled_files(tmp_path):
    write(tmp_path, {"dbt_project.yml": "name: p", "models/stg.sql": "select {{ x }}"})
    with pytest.raises(LineageError, match="dbt compile"):
        trace_lineage(tmp_path)
    write(tmp_path / "target/compiled/p/models", {f"{n}.sql": sql for n, sql in MODELS.items()})
    assert chains(tmp_path) == {"raw.mart.n>mart.id"}


@pytest.mark.parametrize(
    ("name", "connect"), [("shop.sqlite", sqlite3.connect), ("shop.duckdb", duckdb.connect)]
)
def test_the_views_of_a_database(tmp_path, name, connect):
    with closing(connect(str(tmp_path / name))) as database:
        database.execute("create table t (a int, b int)")
        database.execute("create view z as select * from main.t")
        database.execute("create view y as select a + b as c from z")
    assert chains(tmp_path / name) == {"t.a>y.c", "t.b>y.c"}


@pytest.mark.parametrize(
    "schema",
    [
        {"T": ["A"], "u": ["b"]},
        {"t": {"a": "int"}, "u": {"b": "int"}},
        {"s": {"t": {"a": "int"}, "u": {"b": "int"}}},
        {"tables": {"t": {"columns": {"a": {}}}, "u": {"columns": {"b": {}}}}},
        {"t": pl.LazyFrame({"a": [1]}), "u": pd.DataFrame({"b": [1]})},
    ],
)
def test_columns_from_a_mapping(schema):
    sql = "select *, b as c from t, s.u"
    assert chains(sql, schema=schema) == {"t.a>result.a", "s.u.b>result.b", "s.u.b>result.c"}


def test_columns_from_a_source_an_analysis_or_a_file_of_definitions(tmp_path):
    write(tmp_path, {"data/t.csv": "a,b\n1,2\n", "t.sql": "create table t (a int, b int)"})
    for schema in (tmp_path / "data", relnb.Analysis(tmp_path / "data"), tmp_path / "t.sql"):
        assert chains("select * from t", schema=schema) == {"t.a>result.a", "t.b>result.b"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([" -- nothing\n"], "no SQL statement"),
        ([""], "no SQL statement"),
        (["missing.sql"], "Cannot read missing.sql"),
        ([None], "Give SQL as text"),
        (["select 1", "postgre"], "Did you mean 'postgres'"),
        (["select 1", None, {"t": 3}], "list of columns"),
    ],
)
def test_input_that_cannot_be_traced_at_all(arguments, message):
    with pytest.raises(LineageError, match=message):
        trace_lineage(*arguments)
