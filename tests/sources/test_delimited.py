import csv
import gzip
import io
import random

import polars as pl
import pytest

from relnb.sources.files import FileOptions, delimited, open_file, text
from tests.sources.local import read, refusal, write

CLEAN = "id,name,city\n007,Zoë,Köln\n7,Ann,\n"
ROWS = [("id", "name", "city"), ("007", "Zoë", "Köln"), ("7", "Ann", None)]
AS_SAVED = {
    "clean": CLEAN,
    "no last line end": CLEAN.rstrip(),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr cr lf": CLEAN.replace("\n", "\r\r\n"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "comma and space": CLEAN.replace(",", ", "),
    "sep line": "sep=~\r\n" + CLEAN.replace(",", "~"),
    "title": "Customers\n" + CLEAN,
    "padded title": "Customers,,\n,,\n" + CLEAN,
    "title with a comma": "Customers, all\nMade on 2026-01-05\n\n" + CLEAN.replace(",", ";"),
    "empty rows": "\n" + CLEAN.replace("\n7", "\n\n,,\n   \n7") + ",,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": CLEAN.replace("city", "city,"),
    "trailing separators in the rows": CLEAN.replace("\n", ",\n").replace("city,", "city"),
    "padded header": CLEAN.replace("id,name", " id , name\u00a0"),
    "bom": CLEAN.encode("utf-8-sig"),
    "windows-1252": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "utf-32": CLEAN.encode("utf-32"),
    "gzip": gzip.compress(CLEAN.encode("cp1252")),
}


@pytest.fixture(autouse=True)
def small_files_take_the_path_of_large_ones(monkeypatch):
    monkeypatch.setattr(delimited, "_WORTH_MASKS", 0)


@pytest.fixture(params=[delimited.BLOCK_BYTES, 16], ids=["one block", "many blocks"])
def blocks(request, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", request.param)


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize("form", AS_SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, form):
    assert read(write(tmp_path, "t.csv", AS_SAVED[form])) == ROWS


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("id,name\n", [("id", "name")]),
        ("id\n1\n\n2\n", [("id",), ("1",), ("2",)]),
        (",name\n0,a\nx,b\n", [("column_1", "name"), ("0", "a"), ("x", "b")]),
        ("id;price\n1;2,5\n2;3,5\n", [("id", "price"), ("1", "2,5"), ("2", "3,5")]),
        ("id,tags\n1,a|b|c\n2,d|e|f\n", [("id", "tags"), ("1", "a|b|c"), ("2", "d|e|f")]),
        ('id,size\n1,5" disk\n2,3"\n', [("id", "size"), ("1", '5" disk'), ("2", '3"')]),
        ("id, name\n1,a\n2, b\n", [("id", "name"), ("1", "a"), ("2", " b")]),
        ("id,name\n 1,a \n", [("id", "name"), (" 1", "a ")]),
        ('"order\nid",^a$\n1,2\n', [("order id", "^a$"), ("1", "2")]),
        ("id,name\nx^,1\n", [("id", "name"), ("x^", "1")]),
        ("country,2025\nNL,1\n", [("country", "2025"), ("NL", "1")]),
    ],
)
def test_look_alikes_of_those_forms_are_left_as_they_are(tmp_path, content, rows):
    assert read(write(tmp_path, "t.csv", content)) == rows


def test_a_row_of_totals_is_kept_and_noted(tmp_path):
    path = write(tmp_path, "t.csv", "id,amount\n1,5\nTotal,5\n\n")
    assert read(path)[-1] == ("Total", "5")
    assert "looks like totals" in open_file(path, FileOptions())[0].notes[0]


