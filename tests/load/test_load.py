import random
import subprocess
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest
import sqlalchemy as sa

import relnb
from relnb import LoadError, load_table
from relnb.cli import main
from relnb.load import LoadResult
from relnb.load.dialects import TARGETS
from relnb.sources.databases.engines import open_engine
from tests.servers import PASSWORD

SOURCE = pl.DataFrame({"Customer": list("ABBC"), "Value": [10, 20, 30, 40]})
EXISTING = pl.DataFrame({"Customer": ["C"], "Value": [5]})
SUM = {"Customer": "key", "Value": "sum"}


def run(url, *statements):
    with open_engine(url).begin() as connection:
        for statement in statements:
            result = connection.execute(
                sa.text(statement) if isinstance(statement, str) else statement
            )
        return [tuple(row) for row in result] if result.returns_rows else None


def held(url, table="t"):
    every = sa.select(sa.text("*")).select_from(sa.table(sa.quoted_name(table, True)))
    return sorted(run(url, every), key=repr)


def tables(url):
    return list(relnb.Analysis(url).declarations.tables)


@pytest.mark.parametrize(
    ("mode", "aggregate", "expected", "counts"),
    [
        ("add", SUM, "A10 B50 C45", (2, 1, 0)),
        ("add", None, "A10 B20 B30 C40 C5", (4, 0, 0)),
        ("add", SUM | {"Value": "last"}, "A10 B30 C40", (2, 1, 0)),
        ("update", None, "A10 B20 B30 C40", (4, 0, 1)),
        ("update", SUM, "A10 B50 C40", (3, 0, 1)),
        ("add", {"Customer": "key"}, "A10 B50 C45", (2, 1, 0)),
        ("insert", {"Customer": "key"}, "A10 B30 C40", (2, 1, 0)),
        ("create", SUM, "A10 B50 C40", (3, 0, 1)),
    ],
)
def test_the_modes(url, mode, aggregate, expected, counts):
    load_table(EXISTING, url, "t")
    assert load_table(SOURCE, url, "t", mode=mode, aggregate=aggregate) == LoadResult(*counts)
    assert " ".join(f"{customer}{value}" for customer, value in held(url)) == expected
    assert tables(url) == ["t"]


def test_delete_matches_on_the_columns_given_and_empty_matches_empty(url):
    load_table(
        pl.DataFrame({"a": [1, 1, 2, None, None], "b": ["x", None, "x", "x", None]}), url, "t"
    )
    both = pl.DataFrame({"A": [1, None, 9], "b": [None, None, "x"]})
    assert load_table(both, url, "t", mode="delete").deleted == 2
    assert load_table(pl.DataFrame({"a": [1, 2]}), url, "t", mode="delete").deleted == 2
    assert held(url) == [(None, "x")]
    with pytest.raises(LoadError, match="no table 'u'"):
        load_table(both, url, "u", mode="delete")


ORACLE = {
    "avg": lambda values: sum(filled(values)) / len(filled(values)) if filled(values) else None,
    "count": lambda values: len(filled(values)),
    "first": lambda values: values[0],
    "last": lambda values: values[-1],
    "max": lambda values: max(filled(values), default=None),
    "min": lambda values: min(filled(values), default=None),
    "sum": lambda values: sum(filled(values)) if filled(values) else None,
}


def filled(values):
    return [value for value in values if value is not None]


