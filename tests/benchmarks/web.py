"""Read and test 2,200 pages from a loopback server, beside dlt and a bare httpx loop.

    python -m tests.benchmarks.web [METHOD ...]     all methods, or those named
    python -m tests.benchmarks.web pages            relnb's own time per page, as the index grows

dlt is installed on first use, in an environment of its own.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.benchmarks.measure import print_table
from tests.support import ROOT, TOOLS

PAGE_ROWS = 100
INVOICES, LINES = 20_000, 200_000
SCHEMA = {
    "connection": {"endpoint": {"paging": "url", "next": "next", "rows": "data"}},
    "tables": {"invoices": {"key": ["id"]}, "lines": {"key": ["id"]}},
    "relations": [
        {
            "table": "lines",
            "columns": ["invoice_id"],
            "ref_table": "invoices",
            "ref_columns": ["id"],
        }
    ],
}


def page(table, number, rows, invoices, origin):
    """A page of twelve columns."""
    data = [
        {"id": n, "invoice_id": n * 7919 % invoices, "amount": n % 9973 / 4, "quantity": n % 12}
        | {"booked": "2026-01-31", "open": n % 3 == 0}
        | {f"text_{k}": f"value {n % 1000} of {k}" for k in range(6)}
        for n in range(number * PAGE_ROWS, (number + 1) * PAGE_ROWS)
    ]
    more = (number + 1) * PAGE_ROWS < rows
    link = f"{origin}/{table}?page={number + 1}" if more else None
    return json.dumps({"data": data, "next": link}).encode()


def serve():
    """Answer with pages that are made beforehand, so that the server is no bottleneck."""
    from relnb.demo.loopback import Loopback, Response

    pages = {}
    server = Loopback(lambda asked: pages[asked.path, int(asked.options.get("page", 0))])
    for table, rows in (("invoices", INVOICES), ("lines", LINES)):
        for number in range(rows // PAGE_ROWS):
            pages[f"/{table}", number] = Response(
                page(table, number, rows, INVOICES, server.origin)
            )
    print(server.origin, flush=True)
    sys.stdin.read()


@contextmanager
def server():
    command = [sys.executable, "-m", __spec__.name, "serve"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=ROOT, **pipes) as process:
        yield process.stdout.readline().strip()


def dlt_python():
    python = TOOLS / "dlt" / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", TOOLS / "dlt"], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "dlt[duckdb,parquet]"], check=True)
    return python


def timed(method, origin):
    """The seconds of one run in a fresh process, imports excluded."""
    python = dlt_python() if method.startswith("dlt") else sys.executable
    script = Path(__file__).with_name("web_methods.py")
    with tempfile.TemporaryDirectory() as folder:
        own = {"RELNB_HOME": folder, "DLT_DATA_DIR": folder, "RUNTIME__DLTHUB_TELEMETRY": "false"}
        command = [python, "-P", script, method, origin, json.dumps(SCHEMA)]
        printed = subprocess.check_output(command, cwd=folder, env=os.environ | own)
    seconds, *counts = json.loads(printed.splitlines()[-1])
    assert counts == [LINES, 0], f"{method} counts {counts}"
    return seconds


def end_to_end(methods):
    repeat = int(os.environ.get("REPEAT", 3))
    with server() as origin:
        rounds = [[timed(method, origin) for method in methods] for _ in range(repeat)]
    best = map(min, zip(*rounds, strict=True))
    print_table(
        ["Method", "Seconds"], [(m, f"{s:.2f}") for m, s in zip(methods, best, strict=True)]
    )


def own_time_per_page(keys, keep_pages):
    """Milliseconds from the bytes of a page of lines to its test, with HTTP taken out."""
    import httpx

    import relnb
    from relnb.sources.web import Rest, fetch

    origin, lines = "http://127.0.0.1", 200_000
    response = httpx.Response(200)
    bodies = [page("lines", n, lines, keys, origin) for n in range(lines // PAGE_ROWS)]
    invoices = json.dumps({"data": [{"id": n} for n in range(keys)]}).encode()
    moments = []

    class Canned(fetch.Fetcher):
        def _send(self, url, partition, accept):
            if "/lines" not in url:
                return response, invoices
            moments.append(time.perf_counter())
            return response, bodies[int(url.partition("=")[2] or 0)]

    connection = Rest(origin, endpoint=SCHEMA["connection"]["endpoint"])
    connection.fetcher.__class__ = Canned
    with tempfile.TemporaryDirectory() as folder:
        settings = {"declared_only": True, "keep_pages": keep_pages, "cache_dir": folder}
        (result,) = relnb.check(connection, SCHEMA, **settings).report.relations
    assert (result.verdict, result.filled) == ("confirmed", lines)
    return (moments[-1] - moments[0]) / (len(moments) - 1) * 1000


def per_page():
    rows = [
        [f"{keys:,}", *(f"{own_time_per_page(keys, cached):.2f}" for cached in (False, True))]
        for keys in (10_000, 100_000, 1_000_000)
    ]
    print_table(["Keys", "ms a page, cache off", "ms a page, cache on"], rows)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["serve"]:
            serve()
        case ["pages"]:
            per_page()
        case methods:
            usual = ["httpx", "relnb_uncached", "relnb", "dlt_arrow", "dlt_parquet", "dlt_defaults"]
            end_to_end(methods or usual)
