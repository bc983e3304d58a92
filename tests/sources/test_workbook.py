import io
from datetime import date

import openpyxl
import pytest
from msoffcrypto.format.ooxml import OOXMLFile

import relnb
from relnb.sources.files import Files, sheet_xml
from tests.sources.local import read, refusal, stated_relation, workbook, write


def test_cells_keep_their_meaning(tmp_path):
    rows = [
        ("whole", "mixed", "day", "looked_up"),
        (10**15 + 1, "007", date(2026, 1, 5), "#N/A"),
        (None, 7, None, 1.5),
    ]
    assert read(workbook(tmp_path / "t.xlsx", S=rows))[1:] == [
        (10**15 + 1, "007", date(2026, 1, 5), "#N/A"),
        (None, "7", None, "1.5"),
    ]


def test_titles_margins_and_empty_rows_are_passed_over(tmp_path):
    rows = [[], [None, "Customers"], [], [None, " id", "name"], [None, 1, "a"], [], [None, 2, "b"]]
    assert read(workbook(tmp_path / "t.xlsx", S=rows)) == [("id", "name"), (1, "a"), (2, "b")]


def test_a_cell_beside_the_header_far_down_hides_no_row(tmp_path):
    rows = [["id"], *([n] for n in range(100)), [None, "a remark"]]
    assert len(read(workbook(tmp_path / "t.xlsx", S=rows))) == 102


def test_sheets_are_named_alone_or_after_their_file(tmp_path):
    rows = [["id"], [1]]
    path = workbook(tmp_path / "shop.xlsx", Orders=rows, Lines=rows)
    workbook(tmp_path / "only.XLSX", Sheet1=rows, Sheet2=[])
    assert list(Files(path).declare().tables) == ["Orders", "Lines"]
    assert list(Files(tmp_path).declare().tables) == ["only", "shop.Orders", "shop.Lines"]
    assert Files(path).access("Lines", "").rows == 1


def test_a_sheet_can_be_chosen_and_a_bad_one_fails_alone(tmp_path):
    path = workbook(tmp_path / "t.xlsx", Bad=[["id", "id"]], Good=[["id"], [1]])
    assert "t.xlsx, sheet Bad has 2 columns named 'id'" in refusal(path)
    assert read(path, sheet="Good") == [("id",), (1,)]
    assert "Did you mean 'Good'?" in refusal(path, sheet="God")


@pytest.mark.parametrize(
    ("cell", "reason"),
    [("=A2", "the formula in B2 has no stored result"), (2**53 + 1, "too long for a workbook")],
)
def test_a_column_whose_values_are_lost_is_never_judged(tmp_path, cell, reason):
    workbook(tmp_path / "t.xlsx", S=[["id", "parent"], [1, cell], [2, 1]])
    stated = stated_relation("t", ["parent"], "t", ["id"])
    (relation,) = relnb.check(tmp_path, {"relations": [stated]}).to_dict()["relations"]
    assert relation["verdict"] == "not_testable"
    assert reason in relation["reason"]

    unasked = Files(tmp_path).declare()
    assert unasked.tables["t"].columns == ("id",)
    assert reason in unasked.notes[0]


def test_rows_of_nothing_but_formulas_without_results_are_not_taken_for_empty(tmp_path):
    path = workbook(tmp_path / "t.xlsx", S=[["id"], ["=1+1"]])
    assert "no stored result" in refusal(path)


def test_a_password_opens_a_protected_workbook(tmp_path):
    locked = io.BytesIO()
    with workbook(tmp_path / "t.xlsx", S=[["id"], [1]]).open("rb") as plain:
        OOXMLFile(plain).encrypt("sesame", locked)
    path = write(tmp_path, "locked.xlsx", locked.getvalue())
    assert read(path, password="sesame") == [("id",), (1,)]
    assert "protected by a password" in refusal(path)
    assert refusal(path, password="wrong") == "locked.xlsx does not open with this password."


def test_workbooks_past_the_limits_are_refused_before_they_are_loaded(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "id", 1
    book.save(path := tmp_path / "t.xlsx")
    assert "Clear stray cells" in refusal(path)
    monkeypatch.setattr(sheet_xml, "MAX_UNPACKED_BYTES", 1000)
    assert "unpacks to over the limit" in refusal(path)


@pytest.mark.parametrize("keep", [0, 10, 2000])
def test_a_cut_off_workbook_is_refused(tmp_path, keep):
    content = workbook(tmp_path / "t.xlsx", S=[["id"], [1]]).read_bytes()
    assert "t.xlsx is damaged" in refusal(write(tmp_path, "t.xlsx", content[:keep]))
