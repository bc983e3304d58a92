"""Catalogues, snapshots, time limits and failures, on real servers and DuckDB."""

import json
import sys
import threading
import time
import traceback
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import duckdb
import polars as pl
import pytest
import sqlalchemy as sa

import relnb
from relnb.errors import MissingExtraError, SettingError, SourceError, TableError
from relnb.sources.connection import Request
from relnb.sources.databases import Database
from relnb.sources.databases.engines import open_engine
from tests.servers import PASSWORD, execute, free_port
from tests.sources.databases.stores import NO_CASE

SHOP = (
    "CREATE TABLE orders (id INT PRIMARY KEY, code VARCHAR(20) UNIQUE)",
    "CREATE TABLE items (id INT PRIMARY KEY, order_id INT, code VARCHAR(20), "
    "FOREIGN KEY (order_id) REFERENCES orders (id))",
    "CREATE VIEW recent AS SELECT id, order_id FROM items",
    "INSERT INTO orders VALUES (1, 'abc')",
    "INSERT INTO items VALUES (1, 1, 'Secret'), (2, NULL, NULL)",
)
both_ways = pytest.mark.parametrize("count_in", ["polars", "source"])


@pytest.fixture(params=["postgres", "mariadb"])
def server(request):
    url = request.getfixturevalue(request.param)
    execute(url, *SHOP)
    return url


@pytest.fixture(params=["postgres", "postgres_engine", "mariadb", "duckdb", "sqlite"])
def shop(request, tmp_path):
    if request.param == "duckdb":
        with duckdb.connect(tmp_path / "shop") as connection:
            connection.execute(";".join(SHOP))
        return tmp_path / "shop"
    if request.param == "sqlite":
        url = f"sqlite:///{tmp_path}/shop"
    else:
        url = request.getfixturevalue(request.param.removesuffix("_engine"))
    execute(url, *SHOP)
    return open_engine(url) if request.param.endswith("_engine") else url


def check(source, schema=None, **settings):
    return relnb.check(source, schema, declared_only=True, **settings).report


def relation(table, column="id", ref_table="orders", ref_column="id"):
    own = {"table": table, "columns": [column]}
    return {"relations": [own | {"ref_table": ref_table, "ref_columns": [ref_column]}]}


def result_of(report, table):
    return next(result for result in report.relations if result.table == table)


def ids_in(database, table):
    pages = database.pages(Request(table=table, columns=("id",)))
    return sorted(value for page in pages for value in page.frame["id"])


def test_the_catalogue_gives_tables_views_and_keys(shop):
    database = Database(shop)
    found = database.declare()
    assert sorted(found.tables) == ["items", "orders", "recent"]
    orders = found.tables["orders"]
    assert (orders.key, orders.unique_columns) == (("id",), (("code",),))
    assert orders.types == {"id": "integer", "code": "text"}
    kind = "stated" if database.dialect == "sqlite" else "enforced"
    assert [(r.id, r.kind) for r in found.relations] == [("items(order_id) -> orders(id)", kind)]
    assert "order_id" in database.views()["recent"]


def test_enforced_keys_are_tested_only_when_asked(server):
    report = check(server)
    assert report.relations[0].verdict == "skipped"
    assert any("test_enforced" in note for note in report.notes)
    assert check(server, test_enforced=True).relations[0].verdict == "confirmed"


def test_queries_take_parameters_and_come_in_batches(shop):
    sql = "SELECT id, ':a?%' AS mark FROM items WHERE id > ? ORDER BY id; -- why?"
    frames = list(Database(shop).query(sql, [0], fetch_size=1))
    assert [frame.rows() for frame in frames] == [[(1, ":a?%")], [(2, ":a?%")]]
    assert [frame.shape for frame in Database(shop).query(sql, [5])] == [(0, 2)]


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM items",
        "SELECT 1; COMMIT; DELETE FROM items",
        "WITH one AS (SELECT 1) DELETE FROM items RETURNING id",
    ],
)
def test_queries_cannot_write(shop, sql):
    with pytest.raises((SettingError, TableError)):
        list(Database(shop).query(sql))
    assert ids_in(Database(shop), "items") == [1, 2]


def test_the_database_tells_its_time(shop):
    now = Database(shop).now()
    candidates = [datetime.now(), datetime.now(UTC).replace(tzinfo=None)]
    assert any(abs(now.replace(tzinfo=None) - each) < timedelta(minutes=10) for each in candidates)


