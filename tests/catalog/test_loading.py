"""Staging, incremental loads, and what a load that fails leaves behind."""

import json
import random
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import openpyxl
import polars as pl
import pytest

import relnb
from relnb.catalog import increments
from relnb.sources.databases.engines import open_engine
from tests.catalog.support import relation, rows
from tests.servers import execute

UPDATED = {"file": "a.csv", "update_file": "changes.csv"}


@pytest.fixture
def staged(write, define):
    write(a="id,v\n1,a\n2,b\n", changes="id,v\n2,B\n3,c\n")
    return lambda **entries: define(UPDATED, key=["id"], staged=True, **entries)


def test_a_known_key_is_updated_a_new_one_inserted_and_a_repeat_changes_nothing(staged):
    assert staged().load(incremental=True)["t"].mode == "full"
    for inserted, updated in ((1, 1), (0, 2)):
        load = staged().load(incremental=True)["t"]
        assert (load.mode, load.inserted, load.updated) == ("incremental", inserted, updated)
        assert rows(staged()) == [(1, "a"), (2, "B"), (3, "c")]
    staged().load()
    assert rows(staged()) == [(1, "a"), (2, "b")]


def test_without_an_update_source_the_load_is_full_and_says_so(write, define):
    write(a="id\n1\n")
    catalog = define("a.csv", key=["id"])
    catalog.load()
    write(a="id\n2\n")
    assert "A full load, since it has no update source" in repr(catalog.load(incremental=True))
    assert rows(catalog) == [(2,)]


def test_an_update_sheet(folder, define):
    book = openpyxl.Workbook()
    for sheet, cells in ((book.active, [1, "a"]), (book.create_sheet("Changes"), [1, "A"])):
        sheet.append(["id", "v"])
        sheet.append(cells)
    book.save(folder / "b.xlsx")
    catalog = define({"file": "b.xlsx", "update_sheet": "Changes"}, key=["id"])
    catalog.load()
    catalog.load(incremental=True)
    assert rows(catalog) == [(1, "A")]


@pytest.mark.parametrize("seed", range(6))
def test_increments_agree_with_a_dict(seed, write, define, monkeypatch):
    monkeypatch.setattr(increments, "SMALL_ROWS", 0)
    monkeypatch.setattr(increments, "FOLD_CHANGES_AT", 25)
    draw = random.Random(seed)
    oracle = {(n % 7, f"k{n // 7}"): n for n in range(30)}

    def text(items):
        return "a,b,v\n" + "".join(f"{a},{b},{v}\n" for (a, b), v in items)

    write(a=text(oracle.items()))
    catalog = define(UPDATED, key=["a", "b"], staged=bool(seed % 2))
    catalog.load()
    for _ in range(8):
        changes = [
            ((draw.randrange(7), f"k{draw.randrange(8)}"), draw.choice([1, 2, 3, 2.5]))
            for _ in range(draw.randrange(12))
        ]
        write(changes=text(changes))
        new = dict(changes).keys() - oracle.keys()
        oracle.update(changes)
        load = catalog.load(incremental=True)["t"]
        assert (load.rows, load.inserted) == (len(oracle), len(new))
        assert {(a, b): v for a, b, v in rows(catalog)} == oracle
        assert len(rows(catalog)) == len(oracle)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ("id,v\n,x\n", "the key is empty"),
        ("id\n1\n", "lacks the column 'v'"),
        ('id,v\n1,"x\n', "changes"),
    ],
)
def test_a_failed_load_leaves_the_table_and_its_time(staged, write, changes, message):
    staged().load()
    before = staged().last_load("t")
    write(changes=changes)
    with pytest.raises(relnb.CatalogError, match=message):
        staged().load(incremental=True)
    assert (rows(staged()), staged().last_load("t")) == ([(1, "a"), (2, "b")], before)


def test_choices_take_effect_without_the_source(staged, folder):
    staged().load()
    shutil.rmtree(folder)
    catalog = staged(
        columns={"v": {"label": "Value"}},
        formulas={"w": "upper(v)"},
        security_filter="id > :least",
        variables={"least": 1},
    )
    assert catalog.labelled("t").collect().to_dicts() == [{"id": 2, "Value": "b", "w": "B"}]
    catalog.set_column("t", "v", include=False)
    assert rows(catalog) == [(2, "B")]


def test_a_changed_source_is_never_answered_from_the_old_rows(staged, write):
    catalog = staged()
    catalog.load()
    write(b="id,v\n9,z\n")
    catalog.add_source("t", file="b.csv")
    with pytest.raises(relnb.CatalogError, match="Load it again"):
        catalog["t"]
    assert catalog.load(incremental=True)["t"].mode == "full"
    assert len(rows(catalog)) == 3


