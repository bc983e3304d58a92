"""TPC-H in PostgreSQL: `relnb check` against `dbt test`, whole command against whole command.

The tables have no constraints or indexes, and the server has its default settings. dbt gets 18
tests and two threads: the 10 relations, and that the 8 primary keys are unique.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
import tomlkit
import yaml

from relnb.sources.databases.address import parse_address
from tests.benchmarks.measure import TPCH_KEYS, TPCH_RELATIONS, TPCH_SCHEMA, print_table, tpch
from tests.servers import execute, postgres_server
from tests.support import TOOLS

REPEAT = 3


def spoiled(name, frame):
    """Shuffle, and put in 1 % orphans, 1 % nulls and 0.1 % repeated rows."""
    at = pl.int_range(pl.len())
    referring = {c for r in TPCH_RELATIONS if r["table"] == name for c in r["columns"]}
    frame = frame.with_columns(
        pl.when(at % 100 == 2 * n + 1)
        .then(pl.col(column) + 100_000_000)
        .when(at % 100 != 2 * n + 2)
        .then(column)
        for n, column in enumerate(sorted(referring))
    )
    return pl.concat([frame, frame.filter(at % 1000 == 999)]).sample(
        fraction=1, shuffle=True, seed=1
    )


def load(url, dirty):
    for name in TPCH_KEYS:
        frame = pl.read_parquet(tpch() / f"{name}.parquet")
        frame = frame.cast({pl.Decimal: pl.Float64})
        (spoiled(name, frame) if dirty else frame).write_database(name, url, engine="adbc")
    execute(url, "VACUUM ANALYZE", "CHECKPOINT")


def write_project(folder, url):
    """A dbt project and a relnb.toml with the same tests."""
    address = parse_address(url)
    target = {"type": "postgres", "schema": "public", "threads": 2, "dbname": address.database}
    target |= {name: getattr(address, name) for name in ("host", "port", "user", "password")}
    columns = {table: {} for table in TPCH_KEYS}
    singular = {}

    def add(table, column, test):
        columns[table].setdefault(column, []).append(test)

    for table, key in TPCH_KEYS.items():
        if len(key) == 1:
            add(table, key[0], "unique")
        else:
            listed, filled = ", ".join(key), " and ".join(f"{c} is not null" for c in key)
            singular[f"unique_{table}"] = (
                f"select {listed} from {table} where {filled} group by {listed} having count(*) > 1"
            )
    for relation in TPCH_RELATIONS:
        table, own, parent, theirs = relation.values()
        if len(own) == 1:
            arguments = {"to": f"source('tpch', '{parent}')", "field": theirs[0]}
            add(table, own[0], {"relationships": {"arguments": arguments}})
        else:
            on = " and ".join(map(" = ".join, zip(own, theirs, strict=True)))
            filled = " and ".join(f"{column} is not null" for column in own)
            singular[f"relationships_{table}"] = (
                f"select 1 as one from {table} left join {parent} on {on} "
                f"where {filled} and {theirs[0]} is null"
            )
    tables = [
        {"name": table, "columns": [{"name": c, "data_tests": t} for c, t in tests.items()]}
        for table, tests in columns.items()
    ]
    flags = {"send_anonymous_usage_stats": False}
    files = {
        "dbt_project.yml": yaml.dump({"name": "tpch", "profile": "tpch", "flags": flags}),
        "profiles.yml": yaml.dump({"tpch": {"target": "db", "outputs": {"db": target}}}),
        "models/sources.yml": yaml.dump(
            {"sources": [{"name": "tpch", "schema": "public", "tables": tables}]}
        ),
        "relnb.toml": tomlkit.dumps(TPCH_SCHEMA),
        **{f"tests/{name}.sql": sql for name, sql in singular.items()},
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def timed(command, folder):
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    return time.perf_counter() - start, done.stdout


def run_dbt(folder):
    """Seconds, and the orphans of each relation in order of size."""
    seconds, _ = timed([TOOLS / "dbt/bin/dbt", "test"], folder)
    results = json.loads((folder / "target/run_results.json").read_text())["results"]
    assert len(results) == len(TPCH_RELATIONS) + len(TPCH_KEYS)
    return seconds, sorted(r["failures"] for r in results if "relationships" in r["unique_id"])


def run_relnb(folder, url, count_in):
    """Seconds, and the counts of each relation and table."""
    command = [Path(sys.executable).with_name("relnb"), "check", url, "--schema", "relnb.toml"]
    command += ["--declared-only", "--format", "json", "--count-in", count_in]
    seconds, output = timed(command, folder)
    report = json.loads(output)
    return seconds, (
        sorted((r["orphans"], r["filled"], r["ref_repeats"]) for r in report["relations"]),
        sorted((t["rows"], t["key_repeats"], t["key_not_filled"]) for t in report["tables"]),
    )


def compare(label, url):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_project(folder, url)
        dbt, orphans = min(run_dbt(folder) for _ in range(REPEAT))
        streamed, counts = min(run_relnb(folder, url, "auto") for _ in range(REPEAT))
        in_sql, sql_counts = min(run_relnb(folder, url, "source") for _ in range(REPEAT))
    assert counts == sql_counts
    assert [relation[0] for relation in counts[0]] == orphans
    return [label, f"{dbt:.1f} s", *(f"{s:.1f} s, {dbt / s:.1f}x" for s in (streamed, in_sql))]


def main():
    rows = []
    for label in ("Clean", "Dirty"):
        with postgres_server() as server:
            load(server.url(), dirty=label == "Dirty")
            rows.append(compare(label, server.url()))
    print_table(["Data", "dbt test", "relnb, streaming", "relnb, in the database"], rows)


if __name__ == "__main__":
    main()
