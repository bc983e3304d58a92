"""The panel Read: how far each partition and table is, the allowance, and the log."""

import math
from collections import defaultdict
from collections.abc import Sequence

from relnb.export.phrases import moment, printable
from relnb.model.plan import Progress
from relnb.model.report import PartitionRead, State
from relnb.model.wording import counted, duration
from relnb.widgets.cells import bar_cell, state_cell
from relnb.widgets.chart import LiveChart
from relnb.widgets.controls import column, heading, html, markup, row, set_visible
from relnb.widgets.grid import Cell, Column, Grid
from relnb.widgets.snapshot import Snapshot
lazy from relnb.export.charts import allowance_chart, progress_chart

_PARTITION_COLUMNS = (
    Column("Partition"),
    Column("Tables done"),
    Column("Rows", "number"),
    Column("Calls", "number"),
)
_TABLE_COLUMNS = (
    Column("Partition", "choice"),
    Column("Table"),
    Column("State", "choice"),
    Column("Progress"),
    Column("Rows", "number"),
    Column("Pages", "number"),
    Column("Calls", "number"),
    Column("In Cache", "number"),
    Column("Read Through"),
    Column("Reason", optional=True),
)
_MOST_SAMPLES = 200
_SHORT_READ_SECONDS = 10
"""Loading Altair would noticeably slow a read of files that is shorter than this."""


class ReadPanel:
    def __init__(self, *, metered: bool) -> None:
        self._metered = metered
        self._snapshot: Snapshot | None = None
        self._samples: list[tuple[float, int]] = []
        self._state, self._log = html(), html()
        self._partitions = Grid("partitions read", _PARTITION_COLUMNS, height=5)
        self._tables = Grid("tables read", _TABLE_COLUMNS)
        self._rows_chart, self._allowance_chart = LiveChart(), LiveChart()
        charts = [self._rows_chart.widget, *([self._allowance_chart.widget] if metered else [])]
        self._journal = column(heading("Log", "newest first, in UTC"), self._log)
        self.widget = column(
            self._state,
            self._partitions,
            self._tables,
            row(*charts, classes="cards"),
            self._journal,
        )

    def refresh(self, snapshot: Snapshot) -> None:
        progress = snapshot.progress
        self._sample(snapshot)
        self._snapshot = snapshot
        self._state.value = _state(snapshot)
        by_partition = defaultdict(list)
        for _, table in progress.tables:
            by_partition[table.partition].append(table)
        hide = [] if self._metered else ["Calls", "In Cache"]
        self._partitions.show({p: _partition_cells(p, ts) for p, ts in by_partition.items()}, hide)
        rows = {str(n): _table_cells(*entry) for n, entry in enumerate(progress.tables)}
        self._tables.show(rows, hide)
        self._log.value = markup("log", progress.log[::-1])
        set_visible(self._partitions, any(by_partition))
        set_visible(self._journal, progress.log)

    def draw_charts(self) -> None:
        snapshot, samples = self._snapshot, self._samples
        if snapshot is None or len(samples) < 2:
            return
        start = samples[0][0]
        if not self._metered and samples[-1][0] - start < _SHORT_READ_SECONDS:
            return
        elapsed = [(at - start, rows) for at, rows in samples]
        self._rows_chart.show(progress_chart(elapsed, _expected_rows(snapshot.progress)))
        if any(window.limit for window in snapshot.progress.windows):
            self._allowance_chart.show(allowance_chart(snapshot.progress.windows))

    def _sample(self, snapshot: Snapshot) -> None:
        """Note the rows so far while a read runs, and once more at its end."""
        was_reading = self._snapshot is not None and self._snapshot.reading
        if not (snapshot.reading or was_reading):
            return
        samples = self._samples if was_reading else []
        if len(samples) > _MOST_SAMPLES:
            samples = samples[::2]
        self._samples = [*samples, (snapshot.now, _rows(snapshot.progress))]


def _state(snapshot: Snapshot) -> str:
    progress, report = snapshot.progress, snapshot.report
    so_far = counted(_rows(progress), "row")
    if progress.calls:
        so_far += f" in {counted(progress.calls, 'call')}"
    if snapshot.reading and progress.waiting_until is not None:
        left = max(0, math.ceil(progress.waiting_until - snapshot.now))
        clock = f"{left // 60}:{left % 60:02}" if left < 7200 else duration(left)
        return markup(
            "banner", "warning", f"Waiting for the platform: {clock} to go.", f"{so_far} so far."
        )
    if snapshot.reading:
        return markup("banner", "neutral", "Reading…", f"{so_far} so far.")
    if report.status == "paused":
        when = f" after {moment(report.resume_at, up=True)}" if report.resume_at else ""
        advice = f"{so_far} so far. Start Reading continues{when} with what is left."
        return markup("banner", "warning", "Paused.", advice)
    if report.status == "finished":
        return markup("banner", "neutral", "Finished.", f"Read {so_far}.")
    advice = "Start Reading runs in the background, so other cells keep working."
    return markup("banner", "neutral", "Nothing is read yet.", advice)


def _rows(progress: Progress) -> int:
    return sum(table.rows for _, table in progress.tables)


def _expected_rows(progress: Progress) -> int | None:
    sizes = [table.rows if _is_done(table) else table.expected_rows for _, table in progress.tables]
    return None if None in sizes else sum(filter(None, sizes))


def _is_done(table: PartitionRead) -> bool:
    return table.state not in ("waiting", "reading")


def _partition_cells(partition: str, tables: Sequence[PartitionRead]) -> list[Cell]:
    part = sum(map(_is_done, tables)) / len(tables)
    state: State = "complete" if part == 1 else "reading"
    rows, calls = sum(table.rows for table in tables), sum(table.calls for table in tables)
    return [printable(partition), bar_cell(part, state), rows, calls]


def _table_cells(name: str, table: PartitionRead) -> list[Cell]:
    part: float | None
    if table.state == "complete":
        part = 1
    elif table.expected_rows:
        part = min(table.rows / table.expected_rows, 0.99)
    else:
        part = None if table.state == "reading" else 0
    return [
        printable(table.partition),
        printable(name),
        state_cell(table.state),
        bar_cell(part, table.state),
        table.rows,
        table.pages,
        table.calls,
        table.pages_in_cache,
        printable(table.read_through or ""),
        printable(table.reason or ""),
    ]
