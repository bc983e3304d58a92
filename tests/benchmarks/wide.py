"""Each feature through Python, the command line and the panels, beside a peer or a floor.

python -m tests.benchmarks.wide [--python-only] [PART OF A TITLE ...]

Python and the peer are timed in fresh processes after their imports, the command as a whole, and
the panels in Chromium from the click, or from running the cell, until the result shows.
"""

import contextlib
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import expect

from tests.benchmarks.measure import best_of, in_fresh_process, print_table
from tests.benchmarks.shapes import folder_of
from tests.widgets.lab import Notebook, running_browser, running_lab

REPEAT = 2
IMPORTS = "import relnb, relnb.catalog, relnb.lineage, relnb.load"


@dataclass(frozen=True, kw_only=True)
class Job:
    """Code runs in the shape's folder. `{out}` stands for an empty one."""

    title: str
    shape: str
    python: str
    command: str
    peer_name: str
    peer: str
    setup: str = ""
    panel: str | None = None
    button: str | None = None
    shows: str | None = None
    """What appears when the panel is done; without it, a download does."""
    same_result: bool = False


def checking(title, shape, source=".", peer=("Polars anti-joins", "anti_joins()")):
    return Job(
        title=f"Check: {title}",
        shape=shape,
        python=f"relnb.check('{source}', declared_only=True).relations['orphans'].sum()",
        command=f"check {source} --declared-only --format json",
        panel=f"relnb.Analysis('{source}', declared_only=True)",
        button="Start Reading",
        shows=".relnb-app .status:has-text('Finished')",
        peer_name=peer[0],
        peer=peer[1],
        same_result=shape != "shop",  # Its textual relation has no plain equivalent.
    )


def discovering(title, shape):
    return Job(
        title=f"Discover: {title}",
        shape=shape,
        python="relnb.check('.', dict()).report.status",
        command="check . --schema {out}/empty.toml --format json",
        setup="open('{out}/empty.toml', 'w').close()",
        panel="relnb.Analysis('.', dict())",
        button="Start Reading",
        shows=".relnb-app .status:has-text('Finished')",
        peer_name="floor: Polars distinct counts",
        peer="distinct_values()",
    )


def exporting(title, shape):
    return Job(
        title=f"Excel: {title}",
        shape=shape,
        setup="analysis = relnb.check('.', declared_only=True)\n"
        "analysis.export('json', '{out}/a.json')",
        python="analysis.export_excel('{out}/a.xlsx') and None",
        command="check . --declared-only --output {out}/a.xlsx",
        panel="analysis",
        button="Excel",
        peer_name="pandas to_excel",
        peer="to_excel('{out}/a.json', '{out}/a.xlsx')",
    )


def loading(title, shape):
    return Job(
        title=f"Load into SQLite: {title}",
        shape=shape,
        setup="open('{out}/a.sqlite', 'w').close()",
        python="relnb.load_table('rows.csv', 'sqlite:///{out}/a.sqlite', 't').inserted",
        command="load rows.csv sqlite:///{out}/a.sqlite t",
        peer_name="pandas to_sql",
        peer="to_sql('{out}/a.sqlite')",
        same_result=True,
    )


def staging(title, shape):
    return Job(
        title=f"Stage: {title}",
        shape=shape,
        python="relnb.Catalog('.', staging='{out}').load() and None",
        command="stage . --staging {out}",
        panel="relnb.Catalog('.', staging='{out}')",
        button="Load in Full",
        shows=".relnb-app :text('loaded in full')",
        peer_name="floor: Polars sink_parquet",
        peer="sink('{out}/a.parquet')",
    )


def tracing(title, shape):
    return Job(
        title=f"Lineage: {title}",
        shape=shape,
        python="relnb.trace_lineage('script.sql').edges.height",
        command="lineage script.sql --format json",
        panel="relnb.trace_lineage('script.sql')",
        shows=".relnb-app .relnb-canvas svg",
        peer_name="sqlglot.lineage",
        peer="column_lineage()",
    )


