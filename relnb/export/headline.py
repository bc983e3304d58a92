"""What an analysis comes to, in one sentence that opens every view of it."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from relnb.export.phrases import moment
from relnb.model.report import Report
from relnb.model.wording import KEY_VERDICTS, VERDICTS, counted

Tone = Literal["bad", "warning", "neutral", "good"]


@dataclass(frozen=True)
class Headline:
    """Only a finished read that tested something, and left nothing in doubt, is `good`."""

    tone: Tone
    title: str
    advice: str = ""


def headline(report: Report) -> Headline:
    if report.is_empty:
        return _nothing_declared(report)
    if report.status == "not_started":
        keys = sum(bool(table.key) for table in report.tables)
        waiting = f"{counted(len(report.relations), 'relation')} and {counted(keys, 'key')}"
        return Headline("neutral", f"Not read yet: {waiting} to test.", "Start with read().")
    if report.status != "finished":
        return _unfinished(report)
    failures, doubts = _failures(report), _doubts(report)
    if failures:
        return Headline("bad", _sentence(failures + doubts), _about_candidates(report))
    if not any(r.verdict in ("contradicted", "confirmed", "holds_candidate") for r in report.relations):
        return _no_relation_judged(report, doubts)
    if doubts:
        return Headline("warning", _sentence(doubts), _about_candidates(report))
    return _all_well(report)


def relation_tally(report: Report) -> str:
    """`2 contradicted, 8 confirmed`."""
    found = Counter(result.verdict for result in report.relations)
    words = VERDICTS | {"holds_candidate": "holding as candidate"}
    return ", ".join(f"{found[v]:,} {words[v].lower()}" for v in VERDICTS if found[v]) or "none"


def key_tally(report: Report) -> str:
    """`1 not unique, 7 unique`."""
    found = Counter(table.key_verdict for table in report.tables if table.key)
    parts = (f"{found[v]:,} {words.lower()}" for v, words in KEY_VERDICTS.items() if found[v])
    return ", ".join(parts) or "none"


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


def _period(report: Report) -> str:
    """Pages from a cache can be older than the read itself, so their times count too."""
    times = [report.started_at, *(table.first_page_at for table in report.tables)]
    first = moment(min(filter(None, times)))
    if report.status != "finished" or not report.finished_at:
        return f"from {first}"
    last = moment(report.finished_at)
    return last if first == last else f"{first} to {last}"


def _nothing_declared(report: Report) -> Headline:
    tables = counted(len(report.tables), "table")
    if report.status == "not_started" and report.tables and not report.settings.declared_only:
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


def _unfinished(report: Report) -> Headline:
    still_open = sum(result.verdict == "open" for result in report.relations)
    total = counted(len(report.relations), "relation")
    state = "Paused" if report.status == "paused" else "Still reading"
    failures = _failures(report)
    title = f"{state}, with {still_open:,} of {total} open."
    if failures:
        title += f" So far, {_sentence(failures)}"
    if report.status == "reading":
        advice = "The counts are partial."
    elif report.resume_at:
        advice = f"The counts are partial. Run it again after {moment(report.resume_at)}."
    else:
        advice = "The counts are partial. Run it again to continue."
    return Headline("bad" if failures else "warning", title, advice)


def _no_relation_judged(report: Report, doubts: list[str]) -> Headline:
    verdicts = Counter(result.verdict for result in report.relations)
    unique = sum(table.key_verdict == "unique" for table in report.tables)
    rest = _clauses(
        (verdicts["counted"], "textual relation", "was counted", "were counted"),
        (unique, "key", "is unique", "are unique"),
    )
    if not report.relations:
        opening = "No relation is declared or was found"
    else:
        opening = "No relation was judged" if verdicts["counted"] else "No relation could be tested"
    details = _skipped(report) + doubts + rest
    return Headline("warning", f"{opening}: {_sentence(details)}" if details else f"{opening}.")


def _all_well(report: Report) -> Headline:
    verdicts = Counter(result.verdict for result in report.relations)
    holding = _clauses(
        (verdicts["confirmed"], "relation", "is confirmed", "are confirmed"),
        (verdicts["holds_candidate"], "candidate", "holds", "hold"),
    )
    skipped = _skipped(report)
    opening = "All that was tested is well" if skipped else "All well"
    return Headline("good", f"{opening}: {_sentence(holding + skipped)}")


def _failures(report: Report) -> list[str]:
    broken = sum(
        r.verdict == "contradicted" and r.declared and not r.tolerated for r in report.relations
    )
    return _clauses(
        (broken, "relation", "is contradicted", "are contradicted"),
        (len(report.failed_keys), "primary key", "fails", "fail"),
    )


def _doubts(report: Report) -> list[str]:
    """What keeps a read without failures from being all well."""
    verdicts = Counter(result.verdict for result in report.relations)
    keys = Counter(t.key_verdict for t in report.tables if t.key_origin == "found")
    return _clauses(
        (_broken_candidates(report), "candidate", "is contradicted", "are contradicted"),
        (sum(r.tolerated for r in report.relations), "relation", *_TOLERATED),
        (sum(t.state == "failed" for t in report.tables), "table", *["could not be read"] * 2),
        (verdicts["not_testable"], "relation", "is not testable", "are not testable"),
        (verdicts["open"], "relation", "is open", "are open"),
        (keys["not_unique"] + keys["not_filled"], "found key", "fails", "fail"),
        (sum(t.key_verdict == "doubtful" for t in report.tables), "key", *_DOUBTFUL),
    )


_TOLERATED = ("is contradicted within its tolerance", "are contradicted within their tolerance")
_DOUBTFUL = ("is doubtful", "are doubtful")


def _skipped(report: Report) -> list[str]:
    skipped = sum(result.verdict == "skipped" for result in report.relations)
    return _clauses((skipped, "enforced key", "was skipped", "were skipped"))


def _broken_candidates(report: Report) -> int:
    return sum(
        r.verdict == "contradicted" and not r.declared and not r.tolerated for r in report.relations
    )


def _about_candidates(report: Report) -> str:
    if not _broken_candidates(report):
        return ""
    return "Nobody declared a candidate, so it fails a check only in strict mode."


def _clauses(*rows: tuple[int, str, str, str]) -> list[str]:
    """Each row is a number, a noun, and what is said of one and of several."""
    return [f"{counted(n, noun)} {one if n == 1 else many}" for n, noun, one, many in rows if n]


def _sentence(clauses: list[str]) -> str:
    *first, last = clauses
    return f"{', '.join(first)} and {last}." if first else f"{last}."
