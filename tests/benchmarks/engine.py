"""TPC-H's 10 foreign keys and 8 primary keys: relnb against plain DuckDB and plain Polars.

python -m tests.benchmarks.engine [JOB ...] [--repeat N]
"""

import argparse
import subprocess
import sys
import uuid
from pathlib import Path

import numpy as np
import polars as pl

from tests.benchmarks.measure import (
    TPCH_KEYS,
    TPCH_RELATIONS,
    TPCH_SCHEMA,
    best_of,
    in_fresh_process,
    prepared,
    print_table,
    tpch,
)

ENGINES = {"relnb": ["relnb.analysis"], "duckdb": ["duckdb"], "polars": []}


def with_relnb(folder):
    import relnb

    report = relnb.check(folder, TPCH_SCHEMA, declared_only=True).report
    by_columns = {(result.table, result.columns): result for result in report.relations}
    results = [by_columns[r["table"], tuple(r["columns"])] for r in TPCH_RELATIONS]
    keys = {table.name: [table.rows, table.key_repeats] for table in report.tables}
    return [[result.filled, result.orphans] for result in results], keys


def with_polars(folder):
    scans = {
        path.stem: pl.scan_csv(path) if path.suffix == ".csv" else pl.scan_parquet(path)
        for path in Path(folder).iterdir()
    }
    # Each file is parsed once; left to itself, `collect_all` parses a CSV file once a query.
    frames = pl.collect_all(scans[table].select(_needed(table)) for table in TPCH_KEYS)
    tables = {table: frame.lazy() for table, frame in zip(TPCH_KEYS, frames, strict=True)}
    queries = []
    for relation in TPCH_RELATIONS:
        own, parent = relation["columns"], tables[relation["ref_table"]]
        filled = tables[relation["table"]].select(own).drop_nulls()
        orphans = filled.join(parent, left_on=own, right_on=relation["ref_columns"], how="anti")
        queries += [filled, orphans]
    for table, key in TPCH_KEYS.items():
        queries += [tables[table], tables[table].select(key).unique()]
    counts = iter(frame.item() for frame in pl.collect_all(q.select(pl.len()) for q in queries))
    relations = [[next(counts), next(counts)] for _ in TPCH_RELATIONS]
    return relations, {table: [rows := next(counts), rows - next(counts)] for table in TPCH_KEYS}


def with_duckdb(folder):
    import duckdb

    database = duckdb.connect()
    for path in Path(folder).iterdir():
        kind = "table" if path.suffix == ".csv" else "view"
        columns = ", ".join(_needed(path.stem))
        database.execute(f"create {kind} {path.stem} as select {columns} from '{path}'")

    def count(rows):
        return database.execute(f"select count(*) from {rows}").fetchone()[0]

    relations = []
    for relation in TPCH_RELATIONS:
        pairs = zip(relation["columns"], relation["ref_columns"], strict=True)
        join = f"anti join {relation['ref_table']} on {' and '.join(map('='.join, pairs))}"
        filled = "where " + " and ".join(f"{own} is not null" for own in relation["columns"])
        table = relation["table"]
        relations.append([count(f"{table} {filled}"), count(f"{table} {join} {filled}")])
    keys = {}
    for table, key in TPCH_KEYS.items():
        rows = count(table)
        keys[table] = [rows, rows - count(f"(select distinct {', '.join(key)} from {table})")]
    return relations, keys


def _needed(table):
    referring = [name for r in TPCH_RELATIONS if r["table"] == table for name in r["columns"]]
    return list(dict.fromkeys(TPCH_KEYS[table] + referring))


def _rekeyed(name, new_keys, *, shuffled=False, faulty=False):
    """TPC-H's key columns with each id `n` replaced by `new_keys[n]`."""

    def make(folder):
        random = np.random.default_rng(0)
        ids = new_keys(random, 6_100_000)
        for table in TPCH_KEYS:
            frame = pl.read_parquet(tpch() / f"{table}.parquet", columns=_needed(table))
            for column in [name for name in frame.columns if name.endswith("key")]:
                numbers = frame[column].to_numpy().copy()
                if faulty and [column] != TPCH_KEYS[table]:
                    broken = np.flatnonzero(random.random(len(numbers)) < 0.001)
                    numbers[broken] = random.integers(6_000_001, len(ids), len(broken))
                frame = frame.with_columns(ids[numbers].alias(column))
            if shuffled:
                frame = frame[random.permutation(frame.height)]
            frame.write_parquet(folder / f"{table}.parquet")

    return prepared(name, make)