def test_a_read_sees_one_snapshot_even_after_a_failure(server):
    execute(server, "CREATE VIEW broken AS SELECT (SELECT id FROM items) AS id")
    database = Database(server)
    database.begin()
    execute(server, "INSERT INTO orders VALUES (2, 'new')")
    with pytest.raises(TableError):
        ids_in(database, "broken")
    assert ids_in(database, "orders") == [1]
    database.end(finished=True)
    assert ids_in(database, "orders") == [1, 2]


def test_two_connections_share_the_snapshot(postgres):
    execute(postgres, *SHOP)
    database = Database(postgres)
    database.begin()
    busy = database.pages(Request(table="items", columns=("id",)))
    next(busy)
    execute(postgres, "INSERT INTO orders VALUES (2, 'new')")
    assert ids_in(database, "orders") == [1]
    busy.close()
    database.end(finished=True)


def test_an_abandoned_answer_leaves_the_next_one_whole(server):
    series = "generate_series(1, 3000000) seq" if "postgres" in server else "seq_1_to_3000000"
    execute(server, f"CREATE VIEW many AS SELECT seq AS id FROM {series}")
    database = Database(server)
    database.begin()
    pages = database.pages(Request(table="many", columns=("id",)))
    next(pages)
    pages.close()
    assert ids_in(database, "items") == [1, 2]
    database.end(finished=True)


def add_slow_view(url):
    sleep = "length(pg_sleep(600)::text)" if "postgres" in url else "sleep(600)"
    execute(url, f"CREATE VIEW slow AS SELECT id + {sleep} AS id FROM items")


def sleepers(url):
    """The sessions that are running the slow view."""
    if "postgres" in url:
        sql = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    else:
        sql = "SELECT id FROM information_schema.processlist WHERE state = 'User sleep'"
    return [session for (session,) in execute(url, sql)]


def read_until_asleep(url, count_in):
    add_slow_view(url)
    analysis = relnb.Analysis(url, relation("slow"), declared_only=True, count_in=count_in)
    reading = threading.Thread(target=analysis.read)
    reading.start()
    while reading.is_alive() and not sleepers(url):
        time.sleep(0.02)
    return analysis, reading


@both_ways
def test_stop_cancels_the_statement_on_the_server(server, count_in):
    analysis, reading = read_until_asleep(server, count_in)
    analysis.stop()
    reading.join()
    assert (analysis.report.status, sleepers(server)) == ("paused", [])
    assert result_of(analysis.report, "slow").verdict == "open"


@both_ways
def test_a_lost_connection_fails_the_table(server, count_in):
    analysis, reading = read_until_asleep(server, count_in)
    kill = "SELECT pg_terminate_backend({})" if "postgres" in server else "KILL {}"
    while reading.is_alive():
        for session in sleepers(server):
            execute(server, kill.format(session))
        reading.join(0.2)
    result = result_of(analysis.report, "slow")
    assert (result.verdict, analysis.report.exit_code()) == ("not_testable", 3)
    assert "connection" in result.reason.lower()


def test_a_statement_times_out(server):
    add_slow_view(server)
    report = check(server, relation("slow"), timeout=2, count_in="polars")
    assert "took over 2 s" in result_of(report, "slow").reason
    assert not sleepers(server)


@both_ways
def test_errors_quote_no_row(postgres, count_in):
    execute(postgres, *SHOP, "CREATE VIEW broken AS SELECT code::int AS id FROM items")
    analysis = relnb.check(postgres, relation("broken"), declared_only=True, count_in=count_in)
    assert result_of(analysis.report, "broken").verdict == "not_testable"
    said = analysis.export("json") + analysis.export("ndjson")
    assert "Secret" not in said
    assert PASSWORD not in said


@both_ways
def test_refused_tables_and_hidden_rows_give_no_verdict(postgres, running_postgres, count_in):
    user = f"guest_{count_in}"
    execute(
        postgres,
        *SHOP,
        f"CREATE USER {user} PASSWORD '{PASSWORD}'",
        f"GRANT SELECT ON orders, items TO {user}",
        "ALTER TABLE items ENABLE ROW LEVEL SECURITY",
    )
    url = running_postgres.url(postgres.rpartition("/")[2], user)
    report = check(url, relation("recent"), test_enforced=True, count_in=count_in)
    assert "permission denied" in result_of(report, "recent").reason
    assert "row-level security" in result_of(report, "items").reason
    assert report.exit_code() == 3


