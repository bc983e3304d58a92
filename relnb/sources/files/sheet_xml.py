"""What calamine does not tell of an xlsx workbook, found in its XML before a sheet is loaded."""

import re
from collections.abc import Iterator
from functools import reduce
from zipfile import ZipFile

from defusedxml.ElementTree import fromstring

from relnb.errors import TableError

MAX_UNPACKED_BYTES = 2 << 30
MAX_CELLS = 100_000_000
_CHUNK_BYTES = 8 << 20
_ROW = re.compile(rb'row r="(\d+)"')
_PAST_Z = re.compile(rb'c r="([A-Z]{2,3})\d+"[^>/]*>')
_FILLED = re.compile(rb'c r="([A-Z]+)(\d+)"[^>/]*>')
_FORMULA = re.compile(
    rb'c r="([A-Z]+)(\d+)"([^>/]*)>\s*<f\b[^>]*?(?:/>|>[^<]*</f>)\s*(?:<v>([^<]*)</v>)?'
)


class WorkbookXml:
    def __init__(self, archive: ZipFile, file_name: str) -> None:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise TableError(f"{file_name} unpacks to over the limit of 2 GB. Save it as CSV.")
        self._archive = archive
        self._members: dict[str, str] = {}
        self._never_calculated = False
        if "xl/workbook.xml" in archive.namelist():
            self._list_sheets()

    def _list_sheets(self) -> None:
        links = fromstring(self._archive.read("xl/_rels/workbook.xml.rels"))
        targets = {link.get("Id"): link.attrib["Target"] for link in links}
        book = fromstring(self._archive.read("xl/workbook.xml"))
        for sheet in book.iterfind("{*}sheets/{*}sheet"):
            target = next(targets[v] for k, v in sheet.attrib.items() if k.endswith("}id"))
            self._members[sheet.attrib["name"]] = "xl/" + re.sub("^/?(xl/)?", "", target)
        self._never_calculated = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None

    def survey(self, sheet: str, where: str) -> dict[int, tuple[int, str]]:
        """Refuse a sheet too large to load. Give each column's last formula without a result."""
        uncalculated: dict[int, tuple[int, str]] = {}
        rows, columns = 0, 26
        for xml in self._chunks(sheet):
            if last := _ROW.match(xml, max(xml.rfind(b'row r="'), 0)):
                rows = int(last[1])
            columns = max([columns, *map(_column_number, set(_PAST_Z.findall(xml)))])
            if b"</f>" in xml:
                for letters, row in self._without_result(xml):
                    uncalculated[_column_number(letters) - 1] = int(row), (letters + row).decode()
        # calamine reserves memory for the whole rectangle, and ends the process if it gets none.
        if rows * columns > MAX_CELLS and self._last_filled_row(sheet) * columns > MAX_CELLS:
            raise TableError(
                f"{where} spans over the limit of {MAX_CELLS:,} cells. "
                "Clear stray cells far from the table, or save it as CSV."
            )
        return uncalculated

    def _without_result(self, xml: bytes) -> Iterator[tuple[bytes, bytes]]:
        for letters, row, attributes, result in _FORMULA.findall(xml):
            # XlsxWriter puts 0 for every result, and asks Excel to calculate on opening.
            placeholder = result == b"0" and self._never_calculated
            if placeholder or not (result or b't="str"' in attributes):
                yield letters, row

    def _last_filled_row(self, sheet: str) -> int:
        cells = (cell for xml in self._chunks(sheet) for cell in _FILLED.finditer(xml))
        return max((int(cell[2]) for cell in cells), default=0)

    def _chunks(self, sheet: str) -> Iterator[bytes]:
        """The sheet's XML in pieces that end with a row."""
        if sheet not in self._members:
            return
        with self._archive.open(self._members[sheet]) as member:
            begun = b""
            while chunk := member.read(_CHUNK_BYTES):
                whole, end, rest = (begun + chunk).rpartition(b"row>")
                yield whole + end
                begun = rest[-_CHUNK_BYTES:]


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)
