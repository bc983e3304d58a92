"""How well and how fast discovery works: python -m tests.benchmarks.discovery [PART …]

The parts are scores, tpch, faida, names and sizes; all of them by default. `scores` needs the
public data in ../shared/datasets. `faida` installs Desbordante, which is AGPL, into an
environment of its own, and runs it as a separate program.
"""

import json
import random
import subprocess
import sys
import venv
from functools import partial
from statistics import mean

import numpy as np
import polars as pl

import relnb
from relnb.discover.names import candidates_from_names
from relnb.model.declarations import Table
from tests.benchmarks.measure import (
    TPCH_RELATIONS,
    best_of,
    in_fresh_process,
    prepared,
    print_table,
    tpch,
)
from tests.discover.scoring import DEVELOPMENT, HELD_OUT, listed_relations, score
from tests.support import ROOT, TOOLS

FAIDA = """
import json, pathlib, sys, time, desbordante
files = [(str(path), ",", True) for path in sorted(pathlib.Path(sys.argv[1]).glob("*.csv"))]
start = time.perf_counter()
faida = desbordante.ind.algorithms.Faida()
faida.load_data(tables=files)
faida.execute(max_arity=1, threads=int(sys.argv[2]))
print(json.dumps([time.perf_counter() - start, len(faida.get_inds())]))
"""


def scores():
    datasets = ROOT.parent / "shared" / "datasets"
    if not datasets.is_dir():
        sys.exit(f"The public data is not in {datasets}.")
    cases = [
        (name, half, datasets / name / "tables", listed_relations(datasets / name))
        for half, names in (("development", DEVELOPMENT), ("held out", HELD_OUT))
        for name in names
    ]
    cases.append(("TPC-H, scale 1", "development", tpch("csv"), TPCH_RELATIONS))
    results = [
        (
            name,
            half,
            [score(relnb.check(folder, discover_from_data=d), true) for d in (True, False)],
        )
        for name, half, folder, true in cases
    ]
    rows = [
        [
            name,
            half,
            both[0].true,
            *(f"{x:.2f}" for s in both for x in (s.precision, s.recall, s.f1)),
        ]
        for name, half, both in results
    ]
    for label in ("development", "held out", "all"):
        chosen = [both for _, half, both in results if label in (half, "all")]
        data, names = (f"{mean(both[way].f1 for both in chosen):.3f}" for way in (0, 1))
        rows.append(["Mean", label, "", "", "", data, "", "", names])
    measures = ["Precision", "Recall", "F1"]
    print_table(
        ["Data", "Half", "Relations", *measures, *(f"{m}, names only" for m in measures)], rows
    )


def check(folder):
    return [(r.id, r.verdict) for r in relnb.check(folder).report.relations]


def timed_check(folder, expected, repeat=3):
    run = in_fresh_process(f"{__spec__.name}:check", folder, repeat=repeat)
    verdicts = [verdict for _, verdict in run.result]
    assert verdicts == ["holds_candidate"] * expected, run.result
    return run


def tpch_time():
    run = timed_check(tpch("csv"), len(TPCH_RELATIONS))
    print(
        f"relnb on TPC-H scale 1 as CSV, discovery and proof of {len(run.result)} relations: {run}"
    )


def faida():
    python = TOOLS / "desbordante" / "bin" / "python"
    if not python.exists():
        venv.create(python.parent.parent, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "desbordante"], check=True)
    command = [python, "-c", FAIDA, tpch("csv"), str(pl.thread_pool_size())]
    seconds, inclusions = json.loads(subprocess.check_output(command, cwd=TOOLS).splitlines()[-1])
    print(f"Faida on the same files, {inclusions} approximate unary inclusions: {seconds:.2f} s")


def invented_tables(count, width):
    """Each table has an id, refers to the three before it, and has columns of its own."""
    rng = random.Random(0)

    def word():
        return "".join(rng.choices("bcdfghlmprtvw", k=7))

    names = [word() for _ in range(count)]
    tables = {}
    for number, name in enumerate(names):
        references = [f"{parent}_id" for parent in names[max(0, number - 3) : number]]
        others = [f"{word()}_{word()}" for _ in range(width - 1 - len(references))]
        tables[name] = Table(name=name, columns=("id", *references, *others), key=("id",))
    return tables


def names():
    rows = []
    for count, width in ((300, 30), (600, 30), (1200, 30), (300, 120)):
        run = in_fresh_process(f"{__spec__.name}:time_names", count, width)
        rows.append([count, width, f"{run.result:.2f} s"])
    print_table(["Tables", "Columns each", "Candidates from names"], rows)


def time_names(count, width):
    tables, found = invented_tables(count, width), []
    seconds = best_of(1, lambda: found.extend(candidates_from_names(tables, [])))
    assert len(found) >= 3 * count - 6
    return seconds


def write_invented(folder, count, width, rows):
    rng = np.random.default_rng(0)
    for name, table in invented_tables(count, width).items():
        columns = {
            column: rng.integers(1, 1 + (rows if column.endswith("_id") else 20), rows)
            for column in table.columns
        }
        pl.DataFrame(columns | {"id": np.arange(1, rows + 1)}).write_csv(folder / f"{name}.csv")


def write_long(folder, rows):
    pl.select(id=pl.int_range(1_000_000)).write_parquet(folder / "customers.parquet")
    ids = pl.LazyFrame().select(id=pl.int_range(rows))
    orders = ids.with_columns(customer_id=(pl.col("id").hash() % 1_000_000).cast(pl.Int64))
    orders.sink_parquet(folder / "orders.parquet")


def sizes():
    rows = []
    for count, width, height in ((250, 10, 100), (1000, 10, 100), (5, 500, 2000), (5, 2000, 2000)):
        write = partial(write_invented, count=count, width=width, rows=height)
        folder = prepared(f"discovery-{count}x{width}x{height}", write)
        label = f"{count:,} CSV files of {width:,} columns and {height:,} rows"
        rows.append([label, timed_check(folder, 3 * count - 6, repeat=1)])
    folder = prepared("discovery-long", partial(write_long, rows=100_000_000))
    rows.append(["100 million rows, Parquet", timed_check(folder, 1, repeat=1)])
    print_table(["Source", "Discovery and proof"], rows)


PARTS = {"scores": scores, "tpch": tpch_time, "faida": faida, "names": names, "sizes": sizes}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
        print()