def refusal(url):
    with pytest.raises(relnb.RelnbError) as caught:
        check(url)
    return caught.value, "".join(traceback.format_exception(caught.value, limit=0))


@pytest.mark.parametrize("password", ["wr0ng", "wr0ng@wr0ng", "wr0ng/#?:'\\ x", "wr0ng%40"])
def test_a_wrong_password_is_not_repeated(server, password):
    _, said = refusal(server.replace(PASSWORD, password))
    assert "password" in said
    assert "wr0ng" not in said


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("postgresql://u:hush@127.0.0.1:{port}/d", "Cannot open postgresql://127.0.0.1"),
        ("postgres://127.0.0.1:{port}/d?password=hush", "Cannot open postgresql://127.0.0.1"),
        ("mariadb://u:hush@127.0.0.1:{port}/d", "Cannot open mariadb://127.0.0.1"),
        ("postgresql://u:hush/d", "URL is not valid"),
        ("postgresql://u:x@hush/y@127.0.0.1:{port}/d", "URL is not valid"),
        ("postgersql://u:hush@127.0.0.1:{port}/d", "Did you mean 'postgresql'"),
        ("mssql+pymssql://u:hush@127.0.0.1:{port}/d", "needs the driver pymssql"),
        ("sqlite://", "names no file"),
    ],
)
def test_a_wrong_url(url, words):
    _, said = refusal(url.format(port=free_port()))
    assert words in said
    assert "hush" not in said