JOBS = [
    checking("8 small CSV files", "shop"),
    checking("CSV of 2,000 columns", "wide"),
    checking("1,000 CSV files", "files"),
    checking("2,000 relations", "relations"),
    checking("workbook, 200,000 rows", "workbook", peer=("pandas and Polars", "anti_joins()")),
    checking("NDJSON, 1 million rows", "ndjson"),
    checking("10 million skewed keys", "skewed"),
    checking("3 million long texts", "text"),
    checking("5 million keys of three types", "composite"),
    checking("5 million, 90 % orphans", "orphans"),
    checking("SQLite, 2 million rows", "sqlite", "data.sqlite", ("SQLite", "foreign_key_check()")),
    discovering("8 small CSV files", "shop"),
    discovering("CSV of 2,000 columns", "wide"),
    discovering("500 tables", "relations"),
    exporting("8 tables", "shop"),
    exporting("2,000 relations", "relations"),
    loading("1,000 rows", "few rows"),
    loading("1 million rows", "many rows"),
    staging("1,000 rows", "few rows"),
    staging("1 million rows", "many rows"),
    tracing("5 statements", "short sql"),
    tracing("1,000 statements", "long sql"),
]


@contextlib.contextmanager
def set_up(folder, imports, setup):
    """Yield the code that prepares a job, and the way to fill in `{out}`."""
    with tempfile.TemporaryDirectory() as out:

        def filled(code):
            return code.format(out=out)

        yield f"import os; os.chdir({str(folder)!r})\n{imports}\n{filled(setup)}", filled


def evaluated(folder, imports, setup, code):
    with set_up(folder, imports, setup) as (preparation, filled):
        exec(preparation, names := {})
        start = time.perf_counter()
        result = eval(filled(code), names)
        return time.perf_counter() - start, result


def in_python(job, code, imports):
    arguments = (folder_of(job.shape), imports, job.setup, code)
    runs = (
        in_fresh_process(f"{__spec__.name}:evaluated", *arguments, repeat=1) for _ in range(REPEAT)
    )
    return min(run.result for run in runs)


def as_command(job):
    with set_up(folder := folder_of(job.shape), IMPORTS, job.setup) as (preparation, filled):
        subprocess.run([sys.executable, "-c", preparation], check=True, capture_output=True)
        command = [Path(sys.executable).with_name("relnb"), *shlex.split(filled(job.command))]

        def run():
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            assert done.returncode in (0, 1), done.stderr

        return best_of(1, run)


def in_panels(job, lab, browser):
    with (
        set_up(folder_of(job.shape), IMPORTS, job.setup) as (preparation, filled),
        contextlib.closing(Notebook(lab, browser, [preparation, filled(job.panel)])) as notebook,
    ):
        notebook.run(0)
        start = time.perf_counter()
        output = notebook.run(1)
        if job.button:
            expect(output.get_by_role("button", name=job.button).first).to_be_visible()
            start = time.perf_counter()
            (notebook.click if job.shows else notebook.download)(job.button)
        if job.shows:
            notebook.page.locator(job.shows).first.element_handle().dispose()
        return time.perf_counter() - start


def main(words):
    python_only = "--python-only" in words
    words = [word for word in words if not word.startswith("--")]
    jobs = [job for job in JOBS if not words or any(word in job.title for word in words)]
    rows = {}
    for job in jobs:
        seconds, result = in_python(job, job.python, IMPORTS)
        peer, expected = in_python(
            job, job.peer, f"{IMPORTS}\nfrom tests.benchmarks.peers import *"
        )
        assert result == expected or not job.same_result, (job.title, result, expected)
        rows[job] = [job.title, f"{peer:.2f}, {job.peer_name}", f"{seconds:.2f}"]
        rows[job] += [] if python_only else [f"{as_command(job):.2f}"]
        print(*rows[job], file=sys.stderr)
    with tempfile.TemporaryDirectory() as home, contextlib.ExitStack() as stack:
        if not python_only:
            lab = stack.enter_context(running_lab(Path(home)))
            browser = stack.enter_context(running_browser())
            for job in jobs:
                rows[job].append(f"{in_panels(job, lab, browser):.2f}" if job.panel else "")
                print(*rows[job], file=sys.stderr)
    header = ["Seconds", "Peer", "Python", "Command", "Panels"]
    print_table(header[:3] if python_only else header, rows.values())


if __name__ == "__main__":
    main(sys.argv[1:])
