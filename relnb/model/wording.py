"""The words for the report's values, so that every view says the same."""

from relnb.model.declarations import Kind
from relnb.model.report import KeyVerdict, State, Strategy, Verdict

VERDICTS: dict[Verdict, str] = {
    "contradicted": "Contradicted",
    "not_testable": "Not testable",
    "open": "Open",
    "counted": "Counted",
    "confirmed": "Confirmed",
    "holds_candidate": "Holds, candidate",
    "skipped": "Skipped",
}
KINDS: dict[Kind, str] = {
    "enforced": "Key, enforced",
    "stated": "Key, stated",
    "nesting": "Key, from the nesting",
    "textual": "Textual",
    "candidate": "Candidate",
}
KEY_VERDICTS: dict[KeyVerdict, str] = {
    "not_unique": "Not unique",
    "not_filled": "Not filled",
    "doubtful": "Doubtful",
    "not_read": "Not read",
    "unique": "Unique",
    "no_key": "No key",
}
STATES: dict[State, str] = {
    "failed": "Failed",
    "reading": "Reading",
    "waiting": "Waiting",
    "complete": "Complete",
    "not_needed": "Not needed",
}
STRATEGIES: dict[Strategy, str] = {
    "read": "Read whole",
    "look_up": "Looked up by key",
    "group": "Grouped by the platform",
    "filled_only": "Filled rows only",
    "at_source": "Counted at the source",
}


def counted(number: int, singular: str, plural: str | None = None) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def duration(seconds: float) -> str:
    """A span of time in the largest unit that reads well."""
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 1.5 * size:
            return f"{seconds / size:.1f}".removesuffix(".0") + f" {unit}"
    return f"{seconds:.0f} s" if seconds >= 1 else "under 1 s"
