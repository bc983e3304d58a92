"""The same rows give the same counts in files, in every database and in Spark, in both ways."""

import threading
from dataclasses import fields

import pytest

import relnb
from relnb.model.counts import Counts
from relnb.sources.databases.engines import open_engine
from tests.servers import execute
from tests.sources.databases import stores
from tests.sources.databases.cases import CASES, KEYS, frames_and_schema

FRAMES, SCHEMA = frames_and_schema(CASES, KEYS)
NUMBERS = [f.name for f in fields(Counts) if f.name not in ("examples", "diagnosis")]
DATABASES = ("sqlite", "duckdb", "postgres", "postgres_engine", "mariadb", "other")
WAYS = [
    ("files", "auto"),
    *((store, way) for store in DATABASES for way in ("polars", "source")),
    ("spark", "auto"),
]


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with stores.spark_cluster(tmp_path_factory.mktemp("spark")) as session:
        yield stores.fill_spark(session, FRAMES)


@pytest.fixture(scope="module", params=WAYS, ids="-".join)
def way(request):
    return request.param


@pytest.fixture(scope="module")
def analysis(way, request, tmp_path_factory):
    (store, count_in), folder = way, tmp_path_factory.mktemp("store")
    match store:
        case "files":
            source = stores.fill_files(folder, FRAMES)
        case "sqlite" | "other":
            source = stores.fill_database(f"{store}:///{folder}/data.db", FRAMES, "NOCASE")
        case "duckdb":
            source = stores.fill_duckdb(folder / "data.duckdb", FRAMES)
        case "postgres" | "postgres_engine":
            url = request.getfixturevalue("running_postgres").new_database()
            execute(url, stores.NO_CASE)
            stores.fill_database(url, FRAMES, "no_case")
            source = url if store == "postgres" else open_engine(url)
        case "mariadb":
            url = request.getfixturevalue("running_mariadb").new_database()
            source = stores.fill_database(url, FRAMES, "utf8mb4_general_ci")
        case "spark":
            source = request.getfixturevalue("spark")
    return relnb.check(source, SCHEMA, declared_only=True, count_in=count_in)


@pytest.fixture(scope="module")
def on_frames():
    return relnb.check(FRAMES, SCHEMA, declared_only=True)


def result_of(analysis, table):
    return next(result for result in analysis.report.relations if result.table == table)


def ids(examples):
    return sorted((e.problem, sorted(e.key.items()), sorted(e.value.items())) for e in examples)


@pytest.mark.parametrize("name", CASES)
def test_relation(analysis, on_frames, name):
    case, result, reference = CASES[name], result_of(analysis, name), result_of(on_frames, name)
    assert {field: getattr(result, field) for field in case.expected} == case.expected, (
        result.reason
    )
    for field in ("verdict", "reason", "counts_complete", *NUMBERS):
        assert getattr(result, field) == getattr(reference, field), field
    assert ids(result.examples) == ids(reference.examples)
    if case.causes is not None:
        causes = {f.cause: f.rows for f in result.diagnosis if f.cause != "other_table"}
        assert causes == case.causes


@pytest.mark.parametrize("name", KEYS)
def test_primary_key(analysis, name):
    table = next(table for table in analysis.report.tables if table.name == name)
    assert (table.key_verdict, table.key_repeats, table.key_not_filled) == KEYS[name][1]
    assert table.rows == FRAMES[name].height
    assert bool(table.key_examples) == (table.key_verdict != "unique")


def test_sql_counts_all_that_it_can_and_shows_its_statement(analysis, way):
    store, count_in = way
    in_sql = {r.table: r for r in analysis.report.relations if r.strategy == "at_source"}
    expected = {name for name, case in CASES.items() if not case.streams}
    if count_in == "polars" or store == "files":
        assert not in_sql
    elif store == "sqlite":
        assert expected - set(in_sql) == {"decimals", "conditions"}
    elif store == "other":
        assert "holds" in in_sql
        assert "exact_text" not in in_sql
    else:
        assert set(in_sql) == expected
    assert all("GROUP BY" in result.reproduce for result in in_sql.values())


def test_exceptions_list_every_offending_row(analysis):
    rows = analysis.exceptions("carried", ["v"], select=["unit"]).sort("id")
    assert rows.select("id", "unit", "_problem").rows() == [
        (2, "KG", "mismatch"),
        (4, "m", "mismatch"),
        (5, "m", "orphan"),
    ]
    assert sorted(analysis.exceptions("two_targets", ["v"])["v"]) == [3, 3]


def relation(table, column, ref_table, ref_column):
    own = {"table": table, "columns": [column]}
    return {"relations": [own | {"ref_table": ref_table, "ref_columns": [ref_column]}]}


def test_spark_has_separate_executors(spark):
    assert spark.range(4).count() == 4
    assert spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() > 1


def test_stop_cancels_the_spark_job(spark):
    spark.range(10**13).selectExpr("id % 7 AS v").createOrReplaceTempView("endless")
    schema = relation("endless", "v", "holds_ref", "k")
    analysis = relnb.Analysis(spark, schema, declared_only=True, include=["endless", "holds_ref"])
    threading.Timer(2, analysis.stop).start()
    assert analysis.read().report.status == "paused"
    spark.catalog.dropTempView("endless")


def test_spark_errors_quote_no_row(spark):
    spark.sql("SELECT CAST(v AS INT) AS v FROM versions").createOrReplaceTempView("broken")
    schema = relation("broken", "v", "holds_ref", "k")
    analysis = relnb.check(spark, schema, declared_only=True, include=["broken", "holds_ref"])
    spark.catalog.dropTempView("broken")
    assert result_of(analysis, "broken").verdict == "not_testable"
    assert "'1.1" not in analysis.export("json") + analysis.export("ndjson")
