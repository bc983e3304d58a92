"""The toolbar, the tiles and the four panels of one analysis."""

import threading
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from relnb.export.diagram_style import LOOKS
from relnb.export.phrases import moment
from relnb.model.report import Report, Status, Verdict
from relnb.model.wording import VERDICTS, counted, duration
from relnb.widgets.app import App
from relnb.widgets.cells import Tile
from relnb.widgets.controls import Notice, error_text, html, markup, row, tabs, text_field
from relnb.widgets.plan import PlanPanel
from relnb.widgets.read import ReadPanel
from relnb.widgets.result import ResultPanel
from relnb.widgets.snapshot import Snapshot
from relnb.widgets.sources import SourcesPanel

if TYPE_CHECKING:
    from relnb.analysis import Analysis

_STATUSES: dict[Status, str] = {
    "not_started": "Not read yet",
    "reading": "Reading",
    "paused": "Paused",
    "finished": "Finished",
}


class AnalysisView:
    """Builds the widgets. `refresh` and `tick` may be called from any thread."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._lock = threading.RLock()
        self._status: Status = "not_started"
        self._counting = self._stopping = False
        self._own_files: set[Path] = set()
        self.app = App()
        self.notice = notice = Notice()
        self._title, self._tiles, self._error = html(), html(), Notice()
        self._count = notice.button("Count Rows", self._count_rows, icon="calculator")
        self._start = notice.button(
            "Start Reading", self._start_reading, icon="play", button_style="primary"
        )
        self._stop = notice.button("Stop", self._stop_reading, icon="stop")
        self._plan_again = notice.button("Plan Again", self._show_plan, icon="refresh")
        self._file = text_field("File", "file terse", value="analysis.json")
        self._open = notice.button("Open Analysis", self._open_file)
        save = notice.button("Save Analysis", self._save_file)
        self._plan = PlanPanel(analysis)
        self._read = ReadPanel(metered=analysis.connection.metered)
        self._sources = SourcesPanel(analysis)
        self._result = ResultPanel(analysis, self.app)
        self._tabs = tabs(
            {
                "Plan": self._plan.widget,
                "Read": self._read.widget,
                "Sources": self._sources.widget,
                "Result": self._result.widget,
            }
        )
        toolbar = row(
            row(self._count, self._start, self._stop, self._plan_again),
            row(self._file, self._open, save),
            classes="toolbar",
        )
        notices = (notice.widget, self._error.widget)
        self.app.fill(self._title, toolbar, *notices, self._tiles, self._tabs)
        notice.watch(self._plan.mode, self.refresh)
        self.refresh()

    def refresh(self) -> None:
        """Bring everything up to date."""
        with self._lock, self.notice.catching():
            snapshot = Snapshot(self._analysis)
            self._show_state(snapshot)
            self._plan.refresh(snapshot)
            self._sources.refresh(snapshot)

    def tick(self) -> None:
        """Bring up to date what moves during a read."""
        with self._lock, self.notice.catching():
            self._show_state(Snapshot(self._analysis))
            self.app.signal_alive()

    def draw_charts(self) -> None:
        """Apart from the rest, since the first chart takes long and no click should wait."""
        with self.notice.catching():
            self._plan.draw_chart()
            self._read.draw_charts()

    def _show_state(self, snapshot: Snapshot) -> None:
        report, error = snapshot.report, self._analysis.error
        busy = snapshot.reading or self._counting
        self._stopping = self._stopping and busy
        self._show_title("Stopping…" if self._stopping else _status_words(report))
        self._start.disabled = busy or not self._plan.testing
        self._stop.disabled = self._stopping or not busy
        self._count.disabled = self._plan_again.disabled = self._open.disabled = busy
        self._error.say(f"The read ended early. {error_text(error)}" if error else "", "bad")
        if report.status == "not_started":
            tiles = _plan_tiles(snapshot, metered=self._analysis.connection.metered)
        else:
            tiles = _result_tiles(report)
        self._tiles.value = markup("tiles", tiles)
        self._read.refresh(snapshot)
        self._result.refresh(snapshot)
        self._follow_status(report.status)

    def _show_title(self, status: str) -> None:
        source = self._analysis.connection.source
        self._title.value = markup("title", source.name, source.kind, status)

    def _follow_status(self, status: Status) -> None:
        """Move on from Plan to Read to Result, but never away from a panel that is in use."""
        before, self._status = self._status, status
        if status == before:
            return
        self.notice.say("")
        if self._tabs.titles[self._tabs.selected_index] in ("Plan", "Read"):
            self._go_to({"not_started": "Plan", "finished": "Result"}.get(status, "Read"))

    def _go_to(self, title: str) -> None:
        self._tabs.selected_index = self._tabs.titles.index(title)

    def _count_rows(self) -> None:
        """In a thread, since counting may have to wait for the platform's next minute."""

        def count() -> None:
            with self.notice.catching():
                self._analysis.count_rows()
                plan = self._analysis.plan()
                unknown = sum(table.rows is None for table in plan.tables)
                rest = f" The size of {counted(unknown, 'table')} shows only by reading."
                self.notice.say(f"Counted {counted(plan.rows, 'row')}.{rest * bool(unknown)}")
            self._counting = False
            self.refresh()

        self._counting = True
        self.tick()
        self.notice.say("Counting rows…", "neutral")
        thread = threading.Thread(target=count, name="relnb-count", daemon=True)
        thread.start()
        thread.join(0.25)

    def _start_reading(self) -> None:
        self._go_to("Read")
        self._analysis.read(background=True)

    def _stop_reading(self) -> None:
        """Answers at once, though the read first ends its page."""
        self._analysis.stop()
        with self._lock:
            if self._analysis.is_reading or self._counting:
                self._stopping = self._stop.disabled = True
                self._show_title("Stopping…")

    def _show_plan(self) -> None:
        self._analysis.plan()
        self.refresh()
        self._go_to("Plan")

    def _open_file(self) -> None:
        path = self._path()
        self._analysis.load(path)
        self._own_files.add(path)
        self.notice.say(f"Opened {self._file.value}.")

    def _save_file(self) -> None:
        path = self._path()
        # The file may hold a read that took days.
        is_unknown = path.is_file() and path not in self._own_files
        self._own_files.add(path)
        if is_unknown:
            self.notice.say(f"{self._file.value} exists. Save again to replace it.", "warning")
        else:
            self._analysis.save(path)
            self.notice.say(f"Saved {self._file.value}.")

    def _path(self) -> Path:
        self._file.value = self._file.value.strip() or "analysis.json"
        return Path(self._file.value).expanduser()


