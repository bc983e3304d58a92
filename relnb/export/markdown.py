"""The report as Markdown, for a ticket or a pull request."""

import re
from collections.abc import Iterable, Iterator

from relnb.export.headline import headline, overview
from relnb.export.phrases import Fact, printable, web_link
from relnb.export.sections import (
    Evidence,
    Grid,
    evidence,
    groups,
    relations_grid,
    side_grids,
    tables_grid,
)
from relnb.model.report import Report

# An underscore inside a word is no emphasis, and stays as it is so that the source reads well.
_MARKUP = re.compile(r"[\\`*\[\]|~$&#]|(?<![^\W_])_|_(?![^\W_])|^[-+>=]")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")


def report_markdown(report: Report) -> str:
    head = headline(report)
    grids = [relations_grid(report.relations), tables_grid(report.tables), *side_grids(report)]
    blocks = [
        f"# Relations of {escaped(report.source.name)}",
        f"**{escaped(head.title)}** {escaped(head.advice)}".rstrip(),
        bullets(f"{label}: {text}" for label, text in overview(report)),
        *_evidence_blocks(report),
        *(grid_markdown(grid) for grid in grids),
        report.notes and f"## Notes\n\n{bullets(report.notes)}",
        f"Made by relnb {escaped(report.relnb_version)}. It holds ids and counts only.",
    ]
    return "\n\n".join(block for block in blocks if block) + "\n"


def escaped(text: str) -> str:
    """Text that stays text, at the start of a line or inside a table."""
    plain = _MARKUP.sub(r"\\\g<0>", printable(text).strip()).replace("<", "&lt;")
    return _LIST_NUMBER.sub(r"\1\\\2", plain)


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {escaped(line)}" for line in lines)


def grid_markdown(grid: Grid) -> str:
    if not grid.rows:
        return ""
    rule = ("--:" if at in grid.numbers else "---" for at in range(len(grid.headers)))
    rows = [grid.headers, rule, *(map(escaped, row) for row in grid.rows)]
    return f"## {grid.title}\n\n" + "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _evidence_blocks(report: Report) -> Iterator[str]:
    for group in groups(report):
        yield f"## {group.title}"
        for item in group.items:
            yield _evidence(evidence(item))


def _evidence(shown: Evidence) -> str:
    opening = f"**{escaped(shown.subject)}** ({shown.tag}): {escaped(shown.reason)}"
    return "\n\n".join(filter(None, [opening, "\n".join(map(_fact, shown.facts))]))


def _fact(fact: Fact) -> str:
    if fact.label == "Link" and (link := web_link(fact.lines[0])):
        return f"- Link: <{link}>"
    if len(fact.lines) == 1:
        return f"- {fact.label}: {escaped(fact.lines[0])}"
    return "\n".join([f"- {fact.label}:", *(f"  - {escaped(line)}" for line in fact.lines)])
