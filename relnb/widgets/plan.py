"""The panel Plan: what a read will cost, and the choices that change that."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import ipywidgets as widgets

from relnb.export.phrases import key_words, printable
from relnb.model.plan import Plan, TablePlan
from relnb.model.report import Report
from relnb.model.wording import STRATEGIES, counted, duration
from relnb.widgets.cells import RELATION_COLUMNS, relation_cells, time_cell
from relnb.widgets.chart import LiveChart
from relnb.widgets.controls import (
    Binding,
    Notice,
    column,
    heading,
    html,
    make,
    markup,
    row,
    set_visible,
    tabs,
)
from relnb.widgets.grid import Cell, Column, Grid, Styled
from relnb.widgets.settings import SettingsCards
from relnb.widgets.snapshot import Snapshot
lazy from relnb.export.charts import calls_chart

if TYPE_CHECKING:
    from relnb.analysis import Analysis

_TABLE_COLUMNS = (
    Column("Partition", "choice"),
    Column("Table"),
    Column("Key", optional=True),
    Column("Relations", "number", optional=True),
    Column("Rows", "number"),
    Column("Calls", "number"),
    Column("Calls saved", "number"),
    Column("Time", "number"),
    Column("Strategy", "choice"),
    Column("Read Through"),
)
_MODES = {
    "Show": "Lists the relations as they are declared, and reads nothing.",
    "Test": "Tests the chosen relations on every filled value.",
}


class PlanPanel:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._metered = analysis.connection.metered
        self._all_partitions = analysis.connection.partitions()
        self._plan: Plan | None = None
        self._drawn: Plan | None = None
        self._notice = Notice()
        self.mode = make(widgets.ToggleButtons, options=list(_MODES), value="Test")
        self._mode_hint, self._saving, self._notes = html(), html(), html()
        self._tables = Grid(
            "planned tables",
            _TABLE_COLUMNS,
            empty="No relation is known yet. Where reading is free, Start Reading looks for them.",
        )
        self._chart = LiveChart()
        self._settings = SettingsCards(analysis, self._notice)
        empty = "Nothing is declared yet. A read looks for relations, and Sources takes yours."
        self._declared = Grid("declared relations", RELATION_COLUMNS, empty=empty)
        self._relations = Grid("relations to test", RELATION_COLUMNS, empty=empty, pick="many")
        self._partitions = Grid("partitions", [Column("Partition")], pick="many", height=4)
        self._partitions.show({name: [printable(name)] for name in self._all_partitions})
        self._bindings = [
            Binding(self._relations, self._chosen, self._choose, self._notice, "checked"),
            Binding(self._partitions, self._analysed, self._analyse, self._notice, "checked"),
        ]
        beside = [self._chart.widget] if self._metered else []
        if self._all_partitions:
            beside.append(
                column(heading("Partitions to analyse"), self._partitions, classes="card")
            )
        pages = {
            "Tables": column(
                self._saving, self._tables, self._notes, row(*beside, classes="cards")
            ),
            "Relations to test": self._relations,
        }
        self._testing = column(tabs(pages, "minor"), self._notice.widget, self._settings.widget)
        self.widget = column(row(self.mode, self._mode_hint), self._declared, self._testing)

    @property
    def testing(self) -> bool:
        return bool(self.mode.value == "Test")

    def refresh(self, snapshot: Snapshot) -> None:
        relations = self._analysis.declarations.relations
        self._mode_hint.value = markup("hints", [_MODES[self.mode.value]])
        set_visible(self._declared, not self.testing)
        set_visible(self._testing, self.testing)
        if self.testing:
            self._relations.show({r.id: relation_cells(r) for r in relations})
        else:
            self._declared.show({r.id: relation_cells(r) for r in relations if r.declared})
        for control in (self.mode, self._relations, self._partitions):
            control.disabled = snapshot.reading
        for binding in self._bindings:
            binding.refresh()
        if self._plan is None or not snapshot.reading:
            self._plan = snapshot.plan
        self._show_plan(snapshot.report)
        self._settings.refresh(snapshot, self._plan)

    def draw_chart(self) -> None:
        plan = self._plan
        if plan is not None and _is_sized(plan) and plan != self._drawn:
            self._chart.show(calls_chart(plan))
            self._drawn = plan

    def _show_plan(self, report: Report) -> None:
        plan = self._plan
        set_visible(self._chart.widget, plan and _is_sized(plan))
        tables = plan.tables if plan else ()
        hide = [] if self._metered else ["Calls", "Time"]
        if not self._metered and all(table.strategy == "read" for table in tables):
            hide.append("Strategy")
        keys = {table.name: key_words(table) for table in report.tables}
        relations = Counter(
            name for r in report.relations for name in {r.table, *(t.table for t in r.targets)}
        )
        rows = (_table_cells(t, keys.get(t.name, ""), relations[t.name]) for t in tables)
        self._tables.show({str(n): cells for n, cells in enumerate(rows)}, hide)
        notes = list(_notes(plan, report))
        if plan and plan.counting_calls and not _is_sized(plan):
            notes.append("Count Rows asks for the sizes, and shows where the calls will go.")
        self._notes.value = markup("hints", notes)
        if plan is None:
            self._saving.value = markup("banner", "warning", "Choose at least one partition.")
        else:
            self._saving.value = _saving(plan)

    def _chosen(self) -> list[str]:
        chosen = self._analysis.chosen
        ids = [relation.id for relation in self._analysis.declarations.relations]
        return ids if chosen is None else [name for name in ids if name in chosen]

    def _choose(self, ids: list[str]) -> None:
        # Choosing all stays "all", so that relations which are found later take part.
        everything = len(ids) == len(self._analysis.declarations.relations)
        self._analysis.choose(None if everything else ids)

    def _analysed(self) -> list[str]:
        return list(self._analysis.report.partitions)

    def _analyse(self, names: list[str]) -> None:
        self._analysis.configure(partitions=[p for p in self._all_partitions if p in names])


def _is_sized(plan: Plan) -> bool:
    """Without a size, each table counts as one call, which is nothing to draw."""
    return any(table.calls and table.rows is not None for table in plan.tables)


def _table_cells(table: TablePlan, key: str, relations: int) -> list[Cell]:
    unknown = table.rows is None
    return [
        printable(table.partition),
        printable(table.name),
        printable(key),
        relations,
        Styled(text="unknown", order=-1) if unknown else table.rows,
        Styled(text=f"≥ {table.calls:,}", order=table.calls) if unknown else table.calls,
        max(0, table.whole_calls - table.calls) or None,
        None if unknown else time_cell(table.seconds),
        STRATEGIES[table.strategy],
        printable(table.read_through or ""),
    ]


def _saving(plan: Plan) -> str:
    if not plan.saved_calls:
        return ""
    saved = counted(plan.saved_calls, "call")
    if plan.saved_seconds >= 1:
        saved += f" and {duration(plan.saved_seconds)}"
    whole = counted(plan.calls + plan.saved_calls, "call")
    return markup("banner", "good", f"Saves {saved}.", f"Reading every page would take {whole}.")


def _notes(plan: Plan | None, report: Report) -> Iterator[str]:
    yield from dict.fromkeys([*(plan.notes if plan else ()), *report.notes])
    for skipped in report.skipped[:5]:
        yield f"Left out {skipped.name}: {skipped.reason}"
    if len(report.skipped) > 5:
        yield f"Left out {len(report.skipped) - 5:,} more, which the report lists."