_KILLED = """
import os, sys, relnb
schema = {"tables": {"t": {"key": ["id"], "staged": True, "sources": [%r]}}}
os.replace = lambda *_: os._exit(9)
relnb.Catalog(sys.argv[1], schema, staging=sys.argv[2]).load(sys.argv[3] == "True")
"""


@pytest.mark.parametrize("incremental", [False, True])
def test_a_killed_load_loses_nothing(staged, write, folder, tmp_path, incremental):
    staged().load()
    before = staged().last_load("t")
    write(a="id,v\n8,z\n")
    command = [sys.executable, "-c", _KILLED % UPDATED, folder, tmp_path / "staged"]
    assert subprocess.run([*command, str(incremental)]).returncode == 9
    assert (rows(staged()), staged().last_load("t")) == ([(1, "a"), (2, "b")], before)
    staged().load()
    assert len(list((tmp_path / "staged").rglob("*.parquet"))) == 2


def test_a_stopped_load_leaves_the_table(staged, write):
    catalog = staged()
    catalog.load()
    write(a="id,v\n8,z\n")
    with pytest.raises(relnb.CatalogError, match="stopped"):
        catalog.load(progress=lambda table, rows: catalog.stop())
    assert rows(catalog) == [(1, "a"), (2, "b")]


def test_loads_at_once_take_turns(staged, write, define):
    staged().load()
    write(**{f"c{n}": f"id,v\n{10 + n},x\n" for n in range(4)})
    start = threading.Barrier(4)

    def load(n):
        catalog = define(UPDATED | {"update_file": f"c{n}.csv"}, key=["id"], staged=True)
        start.wait()
        catalog.load(incremental=True)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(load, range(4)))
    assert {row[0] for row in rows(staged())} == {1, 2, 10, 11, 12, 13}


def test_staged_files_of_a_later_format_or_damaged_are_refused(staged, tmp_path):
    staged().load()
    (manifest,) = (tmp_path / "staged").rglob("manifest.json")
    (part,) = manifest.parent.glob("*.parquet")
    assert pl.read_parquet(part).height == 2
    part.write_bytes(part.read_bytes()[:50])
    with pytest.raises(relnb.CatalogError, match="damaged"):
        rows(staged())
    staged().load()
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 2}))
    with pytest.raises(relnb.CatalogError, match="format 2"):
        staged().load()


def test_removing_a_table_removes_its_rows_and_names_its_relations(staged, tmp_path):
    catalog = staged(relations=[relation("lines", "t_id", "t", "id")])
    catalog.load()
    assert catalog.remove("t") == ("lines(t_id) -> t(id)",)
    assert not list((tmp_path / "staged").rglob("*.parquet"))


QUERY = "SELECT id, v FROM orders"
CHANGES = {"query": QUERY, "update_query": f"{QUERY} WHERE changed > ?", "fetch_size": 1}


@pytest.mark.parametrize("kind", ["timestamptz", "timestamp"])
def test_a_row_that_changes_during_a_load_comes_with_the_next(postgres, define, kind):
    execute(
        postgres,
        f"ALTER DATABASE {postgres.rpartition('/')[2]} SET timezone = 'Pacific/Honolulu'",
        f"CREATE TABLE orders (id int PRIMARY KEY, v text, changed {kind} DEFAULT now())",
        "INSERT INTO orders SELECT n, 'old', '2020-01-01' FROM generate_series(1, 4) n",
    )
    catalog = define(CHANGES, key=["id"], staged=True, source=postgres)

    def change(table, count):
        if count == 1:
            execute(postgres, "UPDATE orders SET v = 'during', changed = now() WHERE id = 1")

    with open_engine(postgres).connect() as slow:
        slow.exec_driver_sql("UPDATE orders SET v = 'slow', changed = now() WHERE id = 2")
        catalog.load(progress=change)
        slow.commit()
    assert {v for _, v in rows(catalog)} == {"old"}
    execute(postgres, "INSERT INTO orders VALUES (5, 'new')")
    load = catalog.load(incremental=True)["t"]
    assert (load.inserted, load.updated) == (1, 2)
    assert [v for _, v in rows(catalog)] == ["during", "slow", "old", "old", "new"]
    load = catalog.load(incremental=True)["t"]
    assert (load.inserted, load.updated) == (0, 0)


def test_an_update_query_on_mariadb(mariadb, define):
    execute(
        mariadb,
        "CREATE TABLE orders (id int PRIMARY KEY, v text, changed datetime DEFAULT now())",
        "INSERT INTO orders VALUES (1, 'old', '2020-01-01')",
    )
    catalog = define(CHANGES, key=["id"], source=mariadb)
    catalog.load()
    execute(mariadb, "INSERT INTO orders (id, v) VALUES (2, 'new')")
    load = catalog.load(incremental=True)["t"]
    assert (load.inserted, load.updated) == (1, 0)
