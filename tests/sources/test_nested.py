"""JSON and Parquet files, and the lists nested in their rows."""

import json
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest

import relnb
from relnb.model.declarations import Schema, TableEntry
from relnb.sources.files import Files, json_rows
from tests.sources.local import read, refusal, rows_of, stated_relation, write

ORDERS = [
    {
        "id": 7,
        "to": {"city": "A"},
        "lines": [{"sku": "a", "tags": [1, 2]}, {"sku": "b", "tags": []}],
    },
    {"id": 8, "to": None, "lines": None},
    {"id": 9, "to": {"city": "B"}, "lines": [{"sku": "x", "tags": [3]}]},
]
FLAT = [{"id": 1, "name": "é"}, {"id": 2, "name": None}]


@pytest.fixture(params=["json", "ndjson", "parquet", "parts"])
def orders(request, tmp_path, monkeypatch):
    monkeypatch.setattr(json_rows, "_BLOCK_BYTES", 50)
    frame = pl.DataFrame(ORDERS)
    if request.param == "parts":
        (tmp_path / "orders").mkdir()
        frame[:2].write_parquet(tmp_path / "orders/part-0.parquet")
        frame[2:].write_parquet(tmp_path / "orders/part-1.parquet")
    else:
        getattr(frame, f"write_{request.param}")(tmp_path / f"orders.{request.param}")
    return tmp_path


def test_a_list_refers_to_the_declared_key(orders):
    files = Files(orders, Schema(tables={"orders": TableEntry(key=("id",))}))
    assert rows_of(files, "orders") == [(7, "A"), (8, None), (9, "B")]
    assert rows_of(files, "orders.lines") == [("a", 7, 1), ("b", 7, 2), ("x", 9, 1)]
    assert rows_of(files, "orders.lines.tags") == [(1, 7, 1, 1), (2, 7, 1, 2), (3, 9, 1, 1)]


def test_without_a_key_a_list_refers_to_the_position(orders):
    assert rows_of(Files(orders), "orders", "_position") == [(1,), (2,), (3,)]
    assert rows_of(Files(orders), "orders.lines", "_parent._position") == [(1,), (1,), (3,)]


def test_nesting_is_confirmed_and_a_list_table_is_tested_like_any_other(orders):
    write(orders, "products.csv", "sku\na\nb\n")
    stated = stated_relation("orders.lines", ["sku"], "products", ["sku"])
    report = relnb.check(orders, {"relations": [stated]}, declared_only=True).to_dict()
    assert {(r["table"], r["kind"], r["verdict"], r["filled"]) for r in report["relations"]} == {
        ("orders.lines", "nesting", "confirmed", 3),
        ("orders.lines.tags", "nesting", "confirmed", 3),
        ("orders.lines", "stated", "contradicted", 3),
    }


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(FLAT, ensure_ascii=False).encode("utf-16"),
        json.dumps(FLAT, ensure_ascii=False, indent=2).encode("utf-8-sig"),
        json.dumps({"count": 2, "errors": [], "data": FLAT}),
        json.dumps({"d": {"results": FLAT}}),
        "\r\n\r\n".join(map(json.dumps, FLAT)),
        json.dumps(FLAT).replace("null", "NaN"),
        pd.DataFrame(FLAT).to_json(),
        pd.DataFrame(FLAT).to_json(orient="split"),
        pd.DataFrame(FLAT).to_json(orient="table", index=False),
    ],
)
def test_json_as_programs_write_it(tmp_path, content):
    assert read(write(tmp_path, "t.json", content)) == [("id", "name"), (1, "é"), (2, None)]


def test_an_array_under_the_name_of_ndjson(tmp_path):
    assert read(write(tmp_path, "t.jsonl", json.dumps(FLAT, indent=1)))[1:] == [(1, "é"), (2, None)]


def test_json_numbers_are_exact_and_a_late_field_is_a_column(tmp_path):
    path = write(tmp_path, "t.ndjson", '{"a": 9007199254740993}\n{"a": 1.5, "b": true}\n')
    assert read(path) == [("a", "b"), (2**53 + 1, None), (Decimal("1.5"), True)]


