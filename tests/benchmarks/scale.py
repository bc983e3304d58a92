"""Time and peak memory as the data grows tenfold, and past the memory budget.

python -m tests.benchmarks.scale [rows] [keyed] [orphans] [spill] [tpch]
"""

import sys

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from tests.benchmarks.engine import lead, race
from tests.benchmarks.measure import in_fresh_process, prepared, print_table, tpch

MILLION = 1_000_000
KEYS = 100_000


def checked(folder, column, child_key=(), memory_mb=2048):
    import relnb

    schema = {
        "tables": {
            "parent": {"key": ["id"]},
            "child": {"key": list(child_key)} if child_key else {},
        },
        "relations": [
            {"table": "child", "columns": [column], "ref_table": "parent", "ref_columns": ["id"]}
        ],
    }
    report = relnb.check(folder, schema, declared_only=True, memory_mb=memory_mb).report
    (result,) = report.relations
    return [result.filled, result.orphans, result.distinct_orphans, result.cardinality.childless]


def _run(*arguments):
    return in_fresh_process(f"{__spec__.name}:checked", *arguments, preload=["relnb"], repeat=1)


def _write(path, frames):
    tables = (frame.to_arrow() for frame in frames)
    first = next(tables)
    with pq.ParquetWriter(path, first.schema, use_dictionary=False) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def many_rows(millions):
    """`ref` always finds its row. `id` counts up, so as a referring column it nearly never does."""

    def make(folder):
        random = np.random.default_rng(0)
        pl.DataFrame({"id": np.arange(KEYS)}).write_parquet(folder / "parent.parquet")
        starts = range(0, millions * MILLION, MILLION)
        frames = (
            pl.DataFrame(
                {"id": np.arange(MILLION) + start, "ref": random.integers(0, KEYS, MILLION)}
            )
            for start in starts
        )
        _write(folder / "child.parquet", frames)

    return prepared(f"rows-{millions}m", make)


def many_keys(millions=10):
    """As many referring rows as text keys; one in a hundred is an orphan."""

    def text(numbers):
        return "customer-" + pl.Series(numbers * 7919).cast(pl.String).str.zfill(15)

    def make(folder):
        random, rows = np.random.default_rng(0), millions * MILLION
        ids = np.split(random.permutation(rows), 10 * millions)
        refs = np.split(random.integers(0, rows * 1.01, rows), 10 * millions)
        _write(folder / "parent.parquet", (text(part).to_frame("id") for part in ids))
        _write(folder / "child.parquet", (text(part).to_frame("ref") for part in refs))

    return prepared(f"keys-{millions}m", make)


def _tenfold(title, column, child_key=()):
    small, large = (_run(many_rows(millions), column, child_key) for millions in (10, 100))
    for run, rows in [(small, 10 * MILLION), (large, 100 * MILLION)]:
        orphans = 0 if column == "ref" else rows - KEYS
        assert run.result == [rows, orphans, orphans, 0]
    return [[f"{title}: 10, then 100 million", small, large, _ratio(small, large)]]


def _ratio(first, second):
    return f"{second.seconds / first.seconds:.1f}x"


def _spill():
    ample, tight = (_run(many_keys(), "ref", (), memory_mb) for memory_mb in (8192, 256))
    assert ample.result == tight.result
    return [["10 million text keys: memory_mb 8192, then 256", ample, tight, _ratio(ample, tight)]]


def _tpch():
    small, large = (race(tpch("parquet", scale), repeat=1) for scale in (1, 10))
    print(f"At scale 10 relnb leads by {lead(large):.1f}x")
    return [
        [
            f"TPC-H scale 1, then 10: {name}",
            small[name],
            large[name],
            _ratio(small[name], large[name]),
        ]
        for name in small
    ]


JOBS = {
    "rows": lambda: _tenfold("Referring rows", "ref"),
    "keyed": lambda: _tenfold("Referring rows with a primary key", "ref", ["id"]),
    "orphans": lambda: _tenfold("Distinct orphans", "id"),
    "spill": _spill,
    "tpch": _tpch,
}

if __name__ == "__main__":
    figures = [row for job in sys.argv[1:] or JOBS for row in JOBS[job]()]
    print_table(["Job", "First", "Second", "Time"], figures)
