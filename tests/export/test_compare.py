import json

import pytest

import relnb
from relnb.cli import main
from relnb.export.compare import compare
from relnb.model.declarations import Tolerance
from tests.export.reports import broken, hostile, relation, report, table, untested

TOLERATED = {"tolerated": True, "tolerance": Tolerance(count=5, reason="known")}
PARTIAL = {"counts_complete": False}
CANDIDATE = {"kind": "candidate"}
REPEATS = {"key_verdict": "not_unique", "key_repeats": 1}


@pytest.mark.parametrize(
    ("before", "after", "kind", "code"),
    [
        (relation(), broken(), "newly_contradicted", 1),
        (untested("open"), broken(**PARTIAL), "newly_contradicted", 1),
        (relation(), broken(**TOLERATED), "newly_contradicted", 0),
        (relation(**CANDIDATE), broken(**CANDIDATE), "newly_contradicted", 0),
        (broken(), broken(orphans=3), "worse", 1),
        (broken(orphans=3), broken(orphans=1, mismatches=1), "worse", 1),
        (broken(**TOLERATED), broken(orphans=3, **TOLERATED), "worse", 0),
        (broken(**TOLERATED), broken(orphans=6, **PARTIAL), "worse", 1),
        (broken(), relation(), "repaired", 0),
        (broken(**PARTIAL), relation(), "repaired", 0),
        (broken(orphans=0, ref_repeats=1), relation(unique=False), "not_compared", 0),
        (broken(), untested("not_testable"), "no_longer_tested", 3),
        (relation(), untested("skipped"), "no_longer_tested", 3),
        (untested("not_testable"), relation(), "newly_tested", 0),
        (broken(orphans=3), broken(), "counts_moved", 0),
        (relation(), relation(filled=5001), "counts_moved", 0),
        (broken(orphans=1, **PARTIAL), broken(orphans=9), "not_compared", 0),
        (broken(orphans=9), broken(orphans=1, **PARTIAL), "not_compared", 0),
        (broken(**PARTIAL), broken(**PARTIAL), "not_compared", 0),
        (broken(), broken(), None, 0),
        (untested("skipped"), untested("skipped"), None, 0),
    ],
)
def test_how_a_relation_changed(before, after, kind, code):
    comparison = compare(report(before), report(after))
    assert [change.kind for change in comparison.changes] == ([kind] if kind else [])
    assert comparison.exit_code() == code


@pytest.mark.parametrize(
    ("before", "after", "kind", "code"),
    [
        (table(), table(**REPEATS), "newly_contradicted", 1),
        (table(key_origin="found"), table(key_origin="found", **REPEATS), "newly_contradicted", 0),
        (table(**REPEATS), table(), "repaired", 0),
        (table(**REPEATS), table(key=("id", "line")), "not_compared", 0),
        (table(), table(rows=7), "counts_moved", 0),
        (table(), table(state="failed", key_verdict="not_read", rows=7), "no_longer_tested", 3),
    ],
)
def test_how_a_key_changed(before, after, kind, code):
    comparison = compare(report(tables=[before]), report(tables=[after]))
    assert ([change.kind for change in comparison.changes], comparison.exit_code()) == (
        [kind],
        code,
    )


def test_leaving_out_the_bad_partition_repairs_nothing():
    comparison = compare(
        report(broken(), partitions=("a", "b")), report(relation(), partitions=("a",))
    )
    assert {change.kind for change in comparison.changes} == {"not_compared"}


def test_what_came_and_went():
    comparison = compare(report(relation()), report(relation("orders")))
    assert [(change.kind, change.subject) for change in comparison.changes] == [
        ("added", "orders(invoice_id) -> invoices(id)"),
        ("added", "orders"),
        ("removed", "lines(invoice_id) -> invoices(id)"),
        ("removed", "lines"),
    ]


def test_strict_and_unfinished_and_empty():
    before = report(relation(**CANDIDATE))
    assert compare(before, report(broken(**CANDIDATE))).exit_code(strict=True) == 1
    assert compare(before, report(untested("open"), status="paused")).exit_code() == 4
    assert compare(before, report()).exit_code() == 2


def test_no_change_does_not_pass_for_all_well():
    nothing = report(untested("not_testable"))
    lines = repr(compare(nothing, nothing)).splitlines()
    assert lines[:2] == ["Nothing changed.", "As it stands: No relation could be tested."]


def test_a_notebook_shows_it_as_inert_html():
    html = compare(report(relation()), hostile())._repr_html_()
    assert "Newly contradicted" in html
    assert "<script>" not in html


def test_the_command_compares_a_saved_analysis_with_a_json_report(tmp_path, capsys):
    data = tmp_path / "data"
    data.mkdir()
    (data / "invoices.csv").write_text("id\n1\n2\n")
    (data / "lines.csv").write_text("invoice_id\n1\n2\n")
    (data / "keys.sql").write_text("create table lines (invoice_id int references invoices (id))")
    before, after, saved = (str(tmp_path / f"{name}.json") for name in ("before", "after", "saved"))
    relnb.check(data, data / "keys.sql", declared_only=True).save(before)
    (data / "lines.csv").write_text("invoice_id\n1\n3\n")
    relnb.check(data, data / "keys.sql", declared_only=True).export("json", after)
    assert main(["compare", before, after, "--output", saved]) == 1
    assert capsys.readouterr().out.startswith("1 regression.\n")
    assert (
        json.loads((tmp_path / "saved.json").read_text())["changes"][0]["after"] == "Contradicted"
    )
    assert main(["compare", after, before, "--format", "markdown"]) == 0
    assert "## Repaired" in capsys.readouterr().out
    assert main(["compare", before, str(data / "lines.csv")]) == 2
