"""Through servers that others wrote, Chinook gives the verdicts that it gives as files."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import polars as pl
import pytest

from relnb.demo.store import DemoTable, metadata
from relnb.sources.web import Datasette, OData
from tests.sources.web.support import attached, column, read
from tests.support import TOOLS, FakeClock, require, shared


@contextmanager
def serving(*command, **environment):
    """Run a server, and give the first address that it prints."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=os.environ | environment, **pipes) as server:
        try:
            addresses = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in server.stdout)
            yield next(filter(None, addresses))[0]
        finally:
            server.kill()


@pytest.fixture(scope="module")
def chinook(tmp_path_factory):
    """The database with three rows deleted, and its tables."""
    path = tmp_path_factory.mktemp("chinook") / "chinook.db"
    shutil.copyfile(shared("datasets", "chinook", "Chinook_Sqlite.sqlite"), path)
    with closing(sqlite3.connect(path)) as database:
        database.executescript(
            "DELETE FROM Artist WHERE ArtistId = 1; DELETE FROM Track WHERE TrackId IN (2, 3400);"
        )
        database.row_factory = sqlite3.Row
        names = [
            row[0]
            for row in database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")
        ]
        return path, {name: table_of(database, name) for name in names}


def table_of(database, name):
    key = [row["name"] for row in database.execute(f"PRAGMA table_info({name})") if row["pk"]]
    refers = {
        row["from"]: row["table"] for row in database.execute(f"PRAGMA foreign_key_list({name})")
    }
    rows = database.execute(f"SELECT {', '.join({*key, *refers})} FROM {name}")
    return DemoTable([dict(row) for row in rows], key, refers)


def results(analysis):
    report = analysis.report
    return {r.id: (r.verdict, r.filled, r.orphans, r.counts_complete) for r in report.relations}


@pytest.fixture(scope="module")
def as_files(chinook, tmp_path_factory):
    folder, (_, tables) = tmp_path_factory.mktemp("files"), chinook
    for name, table in tables.items():
        pl.DataFrame(table.rows).write_csv(folder / f"{name}.csv")
    relations = [
        {"table": name, "columns": [own], "ref_table": other, "ref_columns": tables[other].key}
        for name, table in tables.items()
        for own, other in table.refers.items()
    ]
    expected = results(read(folder, {"relations": relations}))
    assert (
        sorted(verdict for verdict, *_ in expected.values())
        == ["confirmed"] * 8 + ["contradicted"] * 3
    )
    return expected


def metadata_v2(tables):
    types, associations, sets = [], [], []
    for name, table in tables.items():
        key = "".join(f'<PropertyRef Name="{own}"/>' for own in table.key)
        columns = "".join(
            f'<Property Name="{own}" Type="{edm}"/>' for own, edm in table.types.items()
        )
        types.append(f'<EntityType Name="{name}"><Key>{key}</Key>{columns}</EntityType>')
        sets.append(f'<EntitySet Name="{name}" EntityType="N.{name}"/>')
        associations += [
            f'<Association Name="{name}{own}"><End Role="P" Type="N.{other}" Multiplicity="0..1"/>'
            f'<End Role="D" Type="N.{name}" Multiplicity="*"/><ReferentialConstraint>'
            f'<Principal Role="P"><PropertyRef Name="{tables[other].key[0]}"/></Principal>'
            f'<Dependent Role="D"><PropertyRef Name="{own}"/></Dependent>'
            "</ReferentialConstraint></Association>"
            for own, other in table.refers.items()
        ]
    return (
        '<edmx:Edmx Version="1.0" xmlns:edmx="http://schemas.microsoft.com/ado/2007/06/edmx">'
        "<edmx:DataServices>"
        '<Schema Namespace="N" xmlns="http://schemas.microsoft.com/ado/2008/09/edm">'
        f'{"".join(types + associations)}<EntityContainer Name="C">'
        f"{''.join(sets)}</EntityContainer>"
        "</Schema></edmx:DataServices></edmx:Edmx>"
    )


@pytest.fixture(scope="module")
def odata_server(chinook, tmp_path_factory):
    modules = TOOLS / "odata-server" / "node_modules"
    require(modules.exists() and shutil.which("node"), "@sap-ux/fe-mockserver-core")
    folder, (_, tables) = tmp_path_factory.mktemp("odata"), chinook
    for version, document in (("v2", metadata_v2(tables)), ("v4", metadata(tables, groups=False))):
        (folder / version).mkdir()
        (folder / version / "metadata.xml").write_text(document)
        for name, table in tables.items():
            (folder / version / f"{name}.json").write_text(json.dumps(table.rows))
    script = Path(__file__).with_name("odata_server.js")
    with serving("node", script, folder, NODE_PATH=str(modules)) as origin:
        yield origin


@pytest.fixture(scope="module")
def datasette_server(chinook):
    program = TOOLS / "datasette" / "bin" / "datasette"
    require(program.exists(), "Datasette")
    slow_machine = ["--setting", "sql_time_limit_ms", "60000"]
    with serving(program, "--immutable", chinook[0], "--port", "0", *slow_machine) as origin:
        yield origin


@pytest.fixture(params=["v2", "v4", "datasette"])
def connection(request):
    if request.param == "datasette":
        return Datasette(request.getfixturevalue("datasette_server") + "/chinook")
    return OData(f"{request.getfixturevalue('odata_server')}/{request.param}")


def test_verdicts_and_counts_equal_those_from_files(connection, as_files):
    assert results(read(connection, stop_at_first=False)) == as_files


def test_look_ups_find_just_the_rows_that_exist(connection):
    wanted = pl.DataFrame({"ArtistId": [1, *range(210, 280)]})
    found = column(attached(connection, FakeClock()), "Artist", "ArtistId", matching=wanted)
    assert sorted(found) == list(range(210, 276))
    assert connection.calls() <= 1 + 2
