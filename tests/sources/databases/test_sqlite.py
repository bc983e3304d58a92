"""SQLite files as people have them: loose types, loose foreign keys, and no enforcement."""

import json
import random
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest
import sqlalchemy as sa

import relnb
from relnb.errors import SourceError
from relnb.sources.databases import Database
from tests.support import shared


@pytest.fixture
def made(tmp_path):
    def make(script, name="data.sqlite"):
        with closing(sqlite3.connect(tmp_path / name)) as connection:
            connection.executescript(script)
        return tmp_path / name

    return make


SHOP = """
CREATE TABLE Orders (Id INTEGER PRIMARY KEY);
CREATE TABLE lines (id INTEGER PRIMARY KEY, order_id INTEGER REFERENCES ORDERS);
INSERT INTO Orders VALUES (1);
INSERT INTO lines VALUES (1, 1), (2, 9), (3, NULL), (4, '');
"""


def check(source, **settings):
    return relnb.check(source, declared_only=True, **settings).report


def test_chinook_has_the_published_counts():
    truth = json.loads(shared("datasets", "chinook", "truth.json").read_text())
    report = check(shared("datasets", "chinook", "Chinook_Sqlite.sqlite"))
    found = {(r.table, r.columns): (r.filled, r.orphans) for r in report.relations}
    assert found == {
        (r["table"], tuple(r["columns"])): (r["filled"], r["orphans"]) for r in truth["relations"]
    }
    assert {(r.kind, r.verdict) for r in report.relations} == {("stated", "confirmed")}
    assert {table.key_verdict for table in report.tables} == {"unique"}


@pytest.mark.parametrize("name", ["data.sqlite", "no suffix", "100% #1?.db"])
def test_declared_keys_are_tested_and_the_file_is_left_alone(made, name):
    path = made(SHOP, name)
    before = path.read_bytes()
    (result,) = check(path).relations
    assert (result.id, result.kind) == ("lines(order_id) -> Orders(Id)", "stated")
    assert (result.filled, result.empty, result.orphans) == (2, 2, 1)
    assert (result.examples[0].key, result.examples[0].value) == ({"id": "2"}, {"order_id": "9"})
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_a_file_loads_no_sql_library(made):
    code = "import sys, relnb; relnb.check(sys.argv[1]); print(*sys.modules)"
    script = SHOP + "CREATE TABLE a (k TEXT PRIMARY KEY); CREATE TABLE b (k TEXT REFERENCES a);"
    loaded = subprocess.check_output([sys.executable, "-c", code, made(script)], text=True).split()
    assert not {"sqlalchemy", "sqlglot", "pandas"} & set(loaded)


@pytest.mark.parametrize("form", [str, "sqlite:///{}".format, "duckdb:///{}".format, "engine"])
def test_a_mistyped_path_creates_no_file(made, form):
    path = made(SHOP).with_name("dta.sqlite")
    source = sa.create_engine(f"sqlite:///{path}") if form == "engine" else form(path)
    with pytest.raises(SourceError, match=r"Did you mean 'data\.sqlite'"):
        check(source)
    assert not path.exists()


def test_a_file_that_is_no_database(tmp_path):
    (tmp_path / "x.db").write_text("id,name\n" * 100)
    with pytest.raises(SourceError, match="not a database"):
        check(tmp_path / "x.db")


def test_a_damaged_table_fails_alone(made):
    rows = ",".join(f"({number}, 1)" for number in range(10, 5000))
    path = made(f"{SHOP} INSERT INTO lines VALUES {rows};")
    path.write_bytes(path.read_bytes()[:-4096] + b"\xff" * 4096)
    report = check(path)
    assert {t.name: t.state for t in report.tables} == {"Orders": "complete", "lines": "failed"}
    assert "malformed" in report.relations[0].reason


def test_foreign_keys_that_point_at_nothing_do_not_sink_the_rest(made):
    odd = """CREATE TABLE keyless (a); CREATE TABLE odd (
        a REFERENCES gone (id), b REFERENCES orders (idd), c REFERENCES keyless,
        d REFERENCES orders (ID)); INSERT INTO odd VALUES (1, 1, 1, 1);"""
    results = {r.columns[0]: r for r in check(made(SHOP + odd)).relations if r.table == "odd"}
    assert [results[name].verdict for name in "abcd"] == [*["not_testable"] * 3, "confirmed"]
    assert "gone" in results["a"].reason


def test_views_virtual_tables_and_unique_indexes(made):
    database = Database(
        made("""
        CREATE TABLE t (a, b, c, d AS (a + 1), PRIMARY KEY (b, a), UNIQUE (c)) WITHOUT ROWID;
        CREATE UNIQUE INDEX partial ON t (a) WHERE b; CREATE UNIQUE INDEX formula ON t (a + b);
        CREATE VIRTUAL TABLE search USING fts5 (body);
        CREATE TABLE gone (a); CREATE VIEW stale AS SELECT a FROM gone; DROP TABLE gone;""")
    )
    tables = database.declare().tables
    assert list(tables) == ["search", "stale", "t"]
    assert (tables["t"].columns, tables["t"].key) == (tuple("abcd"), ("b", "a"))
    assert tables["t"].unique_columns == (("c",),)
    assert "no such table" in tables["stale"].problem
    assert database.views() == {"stale": "CREATE VIEW stale AS SELECT a FROM gone"}


