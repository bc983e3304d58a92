"""What an engineer would write by hand for each job of the wide benchmark, in its folder."""

import json
import sqlite3
import tomllib
from pathlib import Path

import pandas as pd
import polars as pl
import sqlglot
from sqlglot.lineage import lineage


def _scan(path):
    if path.suffix == ".xlsx":
        return pl.from_pandas(pd.read_excel(path, engine="calamine")).lazy()
    return getattr(pl, f"scan_{path.suffix[1:]}")(path)


def _scans():
    return {path.stem: _scan(path) for path in Path().iterdir() if path.suffix != ".toml"}


def anti_joins():
    """The orphans of all relations, after a look at each key. Each file is parsed once."""
    schema = tomllib.loads(Path("relnb.toml").read_text())
    keys = {name: entry["key"] for name, entry in schema["tables"].items()}
    needed = {name: list(key) for name, key in keys.items()}
    for relation in schema["relations"]:
        needed.setdefault(relation["table"], []).extend(relation["columns"])
        needed.setdefault(relation["ref_table"], []).extend(relation["ref_columns"])
    scans = _scans()
    # One by one: `collect_all` can deadlock on a thousand scans.
    frames = [scans[n].select(list(dict.fromkeys(c))).collect() for n, c in needed.items()]
    tables = {name: frame.lazy() for name, frame in zip(needed, frames, strict=True)}
    orphans = [
        tables[r["table"]]
        .select(r["columns"])
        .drop_nulls()
        .join(tables[r["ref_table"]], left_on=r["columns"], right_on=r["ref_columns"], how="anti")
        for r in schema["relations"]
    ]
    distinct = [tables[name].select(key).unique() for name, key in keys.items()]
    counts = pl.collect_all(query.select(pl.len()) for query in [*orphans, *distinct])
    return sum(count.item() for count in counts[: len(orphans)])


def distinct_values():
    """A floor for discovery: read everything, and count each column's distinct values."""
    for scan in _scans().values():
        for column in scan.collect():
            column.n_unique()


def foreign_key_check():
    return len(sqlite3.connect("data.sqlite").execute("pragma foreign_key_check").fetchall())


def to_sql(path):
    return pd.read_csv("rows.csv").to_sql("t", sqlite3.connect(path), index=False)


def sink(path):
    pl.scan_csv("rows.csv").sink_parquet(path)


def column_lineage():
    for statement in sqlglot.parse(Path("script.sql").read_text()):
        for column in statement.expression.named_selects:
            lineage(column, statement.expression, schema={})


def to_excel(analysis_file, path):
    relations = json.loads(Path(analysis_file).read_text())["relations"]
    pd.json_normalize(relations).astype(str).to_excel(path)
