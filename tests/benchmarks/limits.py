"""Input past each limit of docs/limits.md, in a process that is killed past a time and a size.

python -m tests.benchmarks.limits
"""

import gzip
import itertools
import os
import tempfile
import threading
import time
import zipfile
from pathlib import Path

import openpyxl
import polars as pl

import relnb
from relnb.demo.loopback import Loopback, Response
from tests.benchmarks.measure import in_fresh_process, peak_mb, print_table

SECONDS, MEGABYTES = 30, 2048
MEBIBYTE = 1 << 20
METADATA = """<Edmx Version="4.0"><DataServices><Schema Namespace="n">
<EntityType Name="T"><Key><PropertyRef Name="id"/></Key><Property Name="id" Type="Edm.Int32"/>{}
</EntityType><EntityContainer Name="c"><EntitySet Name="t" EntityType="n.T"/></EntityContainer>
</Schema></DataServices></Edmx>"""
KEYED = {"tables": {"t": {"key": ["id"]}}}


def file(name, *pieces):
    with gzip.open(path := Path(f"{name}.gz"), "wb", 1) as packed:
        packed.writelines(itertools.chain(*pieces))
    return lambda: relnb.check(path)


def workbook(*pieces):
    openpyxl.Workbook().save("empty.xlsx")
    sheet = "xl/worksheets/sheet1.xml"
    with (
        zipfile.ZipFile("empty.xlsx") as empty,
        zipfile.ZipFile("t.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book,
    ):
        for name in set(empty.namelist()) - {sheet}:
            book.writestr(name, empty.read(name))
        with book.open(sheet, "w", force_zip64=True) as part:
            rows = itertools.chain(*pieces)
            part.writelines([b"<worksheet><sheetData>", *rows, b"</sheetData></worksheet>"])
    return lambda: relnb.check("t.xlsx")


def platform(rows, properties="", prologue=""):
    document = (prologue + METADATA.format(properties)).encode()
    server = Loopback(lambda asked: Response(document) if "metadata" in asked.path else rows())
    return lambda: relnb.check(server.origin, KEYED, keep_pages=False)


def schema_file():
    with Path("a.toml").open("wb") as schema:
        schema.truncate(600 * MEBIBYTE)
    return lambda: relnb.check(relnb.demo.files(), "a.toml")


def lineage(sql):
    return lambda: relnb.trace_lineage(sql)


def tree():
    chain = pl.DataFrame({"id": range(1, 100_000), "up": [None, *range(1, 99_999)]})
    return lambda: relnb.load_table(
        chain, "sqlite:///t.db", "t", tree=("id", "up"), tree_format="levels"
    )


def endless(piece):
    return itertools.repeat(piece * MEBIBYTE)


NUMBERS = itertools.count()
CELL = b'<row r="%d"><c r="%b%d"><v>1</v></c></row>'
CASES = {
    "100,000 columns": lambda: file("t.csv", (b"c%d," % n for n in range(100_000)), [b"z\n"]),
    "A row of 1 GiB": lambda: file("t.csv", [b"a,b\n1,"], [b"x" * MEBIBYTE] * 1024),
    "A quote left open for 1 GiB": lambda: file(
        "t.csv", [b'a,b\n1,"'], [b"xxxxxxx\n" * (MEBIBYTE // 8)] * 1024
    ),
    "JSON of 3 GiB": lambda: file("t.json", [b"["], [b" " * MEBIBYTE + b"\n"] * 3072),
    "JSON 100,000 levels deep": lambda: file("t.json", [b'[{"a":' * 50_000, b"1", b"}]" * 50_000]),
    "A workbook of 3 GiB, unpacked": lambda: workbook([b" " * MEBIBYTE] * 3072),
    "A sheet of 17 billion cells": lambda: workbook(
        [CELL % (1, b"A", 1), CELL % (MEBIBYTE, b"XFD", MEBIBYTE)]
    ),
    "A schema file of 600 MiB": schema_file,
    "An endless answer": lambda: platform(lambda: Response(endless(b" "))),
    "Endless redirects": lambda: platform(
        lambda: Response(b"", 302, {"Location": f"/t?n={next(NUMBERS)}"})
    ),
    "Endless empty pages": lambda: platform(
        lambda: Response({"value": [], "@odata.nextLink": f"/t?$skiptoken={next(NUMBERS)}"})
    ),
    "XML entities": lambda: platform(None, "&a;", '<!DOCTYPE Edmx [<!ENTITY a "aaaa">]>'),
    "SQL of 100 million characters": lambda: lineage("select 1;" * 11_111_111),
    "A statement of 5 million": lambda: lineage("select a" + ", a" * 1_700_000 + " from t"),
    "SQL 10,000 levels deep": lambda: lineage("select " + "(" * 10_000 + "a" + ")" * 10_000),
    "A tree of 100,000 levels": tree,
}


def keep_within_caps():
    deadline = time.monotonic() + SECONDS
    while time.monotonic() < deadline and peak_mb() < MEGABYTES:
        time.sleep(0.05)
    os._exit(1)


def refusal(case):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        attempt = CASES[case]()
        threading.Thread(target=keep_within_caps, daemon=True).start()
        start = time.perf_counter()
        try:
            result = attempt()
        except relnb.RelnbError as error:
            message = str(error)
        else:
            is_analysis = isinstance(result, relnb.Analysis)
            message = result.report.tables[0].reason if is_analysis else str(result.faults[0])
        assert message
        return time.perf_counter() - start, message


if __name__ == "__main__":
    runs = {case: in_fresh_process(f"{__spec__.name}:refusal", case, repeat=1) for case in CASES}
    print_table(
        ["Input", "Refused after", "Peak", "With"],
        [[c, f"{r.result[0]:.1f} s", f"{r.peak_mb:,.0f} MB", r.result[1]] for c, r in runs.items()],
    )