@pytest.mark.parametrize("count_in", ["polars", "source"])
def test_mixed_types_in_a_column_follow_the_matching_rules(made, count_in):
    path = made("""CREATE TABLE k (k); CREATE TABLE v (v);
        INSERT INTO k VALUES (7), (9007199254740992);
        INSERT INTO v VALUES (7), (7.0), ('7'), ('007'), (7.5), (9007199254740993), (x'ff');""")
    relation = {"table": "v", "columns": ["v"], "ref_table": "k", "ref_columns": ["k"]}
    (result,) = check(path, schema={"relations": [relation]}, count_in=count_in).relations
    assert (result.filled, result.orphans) == (7, 4)


def test_text_that_is_not_utf8_fails_without_being_quoted(made):
    path = made(SHOP + "INSERT INTO lines VALUES (5, CAST(x'536563726574ff' AS TEXT));")
    report = check(path)
    assert report.relations[0].verdict == "not_testable"
    assert "Secret" not in json.dumps(report.to_dict())


@pytest.mark.parametrize("seed", range(2))
def test_declared_keys_are_compared_as_sqlite_compares_them(made, seed):
    types = ["INTEGER", "TEXT", "REAL", "NUMERIC", "BLOB", "", "TEXT COLLATE NOCASE"]
    types += ["TEXT COLLATE RTRIM", "STRING COLLATE NOCASE"]
    values = ["7", "'7'", "'007'", "7.0", "'7.0'", "'abc'", "'ABC'", "'abc '", "x'37'", "1.5"]
    values += ["'1.50'", "NULL", "9007199254740993", "9007199254740992", "' 7'", "'1e1'", "10"]
    rng, script = random.Random(seed), ""
    for number in range(25):
        script += f"""CREATE TABLE p{number} (k {rng.choice(types)} UNIQUE);
            CREATE TABLE c{number} (id INTEGER PRIMARY KEY, v {rng.choice(types)}
                REFERENCES p{number} (k));
            INSERT OR IGNORE INTO p{number} VALUES ({"), (".join(rng.sample(values, 5))});
            INSERT INTO c{number} (v) VALUES ({"), (".join(values)});"""
    path = made(f"BEGIN; {script} COMMIT;")
    with closing(sqlite3.connect(path)) as connection:
        faults = connection.execute("PRAGMA foreign_key_check").fetchall()
    analysis = relnb.check(path, declared_only=True, count_in="polars")
    for result in analysis.report.relations:
        expected = sorted(row for table, row, *_ in faults if table == result.table)
        assert (result.orphans, result.ref_repeats) == (len(expected), 0), result.id
        assert sorted(analysis.exceptions(result.table, ["v"])["id"]) == expected, result.id


def test_a_declared_primary_key_is_compared_as_sqlite_compares_it(made):
    guid = "0f8fad5b-d9cb-469f-a165-70867728950e"
    path = made(f"""CREATE TABLE t (k TEXT PRIMARY KEY);
        INSERT INTO t VALUES ('{guid}'), (upper('{guid}')), (NULL), ('');""")
    (table,) = check(path).tables
    assert (table.key_verdict, table.key_repeats, table.key_not_filled) == ("not_filled", 0, 2)


def test_an_engine_in_memory_is_read_as_it_now_stands():
    engine = sa.create_engine("sqlite://")
    with engine.connect() as connection:
        connection.connection.executescript(SHOP)
    database = Database(engine)
    assert check(database).relations[0].orphans == 1
    with engine.begin() as connection:
        connection.exec_driver_sql("INSERT INTO Orders VALUES (9)")
    assert check(database).relations[0].orphans == 0


def test_an_engine_can_write_again_afterwards(made):
    engine = sa.create_engine(f"sqlite:///{made(SHOP)}")
    assert check(engine).relations[0].orphans == 1
    with engine.begin() as connection:
        assert connection.exec_driver_sql("DELETE FROM lines").rowcount == 4


ENDLESS = """CREATE TABLE k (id INTEGER PRIMARY KEY); CREATE VIEW v AS
    WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n)
    SELECT id FROM n WHERE id < 0"""
ON_ENDLESS = {
    "relations": [{"table": "v", "columns": ["id"], "ref_table": "k", "ref_columns": ["id"]}]
}


def test_an_endless_view_times_out(made):
    report = check(made(ENDLESS), schema=ON_ENDLESS, timeout=2)
    assert "took over 2 s" in report.relations[0].reason


def test_stop_interrupts_an_endless_view(made):
    analysis = relnb.Analysis(made(ENDLESS), ON_ENDLESS)
    threading.Timer(0.5, analysis.stop).start()
    assert analysis.read().report.status == "paused"
