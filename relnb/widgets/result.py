"""The panel Result: verdicts with their evidence, and every way to take them along."""

from typing import TYPE_CHECKING

from relnb.export.headline import headline, provenance
from relnb.export.phrases import (
    LIKENESS,
    Fact,
    key_words,
    printable,
    relation_facts,
    table_facts,
    table_reason,
    web_link,
)
from relnb.model.counts import Cardinality
from relnb.model.report import RelationResult, Report, TableResult
from relnb.widgets.app import App
from relnb.widgets.cells import RELATION_COLUMNS, count_cell, key_cell, relation_cells, verdict_cell
from relnb.widgets.comparison import ComparisonPanel
from relnb.widgets.controls import Notice, column, html, markup, picker, row, set_visible, tabs
from relnb.widgets.diagram import DiagramPanel
from relnb.widgets.grid import Cell, Column, Grid
from relnb.widgets.snapshot import Snapshot
lazy from relnb.export.excel import workbook_bytes

if TYPE_CHECKING:
    from relnb.analysis import Analysis

_RELATION_COLUMNS = (
    Column("Verdict", "choice"),
    *RELATION_COLUMNS,
    Column("Filled", "number"),
    Column("Exceptions", "number"),
)
_KEY_COLUMNS = (
    Column("Verdict", "choice"),
    Column("Table"),
    Column("Key"),
    Column("Rows", "number"),
    Column("Reason"),
)
_ALIKE_COLUMNS = (
    Column("First"),
    Column("Second"),
    Column("Keys", "choice"),
    Column("Reason"),
)
_FILES = {
    "html": ("HTML report", "report.html"),
    "junit": ("JUnit XML", "junit.xml"),
    "ndjson": ("Journal, NDJSON", "journal.ndjson"),
    "text": ("Plain text", "report.txt"),
    "toml": ("relnb.toml", "relnb.toml"),
    "dbt": ("dbt YAML", "schema.yml"),
    "frictionless": ("Frictionless", "datapackage.json"),
    "sql": ("SQL constraints", "constraints.sql"),
    "mermaid": ("Mermaid", "diagram.mmd"),
    "markdown": ("Markdown", "report.md"),
    "json": ("JSON", "report.json"),
}
_SHAPES = {"one_to_one": "one to one", "one_to_many": "many to one", "many_to_many": "many to many"}


