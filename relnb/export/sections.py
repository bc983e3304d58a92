"""The parts of a report in reading order, for the terminal, Markdown and HTML to lay out."""

from collections.abc import Sequence
from dataclasses import dataclass

from relnb.export.phrases import (
    LIKENESS,
    Fact,
    count_words,
    key_words,
    moment,
    relation_facts,
    table_facts,
    table_is_troubled,
    table_reason,
    table_verdict_words,
    verdict_words,
)
from relnb.model.report import RelationResult, Report, TableResult, Verdict
from relnb.model.wording import KEY_VERDICTS, KINDS, STATES


@dataclass(frozen=True)
class Evidence:
    """A relation or a table that deserves more than one line."""

    subject: str
    tag: str
    reason: str
    facts: list[Fact]


@dataclass(frozen=True)
class Group:
    """Evidence of one kind. `look` is the verdict whose colour and mark it takes."""

    title: str
    look: Verdict
    items: Sequence[RelationResult | TableResult]


@dataclass(frozen=True)
class Grid:
    """A table of text, whose columns at `numbers` are aligned to the right."""

    title: str
    headers: tuple[str, ...]
    rows: list[tuple[str, ...]]
    numbers: tuple[int, ...] = ()


def groups(report: Report) -> list[Group]:
    """What needs attention, the worst first, and what was only counted."""
    contradicted = [result for result in report.relations if result.verdict == "contradicted"]
    failing = [result for result in contradicted if not result.tolerated]
    troubled = [table for table in report.tables if table_is_troubled(table)]
    every = [
        Group("Contradicted", "contradicted", [r for r in failing if r.declared]),
        Group("Contradicted candidates", "contradicted", [r for r in failing if not r.declared]),
        Group("Primary keys", "contradicted", [t for t in troubled if t.state != "failed"]),
        Group("Failed tables", "not_testable", [t for t in troubled if t.state == "failed"]),
        Group("Contradicted, tolerated", "not_testable", [r for r in contradicted if r.tolerated]),
        Group("Not testable", "not_testable", having(report, "not_testable")),
        Group("Counted", "counted", having(report, "counted")),
    ]
    return [group for group in every if group.items]


def having(report: Report, verdict: Verdict) -> list[RelationResult]:
    return [result for result in report.relations if result.verdict == verdict]


def evidence(item: RelationResult | TableResult, examples: int | None = None) -> Evidence:
    if isinstance(item, RelationResult):
        facts = relation_facts(item, examples)
        return Evidence(item.id, KINDS[item.kind].lower(), item.reason, facts)
    subject = item.name if item.state == "failed" else f"{item.name}, key {key_words(item)}"
    tag = table_verdict_words(item).lower()
    return Evidence(subject, tag, table_reason(item), table_facts(item, examples))


def relations_grid(relations: Sequence[RelationResult]) -> Grid:
    rows: list[tuple[str, ...]] = [
        (
            verdict_words(result),
            result.id,
            KINDS[result.kind],
            *(count_words(result, n) for n in (result.filled, result.orphans, result.mismatches)),
        )
        for result in relations
    ]
    headers = ("Verdict", "Relation", "Kind", "Filled", "Orphans", "Mismatches")
    return Grid("Relations", headers, rows, (3, 4, 5))


def tables_grid(tables: Sequence[TableResult]) -> Grid:
    rows: list[tuple[str, ...]] = [
        (
            table.name + (f" (through {table.read_through})" if table.read_through else ""),
            STATES[table.state],
            f"{table.rows:,}" if table.rows or table.state == "complete" else "",
            key_words(table),
            KEY_VERDICTS[table.key_verdict],
            moment(table.last_page_at) if table.last_page_at else "",
        )
        for table in tables
    ]
    return Grid("Tables", ("Table", "State", "Rows", "Key", "Key verdict", "Read"), rows, (2,))


def side_grids(report: Report) -> list[Grid]:
    """What a report holds beside its relations and tables."""
    alike = Grid(
        "Tables which may be the same data",
        ("First", "Second", "Keys", "Why"),
        [(pair.first, pair.second, LIKENESS[pair.result], pair.reason) for pair in report.alike],
    )
    skipped = Grid(
        "Not taken as tables",
        ("Name", "Why"),
        [(item.name, item.reason) for item in report.skipped],
    )
    return [grid for grid in (alike, skipped) if grid.rows]
