"""What an analysis comes to, in the few lines that open every view of it."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from relnb.export.phrases import moment
from relnb.model.report import Report, TableResult
from relnb.model.wording import KEY_VERDICTS, VERDICTS, counted

Tone = Literal["bad", "warning", "neutral", "good"]

# What is said of one, and of several.
_CLAUSES = {
    "contradicted": ("relation is contradicted", "relations are contradicted"),
    "failed_key": ("primary key fails", "primary keys fail"),
    "contradicted_candidate": ("candidate is contradicted", "candidates are contradicted"),
    "tolerated": (
        "relation is contradicted within its tolerance",
        "relations are contradicted within their tolerance",
    ),
    "failed_table": ("table could not be read", "tables could not be read"),
    "not_testable": ("relation is not testable", "relations are not testable"),
    "open": ("relation is open", "relations are open"),
    "failed_found_key": ("found key fails", "found keys fail"),
    "doubtful": ("key is doubtful", "keys are doubtful"),
    "confirmed": ("relation is confirmed", "relations are confirmed"),
    "holds_candidate": ("candidate holds", "candidates hold"),
    "counted": ("textual relation was counted", "textual relations were counted"),
    "unique": ("key is unique", "keys are unique"),
    "skipped": ("enforced relation was skipped", "enforced relations were skipped"),
}
_FAILURES = ("contradicted", "failed_key")
_DOUBTS = ("tolerated", "failed_table", "not_testable", "open", "failed_found_key", "doubtful")
_JUDGED = ("contradicted_candidate", "tolerated", "confirmed", "holds_candidate")


@dataclass(frozen=True)
class Headline:
    """Only a finished read that tested a relation, and left nothing in doubt, is `good`."""

    tone: Tone
    title: str
    advice: str = ""


def headline(report: Report) -> Headline:
    tally = _tally(report)
    if report.status in ("reading", "paused"):
        return _unfinished(report, tally)
    if report.is_empty:
        return _nothing_declared(report)
    if report.status == "not_started":
        relations = sum(result.verdict != "skipped" for result in report.relations)
        waiting = f"{counted(relations, 'relation')} and {counted(len(_keyed(report)), 'key')}"
        return Headline("neutral", f"Not read yet: {waiting} to test.", "Start with read().")
    if broken := _said(tally, *_FAILURES, "contradicted_candidate"):
        advice = [f"Also, {doubts}."] if (doubts := _said(tally, *_DOUBTS)) else []
        if tally["contradicted_candidate"]:
            advice.append("Nobody declared a candidate, so it fails only a strict check.")
        tone: Tone = "bad" if _said(tally, *_FAILURES) else "warning"
        return Headline(tone, f"{broken}.", " ".join(advice))
    if not _said(tally, *_JUDGED):
        return _no_relation_judged(report, tally)
    holding = _said(tally, "confirmed", "holds_candidate", "unique", "skipped")
    if doubts := _said(tally, *_DOUBTS):
        return Headline("warning", f"{doubts}.", holding and f"Otherwise, {holding}.")
    opening = "All that was tested is well" if tally["skipped"] else "All well"
    return Headline("good", f"{opening}: {holding}.")


def provenance(report: Report) -> list[tuple[str, str]]:
    """When and on what the verdicts were established."""
    facts = [("Source", f"{report.source.name} ({report.source.kind})")]
    if report.partitions:
        facts.append(("Partitions", ", ".join(report.partitions)))
    if report.started_at:
        rows = sum(table.rows for table in report.tables)
        tables = sum(table.state == "complete" or table.rows > 0 for table in report.tables)
        size = f"{counted(rows, 'row')} of {counted(tables, 'table')}"
        calls = f" in {counted(report.calls, 'call')}" if report.calls else ""
        facts.append(("Read", f"{size}{calls}, {_period(report)}"))
    return facts


def overview(report: Report) -> list[tuple[str, str]]:
    """The provenance, and how many relations and keys have each verdict."""
    verdicts = Counter[str](result.verdict for result in report.relations)
    words = VERDICTS | {"holds_candidate": "holding as candidate"}
    keys = Counter(table.key_verdict for table in _keyed(report))
    relations = [f"{verdicts[v]:,} {words[v].lower()}" for v in words if verdicts[v]]
    key_parts = [f"{keys[v]:,} {KEY_VERDICTS[v].lower()}" for v in KEY_VERDICTS if keys[v]]
    return [
        *provenance(report),
        ("Relations", ", ".join(relations) or "none"),
        ("Keys", ", ".join(key_parts) or "none"),
    ]


def _keyed(report: Report) -> list[TableResult]:
    return [table for table in report.tables if table.key and table.state != "not_needed"]


def _tally(report: Report) -> Counter[str]:
    tally = Counter[str](failed_key=len(report.failed_keys))
    for result in report.relations:
        if result.tolerated:
            tally["tolerated"] += 1
        elif result.verdict == "contradicted" and not result.declared:
            tally["contradicted_candidate"] += 1
        else:
            tally[result.verdict] += 1
    for table in report.tables:
        tally[table.key_verdict] += 1
        tally["failed_table"] += table.state == "failed"
    tally["failed_found_key"] = tally["not_unique"] + tally["not_filled"] - tally["failed_key"]
    return tally


def _said(tally: Counter[str], *subjects: str) -> str:
    """`2 relations are contradicted and 1 primary key fails`, or nothing."""
    clauses = [
        counted(tally[subject], *_CLAUSES[subject]) for subject in subjects if tally[subject]
    ]
    return " and ".join(filter(None, [", ".join(clauses[:-1]), *clauses[-1:]]))


def _period(report: Report) -> str:
    """Pages from a cache can be older than the read itself, so their times count too."""
    times = [report.started_at, *(table.first_page_at for table in report.tables)]
    first = moment(min(filter(None, times)))
    if report.status != "finished" or not report.finished_at:
        return f"from {first}"
    last = moment(report.finished_at)
    if first == last:
        return last
    day = last.split()[0]
    return (
        f"{first.removesuffix(' UTC')} to {last.removeprefix(f'{day} ') if day in first else last}"
    )


def _nothing_declared(report: Report) -> Headline:
    tables = counted(len(report.tables), "table")
    if report.status != "finished" and report.tables and not report.settings.declared_only:
        return Headline(
            "neutral",
            f"Not read yet, and nothing is declared for {tables}.",
            "Start with read() to look for keys and relations, or declare them in relnb.toml.",
        )
    failed = sum(table.state == "failed" for table in report.tables)
    return Headline(
        "warning",
        f"Nothing to check: no relation and no key in {tables}"
        + (f", of which {failed:,} could not be read." if failed else "."),
        "Declare them in relnb.toml, or pass a schema.",
    )


def _unfinished(report: Report, tally: Counter[str]) -> Headline:
    state = "Paused" if report.status == "paused" else "Still reading"
    left = [f"{tally['open']:,} of {counted(len(report.relations), 'relation')} open"]
    if not tally["open"]:
        tables = sum(table.state in ("waiting", "reading") for table in report.tables)
        left = [f"{counted(tables, 'table')} to go"] if tables else []
    title = ", with ".join([state, *left]) + "."
    if broken := _said(tally, *_FAILURES, "contradicted_candidate"):
        title += f" So far, {broken}."
    advice = "The result is partial."
    if report.status == "paused":
        when = f"after {moment(report.resume_at, up=True)}" if report.resume_at else "to continue"
        advice += f" Run it again {when}."
    return Headline("bad" if _said(tally, *_FAILURES) else "warning", title, advice)


def _no_relation_judged(report: Report, tally: Counter[str]) -> Headline:
    if not report.relations:
        title = "No relation is declared or was found."
    elif tally["skipped"] or tally["counted"]:
        title = "No relation was judged."
    else:
        title = "No relation could be tested."
    details = _said(tally, "skipped", *_DOUBTS, "counted", "unique")
    hint = " Set test_enforced to test what the source enforces." if tally["skipped"] else ""
    return Headline("warning", title, details and f"{details}.{hint}")
