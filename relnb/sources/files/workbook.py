"""Excel and OpenDocument workbooks, a table for each sheet."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile, is_zipfile
from zlib import error as ZlibError

import polars as pl
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
)

from relnb.errors import TableError, import_extra, suggestion
from relnb.model.declarations import Columns, Table
from relnb.model.page import Page
from relnb.sources.cells import column_of, text_of
from relnb.sources.files.header import SAMPLE_ROWS, null_values, read_header, totals_notes
from relnb.sources.files.options import FileOptions, NoTable
from relnb.sources.files.sheet_xml import WorkbookXml
from relnb.sources.frames import LocalTable, failed_table

_EXACT_BELOW = 2**53
_DAMAGE = (CalamineError, BadZipFile, ZlibError, ParseError, EOFError, KeyError, ValueError)
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")


def workbook_tables(path: Path, name: str, options: FileOptions) -> list[LocalTable]:
    try:
        sheets = dict(_sheets(path, options))
    except PasswordError:
        raise _locked(path) from None
    except _DAMAGE:
        raise TableError(f"{path.name} is damaged, cut off or no workbook.") from None
    if not sheets:
        raise NoTable("a workbook whose sheets are empty")
    if not options.in_folder:
        return list(sheets.values())
    names = [name] if len(sheets) == 1 else [f"{name}.{sheet}" for sheet in sheets]
    return [
        replace(local, table=replace(local.table, name=table_name))
        for table_name, local in zip(names, sheets.values(), strict=True)
    ]


def _sheets(path: Path, options: FileOptions) -> Iterator[tuple[str, LocalTable]]:
    content = _content(path, options.password)
    zipped = content.startswith(b"PK") and is_zipfile(io.BytesIO(content))
    xml = WorkbookXml(ZipFile(io.BytesIO(content)), path.name) if zipped else None
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    if not options.expected and book.workbook_properties.creator == "relnb":
        raise NoTable("a relnb report")
    names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if options.sheet is not None and options.sheet not in names:
        hint = suggestion(options.sheet, names)
        raise TableError(f"{path.name} has no sheet {options.sheet!r}.{hint}")
    for name in names if options.sheet is None else [options.sheet]:
        where = f"{path.name}, sheet {name}"
        try:
            uncalculated = xml.survey(name, where) if xml else {}
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            if sheet.start is not None:
                yield name, _table(sheet, where, uncalculated)
        except TableError as error:
            yield name, failed_table(name, str(error))


def _content(path: Path, password: str | None) -> bytes:
    content = path.read_bytes()
    if content.startswith(b"PK") or (password is None and _ENCRYPTED not in content):
        return content
    if password is None:
        raise _locked(path)
    crypto = import_extra("msoffcrypto", "encrypted")
    faults = crypto.exceptions
    plain = io.BytesIO()
    try:
        file = crypto.OfficeFile(io.BytesIO(content))
        if not file.is_encrypted():
            return content
        file.load_key(password=password)
        file.decrypt(plain)
    except faults.DecryptionError, faults.FileFormatError, faults.ParseError:
        raise TableError(f"{path.name} does not open with this password.") from None
    return plain.getvalue()


def _locked(path: Path) -> TableError:
    return TableError(
        f"{path.name} is protected by a password. Save it without, or define its table in a "
        "catalog with the password."
    )


def _table(
    sheet: CalamineSheet, where: str, uncalculated: dict[int, tuple[int, str]]
) -> LocalTable:
    top, left = sheet.start or (0, 0)
    rows = sheet.to_python(preserve_errors=True, empty_as_none=True)
    sample = [_as_text(row) for row in rows[:SAMPLE_ROWS]]
    header = read_header(sample, where, rows_above=top)
    body = [row for row in rows[header.index + 1 :] if any(cell not in (None, "") for cell in row)]
    unreadable = {}
    columns = []
    for place, name in enumerate(header.columns):
        cells = [row[place] for row in body]
        columns.append(_column(name, cells))
        formula_row, formula = uncalculated.get(left + place, (0, ""))
        if formula_row > top + header.index:
            unreadable[name] = (
                f"{where}: the formula in {formula} has no stored result. "
                "Open the workbook in Excel or LibreOffice and save it."
            )
        elif _has_lost_digits(columns[-1], cells):
            unreadable[name] = (
                f"{where}: {name!r} holds numbers too long for a workbook to keep every digit. "
                "Store them as text."
            )
    frame = pl.DataFrame(columns)
    spellings = null_values(frame)

    def read(wanted: Columns) -> list[Page]:
        return [Page(pl.DataFrame([frame[name] for name in wanted]), spellings)]

    table = Table(name=sheet.name, columns=header.columns)
    notes = header.notes + totals_notes(" ".join(_as_text(body[-1])) if body else "", where)
    return LocalTable(table, read, frame.height, notes=notes, unreadable=unreadable)


def _as_text(row: Sequence[Any]) -> list[str]:
    cells = [text_of(_plain(cell)) or "" for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _plain(cell: Any) -> Any:
    """An error such as #N/A stays a value, as in a CSV export: a failed look-up is not empty."""
    return cell.value if type(cell) is CellError else cell


def _has_lost_digits(column: pl.Series, cells: list[Any]) -> bool:
    if column.dtype.is_numeric():
        return bool((column.cast(pl.Float64).abs() >= _EXACT_BELOW).any())
    if not {int, float} & set(map(type, cells)):
        return False
    return any(type(cell) in (int, float) and abs(cell) >= _EXACT_BELOW for cell in cells)


def _column(name: str, cells: list[Any]) -> pl.Series:
    if CellError in set(map(type, cells)):
        cells = list(map(_plain, cells))
    column = column_of(name, cells)
    # A workbook stores every number as a float.
    if column.dtype == pl.Float64:
        whole = column.cast(pl.Int64, strict=False)
        if whole.null_count() == column.null_count() and (whole == column).all():
            return whole
    return column
