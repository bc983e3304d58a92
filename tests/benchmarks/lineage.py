"""SQL lineage: the 99 TPC-DS queries against sqllineage, and long scripts.

sqllineage gets an environment of its own, with the DuckDB extension that holds the queries.
Times are CPU seconds, without imports.
"""

import json
import subprocess
import sys
import time

from relnb import trace_lineage
from tests.benchmarks.measure import print_table
from tests.support import TOOLS

PEER = TOOLS / "sqllineage" / "bin" / "python"
PACKAGES = ["sqllineage==1.5.10", "duckdb==2.0.0", "duckdb-extension-tpcds==2.0.0"]

TPCDS = """
import json, pathlib, duckdb, duckdb_extension_tpcds as package
extension = next(pathlib.Path(package.__path__[0]).rglob("*.duckdb_extension"))
duckdb.execute(f"load '{extension}'; call dsdgen(sf = 0)")
queries = [sql for sql, in duckdb.sql("select query from tpcds_queries()").fetchall()]
tables = {name: duckdb.table(name).columns for name, in duckdb.sql("show tables").fetchall()}
print(json.dumps([queries, tables]))
"""

SQLLINEAGE = """
import json, sys, time, warnings
from sqllineage.runner import LineageRunner
warnings.simplefilter("ignore")
LineageRunner("insert into a select b from c").get_column_lineage()
answers, start = [], time.process_time()
for sql in json.load(sys.stdin):
    try:
        paths = LineageRunner(sql).get_column_lineage()
        answers.append([[str(path[0]), str(path[-1])] for path in paths])
    except Exception:
        answers.append(None)
print(json.dumps([time.process_time() - start, answers]))
"""


def in_peer(program, given=None):
    if not PEER.exists():
        subprocess.run([sys.executable, "-m", "venv", PEER.parents[1]], check=True)
        subprocess.run([PEER, "-m", "pip", "install", "--quiet", *PACKAGES], check=True)
    return json.loads(
        subprocess.check_output([PEER, "-c", program], input=json.dumps(given).encode())
    )


def timed(scripts, schema=None):
    start = time.process_time()
    lineages = [trace_lineage(sql, schema=schema) for sql in scripts]
    frames = [(lineage.edges, lineage.end_to_end()) for lineage in lineages]
    seconds = time.process_time() - start
    assert all(lineage.complete for lineage in lineages)
    return seconds, [chains for _, chains in frames]


def tpcds():
    queries, tables = in_peer(TPCDS)
    queries = [f"CREATE TABLE result AS {sql}" for sql in queries]
    assert len(queries) == 99
    timed(queries[:1])
    seconds, _ = timed(queries)
    with_columns, chains = timed(queries, tables)
    assert not any(own["source"].str.starts_with("ambiguous(").any() for own in chains)
    peer_seconds, answers = in_peer(SQLLINEAGE, queries)
    print_table(
        ["TPC-DS", "CPU s", "Failures", "Times as fast"],
        [
            ["sqllineage", f"{peer_seconds:.1f}", answers.count(None), 1],
            ["relnb", f"{seconds:.2f}", 0, f"{peer_seconds / seconds:.0f}"],
            ["relnb with schema=", f"{with_columns:.2f}", 0, f"{peer_seconds / with_columns:.0f}"],
        ],
    )
    compare(chains, answers, tables)


def compare(chains, answers, tables):
    """Of the peer's edges from a real table's column to a named output, how many relnb has too."""
    columns = {f"{table}.{column}" for table, own in tables.items() for column in own}
    shared = total = 0
    for number, (own, answer) in enumerate(zip(chains, answers, strict=True), 1):
        ours, targets = set(own["source", "target"].rows()), set(own["target"])
        named = {tuple(end.removeprefix("<default>.") for end in pair) for pair in answer or ()}
        theirs = {(s, t) for s, t in named if s in columns and t in targets}
        shared, total = shared + len(theirs & ours), total + len(theirs)
        if theirs - ours:
            print(f"Only sqllineage, in query {number}:", sorted(theirs - ours))
    print(f"relnb has {shared} of sqllineage's {total} comparable edges.\n")


SHAPES = {
    "independent": "insert into t{n} select a, b + c as b from s{n} where d > 0",
    "one chain": "create table t{next} as select a, b + c as b, c from t{n} where a > 0",
    "chain with joins": "create table t{next} as select t.a + d.x as a, t.k "
    "from t{n} t join d{n} d on t.k = d.k",
    "chain of views with *": "create view t{next} as select * from t{n}",
    "into one table": "insert into t (a, b) select a, b from s{n} where c > 0",
    "updates of one table": "update t set a = a + s.b from s{n} s where s.k = t.k",
}


def scaling():
    sizes, rows = (500, 1000, 5000), []
    for name, shape in SHAPES.items():
        scripts = [";\n".join(shape.format(n=n, next=n + 1) for n in range(size)) for size in sizes]
        rows.append([name, *(f"{timed([script])[0]:.2f}" for script in scripts)])
    print_table(["CPU s by statements", *sizes], rows)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["tpcds", "scaling"]:
        {"tpcds": tpcds, "scaling": scaling}[part]()
