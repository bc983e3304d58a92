"""CSV, TSV, TAB and TXT, read as text and block by block.

A block that is proved regular goes to Polars. Any other goes to the standard library's exact
parser, which either reads it or names the line at fault.
"""

import csv
import io
import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

import polars as pl

from relnb.errors import TableError
from relnb.model.declarations import Columns, Table
from relnb.model.page import Page
from relnb.sources.files.dialect import Dialect, find_dialect
from relnb.sources.files.header import NA_ROWS, NULL_VALUES, null_values
from relnb.sources.files.options import FileOptions
from relnb.sources.files.regular import regular_rows
from relnb.sources.files.text import MAX_ROW_BYTES, text_blocks
from relnb.sources.frames import POLARS_FAULTS, LocalTable, page_rows

BLOCK_BYTES = 4 << 20
_PAGE_TEXT_BYTES = 128 << 20
_WORKERS = min(os.cpu_count() or 1, 8)
_LINE_END = re.compile(rb"\r\n?|\n")


def delimited_tables(path: Path, name: str, options: FileOptions) -> list[LocalTable]:
    dialect = find_dialect(path, options)
    table = Table(name=name, columns=dialect.header.columns)
    file = _DelimitedFile(path, options.encoding, dialect)
    return [LocalTable(table, file.pages, notes=dialect.header.notes)]


@dataclass(frozen=True)
class _Rows:
    """The whole rows of a block."""

    frame: pl.DataFrame
    lines: int
    block: bytes
    size: int
    """Where they end in the block. What follows is a row that runs on in the next one."""


@dataclass(frozen=True)
class _DelimitedFile:
    path: Path
    encoding: str | None
    dialect: Dialect

    def pages(self, columns: Columns) -> Iterator[Page]:
        frames: list[pl.DataFrame] = []
        spellings: tuple[str, ...] | None = None
        height = size = 0
        may_hold_na = False
        for rows in chain(self._rows(columns), [None]):
            if rows is not None:
                if spellings is None and height < NA_ROWS:
                    may_hold_na = may_hold_na or b"NA" in rows.block
                frames.append(rows.frame)
                height, size = height + rows.frame.height, size + rows.size
                full = height >= page_rows(len(columns)) or size >= _PAGE_TEXT_BYTES
                if not full:
                    continue
            if height:
                unseen = rows is not None and height < NA_ROWS
                spellings = spellings or (
                    self._null_values if may_hold_na or unseen else NULL_VALUES
                )
                yield Page(pl.concat(frames, rechunk=False), spellings)
            frames, height, size = [], 0, 0

    @cached_property
    def _null_values(self) -> tuple[str, ...]:
        frames: list[pl.DataFrame] = []
        for rows in self._rows(self.dialect.header.columns, ahead=0):
            frames.append(rows.frame)
            if sum(map(len, frames)) >= NA_ROWS:
                break
        return null_values(pl.concat(frames, rechunk=False))

    def _rows(self, columns: Columns, ahead: int = 2 * _WORKERS) -> Iterator[_Rows]:
        parser = _Parser(self.path.name, self.dialect, columns)
        line, begun = self.dialect.header_lines, b""
        for block, guess in _parsed_ahead(parser, self._body(), ahead):
            # The guess took the block to start with a row, which a begun one disproves.
            rows = parser.quickly(block := begun + block) if begun else guess
            rows = rows or parser.exactly(block, line)
            yield rows
            line, begun = line + rows.lines, block[rows.size :]
            if len(begun) > MAX_ROW_BYTES:
                break
        if begun:
            raise parser.fault(line + 1, "a quote is opened and never closed")

    def _body(self) -> Iterator[bytes]:
        lines = self.dialect.header_lines
        for block in text_blocks(self.path, self.encoding, BLOCK_BYTES):
            ends = [end.end() for end in islice(_LINE_END.finditer(block), lines)]
            lines -= len(ends)
            if body := block[ends[-1] :] if ends else block:
                yield body


