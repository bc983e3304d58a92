"""The same data gives the same counts in every form, and they are those of a naive oracle."""

import gzip
import random
import uuid
from datetime import date, timedelta

import polars as pl
import pytest

import relnb
from relnb.sources import frames
from relnb.sources.files import delimited
from tests.sources.local import write_workbook

KEYS = {
    "dense": lambda n: n,
    "sparse": lambda n: (n - 9) * 10**13 + 1,
    "text": lambda n: ["é", "0", "00", "A ", 'a,"'][n % 5] + str(n // 5),
    "guid": lambda n: str(uuid.UUID(int=(n + 1) * 0xABCDEF123456789)),
    "date": lambda n: date(2026, 1, 1) + timedelta(n),
}
SCHEMA = {
    "tables": {"parent": {"key": ["id"]}},
    "relations": [
        {"table": "child", "columns": columns, "ref_table": "parent", "ref_columns": columns}
        for columns in (["id"], ["id", "part"])
    ],
}


FILES = {
    "csv": pl.DataFrame.write_csv,
    "tsv": lambda frame, path: frame.write_csv(path, separator="\t", null_value="\\N"),
    "txt": lambda frame, path: path.write_text(frame.write_csv(separator=";"), "utf-16"),
    "csv.gz": lambda frame, path: path.write_bytes(gzip.compress(frame.write_csv().encode())),
    "parquet": pl.DataFrame.write_parquet,
    "json": pl.DataFrame.write_json,
    "ndjson": pl.DataFrame.write_ndjson,
    "xlsx": write_workbook,
}
FRAMES = {
    "polars": lambda frame: frame,
    "lazy": pl.DataFrame.lazy,
    "pandas": pl.DataFrame.to_pandas,
    "pandas objects": lambda frame: frame.to_pandas().astype(object),
}


def random_rows(chance, key, numbers):
    return [
        (
            None if chance.random() < 0.1 else key(number),
            None if chance.random() < 0.1 else chance.randrange(2),
            "x",
        )
        for number in numbers
    ]


def oracle(child, parent, width):
    filled = [row[:width] for row in child if None not in row[:width]]
    orphans = [value for value in filled if value not in {row[:width] for row in parent}]
    return len(filled), len(orphans), len(set(orphans))


def in_form(form, name, frame, folder):
    if form in FRAMES:
        return FRAMES[form](frame)
    FILES[form](frame, folder / f"{name}.{form}")
    return folder / f"{name}.{form}"


@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.parametrize("form", [*FILES, *FRAMES])
def test_every_form_agrees_with_the_oracle(tmp_path, monkeypatch, form, kind):
    chance = random.Random(f"{form} {kind}")
    monkeypatch.setattr(frames, "PAGE_ROWS", chance.choice([7, 1000]))
    monkeypatch.setattr(delimited, "BLOCK_BYTES", chance.choice([100, 10_000]))
    monkeypatch.setattr(delimited, "_WORTH_MASKS", chance.choice([0, 10_000]))
    rows = {
        "parent": random_rows(chance, KEYS[kind], chance.sample(range(40), 30)),
        "child": random_rows(chance, KEYS[kind], chance.choices(range(40), k=80)),
    }
    # The two tables are of the same family, but seldom in the same form.
    forms = {"child": form, "parent": chance.choice(list(FRAMES if form in FRAMES else FILES))}
    tables = {
        name: in_form(
            forms[name], name, pl.DataFrame(data, ["id", "part", "x"], orient="row"), tmp_path
        )
        for name, data in rows.items()
    }

    report = relnb.check(
        tables if form in FRAMES else tmp_path, SCHEMA, declared_only=True
    ).to_dict()

    found = {
        len(r["columns"]): (r["filled"], r["orphans"], r["distinct_orphans"])
        for r in report["relations"]
    }
    assert found == {width: oracle(rows["child"], rows["parent"], width) for width in (1, 2)}
    assert {table["name"]: table["rows"] for table in report["tables"]} == {
        "parent": 30,
        "child": 80,
    }


@pytest.mark.parametrize("seed", range(12))
def test_keys_taken_as_numbers_give_the_report_that_their_text_gives(tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    for name in ("parent", "child"):
        keys = [str(number) for number in chance.sample(range(70), 60)]
        for odd in chance.sample(["07", "7.0", "NULL", "NA", "x", "-1", "", "1e1"], seed % 4):
            keys[chance.randrange(60)] = odd
        (tmp_path / f"{name}.csv").write_text("id,part\n" + "".join(f"{k},1\n" for k in keys))

    def outcome():
        analysis = relnb.check(tmp_path, SCHEMA, declared_only=True)
        offenders = analysis.exceptions("child", ["id"])["id"].cast(pl.String)
        return analysis.to_dict()["relations"], offenders.to_list()

    as_text = outcome()
    monkeypatch.setattr(frames, "PAGE_ROWS", 20)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 50)
    monkeypatch.setattr(delimited, "_WORTH_MASKS", 0)
    assert outcome() == as_text
