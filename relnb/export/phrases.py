"""The evidence of a report in words, shared by every format that people read."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta

from relnb.model.counts import Example
from relnb.model.declarations import Tolerance
from relnb.model.report import Likeness, Outcome, RelationResult, TableRead, TableResult
from relnb.model.wording import KEY_VERDICTS, STATES, STRATEGIES, VERDICTS, counted

# Control characters, marks that reorder or break a line, and what XML and UTF-8 cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_PLAIN_ID = re.compile(r"[\w.:/@*+#-]+")

LIKENESS: dict[Likeness | None, str] = {
    "SameKeys": "Same keys",
    "FirstInSecond": "First in second",
    "SecondInFirst": "Second in first",
    "Overlapping": "Overlapping",
    "NoKeysInCommon": "No keys in common",
    None: "Not compared",
}


@dataclass(frozen=True)
class Fact:
    """One labelled part of the evidence."""

    label: str
    lines: tuple[str, ...]


def printable(text: str) -> str:
    """Spell out the characters that a terminal or a document would act on, as in `\\x1b`."""
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def moment(timestamp: str, *, up: bool = False) -> str:
    """To the minute; `up` rounds a time to come back at, so that it is never too early."""
    at = datetime.fromisoformat(timestamp) + timedelta(seconds=59 if up else 0)
    return at.strftime("%Y-%m-%d %H:%M UTC")


def web_link(link: str | None) -> str | None:
    """The link, if it is one that is safe to click."""
    safe = link and link.isprintable() and re.fullmatch(r'(?i)https?://[^\s<>"]+', link)
    return link if safe else None


def verdict_words(result: RelationResult) -> str:
    return VERDICTS[result.verdict] + (", tolerated" if result.tolerated else "")


def was_counted(outcome: Outcome) -> bool:
    """Whether its numbers were measured, so that a 0 means none rather than unknown."""
    return outcome.counts_complete or outcome.filled > 0


def count_words(outcome: Outcome, number: int) -> str:
    """A count for a table cell: a partial one is marked, and an unknown one left out."""
    if not was_counted(outcome):
        return ""
    return f"{number:,}" if outcome.counts_complete else f"{number:,}+"


def ids_words(ids: dict[str, str]) -> str:
    """`id=7, code="A "`: quotes show the spaces that are often the cause."""
    return ", ".join(
        f"{column}={value}" if _PLAIN_ID.fullmatch(value) else f'{column}="{value}"'
        for column, value in ids.items()
    )


def example_words(example: Example) -> str:
    """`invoice_id=9 in row 17 (id=4)`."""
    key = ids_words({c: v for c, v in example.key.items() if c not in example.value})
    if example.position is not None:
        row = f"row {example.position:,}" + (f" ({key})" if key else "")
    else:
        row = key and f"row {key}"
    words = " in ".join(filter(None, [ids_words(example.value), row])) or "a row"
    words += f", partition {example.partition}" if example.partition else ""
    return words if example.problem == "orphan" else f"{words}: {example.problem.replace('_', ' ')}"


def relation_facts(result: RelationResult, examples: int | None = None) -> list[Fact]:
    """All that is known about a relation beside its verdict and reason."""
    return _facts(
        (
            "Counts",
            [_counts_words(result)]
            if result.filled or result.empty or result.partly_filled
            else [],
        ),
        ("Found in", _found_in(result)),
        ("Diagnosis", [finding.text for finding in result.diagnosis]),
        ("Examples", _examples(result.examples, examples)),
        ("Partitions", _partitions(result)),
        (
            "As empty",
            [f"{text} in {counted(n, 'row')}" for text, n in result.taken_as_empty.items()],
        ),
        ("Tolerance", [tolerance_words(result.tolerance)] if result.tolerance else []),
        ("Affects", [", ".join(result.affects)] if result.affects else []),
        ("Proposed", list(result.reasons)),
        ("Method", [STRATEGIES[result.strategy]] if result.strategy != "read" else []),
        ("Notes", list(result.notes)),
        ("Quote", [" ".join(result.quote.split())] if result.quote else []),
        ("Link", [result.link] if result.link else []),
    )


def table_is_troubled(table: TableRead) -> bool:
    return table.state == "failed" or table.key_verdict in ("not_unique", "not_filled", "doubtful")


def table_verdict_words(table: TableRead) -> str:
    return STATES["failed"] if table.state == "failed" else KEY_VERDICTS[table.key_verdict]


def key_words(table: TableResult) -> str:
    return ", ".join(table.key) + (" (found)" if table.key_origin == "found" else "")


def table_reason(table: TableResult) -> str:
    """Why a table failed, or what is wrong with its key."""
    faults = [
        (table.key_repeats, "with the key of an earlier row"),
        (table.key_not_filled, "without a filled key"),
        (table.key_doubtful, "with a key seen on an earlier page, perhaps of one row that moved"),
    ]
    words = "; ".join(f"{counted(rows, 'row')} {fault}" for rows, fault in faults if rows)
    return "; ".join(filter(None, [table.reason, words]))


def table_facts(table: TableResult, examples: int | None = None) -> list[Fact]:
    partitions = [
        f"{part.partition}: {table_verdict_words(part).lower()}"
        for part in table.partitions
        if len(table.partitions) > 1 and table_is_troubled(part)
    ]
    return _facts(("Examples", _examples(table.key_examples, examples)), ("Partitions", partitions))


def tolerance_words(tolerance: Tolerance) -> str:
    if tolerance.count is not None:
        return f"up to {counted(tolerance.count, 'exception')}: {tolerance.reason}"
    return f"up to {(tolerance.fraction or 0) * 100:g} % of the filled values: {tolerance.reason}"


def _facts(*facts: tuple[str, list[str]]) -> list[Fact]:
    return [Fact(label, tuple(lines)) for label, lines in facts if lines]


def _counts_words(result: RelationResult) -> str:
    parts = [f"{result.filled:,} filled"]
    if result.orphans and result.kind != "textual":
        if result.must_not_match:
            orphans = counted(result.orphans, "forbidden match", "forbidden matches")
        else:
            orphans = counted(result.orphans, "orphan")
        distinct = (
            f" ({result.distinct_orphans:,} distinct)"
            if result.distinct_orphans and result.orphans > 1
            else ""
        )
        parts.append(orphans + distinct)
    if result.mismatches:
        parts.append(counted(result.mismatches, "mismatch", "mismatches"))
    if result.empty:
        parts.append(f"{result.empty:,} empty")
    if result.partly_filled:
        parts.append(f"{result.partly_filled:,} partly filled")
    return ", ".join(parts) + ("" if result.counts_complete else " so far; the counts are partial")


def _found_in(result: RelationResult) -> list[str]:
    if not result.found_in or not (result.also_in or result.kind == "textual"):
        return []
    lines = [f"{f.table}({', '.join(f.columns)}): {f.rows:,}" for f in result.found_in]
    return lines if result.must_not_match else [*lines, f"none of them: {result.orphans:,}"]


def _examples(examples: tuple[Example, ...], limit: int | None) -> list[str]:
    lines = [example_words(example) for example in examples[:limit]]
    # Bare positions, as of a candidate in a table without a key, fit on one line.
    return ["; ".join(lines)] if lines and all("=" not in line for line in lines) else lines


def _partitions(result: RelationResult) -> list[str]:
    """One line for each verdict, with the partitions that have it."""
    if len(result.partitions) < 2:
        return []
    names = {
        words: [part.partition for part in result.partitions if part.verdict == verdict]
        for verdict, words in VERDICTS.items()
    }
    return [f"{words.lower()} in {', '.join(found)}" for words, found in names.items() if found]