def test_aggregation_agrees_with_a_naive_one(url):
    rng = random.Random(3)
    schema = {"k": pl.Int64, "j": pl.String} | dict.fromkeys(ORACLE, pl.Float64)

    def row(key):
        return (*key, *(rng.choice([None, *map(float, range(9))]) for _ in ORACLE))

    keys = [(k, j) for k in (None, *range(7)) for j in (None, "a", "A")]
    old = [row(key) for key in rng.sample(keys, 12)]
    new = [row(rng.choice(keys[:18])) for _ in range(40)]
    load_table(pl.DataFrame(old, schema, orient="row"), url, "t")
    functions = {"k": "key", "j": "key"} | {name: name for name in ORACLE}
    load_table(pl.DataFrame(new, schema, orient="row"), url, "t", aggregate=functions)
    groups = defaultdict(list)
    for each in old + new:
        groups[each[:2]].append(each[2:])
    touched = {each[:2] for each in new}
    expected = [
        (*key, *(f(v) for f, v in zip(ORACLE.values(), zip(*rows, strict=True), strict=True)))
        if key in touched
        else (*key, *rows[0])
        for key, rows in groups.items()
    ]
    assert Counter(held(url)) == Counter(expected)


def test_rows_of_one_key_become_one_and_other_columns_stay(url):
    old = pl.DataFrame({"Customer": list("BCC"), "Value": [1, 2, 3], "note": list("xyy")})
    load_table(old, url, "t")
    assert load_table(SOURCE, url, "t", aggregate=SUM) == LoadResult(1, 2, 1)
    assert held(url) == [("A", 10, None), ("B", 51, "x"), ("C", 45, "y")]


def test_keys_are_compared_as_the_database_does(mariadb):
    run(mariadb, "CREATE TABLE t (k varchar(5) PRIMARY KEY, v int)", "INSERT t VALUES ('a', 1)")
    new = pl.DataFrame({"k": list("AabB"), "v": [2, 4, 8, 16]})
    load_table(new, mariadb, "t", aggregate={"k": "key"})
    assert held(mariadb) == [("a", 7), ("b", 24)]


def test_values_and_names_arrive_as_they_are(url):
    moment = datetime(2026, 1, 31, 1, 2, 3, 456789)
    values = {
        'big "id"; --': 2**53 + 1,
        "100% :x": 0.1 + 0.2,
        "^text$": 'a,"b"\n\\N é😀',
        "select": "",
        "amount": Decimal("12345678901234567890.12"),
        "day": date(2026, 1, 31),
        "moment": moment,
        "clock": time(1, 2, 3, 4),
        "yes": True,
        "bytes": b"\x00\xff",
    }
    frame = pl.DataFrame({name: [value, None] for name, value in values.items()})
    name = "a 'b' %s; drop"
    assert load_table(frame, url, name).inserted == load_table(frame, url, name).inserted == 2
    full = next(row for row in held(url, name) if row[0])
    assert [str(value) for value in full[:7]] == [str(value) for value in values.values()][:7]
    assert (str(full[7]).lstrip("0"), full[8], bytes(full[9])) == ("1:02:03.000004", 1, b"\x00\xff")
    assert load_table(frame, url, name, mode="delete").deleted == 4


def test_a_moment_with_a_zone_stays_the_same_instant(postgres):
    moment = datetime(2026, 6, 1, 12, tzinfo=UTC)
    frame = pd.DataFrame({"at": pd.to_datetime([moment]).tz_convert("Asia/Tokyo")})
    load_table(frame, postgres, "t")
    assert held(postgres) == [(moment,)]


def test_a_file_gets_fitting_types_and_keeps_its_zeros(postgres, tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("n;code;price;day;land;v\n1;007;1.50;2026-01-31;NA;1.1\nNA;8;2;;NL;1.10\n")
    load_table(path, postgres, "t")
    assert held(postgres) == [
        (1, "007", Decimal("1.50"), date(2026, 1, 31), "NA", "1.1"),
        (None, "8", Decimal(2), None, "NL", "1.10"),
    ]


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("varchar(3)", "abc "),
        ("integer", 1.5),
        ("integer", "007"),
        ("smallint", 70_000),
        ("decimal(5, 2)", 1.234),
        ("decimal(5, 2)", 1234),
        ("double precision", 2**53 + 1),
        ("float(24)", 0.123456789),
        ("date", datetime(2026, 1, 1, 9)),
        ("date", "01/02/2026"),
        ("timestamp(0)", datetime(2026, 1, 1, 9, 0, 0, 5000)),
    ],
)
def test_no_value_is_cut_or_rounded_in_silence(url, kind, value):
    run(url, f"CREATE TABLE t (c {kind})")
    try:
        load_table(pl.DataFrame({"c": [None, value]}), url, "t")
    except LoadError as error:
        assert str(value) not in str(error)
        assert held(url) == []
    else:
        ((stored,), _) = held(url)
        assert stored == value or str(stored).ljust(26, "0") == str(value).ljust(26, "0")


