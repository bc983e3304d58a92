"""What relnb writes, run by the tools that it is written for."""

import json
import subprocess

import duckdb
import pytest
import sqlalchemy as sa
import yaml

import relnb
from relnb.export import render
from relnb.model.declarations import Table
from relnb.schema import fit_schema, read_schema, write_schema
from tests.export.reports import hostile, varied
from tests.support import TOOLS, require, shared

FILES = {
    "Order Lines": "order,Line No,sku,parent\n1,1,a,\n1,2,b,1\n2,1,NULL,\n",
    "products": "id,sku,colour\n1,a,red\n2,b,red\n",
    "shipments": "id,order,line,colour\n1,1,2,red\n2,2,1,red\n3,2,,\n",
}


def link(table, columns, ref_table, ref_columns, **more):
    names = {"table": table, "columns": columns, "ref_table": ref_table, "ref_columns": ref_columns}
    return names | more


SHOP = {
    "tables": {"Order Lines": {"key": ["order", "Line No"]}, "products": {"key": "id"}},
    "relations": [
        link("shipments", ["order", "line"], "Order Lines", ["order", "Line No"]),
        link("Order Lines", "sku", "products", "sku"),
        link("products", "id", "products", "id"),
        link("shipments", "colour", "products", "colour", unique=False),
    ],
}
PLAIN = link("a", "b", "c", "id")


@pytest.fixture
def shop(tmp_path):
    for name, rows in FILES.items():
        (tmp_path / f"{name}.csv").write_text(rows)
    return tmp_path


def tool(name):
    program = TOOLS / name / "bin" / name
    require(program.exists(), name)
    return program


def test_dbt_fails_the_same_relations_with_the_same_counts(shop):
    dbt, flights = tool("dbt"), shared("datasets", "openflights")
    truth = json.loads((flights / "truth.json").read_text())
    declared = [
        link(r["table"], r["columns"], r["ref_table"], r["ref_columns"], unique=r["ref_unique"])
        for r in truth["relations"]
    ]
    with (shop / "shipments.csv").open("a") as shipments:
        shipments.write("4,2,2,red\n")
    for path in (flights / "tables").iterdir():
        (shop / path.name).symlink_to(path)
    declared += [link("products", "id", "products", "id", where=f"sku = '{sku}'") for sku in "ab"]
    schema = SHOP | {"relations": declared + SHOP["relations"]}
    analysis = relnb.check(shop, schema, declared_only=True)
    with duckdb.connect(shop / "data.duckdb") as database:
        for path in shop.glob("*.csv"):
            load = "from read_csv(?, nullstr=['', '\\N', 'NULL'], all_varchar=true, header=true)"
            database.execute(f'create table "{path.stem}" as {load}', [str(path)])
    output = {"type": "duckdb", "path": "data.duckdb"}
    (shop / "profiles.yml").write_text(yaml.dump({"p": {"target": "t", "outputs": {"t": output}}}))
    (shop / "dbt_project.yml").write_text(yaml.dump({"name": "flights", "profile": "p"}))
    (shop / "models").mkdir()
    analysis.export("dbt", shop / "models" / "relnb.yml")

    command = [dbt, "test", "--select", "source:*", "--no-send-anonymous-usage-stats"]
    run = subprocess.run(command, cwd=shop, capture_output=True, text=True)

    assert "Completed with 5 errors" in run.stdout, run.stdout
    assert "Deprecat" not in run.stdout
    results = json.loads((shop / "target" / "run_results.json").read_text())["results"]
    failures = [r["failures"] for r in results if "relationships" in r["unique_id"]]
    assert sorted(failures) == sorted(r.orphans for r in analysis.report.relations)
    assert sorted(filter(None, failures)) == [1, 147, 216, 263, 267]
    # dbt's own manifest, and the YAML, lead back to the same counts.
    for written in (shop / "target" / "manifest.json", shop / "models" / "relnb.yml"):
        again = relnb.check(shop, written, declared_only=True).report
        assert sorted(r.orphans for r in again.relations) == sorted(failures)
        assert {t.name: t.key for t in again.tables}["Order Lines"] == ("order", "Line No")


