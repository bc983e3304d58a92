"""The report as an Excel workbook. Names and ids are always text cells, never formulas."""

import io
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.formatting.rule import Rule
from openpyxl.styles import Alignment, Font, NamedStyle, PatternFill
from openpyxl.styles.differential import DifferentialStyle
from openpyxl.utils import get_column_letter

from relnb.export.diagram_style import INK, LOOKS
from relnb.export.headline import headline, overview
from relnb.export.phrases import (
    LIKENESS,
    ids_words,
    key_words,
    printable,
    relation_facts,
    table_reason,
    verdict_words,
    was_counted,
)
from relnb.model.counts import Example
from relnb.model.report import RelationResult, Report, TableResult
from relnb.model.wording import KEY_VERDICTS, KINDS, STATES, VERDICTS

_Value = str | int | datetime | None
_Row = Sequence[_Value]

_RELATIONS = (
    *("Verdict", "Table", "Columns", "Referenced table", "Referenced columns", "Kind", "Filled"),
    *("Orphans", "Distinct orphans", "Mismatches", "Empty", "Partly filled", "Counts", "Reason"),
    *("Diagnosis", "Details", "Relation"),
)
_EXCEPTIONS = ("Table", "Columns", "Value", "Problem", "Row", "Key columns", "Key", "Partition")
_TABLES = (
    *("Table", "State", "Rows", "Key", "Key verdict", "Reason", "Read through", "Pages", "Calls"),
    *("First page (UTC)", "Last page (UTC)"),
)
_SYNONYMS = ("First", "Second", "Keys", "Why")
_COLOURS = {words: LOOKS[verdict].colour for verdict, words in VERDICTS.items()} | dict.fromkeys(
    (STATES["failed"], KEY_VERDICTS["not_unique"], KEY_VERDICTS["not_filled"]),
    LOOKS["contradicted"].colour,
)
_WIDEST = 60


def workbook_bytes(report: Report) -> bytes:
    book = Workbook(write_only=True)
    book.properties.creator = "relnb"  # By which a folder of tables knows it for no table.
    for style in _styles():
        book.add_named_style(style)
    _add_summary(book, report)
    alike = [(pair.first, pair.second, LIKENESS[pair.result], pair.reason) for pair in report.alike]
    _add_sheet(book, "Relations", _RELATIONS, list(map(_relation_row, report.relations)))
    _add_sheet(book, "Exceptions", (*_EXCEPTIONS, "Test"), list(_exception_rows(report)))
    _add_sheet(book, "Tables", _TABLES, list(map(_table_row, report.tables)))
    _add_sheet(book, "Synonyms", _SYNONYMS, alike)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def _styles() -> list[NamedStyle]:
    def style(name: str, font: Font | None = None, **more: Any) -> NamedStyle:
        return NamedStyle(f"relnb {name}", font=font or Font(name="Calibri", size=11), **more)

    wrapped = Alignment(wrap_text=True, vertical="top")
    return [
        style("str", number_format="@"),
        style("int", number_format="#,##0", alignment=Alignment(horizontal="right", indent=1)),
        style("datetime", number_format="yyyy-mm-dd hh:mm:ss"),
        style("title", Font(name="Calibri", size=14, bold=True), alignment=wrapped),
        style("label", Font(name="Calibri", size=11, bold=True), alignment=wrapped),
        style("prose", alignment=wrapped),
        style(
            "header",
            Font(name="Calibri", size=11, bold=True, color="FFFFFF"),
            fill=PatternFill("solid", fgColor=INK[1:]),
            alignment=Alignment(vertical="center"),
        ),
    ]


def _add_summary(book: Workbook, report: Report) -> None:
    sheet = _new_sheet(book, "Summary", [14, 110])
    sheet.sheet_view.showGridLines = False
    head = headline(report)
    capped = (
        f"That sheet lists up to {report.settings.examples:,} examples for each relation and key, "
        "by id. In Python, analysis.exceptions() gives every offending row."
    )
    rows = [
        *overview(report),
        ("", ""),
        ("Exceptions", capped),
        *(("Not a table", f"{item.name}: {item.reason}") for item in report.skipped),
        *(("Note", note) for note in report.notes),
        ("Made by", f"relnb {report.relnb_version}"),
    ]
    sheet.append([_cell(sheet, "Result", "title"), _cell(sheet, head.title, "title")])
    for label, text in [*([("", head.advice)] if head.advice else []), ("", ""), *rows]:
        sheet.append([_cell(sheet, label, "label"), _cell(sheet, text, "prose")])