def _uuids(random, count):
    return pl.Series([str(uuid.UUID(bytes=random.bytes(16))) for _ in range(count)])


def _sparse(random, count):
    return pl.Series(random.integers(0, 2**63, count))


JOBS = {
    "parquet": ("Integers, Parquet", 2.5, lambda: tpch("parquet")),
    "csv": ("Integers, CSV", 2, lambda: tpch("csv")),
    "uuid": (
        "Shuffled UUIDs with orphans, Parquet",
        2,
        lambda: _rekeyed("tpch-uuid", _uuids, shuffled=True, faulty=True),
    ),
    "sparse": ("Sparse 64-bit integers, Parquet", 1.5, lambda: _rekeyed("tpch-sparse", _sparse)),
    "faulty": (
        "Shuffled integers with orphans, Parquet",
        1,
        lambda: _rekeyed(
            "tpch-faulty", lambda _, count: pl.Series(np.arange(count)), shuffled=True, faulty=True
        ),
    ),
}


def race(folder, repeat):
    """Each engine's best run, after checking that they all counted the same."""
    runs = {
        engine: in_fresh_process(
            f"{__spec__.name}:with_{engine}", folder, preload=preload, repeat=repeat
        )
        for engine, preload in ENGINES.items()
    }
    for engine, run in runs.items():
        assert run.result == runs["relnb"].result, f"relnb and {engine} disagree on {folder.name}"
    return runs


def lead(runs):
    return min(runs["duckdb"].seconds, runs["polars"].seconds) / runs["relnb"].seconds


def import_milliseconds():
    code = "import polars, time; t = time.time(); import relnb; print(time.time() - t)"
    return 1000 * min(
        float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(5)
    )


def page_microseconds(keys, page_rows=100, pages=500):
    """The verifier's time for a page that has a primary key and refers to `keys`."""
    from relnb.model.declarations import Relation, Table
    from relnb.model.page import Page
    from relnb.verify import Verifier

    relation = Relation(table="child", columns=("ref",), ref_table="parent", ref_columns=("id",))
    tables = {name: Table(name=name, key=("id",)) for name in ("child", "parent")}
    verifier = Verifier([relation], tables, rows_shift=True, keep_offenders=True)
    verifier.add("parent", Page(keys.to_frame("id")))
    verifier.finish("parent")
    rows = pages * page_rows
    child = pl.DataFrame({"id": np.arange(rows), "ref": keys.sample(rows, with_replacement=True)})
    child = child.with_columns(ref=pl.when(pl.col("id") % 10 > 0).then("ref"))
    prepared_pages = [
        Page(pl.DataFrame(p.to_dict(as_series=False))) for p in child.iter_slices(page_rows)
    ]

    def feed():
        for page in prepared_pages:
            verifier.add("child", page)
            assert verifier.exceptions_seen(relation) == 0

    return 1e6 * best_of(3, feed) / pages


def print_page_times():
    random, sizes = np.random.default_rng(0), (1_000, 100_000, 1_000_000)
    kinds = {
        "Dense integers": pl.Series(np.arange(sizes[-1])),
        "Sparse integers": _sparse(random, sizes[-1]),
        "UUIDs": _uuids(random, sizes[-1]),
    }
    print_table(
        ["A page of 100 rows against", *(f"{size:,} keys" for size in sizes)],
        [
            [name, *(f"{page_microseconds(keys.head(size)):.0f} µs" for size in sizes)]
            for name, keys in kinds.items()
        ],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"among {', '.join(JOBS)}, pages and import")
    parser.add_argument("--repeat", type=int, default=3)
    arguments = parser.parse_args()
    chosen = arguments.jobs or [*JOBS, "pages", "import"]
    rows = []
    for title, target, data in (JOBS[job] for job in chosen if job in JOBS):
        runs = race(data(), arguments.repeat)
        rows.append([title, *runs.values(), f"{lead(runs):.1f}x", f"{target}x"])
    if rows:
        print_table(["Keys", "relnb", "DuckDB", "Polars", "Lead", "Target"], rows)
    if "pages" in chosen:
        print_page_times()
    if "import" in chosen:
        print(f"import relnb adds {import_milliseconds():.0f} ms to import polars")


if __name__ == "__main__":
    main()