def test_frictionless_accepts_the_package_and_finds_an_orphan(shop):
    frictionless = tool("frictionless")
    (shop / "shipments.csv").write_text("id,order,line,colour\n1,1,2,red\n2,9,9,red\n")
    analysis = relnb.check(shop, SHOP, declared_only=True)
    analysis.export("frictionless", shop / "datapackage.json")
    command = [frictionless, "validate", "--json", "datapackage.json"]
    found = json.loads(subprocess.run(command, cwd=shop, capture_output=True).stdout)
    assert found["errors"] == []
    errors = [(task["name"], e["type"]) for task in found["tasks"] for e in task["errors"]]
    assert errors == [("shipments", "foreign-key")]
    again = relnb.check(shop, shop / "datapackage.json", declared_only=True).report
    assert {r.id: r.orphans for r in again.relations} == {
        r.id: r.orphans for r in analysis.report.relations
    }


def test_postgresql_runs_the_statements_and_then_keeps_the_relations(shop, postgres):
    script = relnb.check(shop, SHOP, declared_only=True).export("sql")
    engine = sa.create_engine(postgres)
    with engine.connect() as database:
        for name, rows in FILES.items():
            columns = ", ".join(f'"{column}" text' for column in rows.split("\n")[0].split(","))
            database.exec_driver_sql(f'create table "{name}" ({columns})')
        database.exec_driver_sql(script)
        with pytest.raises(sa.exc.IntegrityError, match="foreign key"):
            database.exec_driver_sql("insert into shipments values ('1', '9', '9', 'red')")
    engine.dispose()
    assert "products(colour): all of it, for a referenced value that repeats" in script
    (shop / "keys.sql").write_text(script)
    expected = read_schema(SHOP)
    again = fit_schema(read_schema(shop / "keys.sql"), {name: Table(name=name) for name in FILES})
    assert again.tables == expected.tables
    assert {r.id for r in again.relations} == {r.id for r in expected.relations[:3]}


@pytest.mark.parametrize("format", ["dbt", "frictionless", "sql"])
@pytest.mark.parametrize(
    ("more", "named"),
    [
        ({"condition": "sometimes"}, "its condition in words"),
        ({"must_not_match": True}, "must_not_match"),
        ({"also_in": [{"table": "d", "columns": "id"}]}, "its further targets"),
        ({"ref_where": "active"}, "ref_where"),
        ({"carried": {"x": "y"}}, "the carried attributes"),
        ({"tolerance": {"fraction": 0.1, "reason": "known"}}, "tolera"),
    ],
)
def test_what_a_format_cannot_express_is_named(format, more, named):
    schema = read_schema({"relations": [PLAIN | more]})
    text = write_schema(schema, format)
    assert named in text.partition(f"- {schema.relations[0].id}: ")[2]
    written = any(word in text for word in ("relationships", "foreignKeys", "FOREIGN KEY"))
    assert written == ("carried" in more or "tolerance" in more)


def test_dbt_gets_filters_tolerances_and_warnings_but_no_jinja():
    relations = [
        PLAIN | {"where": "x > 1", "tolerance": {"count": 3, "reason": "known"}},
        PLAIN | {"columns": "e", "kind": "candidate"},
        PLAIN | {"columns": "{{ env_var('HOME') }}"},
    ]
    text = write_schema(read_schema({"relations": relations}), "dbt")
    columns = yaml.safe_load(text)["sources"][0]["tables"][0]["columns"]
    assert [column["data_tests"][0]["relationships"]["config"] for column in columns] == [
        {"where": "x > 1", "error_if": ">3"},
        {"severity": "warn"},
    ]
    assert "text that dbt would run as code" in text


def test_a_contradicted_candidate_becomes_no_constraint():
    script = render(varied(), "sql")
    assert "agents(id): all of it, for a contradicted candidate" in script
    assert 'REFERENCES "agents"' not in script


def test_how_to_reach_a_platform_is_not_exported():
    private = {"connection": {"headers": {"a": "s3cret"}}}
    private["tables"] = {"lines": {"sources": [{"file": "a.xlsx", "password": "s3cret"}]}}
    text = render(varied(), "toml", schema=read_schema(private))
    assert "s3cret" not in text
    assert "how to reach or load [connection], lines" in text


def test_mermaid_draws_every_target_and_keeps_names_inert():
    lines = render(varied(), "mermaid").splitlines()
    assert '    t_agents |o..o{ t_orders : "agent_id (candidate, contradicted)"' in lines
    assert sum(" : " in line for line in lines) == 10
    drawn = [line for line in render(hostile(), "mermaid").splitlines() if "%%" not in line]
    assert "<" not in "".join(drawn)
