from dataclasses import replace

import pytest

from relnb.export import render
from relnb.export.headline import headline
from relnb.export.text import aligned
from relnb.model.declarations import Tolerance
from tests.export.reports import broken, relation, report, table, untested, varied

CANDIDATE = {"kind": "candidate", "origin": "names"}
TOLERATED = {"tolerated": True, "tolerance": Tolerance(count=5, reason="known")}
NO_KEY = table(key=(), key_origin=None, key_verdict="no_key")
STATES = {
    "Nothing to check: no relation and no key in 1 table.": report(tables=[NO_KEY]),
    "Not read yet, and nothing is declared for 1 table.": report(
        tables=[NO_KEY], status="not_started"
    ),
    "Not read yet: 1 relation and 2 keys to test.": report(untested("open"), status="not_started"),
    "Still reading, with 1 of 1 relation open.": report(untested("open"), status="reading"),
    "Paused, with 1 table to go.": report(
        relation(), tables=[table(state="waiting")], status="paused"
    ),
    "Paused, with 1 of 2 relations open. So far, 1 relation is contradicted.": report(
        broken(), untested("open", "a"), status="paused"
    ),
    "No relation could be tested.": report(untested("not_testable")),
    "No relation was judged.": report(untested("skipped", kind="enforced")),
    "No relation is declared or was found.": report(tables=[table()]),
    "1 relation is not testable.": report(relation(), untested("not_testable", "a")),
    "1 table could not be read.": report(relation(), tables=[table(state="failed")]),
    "1 key is doubtful.": report(relation(), tables=[table(key_verdict="doubtful")]),
    "1 candidate is contradicted.": report(relation(), broken("a", **CANDIDATE)),
    "1 relation is contradicted within its tolerance.": report(broken(**TOLERATED)),
    "2 relations are contradicted and 1 primary key fails.": report(
        broken(), broken("a"), tables=[table(key_verdict="not_filled")]
    ),
}


@pytest.mark.parametrize("title", STATES)
def test_no_empty_partial_or_failing_state_looks_like_success(title):
    assert headline(STATES[title]).tone != "good"
    assert render(STATES[title], "text").splitlines()[0] == title


def test_all_well():
    assert render(report(relation()), "text") == (
        "All well: 1 relation is confirmed and 2 keys are unique.\n"
        "\n"
        "  Source     exports (files)\n"
        "  Read       2,400 rows of 2 tables, 2027-01-05 09:00 to 09:02 UTC\n"
        "  Relations  1 confirmed\n"
        "  Keys       2 unique\n"
        "\n"
        "Confirmed\n"
        "  lines(invoice_id) -> invoices(id)  5,000 filled\n"
    )


def test_a_pause_says_when_to_come_back_and_never_too_early():
    paused = report(untested("open"), status="paused", resume_at="2027-01-06T00:00:01+00:00")
    assert "Run it again after 2027-01-06 00:01 UTC." in render(paused, "text")


def test_pages_from_the_cache_date_the_verdicts():
    cached = report(relation(), tables=[table(first_page_at="2027-01-01T08:00:00+00:00")])
    assert "2027-01-01 08:00 to 2027-01-05 09:02 UTC" in render(cached, "text")


def test_failures_come_first_with_their_evidence():
    text = render(varied(), "text")
    titles = [block.splitlines()[0] for block in text.split("\n\n")[2:]]
    assert titles[:4] == [
        "Contradicted",
        "Contradicted candidates",
        "Primary keys",
        "Failed tables",
    ]
    assert (
        "  lines(invoice_id) -> invoices(id)  [key, stated]\n"
        "    2 filled values have no row in invoices\n"
        "      Counts      5,000 filled, 2 orphans (2 distinct), 12 empty\n"
        "      Diagnosis   2 would match without leading zeros\n"
        "      Examples    invoice_id=00901 in row 17 (id=1)\n"
        "                  invoice_id=00902 in row 34 (id=2)\n"
    ) in text
    assert all(result.id in text for result in varied().relations)


def test_partial_counts_are_marked():
    partial = report(replace(broken(), counts_complete=False))
    assert "so far; the counts are partial" in render(partial, "text")
    assert "| 5,000+ | 2+ |" in render(partial, "markdown")


def test_columns_align_around_wide_and_combining_letters():
    assert aligned([("顧客", "1"), ("e\u0301", "100")], right=[1]) == [
        "  顧客    1",
        "  e\u0301     100",
    ]
