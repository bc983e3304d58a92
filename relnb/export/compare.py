"""What changed between two analyses, and whether that is a regression."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, get_args

import msgspec

from relnb.errors import ExportError
from relnb.export.changes import Change, ChangeKind, changes
from relnb.export.headline import Headline, headline, provenance
from relnb.export.json_text import json_text
from relnb.export.markdown import bullets, escaped, grid_markdown
from relnb.export.sections import Grid
from relnb.export.text import aligned, paragraphs, titled
from relnb.model.report import Report
from relnb.model.wording import counted
lazy from relnb.export.html import grids_fragment

COMPARISON_FORMATS = ("text", "json", "markdown")
_TITLES: dict[ChangeKind, str] = {
    "newly_contradicted": "Newly contradicted",
    "worse": "Worse",
    "no_longer_tested": "No longer tested",
    "repaired": "Repaired",
    "newly_tested": "Newly tested",
    "counts_moved": "Counts that moved",
    "not_compared": "Not compared",
    "added": "Added",
    "removed": "Removed",
}


@dataclass(frozen=True, repr=False)
class Comparison:
    """The changes from one analysis to a later one, the worst first. It prints as a summary."""

    before: Report
    after: Report
    changes: tuple[Change, ...]

    def of_kind(self, *kinds: ChangeKind) -> tuple[Change, ...]:
        return tuple(change for change in self.changes if change.kind in kinds)

    def regressions(self, *, strict: bool = False) -> tuple[Change, ...]:
        """What is declared and newly contradicted or worse; `strict` adds the candidates."""
        return tuple(
            change
            for change in self.of_kind("newly_contradicted", "worse")
            if (strict or change.declared) and not change.tolerated
        )

    def exit_code(self, *, strict: bool = False) -> int:
        """As `relnb check`: 2 empty, 4 unfinished, 1 a regression, 3 something went untested."""
        if (code := self.after.exit_code()) in (2, 4):
            return code
        if self.regressions(strict=strict):
            return 1
        return 3 if any(strict or c.declared for c in self.of_kind("no_longer_tested")) else 0

    def to_dict(self) -> dict[str, Any]:
        context = ("source", "status", "started_at", "finished_at", "partitions")
        content = {
            "format": 1,
            "before": {name: getattr(self.before, name) for name in context},
            "after": {name: getattr(self.after, name) for name in context},
            "regressions": len(self.regressions()),
            "changes": self.changes,
        }
        return msgspec.json.decode(msgspec.json.encode(content), type=dict[str, Any])

    def export(self, format: str = "text") -> str:
        """The comparison in one of `COMPARISON_FORMATS`."""
        head, sides = self._headline(), self._overview()
        match format:
            case "text":
                blocks = [titled(grid.title, aligned(grid.rows)) for grid in self._grids()]
                return paragraphs(
                    [[head.title, *filter(None, [head.advice])], aligned(sides), *blocks]
                )
            case "markdown":
                opening = f"**{escaped(head.title)}** {escaped(head.advice)}".rstrip()
                about = bullets(f"{label}: {text}" for label, text in sides)
                return "\n\n".join([opening, about, *map(grid_markdown, self._grids())]) + "\n"
            case "json":
                return json_text(self.to_dict())
        raise ExportError(f"A comparison's formats are {', '.join(COMPARISON_FORMATS)}.")

    def __repr__(self) -> str:
        return self.export().rstrip()

    def _repr_html_(self) -> str:
        return grids_fragment(self._headline(), self._overview(), self._grids())

    def _headline(self) -> Headline:
        kinds = Counter(change.kind for change in self.changes)
        tally = "; ".join(f"{_TITLES[kind].lower()}: {number:,}" for kind, number in kinds.items())
        advice = f"{tally.capitalize()}." if tally else ""
        match self.exit_code():
            case 1:
                return Headline("bad", f"{counted(len(self.regressions()), 'regression')}.", advice)
            case 2:
                return Headline("warning", "The later analysis has no relation and no key.", advice)
            case 4:
                return Headline("warning", "The later analysis is not finished.", advice)
        if self.of_kind("no_longer_tested", "not_compared"):
            return Headline("warning", "No regression in what could be compared.", advice)
        title = "No regression" if self.changes else "Nothing changed"
        later = headline(self.after)
        if later.tone == "good":
            return Headline("good", f"{title}.", advice)
        return Headline("warning", f"{title}.", f"{advice} As it stands: {later.title}".lstrip())

    def _overview(self) -> list[tuple[str, str]]:
        return [
            (label, "; ".join(text for _, text in provenance(report)))
            for label, report in (("Before", self.before), ("After", self.after))
        ]

    def _grids(self) -> list[Grid]:
        return [
            Grid(title, ("What", "Verdict", "Detail"), list(map(_row, found)))
            for kind, title in _TITLES.items()
            if (found := self.of_kind(kind))
        ]


def compare(before: Report, after: Report) -> Comparison:
    """Compare two reports. Counts are set side by side only where both are complete."""
    order = get_args(ChangeKind)
    found = sorted(changes(before, after), key=lambda change: order.index(change.kind))
    return Comparison(before, after, tuple(found))


def _row(change: Change) -> tuple[str, ...]:
    if change.about == "table":
        subject = f"table {change.subject}"
    else:
        subject = change.subject + ("" if change.declared else " [candidate]")
    verdicts = dict.fromkeys(filter(None, (change.before, change.after)))
    return subject, " -> ".join(verdicts).lower(), change.detail
