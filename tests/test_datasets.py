"""Public data sets, against counts that two other engines worked out."""

import json

import pytest

import relnb
from tests.support import shared

DATASETS = [
    "adventureworks",
    "chinook",
    "gtfs_nyc_subway",
    "mondial",
    "northwind",
    "omop_synthea",
    "openflights",
    "spider_flight_2_de",
]
NAMING = ("table", "columns", "ref_table", "ref_columns")
COUNTS = ("filled", "orphans", "distinct_orphans", "ref_rows")


def name_of(relation):
    return str([relation[part] for part in NAMING])


@pytest.fixture(scope="module", params=DATASETS)
def checked(request):
    folder = shared("datasets", request.param)
    truth = json.loads((folder / "truth.json").read_text(encoding="utf-8"))
    schema = {
        "tables": {table: {"key": key} for table, key in truth["keys"].items()},
        "relations": [{part: known[part] for part in NAMING} for known in truth["relations"]],
    }
    return truth, relnb.check(folder / "tables", schema, declared_only=True).to_dict()


def test_relation_counts_equal_the_truth(checked):
    truth, report = checked
    found = {name_of(r): [r[count] for count in COUNTS] for r in report["relations"]}
    assert found == {name_of(r): [r[count] for count in COUNTS] for r in truth["relations"]}


def test_verdicts_follow_from_the_truth(checked):
    truth, report = checked
    found = {name_of(relation): relation["verdict"] for relation in report["relations"]}
    for known in truth["relations"]:
        if not known["filled"]:
            expected = "not_testable"
        else:
            expected = (
                "confirmed" if known["ref_unique"] and not known["orphans"] else "contradicted"
            )
        assert found[name_of(known)] == expected, name_of(known)


def test_rows_and_primary_keys_equal_the_truth(checked):
    truth, report = checked
    tables = {table["name"]: table for table in report["tables"]}
    needed = {*truth["keys"], *(r[end] for r in truth["relations"] for end in NAMING[::2])}
    assert {name: tables[name]["rows"] for name in needed} == {
        name: truth["rows"][name] for name in needed
    }
    violations = {
        name: {
            "rows_with_empty_part": table["key_not_filled"],
            "surplus_duplicate_rows": table["key_repeats"],
        }
        for name, table in tables.items()
        if table["key_not_filled"] or table["key_repeats"]
    }
    assert violations == truth["key_violations"]
