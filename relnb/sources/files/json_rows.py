"""JSON and NDJSON files."""

import json
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from relnb.errors import TableError
from relnb.model.declarations import Columns
from relnb.model.page import Page
from relnb.sources.files.json_lines import plain_rows, rows_within
from relnb.sources.files.options import FileOptions, NoTable
from relnb.sources.files.text import count_lines, text_blocks
from relnb.sources.frames import LocalTable, check_names
from relnb.sources.records import MAX_DEPTH, Row, Shape, decode_json, frame_of, tables_in

MAX_DOCUMENT_BYTES = 1 << 30
_BLOCK_BYTES = 4 << 20
_HEAD_BYTES = 4 << 10
_ENVELOPES = {"data", "value", "items", "results", "records", "rows", "d.results"}
_NOT_DATA = {
    "a relnb report or saved analysis": [{"format", "relations"}],
    "a relnb journal": [{"at", "event", "message", "details"}],
    "a description of tables or of a service": [
        {"$schema"},
        {"openapi"},
        {"swagger"},
        {"metadata", "nodes"},
        {"fields", "primaryKey"},
        {"tables", "relations"},
    ],
}

Batches = Callable[[Columns | None], Iterator[list[Row]]]
"""Gives rows that hold at least these columns, or all."""


class _SeveralDocuments(TableError):
    """More follows the first value, as in NDJSON."""


def ndjson_tables(path: Path, name: str, options: FileOptions) -> list[LocalTable]:
    if re.match(rb"\s*\[", next(text_blocks(path, options.encoding, _HEAD_BYTES), b"")):
        return json_tables(path, name, options)
    return _line_tables(path, name, options)


def _line_tables(path: Path, name: str, options: FileOptions) -> list[LocalTable]:
    shape = Shape()
    for block, lines_before in _blocks(path, options.encoding):
        if rows_alike := shape.rows and rows_within(shape, block):
            shape.rows += rows_alike
            continue
        rows = _lines(block, path, lines_before)
        if rows and not (shape.rows or options.expected):
            _refuse_other_than_data(rows[0])
        _widen(shape, rows, path)

    def batches(wanted: Columns | None) -> Iterator[list[Row]]:
        for block, lines_before in _blocks(path, options.encoding):
            yield _lines(block, path, lines_before, wanted)

    return _tables(name, options, shape, batches)


def _blocks(path: Path, encoding: str | None) -> Iterator[tuple[bytes, int]]:
    """Each block, with the number of lines before it."""
    lines = 0
    for block in text_blocks(path, encoding, _BLOCK_BYTES):
        yield block, lines
        lines += count_lines(block)


def _lines(block: bytes, path: Path, number: int, wanted: Columns | None = None) -> list[Row]:
    if (rows := plain_rows(block, wanted)) is not None:
        return rows
    rows = []
    for line in block.splitlines():
        number += 1
        if line and not line.isspace():
            row = _parse(line, path, number)
            if type(row) is not dict:
                raise TableError(f"{path.name}, line {number}: this is no JSON object.")
            rows.append(row)
    return rows


def json_tables(path: Path, name: str, options: FileOptions) -> list[LocalTable]:
    try:
        document = _document(path, options.encoding)
    except _SeveralDocuments:
        return _line_tables(path, name, options)
    if isinstance(document, dict):
        _refuse_other_than_data(document)
    found = _row_lists(document)
    if not found:
        raise NoTable("JSON without a list of objects")

    def batches(member: str, _: Columns | None) -> Iterator[list[Row]]:
        yield _row_lists(_document(path, options.encoding))[member]

    prefix = f"{name}." if options.in_folder else ""
    return [
        local
        for member, rows in found.items()
        for local in _tables(
            name if len(found) == 1 else prefix + member,
            options,
            _widen(Shape(), rows, path),
            partial(batches, member),
        )
    ]


