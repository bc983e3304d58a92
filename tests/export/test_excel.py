import csv
import io
import shutil
import subprocess
from dataclasses import replace

import openpyxl

from relnb.export.excel import workbook_bytes
from relnb.model.counts import Example
from tests.export.reports import broken, hostile, report, varied
from tests.support import require

IDS = ["007", "9007199254740993", "=1+1", "+1", "@a", "1e5", "#N/A", "2027-01-05", " a ", "_x0041_"]


def opened(made):
    return openpyxl.load_workbook(io.BytesIO(workbook_bytes(made)))


def records(sheet):
    header, *rows = sheet.values
    return [dict(zip(header, row, strict=True)) for row in rows]


def test_the_sheets_have_filters_frozen_headers_and_real_numbers():
    book = opened(varied())
    assert book.sheetnames == ["Summary", "Relations", "Exceptions", "Tables", "Synonyms"]
    for sheet in book.worksheets[1:]:
        assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("A2", sheet.dimensions)
    first, *_, skipped = records(book["Relations"])
    assert (first["Verdict"], first["Filled"], first["Orphans"]) == ("Contradicted", 5000, 2)
    assert (skipped["Verdict"], skipped["Orphans"]) == ("Skipped", None)
    assert records(book["Exceptions"])[-1]["Problem"] == "Repeated"
    assert records(book["Synonyms"])[0]["Keys"] == "Overlapping"


def test_partial_counts_are_marked():
    book = opened(report(replace(broken(), counts_complete=False)))
    assert records(book["Relations"])[0]["Counts"] == "Partial"


def test_no_text_becomes_a_formula_and_an_empty_report_is_a_workbook_too():
    cells = [cell for sheet in opened(hostile()) for row in sheet for cell in row]
    assert {cell.data_type for cell in cells} <= {"s", "n", "d"}
    assert any(str(cell.value).startswith("=1+1\\x1b") for cell in cells)
    assert opened(report())["Summary"]["B1"].value.startswith("Nothing to check")


def test_libreoffice_shows_every_id_as_it_is(tmp_path):
    office = require(shutil.which("soffice"), "LibreOffice")
    examples = tuple(Example(problem="orphan", value={"invoice_id": id}) for id in IDS)
    (tmp_path / "report.xlsx").write_bytes(workbook_bytes(report(broken(examples=examples))))
    every_sheet = "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,false,true,true,false,false,-1"
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = [office, profile, "--headless", "--convert-to", every_sheet, "report.xlsx"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    with (tmp_path / "report-Exceptions.csv").open(encoding="utf-8") as shown:
        assert [row["Value"] for row in csv.DictReader(shown)] == IDS