def _status_words(report: Report) -> str:
    if report.status == "finished" and report.finished_at:
        return f"Finished {moment(report.finished_at)}"
    return _STATUSES[report.status]


def _plan_tiles(snapshot: Snapshot, *, metered: bool) -> list[Tile]:
    report, plan = snapshot.report, snapshot.plan
    tables = f"{len(report.tables):,}"
    if plan and 0 < (needed := len({table.name for table in plan.tables})) < len(report.tables):
        tables = f"{needed:,} of {tables}"
    tiles = [Tile("Tables", tables), Tile("Relations", f"{len(report.relations):,}")]
    if plan is None:
        return tiles
    at_least = "≥ " * plan.at_least
    rows = "Unknown" if plan.at_least and not plan.rows else f"{at_least}{plan.rows:,}"
    tiles.append(Tile("Rows to read", rows))
    if metered:
        tiles.append(Tile("Calls", f"{at_least}{plan.calls:,}"))
        tiles.append(Tile("Clock time", at_least + duration(max(plan.seconds, plan.at_least))))
    return tiles


def _result_tiles(report: Report) -> list[Tile]:
    counts = Counter(result.verdict for result in report.relations)

    def tile(verdict: Verdict) -> Tile:
        colour = LOOKS[verdict].colour if counts[verdict] and verdict != "open" else None
        return Tile(VERDICTS[verdict], f"{counts[verdict]:,}", colour)

    verdicts: list[Verdict] = ["contradicted", "confirmed", "not_testable", "open"]
    if counts["holds_candidate"]:
        verdicts.insert(2, "holds_candidate")
    filled = sum(result.filled for result in report.relations)
    return [*map(tile, verdicts), Tile("Values tested", f"{filled:,}")]
