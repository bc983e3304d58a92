"""Folders of awkward shapes, each with a `relnb.toml`, for the wide benchmark."""

import shutil
import sqlite3
from contextlib import closing
from functools import partial

import numpy as np
import polars as pl
import tomlkit

import relnb
from tests.benchmarks import exports
from tests.benchmarks.files import table
from tests.benchmarks.measure import prepared
from tests.sources.local import write_workbook


def _pair(folder, parent, child, form="parquet"):
    """Each column of the parent's key, `k…`, has a referring column `r…` in the child."""
    key = [name for name in parent.columns if name.startswith("k")]
    relation = {"table": "child", "columns": [f"r{name[1:]}" for name in key]}
    relation |= {"ref_table": "parent", "ref_columns": key}
    _declare(folder, {"tables": {"parent": {"key": key}}, "relations": [relation]})
    for name, frame in (("parent", parent), ("child", child)):
        write = write_workbook if form == "xlsx" else getattr(pl.DataFrame, f"write_{form}")
        write(frame, folder / f"{name}.{form}")


def _declare(folder, schema):
    (folder / "relnb.toml").write_text(tomlkit.dumps(schema))


def _picks(keys, rows, beyond=1.001):
    return pl.Series(np.random.default_rng(1).integers(0, keys * beyond, rows))


def _ids(keys):
    return pl.Series(np.random.default_rng(2).permutation(keys))


def _padded(folder, rows, columns, form):
    child = table(rows, columns).with_columns(r=_picks(1000, rows))
    _pair(folder, _ids(1000).to_frame("k"), child, form)


def _spelled(folder, keys, rows, spell, beyond=1.001):
    parent, child = spell(_ids(keys)), spell(_picks(keys, rows, beyond))
    frames = (
        pl.DataFrame({f"{letter}{place}": part for place, part in enumerate(parts)})
        for letter, parts in (("k", parent), ("r", child))
    )
    _pair(folder, *frames)


def _skewed(folder):
    picks = np.minimum(np.random.default_rng(3).zipf(1.2, 10_000_000), 1_000_100)
    _pair(folder, (_ids(1_000_000) * 977).to_frame("k"), pl.DataFrame({"r": picks * 977}))


def _long_text(numbers):
    return ["https://example.org/" + "archive/" * 20 + numbers.cast(pl.String) + "/index.html"]


def _composite(numbers):
    days = (numbers % 1000).cast(pl.Int32).cast(pl.Date)
    return ["shop-" + (numbers // 1000 % 50).cast(pl.String), days, numbers // 50_000]


def _many_files(folder):
    names = [f"t{number}" for number in range(1000)]
    rows = table(100, 10).with_columns(k=_ids(100), r=_picks(100, 100, 1))
    for name in names:
        rows.write_csv(folder / f"{name}.csv")
    relations = [
        {"table": name, "columns": ["r"], "ref_table": names[number // 2], "ref_columns": ["k"]}
        for number, name in enumerate(names)
    ]
    _declare(folder, {"tables": {name: {"key": ["k"]} for name in names}, "relations": relations})


def _many_relations(folder):
    schema = exports.make(folder)
    for path in (folder / "tables").iterdir():
        path.rename(folder / path.name)
    (folder / "tables").rmdir()
    listed = {name: {"key": [entry["key"]]} for name, entry in schema["tables"].items()}
    relations = [
        r | {"columns": [r["columns"]], "ref_columns": ["id"]} for r in schema["relations"]
    ]
    _declare(folder, {"tables": listed, "relations": relations})


def _sqlite(folder):
    with closing(sqlite3.connect(folder / "data.sqlite")) as database, database:
        database.execute("create table parent (k integer primary key)")
        database.execute("create table child (r integer references parent)")
        database.executemany("insert into parent values (?)", zip(_ids(200_000)))
        database.executemany("insert into child values (?)", zip(_picks(200_000, 2_000_000)))


def _rows(folder, rows):
    table(rows, 6).write_csv(folder / "rows.csv")
    entry = {"key": ["c0"], "staged": True, "sources": [{"file": "rows.csv"}]}
    _declare(folder, {"tables": {"t": entry}})


def _sql(folder, statements):
    (folder / "script.sql").write_text(
        "".join(
            f"create table t{n + 1} as select t.k, sum(t.a * d.x) as a, max(d.y) as y "
            f"from t{n // 2} t join d{n % 40} d on t.k = d.k where d.z > 0 group by t.k;\n"
            for n in range(statements)
        )
    )


SHAPES = {
    "shop": lambda folder: shutil.copytree(relnb.demo.files(), folder, dirs_exist_ok=True),
    "wide": partial(_padded, rows=20_000, columns=2000, form="csv"),
    "workbook": partial(_padded, rows=200_000, columns=9, form="xlsx"),
    "ndjson": partial(_padded, rows=1_000_000, columns=9, form="ndjson"),
    "files": _many_files,
    "relations": _many_relations,
    "skewed": _skewed,
    "text": partial(_spelled, keys=300_000, rows=3_000_000, spell=_long_text),
    "composite": partial(_spelled, keys=1_000_000, rows=5_000_000, spell=_composite),
    "orphans": partial(_spelled, keys=500_000, rows=5_000_000, spell=lambda n: [n], beyond=10),
    "sqlite": _sqlite,
    "few rows": partial(_rows, rows=1000),
    "many rows": partial(_rows, rows=1_000_000),
    "short sql": partial(_sql, statements=5),
    "long sql": partial(_sql, statements=1000),
}


def folder_of(shape):
    return prepared(f"wide-{shape}", SHAPES[shape])