class ResultPanel:
    def __init__(self, analysis: Analysis, app: App) -> None:
        self._analysis, self._app = analysis, app
        self._report: Report | None = None
        self._notice = notice = Notice()
        self._headline, self._provenance = html(), html()
        self._evidence, self._key_evidence = html(), html()
        self._relations = Grid(
            "relations", _RELATION_COLUMNS, empty="There is no relation.", pick="one"
        )
        self._keys = Grid("primary keys", _KEY_COLUMNS, empty="There is no table.", pick="one")
        self._alike = Grid("alike tables", _ALIKE_COLUMNS, empty="No two tables look alike.")
        self._diagram, self._comparison = DiagramPanel(app), ComparisonPanel(analysis)
        self._format = picker(
            "Format", "terse", options=[(label, name) for name, (label, _) in _FILES.items()]
        )
        pages = {
            "Relations": column(self._relations, self._evidence),
            "Primary keys": column(self._keys, self._key_evidence),
            "Alike tables": self._alike,
            "Diagram": self._diagram.widget,
            "Compare": self._comparison.widget,
        }
        self._pages = tabs(pages, "minor")
        exports = row(
            row(
                notice.button("Copy as JSON", self._copy, icon="copy"),
                notice.button("Export to Excel", self._download_workbook, icon="download"),
                notice.button(
                    "Export as Markdown", lambda: self._download("markdown"), icon="download"
                ),
                notice.button("Export as JSON", lambda: self._download("json"), icon="download"),
            ),
            row(
                self._format, notice.button("Download", lambda: self._download(self._format.value))
            ),
            classes="toolbar footer",
        )
        self.widget = column(self._headline, self._pages, exports, notice.widget, self._provenance)
        notice.watch(self._relations, self._show_evidence, "selected")
        notice.watch(self._keys, self._show_evidence, "selected")
        notice.watch(self._pages, self._show_diagram, "selected_index")

    def refresh(self, snapshot: Snapshot) -> None:
        report = snapshot.report
        if report is self._report:
            return
        self._report = report
        summary = headline(report)
        advice = summary.advice if report.status == "finished" else ""
        self._headline.value = markup("banner", summary.tone, summary.title, advice, strong=True)
        established = " · ".join(f"{label}: {text}" for label, text in provenance(report))
        self._provenance.value = markup("hints", [established])
        self._relations.show({result.id: _relation_cells(result) for result in report.relations})
        tables = sorted(report.tables, key=lambda table: key_cell(table)["order"])
        self._keys.show({table.name: _key_cells(table) for table in tables})
        self._alike.show(
            {
                str(n): [printable(a.first), printable(a.second), LIKENESS[a.result], a.reason]
                for n, a in enumerate(report.alike)
            }
        )
        self._comparison.clear()
        self._show_evidence()
        self._show_diagram()

    def _show_evidence(self) -> None:
        report = self._report or self._analysis.report
        result = next((r for r in report.relations if r.id == self._relations.selected), None)
        table = next((t for t in report.tables if t.name == self._keys.selected), None)
        hint = "Select a relation for its evidence. Copy as JSON then takes that one alone."
        self._evidence.value = _evidence(result) if result else markup("hints", [hint])
        self._key_evidence.value = _key_evidence(table) if table else ""
        set_visible(self._evidence, report.relations)

    def _show_diagram(self) -> None:
        """Only while it is in view, since it is the costliest part."""
        if self._report and self._pages.titles[self._pages.selected_index] == "Diagram":
            self._diagram.show(self._report)

    def _copy(self) -> None:
        selected = self._relations.selected
        if selected is None:
            self._app.copy(self._analysis.export("json"), "the whole analysis", self._notice)
        else:
            evidence = self._analysis.evidence(selected)
            self._app.copy(evidence, f"the evidence of {selected}", self._notice)

    def _download(self, format: str) -> None:
        self._app.download(_FILES[format][1], self._analysis.export(format))

    def _download_workbook(self) -> None:
        self._app.download("report.xlsx", workbook_bytes(self._analysis.report))


def _relation_cells(result: RelationResult) -> list[Cell]:
    return [
        verdict_cell(result),
        *relation_cells(result),
        count_cell(result, result.filled),
        count_cell(result, result.exceptions, fault=True),
    ]


def _key_cells(table: TableResult) -> list[Cell]:
    rows = table.rows if table.state == "complete" else None
    name, key, reason = map(printable, (table.name, key_words(table), table_reason(table)))
    return [key_cell(table), name, key, rows, reason]


def _evidence(result: RelationResult) -> str:
    facts = relation_facts(result)
    if result.cardinality:
        facts.append(Fact("Cardinality", (_cardinality_words(result.cardinality),)))
    if result.reproduce:
        facts.append(Fact("Reproduce", tuple(result.reproduce.splitlines())))
    link = web_link(result.link)
    return markup("evidence", result.id, verdict_cell(result), result.reason, facts, link)


def _cardinality_words(cardinality: Cardinality) -> str:
    words = f"{_SHAPES[cardinality.shape]}, {'optional' if cardinality.optional else 'required'}"
    if cardinality.childless:
        words += f"; nothing refers to {cardinality.childless:,} of the referenced rows"
    return words


def _key_evidence(table: TableResult) -> str:
    name = f"{table.name}({key_words(table)})" if table.key else table.name
    return markup("evidence", name, key_cell(table), table_reason(table), table_facts(table))