@pytest.mark.parametrize(
    ("dialect", "module", "extra"),
    [("postgresql", "adbc_driver_postgresql", "postgres"), ("mysql", "pymysql", "mysql")],
)
def test_a_missing_driver_names_its_extra(monkeypatch, dialect, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    error, said = refusal(f"{dialect}://127.0.0.1:{free_port()}/d")
    assert isinstance(error, MissingExtraError)
    assert f"[{extra}]" in said


def test_keys_that_postgres_does_not_vouch_for_are_stated(postgres):
    execute(
        postgres,
        *SHOP,
        "ALTER TABLE items ADD FOREIGN KEY (code) REFERENCES orders (code) NOT VALID",
        "CREATE TABLE off (id INT REFERENCES orders); ALTER TABLE off DISABLE TRIGGER ALL",
        "CREATE TABLE parted (id INT REFERENCES orders) PARTITION BY RANGE (id)",
        "CREATE TABLE part PARTITION OF parted DEFAULT",
    )
    report = check(postgres)
    assert {(r.table, *r.columns): (r.kind, r.verdict) for r in report.relations} == {
        ("items", "order_id"): ("enforced", "skipped"),
        ("items", "code"): ("stated", "contradicted"),
        ("off", "id"): ("stated", "not_testable"),
        ("parted", "id"): ("enforced", "skipped"),
    }


@both_ways
def test_mariadb_compares_its_own_keys_its_own_way(mariadb, count_in):
    execute(
        mariadb,
        *SHOP,
        "SET foreign_key_checks = 0",
        "ALTER TABLE items ADD FOREIGN KEY (code) REFERENCES orders (code)",
        "INSERT INTO items (id, code) VALUES (3, 'ABC'), (4, 'abc '), (5, '')",
    )
    analysis = relnb.check(mariadb, declared_only=True, test_enforced=True, count_in=count_in)
    result = analysis.report.relations[0]
    assert (result.columns, result.filled, result.orphans) == (("code",), 3, 1)
    assert analysis.exceptions("items", ["code"])["id"].to_list() == [1]


@both_ways
@pytest.mark.parametrize(
    ("type_", "value"),
    [("citext", "ABC"), ("char(5)", "abc "), ("text COLLATE no_case", "ABC")],
)
def test_postgres_compares_its_own_keys_its_own_way(postgres, count_in, type_, value):
    own_type = "citext" if type_ == "citext" else "varchar"
    execute(
        postgres,
        "CREATE EXTENSION citext",
        NO_CASE,
        f"CREATE TABLE p (k {type_} PRIMARY KEY); INSERT INTO p VALUES ('abc')",
        f"CREATE TABLE c (v {own_type} REFERENCES p); INSERT INTO c VALUES ('{value}')",
    )
    (result,) = check(postgres, test_enforced=True, count_in=count_in).relations
    assert (result.verdict, result.filled) == ("confirmed", 1)


def test_one_schema_or_several(postgres):
    execute(postgres, *SHOP, 'CREATE SCHEMA "Sales"')
    execute(postgres, 'CREATE TABLE "Sales"."a""b%" (id INT REFERENCES orders)')

    def tables(*arguments):
        return sorted(Database(*arguments).declare().tables)

    assert tables(postgres) == ['Sales.a"b%', "items", "orders", "recent"]
    assert tables(postgres, "Sales") == ['a"b%', "public.orders"]
    assert tables(f"{postgres}?schemas=public") == ["items", "orders", "recent"]
    assert tables(f"{postgres}?options=-csearch_path%3Dpublic") == tables(postgres, ["public"])
    assert check(Database(postgres, "Sales"), test_enforced=True).relations[0].counts_complete
    with pytest.raises(SourceError, match="Did you mean 'Sales'"):
        tables(postgres, "sale")


def test_every_postgres_type_can_be_read(postgres):
    execute(
        postgres,
        "CREATE TYPE mood AS ENUM ('calm'); CREATE DOMAIN id AS smallint",
        "CREATE TABLE t AS SELECT 1::id a, 1.50 b, 1e50::numeric c, 'calm'::mood d, "
        "'{1}'::int[] e, '{}'::json f, '\\xff'::bytea g, 'x'::char(3) h, '1 day'::interval i, "
        "'2024-01-31 01:00+01'::timestamptz j, 'infinity'::date k, 'infinity'::timestamp l",
    )
    (page,) = Database(postgres).pages(Request(table="t", columns=tuple("abcdefghijkl")))
    assert page.frame.row(0) == (
        *(1, Decimal("1.5"), "1" + "0" * 50, "calm", "{1}", "{}", b"\xff", "x", "1 day"),
        *(datetime(2024, 1, 31), "infinity", "infinity"),
    )


def test_the_plan_says_which_way_it_chose(postgres):
    execute(postgres, *SHOP)

    def strategies(source, **settings):
        plan = relnb.Analysis(source, relation("recent"), declared_only=True, **settings).plan()
        return {table.strategy for table in plan.tables}

    assert strategies(postgres) == {"read"}
    assert strategies(postgres, count_in="source") == {"at_source"}
    assert strategies(open_engine(postgres)) == {"at_source"}
    execute(postgres, "UPDATE pg_class SET reltuples = 1e9 WHERE relname = 'orders'")
    assert "at_source" in strategies(postgres)


def test_counts_stay_exact_past_the_values_that_are_diagnosed(postgres):
    execute(postgres, *SHOP, "CREATE VIEW many AS SELECT generate_series(1, 12001) AS id")
    result = result_of(check(postgres, relation("many"), count_in="source"), "many")
    assert (result.orphans, result.distinct_orphans, len(result.examples)) == (12000, 12000, 10)
    assert "among the 10,000 most frequent" in result.diagnosis[0].text
    assert execute(postgres, result.reproduce)[0][:4] == (12001, 12001, None, 12000)


def test_a_column_is_tested_against_another_source(server):
    sources = {"shop": server, "known": pl.DataFrame({"id": ["1", "3"]})}
    report = check(sources, relation("shop.items", "id", "known"))
    assert json.dumps(report.to_dict()).count(PASSWORD) == 0
    assert (report.relations[0].filled, report.relations[0].orphans) == (2, 1)


@pytest.mark.parametrize("file", [":memory:", "open.duckdb"])
def test_duckdb_that_this_process_holds_open(tmp_path, monkeypatch, file):
    monkeypatch.chdir(tmp_path)
    engine = sa.create_engine(f"duckdb:///{file}")
    with engine.begin() as connection:
        connection.exec_driver_sql(";".join(SHOP))
    assert check(engine, test_enforced=True).relations[0].verdict == "confirmed"
    engine.dispose()
    with duckdb.connect("other.duckdb") as connection:
        connection.execute(";".join(SHOP))
        assert check("other.duckdb", test_enforced=True).relations[0].verdict == "confirmed"
