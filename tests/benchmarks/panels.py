"""First paint, Stop, and what the panels cost a read, in Chromium against a real JupyterLab.

python -m tests.benchmarks.panels [paint] [stop] [overhead]
"""

import statistics
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from playwright.sync_api import expect

from tests.benchmarks.measure import TPCH_SCHEMA, print_table, tpch
from tests.support import shared
from tests.widgets.lab import Notebook, running_browser, running_lab

DYNAMICS = """
import gzip, pathlib
from relnb.demo.loopback import Loopback, Response
document = gzip.decompress(pathlib.Path({path!r}).read_bytes())
source = Loopback(lambda asked: Response(document)).origin
"""
# Milliseconds from an action until the frame after the one in which a condition holds.
STOPWATCH = """async () => {{
  const start = performance.now();
  {action};
  while (!({condition})) await new Promise(requestAnimationFrame);
  await new Promise(requestAnimationFrame);
  return performance.now() - start;
}}"""
BUTTON = "[...document.querySelectorAll('.relnb-button')].find((b) => b.innerText === '{}')"
STATUS = "document.querySelector('.relnb-app .status').innerText"


def paint(open_notebook):
    """From running `relnb.Analysis(source)` to a grid with rows, in a new kernel and then again."""
    sources = {
        "Chinook": f"source = {str(shared('datasets', 'chinook', 'tables'))!r}",
        "Dynamics": DYNAMICS.format(path=str(shared("schemas", "dynamics-crm-v4.xml.gz"))),
    }
    for name, setup in sources.items():
        with open_notebook(f"import relnb\n{setup}", *["relnb.Analysis(source)"] * 2) as notebook:
            notebook.run(0)
            for cell, when in ((1, "new kernel"), (2, "again")):
                action = (
                    f"jupyterapp.shell.currentWidget.content.activeCellIndex = {cell};"
                    "jupyterapp.commands.execute('notebook:run-cell')"
                )
                shown = f"document.querySelectorAll('.jp-Cell')[{cell}].querySelector('.row')"
                took = notebook.page.evaluate(STOPWATCH.format(action=action, condition=shown))
                yield f"First paint, {name}, {when}", f"{took / 1000:.2f} s"


def stop(open_notebook):
    """From the click on Stop to its answer on the screen, in the middle of TPC-H."""
    with open_notebook(f"{_tpch_analysis()}\nanalyse()") as notebook:
        notebook.run(0)
        times = []
        for _ in range(3):
            notebook.click("Start Reading")
            expect(notebook.page.locator(".relnb-app .status")).to_have_text("Reading")
            notebook.page.wait_for_timeout(400)
            action, condition = f"{BUTTON.format('Stop')}.click()", f"{STATUS} !== 'Reading'"
            answer = notebook.page.evaluate(STOPWATCH.format(action=action, condition=condition))
            paused = STOPWATCH.format(action="", condition=f"{STATUS} === 'Paused'")
            times.append((answer, answer + notebook.page.evaluate(paused)))
            expect(notebook.page.locator(".relnb-saved")).to_contain_text("Paused")
    for what, taken in zip(("answers", "shows Paused"), zip(*times, strict=True), strict=True):
        yield f"Stop {what}, slowest of 3", f"{max(taken):.0f} ms"


def overhead(open_notebook):
    """The same read in one kernel, by turns with and without panels."""
    timed = "start = time.perf_counter(); {}.read(); print(time.perf_counter() - start)"
    setup = f"{_tpch_analysis()}\nplain, shown = analyse(), analyse()\nshown"
    with open_notebook(setup, timed.format("plain"), timed.format("shown")) as notebook:
        expect(notebook.run(0).locator(".row").first).to_be_visible()
        rounds = [[float(notebook.run(cell).inner_text()) for cell in (1, 2)] for _ in range(4)]
    plain, shown = map(statistics.median, zip(*rounds[1:], strict=True))
    yield "TPC-H read, median of 3", f"{plain:.2f} s plain, {shown:.2f} s with panels"
    yield "Cost of the panels", f"{shown / plain - 1:+.0%}"


def _tpch_analysis():
    arguments = f"{str(tpch('csv'))!r}, {TPCH_SCHEMA!r}, declared_only=True"
    return f"import time, relnb\nanalyse = lambda: relnb.Analysis({arguments})"


def main(names):
    measures = [m for m in (paint, stop, overhead) if m.__name__ in names or not names]
    with (
        tempfile.TemporaryDirectory() as home,
        running_lab(Path(home)) as lab,
        running_browser() as browser,
    ):

        def open_notebook(*cells):
            return closing(Notebook(lab, browser, cells))

        print_table(["Measure", "Result"], [row for m in measures for row in m(open_notebook)])


if __name__ == "__main__":
    main(sys.argv[1:])