def _add_sheet(book: Workbook, title: str, headers: Sequence[str], rows: Sequence[_Row]) -> None:
    sheet = _new_sheet(
        book, title, [_width(*column) for column in zip(headers, *rows, strict=True)]
    )
    sheet.freeze_panes = "A2"
    sheet.print_title_rows = "1:1"
    sheet.row_dimensions[1].height = 21
    sheet.auto_filter.ref = f"A1:{get_column_letter(len(headers))}{len(rows) + 1}"
    for at, header in enumerate(headers, 1):
        if header in ("Verdict", "State", "Key verdict") and rows:
            _colour_words(sheet, get_column_letter(at), len(rows))
    sheet.append([_cell(sheet, header, "header") for header in headers])
    for row in rows:
        sheet.append([_cell(sheet, value, type(value).__name__) for value in row])


def _new_sheet(book: Workbook, title: str, widths: Sequence[int]) -> Any:
    sheet = book.create_sheet(title)
    sheet.page_setup.orientation = "landscape"
    sheet.page_setup.fitToHeight = 0
    sheet.sheet_properties.pageSetUpPr.fitToPage = True
    for at, width in enumerate(widths, 1):
        sheet.column_dimensions[get_column_letter(at)].width = width
    return sheet


def _colour_words(sheet: Any, column: str, rows: int) -> None:
    for words, colour in _COLOURS.items():
        look = DifferentialStyle(font=Font(bold=True, color=colour[1:]))
        rule = Rule(type="cellIs", operator="equal", formula=[f'"{words}"'], dxf=look)
        sheet.conditional_formatting.add(f"{column}2:{column}{rows + 1}", rule)


def _width(header: str, *values: _Value) -> int:
    """Wide enough for the header with its filter button, and for digits with their separators."""
    lengths = (len(f"{v:,}" if isinstance(v, int) else str(v or "")) for v in values)
    return min(max(len(header) + 5, max(lengths, default=0) + 3), _WIDEST)


def _cell(sheet: Any, value: _Value, style: str) -> object:
    if value is None or value == "":
        return None
    cell = WriteOnlyCell(sheet)
    if isinstance(value, str):
        # Excel reads _x0041_ as the letter A, unless its underscore is written in that way too.
        cell.value = re.sub(r"_(?=x[0-9A-Fa-f]{4}_)", "_x005F_", printable(value))
        cell.data_type = "s"
    else:
        cell.value = value
    cell.style = f"relnb {style}"
    return cell


def _relation_row(result: RelationResult) -> _Row:
    facts = {fact.label: "; ".join(fact.lines) for fact in relation_facts(result, examples=0)}
    facts.pop("Counts", None)
    counts = (
        *(result.filled, result.orphans, result.distinct_orphans, result.mismatches),
        *(result.empty, result.partly_filled),
    )
    measured = was_counted(result)
    return (
        verdict_words(result),
        result.table,
        ", ".join(result.columns),
        " or ".join(target.table for target in result.targets),
        " or ".join(", ".join(target.columns) for target in result.targets),
        KINDS[result.kind],
        *(count if measured else None for count in counts),
        "Complete" if result.counts_complete else "Partial" if measured else None,
        result.reason,
        facts.pop("Diagnosis", None),
        " | ".join(f"{label}: {text}" for label, text in facts.items()),
        result.id,
    )


def _exception_rows(report: Report) -> Iterator[_Row]:
    for result in report.relations:
        for example in result.examples:
            yield _exception_row(result.table, result.columns, example, result.id)
    for table in report.tables:
        for example in table.key_examples:
            yield _exception_row(table.name, table.key, example, f"key of {table.name}")


def _exception_row(table: str, columns: Sequence[str], example: Example, test: str) -> _Row:
    return (
        table,
        ", ".join(columns),
        _ids(example.value),
        example.problem.replace("_", " ").capitalize(),
        example.position,
        ", ".join(example.key),
        _ids(example.key),
        example.partition,
        test,
    )


def _ids(ids: dict[str, str]) -> str:
    """A single id stands alone in its cell, ready to be copied."""
    return next(iter(ids.values())) if len(ids) == 1 else ids_words(ids)


def _table_row(table: TableResult) -> _Row:
    times = (table.first_page_at, table.last_page_at)
    return (
        table.name,
        STATES[table.state],
        table.rows if table.rows or table.state == "complete" else None,
        key_words(table),
        KEY_VERDICTS[table.key_verdict],
        table_reason(table),
        table.read_through,
        table.pages or None,
        table.calls or None,
        *(datetime.fromisoformat(at).replace(tzinfo=None) if at else None for at in times),
    )
