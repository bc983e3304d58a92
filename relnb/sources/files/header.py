"""What text files and sheets share: finding the header, and the spellings of empty."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from relnb.errors import TableError
from relnb.model.declarations import Columns
from relnb.sources.frames import check_names

SAMPLE_ROWS = 60
NA_ROWS = 10_000
NULL_VALUES = ("NULL", "\\N")
_MAX_TITLE_ROWS = 30
_NUMBER = r"^\s*[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?\s*$"
_VALUE = re.compile(r"[-+]?\d[\d.,:/T -]*|[0-9a-fA-F]{8}-[-0-9a-fA-F]{27}")
_ADDRESS = re.compile(r"[\w.+-]+@[\w-]+\.[\w.-]+")
_TOTAL = re.compile(r"\W*((grand )?total(s|e|i)?|totaal|summe|gesamt|sum)\b", re.IGNORECASE)

Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Header:
    index: int
    """Which of the rows it is."""
    columns: Columns
    notes: tuple[str, ...]


def find_header(rows: Rows) -> int | None:
    """The first row with content, or a later one where all above it are plainly titles."""
    if rows and len(_filled(rows[0])) == max(map(len, rows)) > 0:
        return 0
    counts = {index: count for index, row in enumerate(rows) if (count := len(_filled(row)))}
    used = list(counts)
    for place, index in enumerate(used[1:_MAX_TITLE_ROWS], 1):
        widest = max(counts[title] for title in used[:place])
        set_apart = used[place - 1] < index - 1
        if counts[index] <= widest or (2 * widest > counts[index] and not set_apart):
            continue
        # A header that lacks only the name of a pandas index is no title.
        first = rows[used[0]]
        if not first[0] and all(first[1:]) and len(first) == len(rows[index]):
            continue
        below = [len(rows[later]) > widest for later in used[place + 1 :]]
        if (2 * sum(below) > len(below) if below else set_apart) and _heads(rows[index], set_apart):
            return index
    return used[0] if used else None


def read_header(rows: Rows, where: str, rows_above: int = 0) -> Header:
    """Name the columns. One without a name is `column_N`, unless it is last and unused."""
    index = find_header(rows)
    if index is None:
        raise TableError(f"{where} is empty: it has not even a header.")
    names = [" ".join(cell.strip().splitlines()) for cell in rows[index]]
    if _are_values(_filled(names)):
        raise TableError(f"{where} starts with values. Put a row of column names above them.")
    body = rows[index + 1 :]
    while not names[-1] and not any(any(row[len(names) - 1 : len(names)]) for row in body):
        names.pop()
    columns = tuple(name or f"column_{place}" for place, name in enumerate(names, 1))
    check_names(columns, where)
    titled = any(map(_filled, rows[:index]))
    note = f"{where}: the header is taken to be row {rows_above + index + 1}, below a title."
    return Header(index, columns, (note,) if titled else ())


def totals_notes(last_row: str, where: str) -> tuple[str, ...]:
    """A last row that starts with "Total" may be a sum or a row, so it is kept and pointed out."""
    note = f"{where}: the last row looks like totals, and is tested as data. If it is, remove it."
    return (note,) if _TOTAL.match(last_row) else ()


def null_values(head: pl.DataFrame) -> tuple[str, ...]:
    """The spellings of empty, given all columns of a table's first rows."""
    for column in head.head(NA_ROWS):
        if column.dtype == pl.String and (column == "NA").any():
            others = column.filter(~column.is_in(["", "NA", *NULL_VALUES]))
            if len(others) and others.str.contains(_NUMBER).all():
                return (*NULL_VALUES, "NA")
    return NULL_VALUES


def _filled(row: Sequence[str]) -> list[str]:
    return [cell for cell in row if cell and not cell.isspace()]


def _heads(row: Sequence[str], set_apart: bool) -> bool:
    """Whether a row below a title can be the header, and is not `Smith, J` or a row of data."""
    cells = _filled(row)
    if set_apart:
        return not _are_values(cells)
    return not any(cell.startswith(" ") or _VALUE.fullmatch(cell) for cell in cells)


def _are_values(cells: list[str]) -> bool:
    """Column names appear in reports, so a first row of data must not pass for them."""
    if cells == [str(number) for number in range(len(cells))]:
        return False
    return bool(_VALUE.fullmatch(cells[0])) or any(map(_ADDRESS.fullmatch, cells))
