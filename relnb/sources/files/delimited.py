"""CSV, TSV, TAB and TXT, read as text and block by block.

A block that is proved regular goes to Polars. Any other goes to the standard library's exact
parser, which either reads it or names the line at fault.
"""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import polars as pl

from relnb.errors import TableError
from relnb.model.declarations import Columns, Table
from relnb.model.page import Page
from relnb.sources.files.dialect import Dialect, find_dialect
from relnb.sources.files.header import NA_ROWS, NULL_VALUES, null_values, totals_notes
from relnb.sources.files.options import FileOptions
from relnb.sources.files.regular import regular_rows
from relnb.sources.files.text import MAX_ROW_BYTES, last_line, text_blocks
from relnb.sources.files.whole_numbers import whole_numbers
from relnb.sources.frames import POLARS_FAULTS, LocalTable, gathered, page_rows
from relnb.verify.threads import in_threads

BLOCK_BYTES = 4 << 20
_WORTH_MASKS = 16 << 10
"""Below this many bytes, the exact parser is also the quicker one."""
_CELLS_TO_STEP_OVER = 32
"""Polars is quicker to reach a column that lies further to the right."""
_LINE_END = re.compile(rb"\r\n?|\n")


def delimited_tables(path: Path, name: str, options: FileOptions) -> list[LocalTable]:
    dialect = find_dialect(path, options)
    table = Table(name=name, columns=dialect.header.columns)
    plain_keys = frozenset(options.plain_keys.get(name.casefold(), ()))
    file = _DelimitedFile(path, options.encoding, dialect, plain_keys)
    notes = dialect.header.notes + totals_notes(last_line(path), path.name)
    return [LocalTable(table, file.pages, notes=notes)]


@dataclass(frozen=True)
class _Rows:
    """The whole rows of a block."""

    frame: pl.DataFrame
    lines: int
    size: int
    """Where they end in the block. What follows is a row that runs on in the next one."""


@dataclass(frozen=True)
class _DelimitedFile:
    path: Path
    encoding: str | None
    dialect: Dialect
    plain_keys: frozenset[str]

    def pages(self, columns: Columns) -> Iterator[Page]:
        large = self.path.stat().st_size > BLOCK_BYTES
        numbers = large and self.plain_keys >= set(columns)
        parser = _Parser(self.path.name, self.dialect, columns, numbers)
        frames = self._frames(parser, large=large)
        has_na = False
        for frame in gathered(frames, page_rows(len(columns))):
            # Whether NA is empty costs a look at all columns, so ask only where it matters.
            has_na = has_na or any(c.dtype == pl.String and (c == "NA").any() for c in frame)
            yield Page(frame, self._null_values if has_na else NULL_VALUES)

    @cached_property
    def _null_values(self) -> tuple[str, ...]:
        parser = _Parser(self.path.name, self.dialect, self.dialect.header.columns, numbers=False)
        return null_values(next(gathered(self._frames(parser, large=False), NA_ROWS, math.inf)))

    def _frames(self, parser: _Parser, *, large: bool) -> Iterator[pl.DataFrame]:
        line, begun = self.dialect.header_lines, b""
        parsed = in_threads(lambda b: (b, parser.quickly(b)), self._body(), worthwhile=large)
        for block, guess in parsed:
            if begun and b'"' not in block:
                begun += block
            else:
                # The guess took the block to start with a row, which a begun one disproves.
                rows = parser.quickly(block := begun + block) if begun else guess
                rows = rows or parser.exactly(block, line)
                yield rows.frame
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

    def __init__(self, file_name: str, dialect: Dialect, columns: Columns, numbers: bool) -> None:
        self._file_name, self._dialect = file_name, dialect
        self._names = dialect.header.columns
        place_of = {name: place for place, name in enumerate(self._names)}
        self._places = {name: place_of[name] for name in columns}
        self._schema = pl.Schema({str(place): pl.String for place in range(dialect.width)})
        self._trailing = self._schema.names()[len(self._names) :]
        is_near = max(self._places.values()) < _CELLS_TO_STEP_OVER
        self._numbers = numbers and is_near and not self._trailing
        self._empty_row = re.compile(rb'\n["%b]*\r?\n' % re.escape(dialect.separator.encode()))

    def quickly(self, block: bytes) -> _Rows | None:
        """Parse a regular block, where that is sure to give what `exactly` would."""
        separator = self._dialect.separator
        if len(block) < _WORTH_MASKS or self._dialect.spaced or not separator.isascii():
            return None
        regular = regular_rows(block, ord(separator), self._dialect.width)
        if regular is None:
            return None
        frame = whole_numbers(block, regular, self._places) if self._numbers else None
        if frame is None:
            frame = self._with_polars(block[: regular.size])
        if frame is None or frame.height != len(regular.row_ends):
            return None
        if self._may_hold_other_than_data(frame.to_series(), block):
            return None
        return _Rows(frame, regular.lines, regular.size)

    def _with_polars(self, block: bytes) -> pl.DataFrame | None:
        separator = self._dialect.separator
        try:
            scan = pl.scan_csv(block, has_header=False, separator=separator, schema=self._schema)
            frame = scan.select(*map(str, self._places.values()), *self._trailing).collect()
        except POLARS_FAULTS:
            return None
        if any(frame.drop_in_place(name).count() for name in self._trailing):
            return None
        frame.columns = list(self._places)
        return frame

    def _may_hold_other_than_data(self, column: pl.Series, block: bytes) -> bool:
        """An empty row or a second header shows in any one column."""
        is_text = column.dtype == pl.String
        if is_text and (column == column.name).any():
            return True
        has_empty = column.has_nulls() or (is_text and (column == "").any())
        return has_empty and self._empty_row.search(b"\n" + block) is not None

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
        return _Rows(frame, lines, len(block) - len(text.getvalue()[end:].encode()))

    def _is_data(self, row: Sequence[str], line: int) -> bool:
        columns, width = len(self._names), self._dialect.width
        if len(row) == 1 == width:
            return True
        if not any(row) or (len(row) == 1 and row[0].isspace()):
            return False
        if len(row) != width or any(row[columns:]):
            cells = f"{len(row)} cell{'s' * (len(row) > 1)}"
            trailing = " and the other rows end in a separator" if width > columns else ""
            raise self.fault(line, f"the row has {cells}, but the header {columns}{trailing}")
        if row[0] == self._names[0] and columns > 1 and tuple(row[:columns]) == self._names:
            raise self.fault(line, "the header is repeated")
        return True

    def fault(self, line: int, problem: str) -> TableError:
        return TableError(f"{self._file_name}, line {line}: {problem}. Mend that line.")