def test_a_document_of_several_lists_is_several_tables(tmp_path):
    path = write(tmp_path, "db.json", json.dumps({"posts": FLAT, "users": FLAT}))
    assert list(Files(path).declare().tables) == ["posts", "users"]
    assert list(Files(tmp_path).declare().tables) == ["db.posts", "db.users"]


def test_the_names_of_a_large_mapping_do_not_become_columns(tmp_path):
    rows = [{"id": n, "scores": {f"user{n}": 1}} for n in range(1001)]
    assert read(write(tmp_path, "t.json", json.dumps(rows)))[0] == ("id", "scores")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.json", '[{"a": 1},\n{"a": "secret', "t.json, line 2: the JSON is damaged"),
        ("t.json", '[{"a": 1},\n"secret"]', "row 2 is no JSON object"),
        ("t.ndjson", '{"a": 1}\n\n{"a": secret}\n', "t.ndjson, line 3: the JSON is damaged"),
        ("t.ndjson", '{"a": 1}\n["secret"]\n', "line 2: this is no JSON object"),
        ("t.json", "[" + '{"a":' * 70 + "1" + "}" * 70 + "]", "limit of 64 levels"),
        ("t.json", "[" * 200_000, "limit of 64 levels"),
        ("t.json", "", "is empty"),
        ("t.parquet", "PAR1secret", "t.parquet is damaged"),
        ("t.parquet", "", "t.parquet is damaged"),
    ],
    ids=lambda value: value[:20],
)
def test_damage_is_named_and_no_value_quoted(tmp_path, name, content, message):
    said = refusal(write(tmp_path, name, content))
    assert message in said
    assert "secret" not in said


def test_damage_inside_a_parquet_file_fails_its_table(tmp_path):
    path = tmp_path / "t[1].parquet"
    pl.DataFrame({"id": range(5000)}).write_parquet(path)
    assert len(read(path)) == 5001
    content = path.read_bytes()
    path.write_bytes(content[:4] + b"\xff" * 200 + content[204:])
    assert "t[1].parquet is damaged" in refusal(path)


def test_hive_partitions_are_one_table_whose_values_stay_text(tmp_path):
    parts = {"007": {"id": [1]}, "a%2Fb": {"id": [2], "new": ["x"]}}
    for value, columns in {**parts, "__HIVE_DEFAULT_PARTITION__": {"id": [3]}}.items():
        path = write(tmp_path, f"sales/shop={value}/0.parquet", "")
        pl.DataFrame(columns).write_parquet(path)
    write(tmp_path, "sales/_SUCCESS", "")
    for source in (tmp_path, tmp_path / "sales"):
        assert rows_of(Files(source), "sales") == [
            (1, "007", None),
            (3, None, None),
            (2, "a/b", "x"),
        ]
        assert rows_of(Files(source), "sales", "new") == [(None,), (None,), ("x",)]
        assert rows_of(Files(source), "sales", "shop") == [("007",), (None,), ("a/b",)]
        assert Files(source).access("sales", "").rows == 3


@pytest.mark.parametrize(
    ("last", "columns"),
    [
        ('{"id": 9, "a": {"b": 1}}', ("id", "a.b")),
        ('{"id": 9, "a": 1, "late": 2}', ("id", "a", "late")),
        ('{"id": 9, "a": 123456789012345678901234567890, "q\\"": 1}', ("id", "a", 'q"')),
    ],
)
def test_the_last_of_many_like_lines_still_counts(tmp_path, monkeypatch, last, columns):
    monkeypatch.setattr(json_rows, "_BLOCK_BYTES", 50)
    monkeypatch.setattr("relnb.sources.files.json_lines._PIECE_BYTES", 1)
    path = tmp_path / "t.ndjson"
    path.write_text('{"id": 1, "a": null}\n' * 20 + f"{last}\n" * 9)
    names, *rows = read(path)
    assert (names, len(rows)) == (columns, 29)
    assert None not in rows[-1]
