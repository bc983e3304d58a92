"""Accepted exceptions, the assertion and the ticket, on real reads."""

import json
import tomllib

import polars as pl
import pytest

import relnb
from relnb.testing import assert_relations_hold

LINES = {"table": "lines", "columns": "invoice_id", "ref_table": "invoices", "ref_columns": "id"}


def frames(*referring):
    lines = pl.DataFrame({"invoice_id": referring}, schema={"invoice_id": pl.Int64})
    return {"invoices": pl.DataFrame({"id": [1, 2]}), "lines": lines}


def schema(**changes):
    return {"tables": {"invoices": {"key": "id"}}, "relations": [LINES | changes]}


@pytest.mark.parametrize(
    ("accepted", "code"),
    [({"count": 1}, 0), ({"count": 0}, 1), ({"fraction": 0.25}, 0), ({"fraction": 0.24}, 1)],
)
def test_a_tolerance_changes_the_exit_code_and_not_the_verdict(accepted, code):
    analysis = relnb.check(frames(1, 2, 2, 9), schema(tolerance=accepted | {"reason": "legacy"}))
    assert (analysis.report.relations[0].verdict, analysis.report.exit_code()) == (
        "contradicted",
        code,
    )
    assert "legacy" in analysis.export("text")


def test_values_that_must_not_match():
    text = relnb.check(frames(2, 9), schema(must_not_match=True)).export("text")
    assert "1 forbidden match" in text
    assert "invoice_id=2" in text
    assert_relations_hold(frames(8, 9), schema(must_not_match=True))


def test_the_assertion_fails_with_the_evidence():
    with pytest.raises(
        AssertionError, match=r"(?s)1 relation is contradicted.*invoice_id=9 in row 2"
    ):
        assert_relations_hold(frames(1, 9), schema())


def test_the_assertion_reads_an_analysis_and_returns_it():
    analysis = relnb.Analysis(frames(1, 2), schema())
    assert assert_relations_hold(analysis).report.status == "finished"


def test_the_assertion_never_passes_on_nothing():
    with pytest.raises(AssertionError, match="No relation could be tested"):
        assert_relations_hold(frames(None), schema())
    with pytest.raises(AssertionError, match="Nothing to check"):
        assert_relations_hold(frames(1), declared_only=True)


def test_a_candidate_fails_only_a_strict_assertion():
    assert_relations_hold(frames(1, 9), schema(kind="candidate"))
    with pytest.raises(AssertionError, match="1 candidate is contradicted"):
        assert_relations_hold(frames(1, 9), schema(kind="candidate"), strict=True)


def test_the_call_in_a_ticket_gives_the_same_counts(tmp_path):
    (tmp_path / "invoices.csv").write_text("id\n1\n")
    (tmp_path / "lines.csv").write_text("invoice_id\n1\n-\n8\n9\n")
    declared = schema(where="invoice_id <> '8'") | {"tables": {"lines": {"null_values": ["-"]}}}
    analysis = relnb.check(tmp_path, declared)
    ticket = json.loads(analysis.evidence(analysis.report.relations[0].id))
    again = eval(ticket["reproduce"], {"relnb": relnb, "source": tmp_path}).report.relations[0]
    assert (again.filled, again.orphans) == (ticket["filled"], ticket["orphans"]) == (2, 1)


def test_an_exported_schema_file_gives_the_same_result(tmp_path):
    (tmp_path / "invoices.csv").write_text("id\n1\n2\n3\n")
    (tmp_path / "lines.csv").write_text("id,invoice_id\n1,1\n2,-\n3,2\n4,3\n")
    first = relnb.check(tmp_path, {"tables": {"lines": {"null_values": ["-"]}}})
    second = relnb.check(tmp_path, tomllib.loads(first.export("toml")))
    results = [[(r.id, r.verdict, r.filled) for r in a.report.relations] for a in (first, second)]
    assert results == [[("lines(invoice_id) -> invoices(id)", "holds_candidate", 3)]] * 2
