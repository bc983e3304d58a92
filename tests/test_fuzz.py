"""Damaged input to each parser of relnb's own gives a result or one of relnb's errors.

`RELNB_FUZZ_ROUNDS=5000 pytest tests/test_fuzz.py` searches longer.
"""

import io
import json
import os
import random
import re
import zipfile

import httpx
import polars as pl
import pytest

import relnb
from relnb.demo.loopback import Loopback, Response
from relnb.model.settings import Settings
from relnb.schema import read_schema
from relnb.sources.databases.address import parse_address
from relnb.sources.web.limits import read_limits, retry_after
from relnb.sources.web.vendors.soql import selected_columns, with_parameters
from tests.lineage.support import SHOP_SQL
from tests.sources.local import write_workbook
from tests.sources.web.support import books

ROUNDS = int(os.environ.get("RELNB_FUZZ_ROUNDS", "60"))
TOKEN = re.compile(r'"[\w .]*"|\w+|\s+|.', re.DOTALL)
ODD = [*"\"'()[]{},;:=.*\\\n\r\0-%<>&", "", "null", "[]", "{}", '""', "true", "é", "1e999", "nan"]
ODD += ["-1", "0", "9" * 30, "1.5"]
ROWS = pl.DataFrame({"id": [1, 2, 3], "ref": [1, None, 7], "name": ["a", 'b, "c"', "2024-01-31"]})
RELATION = {"table": "t", "columns": ["ref"], "ref_table": "t", "ref_columns": ["id"]}


def mutants(text):
    pick, tokens = random.Random(0), TOKEN.findall(text)
    for _ in range(ROUNDS):
        changed = list(tokens)
        for _ in range(pick.choice([1, 1, 2, 4])):
            at = pick.randrange(len(changed))
            changed[at] = pick.choice([*pick.sample(ODD, 2), pick.choice(tokens), changed[at] * 2])
        yield "".join(changed)


def survives(text, parse):
    parse(text)
    crashes = {}
    for mutant in mutants(text):
        try:
            parse(mutant)
        except relnb.RelnbError:
            continue
        except Exception as error:
            place = pytest.ExceptionInfo.from_exception(error).traceback
            own = [entry for entry in place if f"{os.sep}relnb{os.sep}" in str(entry.path)][-1]
            crashes.setdefault(f"{own.path.name}:{own.lineno + 1} {type(error).__name__}", mutant)
    assert crashes == {}


def through_file(path, use):
    def parse(text):
        path.write_text(text, "utf-8", newline="")
        use(path)

    return parse


@pytest.fixture(scope="module")
def shop():
    return relnb.check(relnb.demo.files(), declared_only=True)


@pytest.mark.parametrize(
    ("format", "name"),
    [("toml", "a.toml"), ("dbt", "a.yml"), ("frictionless", "a.json"), ("sql", "a.sql")],
)
def test_schema_files(shop, tmp_path, format, name):
    survives(shop.export(format), through_file(tmp_path / name, read_schema))


def test_analysis_files(tmp_path):
    relnb.check({"t": ROWS}, {"relations": [RELATION]}).save(path := tmp_path / "a.json")
    reopen = through_file(path, lambda path: relnb.Analysis.open(path, {"t": ROWS}).export("html"))
    survives(path.read_text("utf-8"), reopen)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", ROWS.write_csv()),
        ("t.json", json.dumps({"data": [{"id": 1, "ref": 1.0, "a": {"b": [{"c": 1}, {"c": 2}]}}]})),
        ("t.ndjson", ROWS.write_ndjson()),
    ],
)
def test_tables(tmp_path, name, text):
    survives(text, through_file(tmp_path / name, lambda path: relnb.check(path).export()))


def test_sheets(tmp_path):
    write_workbook(ROWS, path := tmp_path / "t.xlsx")
    book, sheet = zipfile.ZipFile(io.BytesIO(path.read_bytes())), "xl/worksheets/sheet1.xml"

    def parse(text):
        with zipfile.ZipFile(path, "w") as changed:
            for name in book.namelist():
                changed.writestr(name, text if name == sheet else book.read(name))
        relnb.check(path)

    survives(book.read(sheet).decode(), parse)


def test_conditions():
    def parse(where):
        relnb.check({"t": ROWS}, {"relations": [RELATION | {"where": where}]}, declared_only=True)

    survives("not (id in (1, 2) or name like 'a%') and upper(name) <> 'x' and ref / 2 > 0", parse)


def test_formulas():
    def parse(formula):
        relnb.Catalog({"t": ROWS}, {"tables": {"t": {"formulas": {"f": formula}}}}).preview("t")

    survives(
        "case when id between 1 and 2 then lpad(cast(round(ref * 1.5, 1) as text), 5, '0') "
        "else coalesce(substr(name, 1, 2), '') || year(try_cast(name as date)) end",
        parse,
    )


def test_lineage():
    survives(SHOP_SQL, lambda sql: relnb.trace_lineage(sql).end_to_end())


def test_odata_metadata():
    with relnb.demo.platform(books(2, 2)) as platform:
        documents = [httpx.get(f"{platform.url.rstrip('/')}/$metadata").text]
    with Loopback(lambda asked: Response(documents[-1].encode())) as server:

        def parse(text):
            documents.append(text)
            relnb.Analysis(relnb.OData(server.origin), keep_pages=False).plan()

        survives(documents[0], parse)


def test_limit_headers():
    names = ["RateLimit", "RateLimit-Policy", "X-RateLimit-Limit", "X-RateLimit-Remaining"]
    names += ["X-RateLimit-Reset", "Sforce-Limit-Info", "Retry-After"]

    def parse(text):
        headers = httpx.Headers(list(zip(names, text.encode().split(b"|"), strict=False)))
        read_limits(headers, 1.8e9)
        assert 0 <= (retry_after(headers, 1.8e9) or 0) < float("inf")

    survives(
        '"day";r=5;t=60|"day";q=9;w=86400|60, 60;w=60|7|1800000060|api-usage=3/9|'
        "Fri, 15 Jan 2027 08:01:00 GMT",
        parse,
    )


def test_short_texts():
    survives("postgresql://u:p%40@[::1]:5432/db?schemas=a,b&sslmode=require", parse_address)
    survives("7,5 %", lambda share: Settings(share_day=share))
    survives(
        "SELECT c.Id, MAX(A) a FROM Contact c WHERE N = 'a?' AND At > ?",
        lambda soql: selected_columns(with_parameters(soql, [1])),
    )
