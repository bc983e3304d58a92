"""The terminal summary: plain and aligned, with the failures first."""

import unicodedata
from collections.abc import Iterator, Sequence

from relnb.export.headline import headline, overview
from relnb.export.phrases import count_words, printable
from relnb.export.sections import evidence, groups, having, side_grids
from relnb.model.report import RelationResult, Report, TableResult
from relnb.model.wording import VERDICTS

_EXAMPLES = 5
_WIDEST_ALIGNED = 80


def report_text(report: Report) -> str:
    head = headline(report)
    opening = [head.title, *filter(None, [head.advice])]
    return paragraphs([opening, aligned(overview(report)), *_sections(report)])


def paragraphs(blocks: Sequence[Sequence[str]]) -> str:
    """Blocks of lines with a blank line between them, and nothing that a terminal acts on."""
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks if block) + "\n"


def titled(title: str, lines: Sequence[str]) -> list[str]:
    return [title, *lines] if lines else []


def aligned(rows: Sequence[Sequence[str]], right: Sequence[int] = ()) -> list[str]:
    """Indented columns. One very long cell does not push all other rows aside."""
    columns = [
        _padded([printable(cell) for cell in column], at in right)
        for at, column in enumerate(zip(*rows, strict=True))
    ]
    return [("  " + "  ".join(row)).rstrip() for row in zip(*columns, strict=True)]


def evidence_lines(item: RelationResult | TableResult) -> list[str]:
    shown = evidence(item, _EXAMPLES)
    return [
        f"  {shown.subject}  [{shown.tag}]",
        *([f"    {shown.reason}"] if shown.reason else []),
        *(
            f"      {'' if at else fact.label:<12}{line}"
            for fact in shown.facts
            for at, line in enumerate(fact.lines)
        ),
    ]


def _sections(report: Report) -> Iterator[list[str]]:
    for group in groups(report):
        lines = [line for item in group.items for line in ("", *evidence_lines(item))]
        yield titled(group.title, lines[1:])
    for verdict in ("open", "confirmed", "holds_candidate", "skipped"):
        rows = [(result.id, *_brief(result)) for result in having(report, verdict)]
        yield titled(VERDICTS[verdict], aligned(rows, right=[1]))
    for grid in side_grids(report):
        yield titled(grid.title, aligned(grid.rows))
    yield titled("Notes", [f"  {note}" for note in report.notes])


def _brief(result: RelationResult) -> tuple[str, str]:
    """Its filled values, and whatever qualifies the verdict."""
    filled = count_words(result, result.filled)
    remarks = [
        f"{rows:,} {spelling} taken as empty" for spelling, rows in result.taken_as_empty.items()
    ]
    if result.verdict == "skipped":
        remarks.append(result.reason)
    return filled and f"{filled} filled", "; ".join([*remarks, *result.notes])


def _padded(cells: list[str], right: bool) -> list[str]:
    widths = [_width(cell) for cell in cells]
    widest = max((width for width in widths if width <= _WIDEST_ALIGNED), default=0)
    gaps = (" " * (widest - width) for width in widths)
    return [gap + cell if right else cell + gap for cell, gap in zip(cells, gaps, strict=True)]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        2 if unicodedata.east_asian_width(letter) in "WF" else 1
        for letter in text
        if not unicodedata.combining(letter)
    )
