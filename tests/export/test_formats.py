import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import jsonschema
import mistune
import pytest
from bs4 import BeautifulSoup

from relnb import export
from relnb.errors import ExportError
from relnb.export import FORMATS, format_for, render, write
from relnb.export.json_schema import report_schema
from relnb.export.ticket import ticket_json
from relnb.model.counts import Example, Finding
from relnb.model.report import PartitionOutcome, Step
from tests.export.reports import HOSTILE, START, broken, hostile, relation, report, varied
from tests.export.test_text import STATES
from tests.support import ROOT

REPORTS = [varied(), report(relation()), hostile(), *STATES.values()]
PUBLISHED = json.loads((ROOT / "docs" / "report.schema.json").read_text())
TICKET = PUBLISHED | {"$ref": "#/$defs/Ticket"}


def test_the_published_json_schema_is_current():
    jsonschema.Draft202012Validator.check_schema(PUBLISHED)
    assert report_schema() == PUBLISHED, (
        "python -m relnb.export.json_schema > docs/report.schema.json"
    )


def test_reports_and_tickets_follow_the_json_schema():
    reports, tickets = map(jsonschema.Draft202012Validator, (PUBLISHED, TICKET))
    for made in REPORTS:
        document = json.loads(render(made, "json"))
        assert document == made.to_dict()
        reports.validate(document)
        for result in made.relations:
            tickets.validate(json.loads(ticket_json(made, result.id)))
    document = varied().to_dict()
    document["relations"][0]["verdict"] = "fine"
    assert not reports.is_valid(document)


def test_a_ticket_stands_alone():
    big = Example(problem="orphan", key={"id": str(2**53 + 1)})
    made = report(broken(examples=(big,), link="https://example.com", quote="Refers to it."))
    ticket = json.loads(ticket_json(made, made.relations[0].id), parse_int=float)
    assert ticket["examples"] == [{"problem": "orphan", "key": {"id": "9007199254740993"}}]
    assert (ticket["verdict"], ticket["orphans"], ticket["counts_complete"]) == (
        "contradicted",
        2,
        True,
    )
    assert (ticket["source"]["name"], ticket["started_at"]) == ("exports", START)
    assert (ticket["quote"], ticket["settings"]["share_day"]) == ("Refers to it.", 0.6)
    assert "shortened" not in ticket


@pytest.mark.parametrize("letter", ["x", "名"])
@pytest.mark.parametrize("name_length", [10, 120, 5000])
def test_a_ticket_stays_under_3_kb_and_names_what_was_cut(letter, name_length):
    name, long = letter * name_length, letter * 4000
    result = broken(
        name,
        name,
        quote=long,
        notes=(long,) * 9,
        diagnosis=(Finding(cause="trimming", rows=1, text=long),) * 9,
        examples=(Example(problem="orphan", key={"id": "7" * 36}, value={name: "8" * 36}),) * 500,
        partitions=(
            *(PartitionOutcome(partition=str(n), verdict="confirmed") for n in range(300)),
            PartitionOutcome(partition="worst", verdict="contradicted"),
        ),
    )
    text = ticket_json(report(result), result.id)
    ticket = json.loads(text)
    assert len(text.encode()) < 3000
    assert {"quote", "examples", "partitions"} <= set(ticket["shortened"])
    assert (ticket["orphans"], ticket["partitions"][0]["partition"]) == (2, "worst")
    if name_length == 10:
        assert ticket["table"] == name
        assert "reproduce" not in ticket["shortened"]


def test_an_unknown_relation_or_format_names_the_nearest():
    with pytest.raises(ExportError, match=r"Did you mean 'lines\(invoice_id\) -> invoices"):
        ticket_json(varied(), "lines(invoice) -> invoices(id)")
    with pytest.raises(ExportError, match="Did you mean 'markdown'"):
        render(varied(), "markdwn")


@pytest.mark.parametrize("format", [format for format in FORMATS if format != "sql"])
def test_no_control_character_reaches_the_terminal(format):
    journal = [Step(at=START, event="page", message=HOSTILE)]
    text = render(replace(hostile(), status="reading"), format, journal)
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", text)


def test_the_journal_is_one_step_a_line():
    steps = [
        Step(at=START, event="page", message=f"a\n\u2028{n}", details={"n": n}) for n in (1, 2)
    ]
    lines = render(varied(), "ndjson", steps).splitlines()
    assert [json.loads(line)["message"] for line in lines] == ["a\n\u20281", "a\n\u20282"]


@pytest.mark.parametrize(
    "name",
    [
        "<img src=x>",
        "[a](javascript:b)",
        "a|b\\|c",
        "*a* _b_ `c` ~~d~~",
        "# a",
        "1. a",
        "- a",
        "&lt;",
    ],
)
def test_text_stays_text_in_markdown(name):
    made = report(broken(name, link="javascript:alert(1)"), notes=(name,))
    to_html = mistune.create_markdown(escape=False, plugins=["table", "strikethrough"])
    page = BeautifulSoup(to_html(render(made, "markdown")), "html.parser")
    assert not page.select("img, a, em, code, del, ol, li h1")
    assert page.select("tbody td")[1].text == made.relations[0].id
    assert page.select("li")[-1].text == name


@pytest.mark.parametrize("made", REPORTS)
def test_junit_fails_exactly_where_the_command_does(made):
    root = ElementTree.fromstring(render(made, "junit"))
    failures, errors = (len(root.findall(f".//{tag}")) for tag in ("failure", "error"))
    assert (int(root.get("failures")), int(root.get("errors"))) == (failures, errors)
    assert int(root.get("tests")) == len(root.findall("testsuite/testcase"))
    assert bool(failures or errors) == bool(made.exit_code())


def test_a_junit_failure_carries_the_evidence():
    failure = ElementTree.fromstring(render(varied(), "junit")).find(".//failure")
    assert "2 filled values have no row in invoices" in failure.get("message")
    assert "invoice_id=00901 in row 17" in failure.text


def test_an_interrupted_export_leaves_the_earlier_file_whole(tmp_path, monkeypatch):
    path = tmp_path / "report.md"
    write(varied(), format_for(path), path)
    earlier = path.read_bytes()

    def interrupted(draft, content):
        draft.write_text("half")
        raise KeyboardInterrupt

    monkeypatch.setattr(export.Path, "write_bytes", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(report(), "markdown", path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], earlier)


@pytest.mark.parametrize("name", ["absent/report.md", "."])
def test_a_path_that_cannot_be_written_is_a_clear_error(tmp_path, name):
    with pytest.raises(ExportError, match="cannot be written"):
        write(varied(), "markdown", tmp_path / name)
