"""Shortcuts for tests of files and frames."""

import openpyxl
import pytest

from relnb.errors import TableError
from relnb.sources.connection import Request
from relnb.sources.files import FileOptions, open_file


def rows_of(connection, table, *columns):
    """A table's rows as tuples, in all its columns unless some are named."""
    columns = columns or connection.declare().tables[table].columns
    return _rows(connection.pages(Request(table=table, columns=columns)))


def read(path, *columns, **options):
    """The first table of a file: its column names, then its rows."""
    local = open_file(path, FileOptions(**options))[0]
    columns = columns or local.table.columns
    return [columns, *_rows(local.pages(columns))]


def refusal(path, *columns, **options):
    with pytest.raises(TableError) as caught:
        read(path, *columns, **options)
    return str(caught.value)


def stated_relation(table, columns, ref_table, ref_columns):
    return {"table": table, "columns": columns, "ref_table": ref_table, "ref_columns": ref_columns}


def write(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def workbook(path, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def write_workbook(frame, path):
    workbook(path, Sheet=[frame.columns, *frame.rows()])


def _rows(pages):
    return [row for page in pages for row in page.frame.rows()]
