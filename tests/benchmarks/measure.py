"""What the benchmarks share: a folder for their data, TPC-H, and timing in fresh processes."""

import importlib
import json
import resource
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from tests.support import ROOT, TOOLS

DATA = TOOLS / "bench"

TPCH_KEYS = {
    "region": ["r_regionkey"],
    "nation": ["n_nationkey"],
    "supplier": ["s_suppkey"],
    "customer": ["c_custkey"],
    "part": ["p_partkey"],
    "partsupp": ["ps_partkey", "ps_suppkey"],
    "orders": ["o_orderkey"],
    "lineitem": ["l_orderkey", "l_linenumber"],
}
TPCH_RELATIONS = [
    {"table": table, "columns": columns, "ref_table": parent, "ref_columns": TPCH_KEYS[parent]}
    for table, columns, parent in [
        ("nation", ["n_regionkey"], "region"),
        ("supplier", ["s_nationkey"], "nation"),
        ("customer", ["c_nationkey"], "nation"),
        ("partsupp", ["ps_partkey"], "part"),
        ("partsupp", ["ps_suppkey"], "supplier"),
        ("orders", ["o_custkey"], "customer"),
        ("lineitem", ["l_orderkey"], "orders"),
        ("lineitem", ["l_partkey"], "part"),
        ("lineitem", ["l_suppkey"], "supplier"),
        ("lineitem", ["l_partkey", "l_suppkey"], "partsupp"),
    ]
]
TPCH_SCHEMA = {
    "tables": {table: {"key": key} for table, key in TPCH_KEYS.items()},
    "relations": TPCH_RELATIONS,
}


def prepared(name, make):
    """The data folder `name`, which `make(folder)` fills on first use."""
    folder = DATA / name
    if not folder.exists():
        draft = DATA / f".{name}.draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        make(draft)
        draft.rename(folder)
    return folder


def tpch(form="parquet", scale=1):
    """A folder with the eight TPC-H tables, as "parquet" or "csv"."""

    def generate(folder):
        program = Path(sys.executable).with_name("tpchgen-cli")
        subprocess.run([program, form, "-s", str(scale), f"--output-dir={folder}"], check=True)

    return prepared(f"tpch-{scale}-{form}", generate)


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float
    result: object

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.peak_mb:,.0f} MB"


def in_fresh_process(job, *arguments, preload=(), repeat=3):
    """The fastest of `repeat` runs of the function `job`, named as "module:function".

    The clock starts after the imports, those in `preload` included. Arguments and the result
    travel as JSON, with paths as text.
    """
    order = json.dumps([job, arguments, list(preload)], default=str)
    command = [sys.executable, "-m", __spec__.name, order]
    runs = [
        Run(**json.loads(subprocess.check_output(command, cwd=ROOT).splitlines()[-1]))
        for _ in range(repeat)
    ]
    return min(runs, key=lambda run: run.seconds)


def best_of(repeat, job):
    """The shortest time, in seconds, that `job()` takes in this process."""
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def print_table(header, rows):
    """Print figures as a Markdown table."""
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(str, row)), "|", flush=True)


def peak_mb():
    # On Linux, ru_maxrss starts at the peak of the parent process; VmHWM does not.
    if sys.platform == "linux":
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def _run(job, arguments, preload):
    module, name = job.split(":")
    function = getattr(importlib.import_module(module), name)
    for library in preload:
        importlib.import_module(library)
    start = time.perf_counter()
    result = function(*arguments)
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "peak_mb": peak_mb(), "result": result}))


if __name__ == "__main__":
    _run(*json.loads(sys.argv[1]))