def test_a_sum_that_overflows_is_refused(url):
    frame = pl.DataFrame({"k": [1], "v": [2**62 + 1]})
    load_table(frame, url, "t")
    with pytest.raises(LoadError, match="'v' in row 1"):
        load_table(frame, url, "t", aggregate={"k": "key"})


@pytest.mark.parametrize("mode", ["add", "update"])
def test_a_refused_row_undoes_the_load_and_is_not_quoted(url, mode):
    run(url, "CREATE TABLE t (k varchar(9) PRIMARY KEY)", "INSERT INTO t VALUES ('old')")
    with pytest.raises(LoadError) as refusal:
        load_table(pl.DataFrame({"k": ["new", "private", "private"]}), url, "t", mode=mode)
    assert "private" not in str(refusal.value)
    assert held(url) == [("old",)]


KILLED = """
import os, sys, polars as pl, relnb
rows = pl.DataFrame({"Customer": "Z", "Value": range(150_000)})
kill = lambda done, total: os.kill(os.getpid(), 9)
relnb.load_table(rows, sys.argv[1], "t", mode=sys.argv[2], progress=kill)
"""


@pytest.mark.parametrize("mode", ["create", "update"])
def test_a_load_killed_halfway_has_lost_nothing(url, mode):
    load_table(EXISTING, url, "t")
    assert subprocess.run([sys.executable, "-c", KILLED, url, mode]).returncode == -9
    assert held(url) == [("C", 5)]
    load_table(SOURCE, url, "t", mode=mode)
    assert (len(held(url)), tables(url)) == (4, ["t"])


def test_parallel_loads_take_turns(url):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: load_table(SOURCE, url, "t", aggregate=SUM), range(4)))
    assert held(url) == [("A", 40), ("B", 200), ("C", 160)]


def test_any_other_dialect_gets_batch_inserts(mariadb, monkeypatch):
    monkeypatch.delitem(TARGETS, "mysql")
    load_table(EXISTING, mariadb, "t")
    load_table(SOURCE, mariadb, "t", aggregate=SUM)
    assert (held(mariadb), tables(mariadb)) == ([("A", 10), ("B", 50), ("C", 45)], ["t"])
    with pytest.raises(LoadError, match="in one step"):
        load_table(SOURCE, mariadb, "t", mode="create")


def test_a_table_that_cannot_roll_back_is_refused(mariadb):
    run(mariadb, "CREATE TABLE t (k int) ENGINE = MyISAM")
    with pytest.raises(LoadError, match="cannot be undone"):
        load_table(pl.DataFrame({"k": [1]}), mariadb, "t")


def test_a_target_schema_and_an_engine_that_commits_by_itself(postgres):
    run(postgres, "CREATE SCHEMA stage", "CREATE TABLE stage.t (k int UNIQUE)")
    engine = sa.create_engine(open_engine(postgres).url, isolation_level="AUTOCOMMIT")
    for _ in range(2):
        load_table(pl.DataFrame({"k": [1]}), engine, "t", schema="stage", aggregate={"k": "key"})
    with pytest.raises(LoadError):
        load_table(pl.DataFrame({"k": [2, 2]}), engine, "t", schema="stage", mode="update")
    engine.dispose()
    assert run(postgres, "SELECT k FROM stage.t") == [(1,)]


