"""JUnit XML for CI. It has a failure or an error exactly where `relnb check` exits with one."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from relnb.export.headline import headline
from relnb.export.phrases import printable
from relnb.export.sections import evidence
from relnb.export.text import evidence_lines, paragraphs
from relnb.model.report import RelationResult, Report, TableResult

_TOTALS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def report_junit(report: Report) -> str:
    failed_keys = {table.name for table in report.failed_keys}
    suites = {
        "relnb.analysis": [_analysis_case(report)],
        "relnb.relations": [
            _case(result.table, result.id, _relation_outcome(result), result)
            for result in report.relations
        ],
        "relnb.keys": [
            _case(table.name, f"key of {table.name}", _key_outcome(table, failed_keys), table)
            for table in report.tables
            if table.key and table.state != "not_needed"
        ],
    }
    root = _with_totals(
        "testsuites", "relnb", [case for cases in suites.values() for case in cases]
    )
    for name, cases in suites.items():
        suite = _with_totals("testsuite", name, cases)
        suite.extend(cases)
        root.append(suite)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _analysis_case(report: Report) -> Element:
    """Without it, an empty or paused analysis would be a green run."""
    case = Element("testcase", classname="relnb", name="the analysis is complete")
    if report.exit_code() in (2, 4):
        SubElement(case, "error", message=printable(headline(report).title))
    return case


def _relation_outcome(result: RelationResult) -> str | None:
    if result.verdict == "contradicted" and result.declared and not result.tolerated:
        return "failure"
    if result.unreadable and result.declared:
        return "error"
    return None if result.verdict in ("confirmed", "holds_candidate") else "skipped"


def _key_outcome(table: TableResult, failed_keys: set[str]) -> str | None:
    if table.name in failed_keys:
        return "failure"
    if table.state == "failed" and table.key_origin == "schema":
        return "error"
    return None if table.key_verdict == "unique" else "skipped"


def _case(
    table: str, name: str, outcome: str | None, item: RelationResult | TableResult
) -> Element:
    case = Element("testcase", classname=printable(table), name=printable(name))
    if outcome:
        shown = evidence(item, examples=0)
        message = printable(": ".join(filter(None, [shown.tag, shown.reason])))
        detail = SubElement(case, outcome, message=message)
        detail.text = paragraphs([evidence_lines(item)])
    return case


def _with_totals(tag: str, name: str, cases: Sequence[Element]) -> Element:
    totals = {
        total: str(sum(case.find(outcome) is not None for case in cases))
        for total, outcome in _TOTALS.items()
    }
    return Element(tag, {"name": name, "tests": str(len(cases)), **totals})