def _widen(shape: Shape, rows: list[Row], path: Path) -> Shape:
    """Every row is looked at, since a field may first appear in the last."""
    for number, row in enumerate(rows, 1):
        if type(row) is not dict:
            raise TableError(f"{path.name}: row {number} is no JSON object.")
    try:
        shape.add(rows)
    except TableError:
        raise _too_deep(path) from None
    check_names(list(shape.columns), path.name)
    return shape


def _tables(name: str, options: FileOptions, shape: Shape, batches: Batches) -> list[LocalTable]:
    return [
        LocalTable(
            nested.table, partial(_pages, batches, nested.path), nested.shape.rows, nested.nesting
        )
        for nested in tables_in(name, shape, options.keys.get(name.casefold(), ()))
    ]


def _pages(batches: Batches, lists: Columns, columns: Columns) -> Iterator[Page]:
    start = 1
    for rows in batches(None if lists else columns):
        yield Page(frame_of(rows, columns, lists, start))
        start += len(rows)


def _refuse_other_than_data(document: Row) -> None:
    for reason, marks in _NOT_DATA.items():
        if any(mark <= document.keys() for mark in marks):
            raise NoTable(reason)


def _row_lists(document: Any, depth: int = 0) -> dict[str, list[Row]]:
    """The lists of rows in a document: itself, its columns, or what an envelope holds."""
    if isinstance(document, list):
        objects = [row for row in document if row is not None]
        return {"": objects} if not objects or dict in map(type, objects) else {}
    if not isinstance(document, dict) or depth > 2:
        return {}
    if depth == 0 and (rows := _from_columns(document)):
        return {"": rows}
    found = {
        f"{member}.{inner}" if inner else member: rows
        for member, value in document.items()
        for inner, rows in _row_lists(value, depth + 1).items()
    }
    filled = {member: rows for member, rows in found.items() if rows}
    # Beside its one list of rows, an envelope has empty ones such as `errors`.
    return filled if len(filled) == 1 and filled.keys() & _ENVELOPES else found


def _from_columns(document: Row) -> list[Row]:
    """The rows of a frame as pandas writes it: by default, or with orient split or table."""
    if {"schema", "data"} == document.keys():
        return _row_lists(document["data"], 1).get("", [])
    if {"columns", "data"} <= document.keys() <= {"columns", "data", "index"}:
        try:
            names = list(map(str, document["columns"]))
            return [dict(zip(names, row, strict=True)) for row in document["data"]]
        except TypeError, ValueError:
            return []
    columns = list(document.values())
    if not columns or not all(type(c) is dict and c.keys() == columns[0].keys() for c in columns):
        return []
    if not all(label.isdigit() for label in columns[0]):
        return []
    return [{name: column[label] for name, column in document.items()} for label in columns[0]]


def _document(path: Path, encoding: str | None) -> Any:
    text = bytearray()
    for block in text_blocks(path, encoding, _BLOCK_BYTES, MAX_DOCUMENT_BYTES):
        text += block
        if len(text) > MAX_DOCUMENT_BYTES:
            raise TableError(f"{path.name} is over the limit of 1 GB for JSON. Save it as NDJSON.")
    if not text or text.isspace():
        raise TableError(f"{path.name} is empty: it has not even a list.")
    return _parse(text, path)


def _parse(text: bytes | bytearray, path: Path, line: int = 1) -> Any:
    try:
        try:
            return decode_json(text)
        except msgspec.DecodeError:
            # Slower, but it tells the line, and takes the NaN that Python writes for empty.
            return json.loads(text.decode(), parse_float=Decimal)
    except RecursionError:
        raise _too_deep(path) from None
    except json.JSONDecodeError as error:
        fault = _SeveralDocuments if error.msg == "Extra data" else TableError
        line += min(error.lineno, text.rstrip().count(b"\n") + 1) - 1
        raise fault(f"{path.name}, line {line}: the JSON is damaged or cut off.") from None
    except ValueError, ArithmeticError:
        raise TableError(f"{path.name} holds a number of thousands of digits.") from None


def _too_deep(path: Path) -> TableError:
    return TableError(f"{path.name} is nested deeper than the limit of {MAX_DEPTH} levels.")