def test_check_refuses_new_orphans_by_the_foreign_keys(url):
    run(
        url,
        "CREATE TABLE p (id int PRIMARY KEY)",
        "CREATE TABLE t (p int, FOREIGN KEY (p) REFERENCES p (id))",
        "INSERT INTO p VALUES (1)",
    )
    with pytest.raises(LoadError, match="1 filled value has no row in p"):
        load_table(pl.DataFrame({"p": [1, 2]}), url, "t", check=True)
    assert load_table(pl.DataFrame({"p": [1, None]}), url, "t", check=True).inserted == 2


@pytest.mark.parametrize("mode", ["create", "update", "delete"])
def test_check_refuses_to_remove_rows_that_others_refer_to(url, mode):
    relation = {"table": "c", "columns": ["p"], "ref_table": "t", "ref_columns": ["id"]}
    load_table(pl.DataFrame({"id": [1, 2]}), url, "t")
    load_table(pl.DataFrame({"p": [1, 2]}), url, "c")
    with pytest.raises(LoadError, match="would break"):
        load_table(pl.DataFrame({"id": [1]}), url, "t", mode=mode, check={"relations": [relation]})
    assert (held(url), sorted(tables(url))) == ([(1,), (2,)], ["c", "t"])
    with pytest.raises(LoadError, match="nothing to check"):
        load_table(pl.DataFrame({"id": [3]}), url, "t", check=True)


@pytest.fixture
def sqlite(tmp_path):
    return f"sqlite:///{tmp_path}/target.db"


def test_trees(sqlite):
    tree = pl.DataFrame({"id": [3, 2, 1], "up": [2, 1, None], "name": list("cba")})
    load_table(tree, sqlite, "p", tree=("id", "up"))
    assert run(sqlite, "SELECT id, up FROM p ORDER BY rowid") == [(1, None), (2, 1), (3, 2)]
    load_table(tree, sqlite, "t", tree=("id", "up"), tree_format="levels")
    assert held(sqlite) == [(1, 2, 3, 3, "c"), (1, 2, None, 2, "b"), (1, None, None, 1, "a")]
    with pytest.raises(LoadError, match="cycle, through these rows: 1, 2, 3"):
        load_table(tree.fill_null(3), sqlite, "t", tree=("id", "up"))


def test_results_make_a_history(sqlite, tmp_path, capsys):
    analysis = relnb.check(relnb.demo.files(), declared_only=True)
    analysis.save(tmp_path / "a.json")
    load_table(analysis, sqlite, "t")
    assert main(["load", str(tmp_path / "a.json"), sqlite, "t", "--results"]) == 0
    assert capsys.readouterr().out == "5 inserted, 0 updated, 0 deleted.\n"
    assert run(sqlite, "SELECT sum(orphans), count(DISTINCT checked_at) FROM t") == [(10, 1)]


def test_a_table_of_another_source(sqlite, postgres):
    arguments = [str(relnb.demo.files()), postgres, "t", "--aggregate", "sku=key"]
    assert main(["load", *arguments]) == 2
    assert main(["load", *arguments, "--source-table", "products"]) == 0
    assert load_table(postgres, sqlite, "t").inserted == 40
    total = "SELECT round(sum(list_price), 2) FROM t"
    assert run(sqlite, total) == [(float(run(postgres, total)[0][0]),)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"mode": "replace"}, "Choose from: add, insert"),
        ({"aggregate": {"Custmer": "key"}}, "Did you mean 'Customer'"),
        ({"aggregate": {"Value": "sum"}}, "at least one column"),
        ({"aggregate": {"Value": "key", "Customer": "sum"}}, "no numbers"),
        ({"mode": "delete"}, "no database file"),
    ],
)
def test_bad_arguments(sqlite, arguments, message):
    with pytest.raises(relnb.RelnbError, match=message):
        load_table(SOURCE, sqlite, "t", **arguments)


def test_a_wrong_password_is_not_repeated(postgres):
    with pytest.raises(LoadError, match="Cannot connect") as refusal:
        load_table(SOURCE, postgres.replace(PASSWORD, "wr0ng-pw"), "t")
    assert "wr0ng-pw" not in str(refusal.value)
