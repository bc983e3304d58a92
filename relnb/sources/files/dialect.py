"""Work out from its first lines how a delimited file is laid out."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from relnb.errors import TableError
from relnb.sources.files.header import SAMPLE_ROWS, Header, Rows, find_header, read_header
from relnb.sources.files.options import FileOptions, NoTable
from relnb.sources.files.text import MAX_ROW_BYTES, count_lines, text_blocks

_SEPARATORS = "\t,;|"
_ANNOUNCED = re.compile(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_SAMPLE_BYTES = 32 << 10
_MAX_SAMPLE_BYTES = 1 << 20
_CONTROL = re.compile(r"[\x00-\x08]")
_DOCUMENT = re.compile(r"\s*<(!doctype|html|\?xml)", re.IGNORECASE)

# The module's own limit, which is global, would refuse a cell of 128 kB.
csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_BYTES))


@dataclass(frozen=True)
class Dialect:
    separator: str
    spaced: bool
    """A space follows every separator, and is no part of the value."""
    header: Header
    header_lines: int
    """The lines up to and including the header."""
    width: int
    """The cells in a row: one for each column, and an empty one for each trailing separator."""


def find_dialect(path: Path, options: FileOptions) -> Dialect:
    sample = _sample(path, options.encoding)
    separator = options.separator
    if announced := _ANNOUNCED.match(sample):
        separator, sample = separator or announced[1], sample[announced.end() :]
    if separator and len(separator) != 1:
        raise TableError(f"{path.name}: the separator must be one character.")
    suffixes = {suffix.lower() for suffix in path.suffixes}
    usual = "," if ".csv" in suffixes else "\t"
    choices = separator or dict.fromkeys([usual, *(one for one in _SEPARATORS if one in sample)])
    readings = {choice: _split(sample, choice) for choice in choices}
    separator = max(readings, key=lambda choice: _fit(readings[choice][0]))
    rows, line_ends = readings[separator]
    if ".txt" in suffixes and not options.expected and _is_prose(rows):
        raise NoTable("text that is no table")
    if _DOCUMENT.match(sample) or _CONTROL.search(sample, 0, line_ends[0] if rows else 0):
        raise TableError(f"{path.name} is no delimited text, whatever its name says.")
    if spaced := _is_spaced(rows):
        rows, line_ends = _split(sample, separator, spaced=True)
    header = read_header(rows, path.name)
    lines = count_lines(sample[: line_ends[header.index]].encode())
    if any(_swallows(cell, separator) for cell in rows[header.index]):
        first = count_lines(sample[: ([0, *line_ends])[header.index]].encode()) + 1
        raise TableError(f"{path.name}, line {first}: a quote in the header is not closed.")
    return Dialect(separator, spaced, header, lines, _width(rows[header.index + 1 :], header))


def _sample(path: Path, encoding: str | None) -> str:
    sample = b""
    for block in text_blocks(path, encoding, _SAMPLE_BYTES):
        sample += block
        if len(sample) > _MAX_SAMPLE_BYTES or count_lines(sample) > SAMPLE_ROWS:
            break
    return sample.decode()


def _split(sample: str, separator: str, *, spaced: bool = False) -> tuple[Rows, list[int]]:
    """The first rows, and where in the sample each ends."""
    lines = io.StringIO(sample, newline="")
    rows, ends = [], []
    for row in islice(csv.reader(lines, delimiter=separator, skipinitialspace=spaced), SAMPLE_ROWS):
        rows.append(row)
        ends.append(lines.tell())
    return rows, ends


def _fit(rows: Rows) -> tuple[bool, float, int]:
    """The right separator splits the header, and most rows alike."""
    index = find_header(rows)
    if index is None:
        return False, 0, 0
    width = len(rows[index])
    if width == 1:
        return False, 0, 0
    used = [row for row in rows if any(row)]
    return True, sum(width <= len(row) <= width + 1 for row in used) / len(used), width


def _is_spaced(rows: Rows) -> bool:
    """Whether the space is in the header and before most values, not only in some."""
    header, *body = rows[find_header(rows) or 0 :] or [[]]
    spaces = [cell.startswith(" ") for row in body for cell in row[1:] if cell]
    in_header = len(header) > 1 and all(name.startswith(" ") for name in header[1:])
    return in_header and 4 * sum(spaces) >= 3 * len(spaces)


def _is_prose(rows: Rows) -> bool:
    index = find_header(rows)
    if index is None:
        return True
    header, *body = (row for row in rows[index:] if any(row))
    if any(len(name.split()) > 5 or name.endswith((".", "!")) for name in header):
        return True
    if len(header) == 1:
        return not body or any(len(" ".join(row).split()) > 1 for row in [header, *body])
    alike = sum(len(row) == len(header) for row in body)
    sentence = any(name.startswith(" ") and " " in name.strip() for name in header)
    return sentence or (index > 0 and not body) or 2 * alike < len(body)


def _swallows(name: str, separator: str) -> bool:
    """A wrapped name has a line break; one that ran on into the rows has separators after it."""
    later_lines = name.splitlines()[1:]
    return len(later_lines) > 2 or any(separator in line for line in later_lines)


def _width(body: Rows, header: Header) -> int:
    columns = len(header.columns)
    widths = Counter(
        len(row) for row in body if any(row) and len(row) >= columns and not any(row[columns:])
    )
    return max(sorted(widths), key=widths.__getitem__, default=columns)
