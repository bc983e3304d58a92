"""A marker in every non-key cell and in the credentials must turn up nowhere."""

import base64
import logging
import os
import re
import sqlite3
import traceback
import zipfile
import zlib
from contextlib import closing, suppress
from pathlib import Path

import pytest

import relnb
from relnb.demo.loopback import Response
from relnb.demo.store import DemoTable
from relnb.export import FORMATS
from relnb.export.compare import compare
from relnb.export.html import report_fragment
from tests.export.reports import report
from tests.support import FakeClock

MARKER = "zq7marker"
ORPHAN = "INV-90001"
"""An id, which must turn up: that shows that the search sees through each container."""
INVOICES = [
    {"id": f"INV-{n}", "currency": f"{MARKER}A", "memo": f"{MARKER} {n}"} for n in range(1, 251)
]
LINES = [
    {"id": n, "invoice_id": invoice["id"], "currency": f"{MARKER}A", "text": f"{MARKER} {n * 3}"}
    for n, invoice in enumerate(INVOICES, 1)
]
LINES[7] = LINES[7] | {"invoice_id": ORPHAN}
RELATION = {"table": "lines", "columns": "invoice_id", "ref_table": "invoices", "ref_columns": "id"}
KEYS = {"invoices": {"key": "id"}, "lines": {"key": "id"}}


def unpacked(path):
    """A file's bytes, with all that is zipped, deflated or base64-encoded in it."""
    content = [path.read_bytes()]
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            content += map(archive.read, archive.namelist())
    if content[0].startswith(b"SQLite format"):
        with closing(sqlite3.connect(path)) as database:
            tables = database.execute("select name from sqlite_master where type = 'table'")
            rows = [
                row for (t,) in tables.fetchall() for row in database.execute(f"select * from {t}")
            ]
        for blob in (cell for row in rows for cell in row if isinstance(cell, bytes)):
            for start in re.finditer(b"\x78[\x01\x5e\x9c\xda]", blob):
                with suppress(zlib.error):
                    content.append(zlib.decompressobj().decompress(blob[start.start() :]))
    content += map(base64.b64decode, re.findall(rb"base64,([\w+/=]+)", content[0]))
    return b"\n".join(content).decode(errors="replace").lower()


def write_everything(analysis, folder, logs):
    folder.mkdir()
    for format in FORMATS:
        analysis.export(format, folder / format)
    analysis.export_excel(folder / "excel")
    analysis.save(folder / "saved")
    texts = {
        "tickets": [analysis.evidence(result.id) for result in analysis.report.relations],
        "fragment": [report_fragment(analysis.report)],
        "frames": [repr(frame.to_dicts()) for frame in (analysis.relations, analysis.tables)],
        "comparison": [repr(compare(report(), analysis.report))],
        "logs": [logs, repr(analysis), repr(analysis.connection)],
    }
    for name, parts in texts.items():
        (folder / name).write_text("\n".join(parts), encoding="utf-8")


def holding(text, *folders):
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return {path.name for path in files if text.lower() in unpacked(path)}


def csv_text(rows):
    return "\n".join(",".join(map(str, row)) for row in [rows[0], *(r.values() for r in rows)])


def test_files(tmp_path, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    data, out = tmp_path / "data", tmp_path / "out"
    data.mkdir()
    mismatched = [*LINES, LINES[0] | {"currency": f"{MARKER}B"}]
    (data / "invoices.csv").write_text(csv_text(INVOICES))
    (data / "lines.csv").write_text(csv_text(mismatched))
    (data / "ragged.csv").write_text(f"id,a\n1,{MARKER}\n2,{MARKER},{MARKER},{MARKER}\n")
    (data / "broken.json").write_text(f'[{{"id": 1, "a": "{MARKER}"}}, {MARKER}]')
    candidate = RELATION | {"columns": "text", "ref_columns": "memo", "kind": "candidate"}
    relations = [
        RELATION | {"carried": {"currency": "currency"}},
        RELATION | {"where": "cast(text as integer) > 0"},
        candidate,
    ]
    analysis = relnb.check(
        data, {"tables": KEYS | {"ragged": {"key": "id"}}, "relations": relations}
    )
    assert [r.mismatches for r in analysis.report.relations if r.carried] == [1]
    assert sum(table.state == "failed" for table in analysis.report.tables) == 2

    write_everything(analysis, out, caplog.text + "".join(capfd.readouterr()))

    assert holding(ORPHAN, out) >= {"text", "json", "markdown", "html", "junit", "excel", "saved"}
    assert holding(MARKER, out, Path(os.environ["RELNB_HOME"])) == set()


def test_a_web_platform_with_credentials_and_its_cache(tmp_path, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    tables = {
        "invoices": DemoTable(INVOICES),
        "lines": DemoTable(LINES, refers={"invoice_id": "invoices"}),
        "refused": DemoTable(LINES, refers={"invoice_id": "invoices"}),
    }
    secrets = {"auth": f"{MARKER}-token", "headers": {"X-Key": f"{MARKER}-header"}}
    echo = Response({"error": {"message": f"{MARKER}-token has no right to this"}}, 403)
    clock = FakeClock()
    with relnb.demo.platform(tables, clock=clock) as platform:
        platform.interfere = lambda asked: echo if asked.path.endswith("/refused") else None
        source = platform.connect(params={"api_key": f"{MARKER}-key"}, **secrets)
        analysis = relnb.check(
            source, clock=clock, cache_dir=tmp_path / "cache", stop_at_first=False
        )
        platform.interfere = lambda asked: echo
        with pytest.raises(relnb.RelnbError) as refusal:
            relnb.check(platform.connect(**secrets), clock=clock, keep_pages=False)
    error = "".join(traceback.format_exception(refusal.value))

    write_everything(analysis, tmp_path / "out", caplog.text + error + "".join(capfd.readouterr()))

    assert "failed" in {table.state for table in analysis.report.tables}
    assert holding(ORPHAN, tmp_path / "cache")
    assert holding(MARKER, tmp_path, Path(os.environ["RELNB_HOME"])) == set()
