"""The terminal summary: plain and aligned, with the failures first."""

from collections.abc import Iterator, Sequence

from relnb.export.headline import headline, key_tally, provenance, relation_tally
from relnb.export.phrases import (
    LIKENESS,
    Fact,
    count_words,
    key_words,
    printable,
    relation_facts,
    table_facts,
    table_is_troubled,
    table_reason,
    table_verdict_words,
)
from relnb.model.report import RelationResult, Report, TableResult, Verdict
from relnb.model.wording import KINDS, VERDICTS

_EXAMPLES = 5
_WIDEST_ALIGNED = 72


def report_text(report: Report) -> str:
    head = headline(report)
    about = [*provenance(report), ("Relations", relation_tally(report)), ("Keys", key_tally(report))]
    blocks = [[head.title, *filter(None, [head.advice])], aligned(about), *_sections(report)]
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks if block) + "\n"


def aligned(rows: Sequence[Sequence[str]], right: Sequence[int] = ()) -> list[str]:
    """Indented columns. One very long cell does not push all other rows aside."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [
        max((len(cell) for cell in column if len(cell) <= _WIDEST_ALIGNED), default=0)
        for column in zip(*cells, strict=True)
    ]
    return [
        "  "
        + "  ".join(
            cell.rjust(widths[at]) if at in right else cell.ljust(widths[at])
            for at, cell in enumerate(row)
        ).rstrip()
        for row in cells
    ]


def relation_text(result: RelationResult) -> list[str]:
    title = f"{result.id}  [{KINDS[result.kind].lower()}]"
    return _evidence(title, result.reason, relation_facts(result, _EXAMPLES))


def table_text(table: TableResult) -> list[str]:
    name = table.name if table.state == "failed" else f"{table.name}, key {key_words(table)}"
    title = f"{name}  [{table_verdict_words(table).lower()}]"
    return _evidence(title, table_reason(table), table_facts(table, _EXAMPLES))


def _sections(report: Report) -> Iterator[list[str]]:
    def having(verdict: Verdict) -> list[RelationResult]:
        return [result for result in report.relations if result.verdict == verdict]

    broken = [result for result in having("contradicted") if not result.tolerated]
    troubled = [table for table in report.tables if table_is_troubled(table)]
    yield _in_full("Contradicted", [relation_text(r) for r in broken if r.declared])
    yield _in_full("Contradicted candidates", [relation_text(r) for r in broken if not r.declared])
    yield _in_full("Primary keys", [table_text(t) for t in troubled if t.state != "failed"])
    yield _in_full("Failed tables", [table_text(t) for t in troubled if t.state == "failed"])
    tolerated = [relation_text(result) for result in report.relations if result.tolerated]
    yield _in_full("Contradicted, within tolerance", tolerated)
    yield _titled("Not testable", aligned([(r.id, r.reason) for r in having("not_testable")]))
    yield _in_brief("open", having("open"))
    yield _in_full("Counted", [relation_text(result) for result in having("counted")])
    yield _in_brief("confirmed", having("confirmed"))
    yield _in_brief("holds_candidate", having("holds_candidate"))
    skipped = aligned([(result.id,) for result in having("skipped")])
    yield _titled("Skipped: enforced by the platform, and tested only with test_enforced", skipped)
    alike = [(pair.first, pair.second, LIKENESS[pair.result].lower()) for pair in report.alike]
    yield _titled("Tables which may be the same data", aligned(alike))
    yield _titled("Not tables", aligned([(item.name, item.reason) for item in report.skipped]))
    yield _titled("Notes", [f"  {note}" for note in report.notes])


def _titled(title: str, lines: list[str]) -> list[str]:
    return [title, *lines] if lines else []


def _in_full(title: str, entries: list[list[str]]) -> list[str]:
    return _titled(title, [line for entry in entries for line in ("", *entry)][1:])


def _in_brief(verdict: Verdict, results: list[RelationResult]) -> list[str]:
    rows = [
        (result.id, filled := count_words(result, result.filled), filled and "filled")
        for result in results
    ]
    return _titled(VERDICTS[verdict], aligned([(a, f"{b} {c}") for a, b, c in rows], right=[1]))


def _evidence(title: str, reason: str, facts: list[Fact]) -> list[str]:
    return [
        f"  {title}",
        *([f"    {reason}"] if reason else []),
        *(
            f"    {'' if at else fact.label:<12}{line}"
            for fact in facts
            for at, line in enumerate(fact.lines)
        ),
    ]
