"""Staging a CSV file beside plain Polars, and an increment of 1 % beside the full load.

python -m tests.benchmarks.catalog
"""

import shutil
import tempfile

import numpy as np
import polars as pl

from tests.benchmarks.measure import in_fresh_process, prepared, print_table

CHANGED_ROWS = 100_000
SCHEMA = {
    "tables": {
        "orders": {
            "key": ["id"],
            "staged": True,
            "sources": [{"file": "orders.csv", "update_file": "changes.csv"}],
        }
    }
}


def orders(ids, random):
    return pl.DataFrame(
        {
            "id": ids,
            "customer": "C" + pl.Series(random.integers(0, 10**5, len(ids))).cast(pl.String),
            "day": pl.Series(random.integers(18_000, 20_000, len(ids), np.int32)).cast(pl.Date),
            "quantity": random.integers(1, 50, len(ids)),
            "amount": random.integers(0, 10**6, len(ids)) / 100,
        }
    )


def folder_of(rows):
    """Half of the changes update rows all over the table, and half are new."""

    def make(folder):
        random, half = np.random.default_rng(0), CHANGED_ROWS // 2
        orders(np.arange(rows), random).write_csv(folder / "orders.csv")
        changed = np.concatenate([random.choice(rows, half, False), rows + np.arange(half)])
        orders(changed, random).write_csv(folder / "changes.csv")

    return prepared(f"catalog-{rows}", make)


def with_relnb(folder, staging, incremental):
    import relnb

    catalog = relnb.Catalog(folder, SCHEMA, staging=staging)
    catalog.load(incremental=incremental)
    return catalog["orders"].select(pl.len()).collect().item()


def with_polars(folder, staging):
    path = f"{staging}/orders.parquet"
    pl.scan_csv(f"{folder}/orders.csv", try_parse_dates=True).sink_parquet(path)
    return pl.scan_parquet(path).select(pl.len()).collect().item()


def measure(rows):
    def run(job, *arguments):
        name, preload = f"{__spec__.name}:{job}", ["relnb.catalog"]
        return in_fresh_process(name, folder_of(rows), *arguments, preload=preload, repeat=1)

    rounds = []
    for _ in range(3):
        staging = tempfile.mkdtemp()
        plain = run("with_polars", staging)
        full, increment = (run("with_relnb", staging, changes) for changes in (False, True))
        shutil.rmtree(staging)
        assert plain.result == full.result == rows == increment.result - CHANGED_ROWS // 2
        rounds.append((plain, full, increment))
    plain, full, increment = (
        min(r, key=lambda run: run.seconds) for r in zip(*rounds, strict=True)
    )
    return [
        f"{rows:,}",
        plain,
        f"{full}; {full.seconds / plain.seconds:.2f}x Polars",
        f"{increment}; {full.seconds / increment.seconds:.1f}x as fast",
    ]


if __name__ == "__main__":
    header = ["Rows", "Plain Polars", "Full load", f"{CHANGED_ROWS:,} changes"]
    print_table(header, [measure(rows) for rows in (10_000_000, 30_000_000)])