def test_a_skipped_title_is_noted_without_its_words(tmp_path):
    (local,) = open_file(write(tmp_path, "t.csv", "Secret\n\n" + CLEAN), FileOptions())
    assert local.notes == ("t.csv: the header is taken to be row 3, below a title.",)


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("1,a,b\n2,secret\n3,a,b\n", "line 3: the row has 2 cells, but the header 3"),
        ("1,a,b\n2,secret,x,y\n3,a,b\n", "line 3: the row has 4 cells"),
        ("1,a,b\n2,secret,x,\n3,a,b\n", "line 3: the row has 4 cells"),
        ("1,secret\n2,a,b,c\n", "line 2: the row has 2 cells"),
        ('1,"a\nb",c\n2,secret', "line 4: the row has 2 cells"),
        ('1,a,b\n2,a,"secret\n3,a,b\n', "line 3: a quote is opened and never closed"),
        ('1,a,"secret\n2,a,b\n3,a,"c"\n', "line 2: a quote is not closed"),
        ("1,a,b\nid,name,city\n2,a,b\n", "line 3: the header is repeated"),
    ],
)
def test_a_damaged_row_is_named_by_its_line_whichever_column_is_read(tmp_path, body, message):
    said = refusal(write(tmp_path, "t.csv", "id,name,city\n" + body), "id")
    assert said.startswith(f"t.csv, {message}")
    assert "secret" not in said


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("id,name,id \n1,2,3\n", "2 columns named 'id'"),
        ("1,secret\n2,b\n", "starts with values"),
        ("ann,secret@example.org\nbob,b@example.org\n", "starts with values"),
        ('id,"name\n1,secret\n2,b\n', "line 1: a quote in the header"),
        ("name\nsecret, J\nDoe, K\n", "t.csv, line 2"),
        ("<!DOCTYPE html><p>secret", "no delimited text"),
        (b"PK\x03\x04secret\n", "no delimited text"),
        (gzip.compress(CLEAN.encode())[:-12], "cut off"),
        ("id\né\nü\n".encode() + b"secret\xff\n", "line 4: this is not UTF-8"),
        (b"id\n\xe9\nsecret\x81\n", "give its `encoding`"),
        (",".join(f"c{n}" for n in range(20_001)), "the limit is 20,000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_is_no_sound_table_is_refused(tmp_path, content, message):
    said = refusal(write(tmp_path, "t.csv", content))
    assert message in said
    assert "secret" not in said


def test_a_windows_1252_letter_is_itself_in_a_file_of_one_key(tmp_path):
    for letter in bytes(range(0x80, 0x100, 3)).decode("cp1252", errors="ignore"):
        for encoding in ("cp1252", "utf-8"):
            path = write(tmp_path, "t.csv", f"id\nk{letter}\n".encode(encoding))
            assert read(path)[1:] == [(f"k{letter}",)]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("mark", ["\ufeff", ""])
def test_utf_16_in_any_script_is_itself(tmp_path, encoding, mark):
    for key in ("串最表", "😀" * 1500, "a😀" * 1500, "Жук"):
        path = write(tmp_path, "t.csv", f"{mark}id\n{key}\n".encode(encoding))
        assert read(path) == [("id",), (key,)]


def test_an_accent_far_into_a_file_decides_its_encoding(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 50_000)
    path = write(tmp_path, "t.csv", ("id\n" + "plain\n" * 20_000 + "é\nè\n").encode("cp1252"))
    assert read(path)[-2:] == [("é",), ("è",)]


def test_encoding_and_separator_can_be_given(tmp_path):
    path = write(tmp_path, "t.csv", "id¦name\n1¦Жук, a\n".encode("cp1251"))
    assert read(path, encoding="cp1251", separator="¦") == [("id", "name"), ("1", "Жук, a")]
    assert "no known encoding" in refusal(path, encoding="klingon")


def test_a_long_cell_is_read_and_an_endless_line_refused(tmp_path):
    assert read(write(tmp_path, "t.csv", f'id,a\n\n1,"{"x" * 300_000}"\n'), "id")[1:] == [("1",)]
    endless = gzip.compress(b"x" * (text.MAX_ROW_BYTES + (1 << 20)), compresslevel=1)
    assert "over the limit of 64 MB" in refusal(write(tmp_path, "t.csv.gz", endless))


@pytest.mark.parametrize(
    ("rows", "na_is_empty"),
    [
        ("NA,1.5\nNL,NA\n", True),
        ("NA,1.5\nNL,2\n", False),
        ("NA,NA\nNL,x\n", False),
        ("NA,1\n" * 9_999 + "NL,NA\n", True),
        ("NA,1\n" * 10_000 + "NL,NA\n", False),
    ],
    ids=["numeric", "namibia", "text", "row 10,000", "row 10,001"],
)
def test_na_is_empty_where_any_numeric_column_holds_it(tmp_path, rows, na_is_empty):
    (local,) = open_file(write(tmp_path, "t.csv", "country,amount\n" + rows), FileOptions())
    (page,) = local.pages(("country",))
    assert page.null_values == ("NULL", "\\N", "NA")[: 2 + na_is_empty]


def random_cell(chance, numeric):
    if numeric and chance.random() < 0.98:
        return chance.choice(["", "0", str(chance.randrange(10 ** chance.randint(1, 18)))])
    odd = [
        "007",
        "-1",
        "+1",
        "1.0",
        " 1",
        "1:",
        "9" * 19,
        "x" * 70,
        '"',
        "a,b",
        "a\nb",
        "a\r\n",
        "é",
    ]
    return chance.choice(odd)


@pytest.mark.parametrize("seed", range(100))
def test_any_file_reads_as_the_standard_library_reads_it_or_is_refused(tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", chance.choice([64, 300, 1000]))
    names = [f"c{place}" for place in range(chance.randint(2, 9))]
    numeric = [chance.random() < 0.8 for _ in names]
    file = io.StringIO()
    csv.writer(file, lineterminator=chance.choice(["\n", "\r\n"])).writerows(
        [names, *([random_cell(chance, kind) for kind in numeric] for _ in range(100))]
    )
    content = file.getvalue()
    for _ in range(chance.choice([0, 0, 1, 2])):
        at = chance.randrange(len(content) // 2, len(content))
        content = content[:at] + chance.choice(['"', ",", "\n", "\r", ""]) + content[at + 1 :]
    wanted = tuple(chance.sample(names, chance.randint(1, 2)))
    path = write(tmp_path, "t.csv", content)

    try:
        rows = [
            row for row in csv.reader(io.StringIO(content, newline=""), strict=True) if any(row)
        ]
    except csv.Error:
        rows = [[]]
    if any(len(row) != len(names) for row in rows):
        assert "t.csv, line" in refusal(path, *wanted, plain_keys={"t": names})
        return
    found = read(path, *wanted, plain_keys={"t": names if seed % 3 else []})
    assert [["" if cell is None else str(cell) for cell in row] for row in found] == [
        [row[names.index(name)] for name in wanted] for row in rows
    ]


def test_only_plain_whole_numbers_in_compared_columns_skip_the_text(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 16)
    path = write(tmp_path, "t.csv", "a,b,c\n" + "9007199254740993,007,1\n" * 3)
    (local,) = open_file(path, FileOptions(plain_keys={"t": ["a", "b"]}))
    types = {name: next(local.pages((name,))).frame[name].dtype for name in "abc"}
    assert types == {"a": pl.Int64, "b": pl.String, "c": pl.String}