class _Parser:
    """Takes some columns from blocks that start with a row."""

    def __init__(self, file_name: str, dialect: Dialect, columns: Columns) -> None:
        self._file_name, self._dialect = file_name, dialect
        self._names = dialect.header.columns
        place_of = {name: place for place, name in enumerate(self._names)}
        self._places = {name: place_of[name] for name in columns}
        self._schema = pl.Schema({str(place): pl.String for place in range(dialect.width)})
        self._trailing = range(len(self._names), dialect.width)
        self._empty_row = re.compile(rb'\n["%b]*\r?\n' % re.escape(dialect.separator.encode()))

    def quickly(self, block: bytes) -> _Rows | None:
        """Parse with Polars, where that is sure to give what `exactly` would."""
        separator = self._dialect.separator
        if self._dialect.spaced or not separator.isascii():
            return None
        regular = regular_rows(block, ord(separator), self._dialect.width)
        if regular is None:
            return None
        places = [*self._places.values(), *self._trailing]
        try:
            scan = pl.scan_csv(
                block[: regular.size], has_header=False, separator=separator, schema=self._schema
            )
            frame = scan.select(map(str, places)).collect()
        except POLARS_FAULTS:
            return None
        if frame.height != regular.rows or self._needs_a_closer_look(frame, block):
            return None
        frame = frame.drop(map(str, self._trailing)) if self._trailing else frame
        frame.columns = list(self._places)
        return _Rows(frame, regular.lines, block, regular.size)

    def _needs_a_closer_look(self, frame: pl.DataFrame, block: bytes) -> bool:
        """Whether there may be an empty row, a second header or a cell past the last column."""
        if any(frame[str(place)].null_count() < frame.height for place in self._trailing):
            return True
        first = frame.to_series()
        name = next(iter(self._places))
        if not (first.has_nulls() or first.is_in(["", name]).any()):
            return False
        return bool((first == name).any() or self._empty_row.search(b"\n" + block))

    def exactly(self, block: bytes, lines_before: int) -> _Rows:
        text = io.StringIO(block.decode(), newline="")
        reader = csv.reader(
            text,
            delimiter=self._dialect.separator,
            skipinitialspace=self._dialect.spaced,
            strict=True,
        )
        rows: list[list[str]] = []
        lines = end = 0
        try:
            for row in reader:
                if self._is_data(row, lines_before + lines + 1):
                    rows.append(row)
                lines, end = reader.line_num, text.tell()
        except csv.Error as error:
            if "end of data" not in str(error):
                raise self.fault(
                    lines_before + lines + 1,
                    'a quote is not closed, or one inside a quoted cell is not doubled ("")',
                ) from None
        frame = pl.DataFrame(
            pl.Series(name, [row[place] or None for row in rows], pl.String)
            for name, place in self._places.items()
        )
        return _Rows(frame, lines, block, len(block) - len(text.getvalue()[end:].encode()))

    def _is_data(self, row: Sequence[str], line: int) -> bool:
        columns, width = len(self._names), self._dialect.width
        if len(row) == 1 == width:
            return True
        if not any(row) or (len(row) == 1 and row[0].isspace()):
            return False
        if len(row) != width or any(row[columns:]):
            cells = f"{len(row)} cell{'s' * (len(row) > 1)}"
            expected = f"the header has {columns}" + " and the other rows end in a separator" * (
                width > columns
            )
            raise self.fault(line, f"the row has {cells}, where {expected}")
        if row[0] == self._names[0] and columns > 1 and tuple(row[:columns]) == self._names:
            raise self.fault(line, "the header is repeated")
        return True

    def fault(self, line: int, problem: str) -> TableError:
        return TableError(f"{self._file_name}, line {line}: {problem}. Mend that line.")


def _parsed_ahead(
    parser: _Parser, blocks: Iterator[bytes], ahead: int
) -> Iterator[tuple[bytes, _Rows | None]]:
    """Each block with its quick parse, which other threads make while earlier rows are tested."""
    waiting: deque[tuple[bytes, Future[_Rows | None]]] = deque()
    with ThreadPoolExecutor(_WORKERS, "relnb-csv") as pool:
        for block in blocks:
            waiting.append((block, pool.submit(parser.quickly, block)))
            if len(waiting) > ahead:
                block, parse = waiting.popleft()
                yield block, parse.result()
        for block, parse in waiting:
            yield block, parse.result()
