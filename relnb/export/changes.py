"""How one relation or table differs between two analyses."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from relnb.export.phrases import table_reason, table_verdict_words, verdict_words
from relnb.model.report import RelationResult, Report, TableResult

ChangeKind = Literal[
    "newly_contradicted",
    "worse",
    "no_longer_tested",
    "repaired",
    "newly_tested",
    "counts_moved",
    "not_compared",
    "added",
    "removed",
]
_Standing = Literal["fails", "holds", "untested"]


@dataclass(frozen=True, kw_only=True)
class Change:
    """One difference. `before` and `after` are verdicts in words; absent, they are None."""

    kind: ChangeKind
    about: Literal["relation", "table"]
    subject: str
    before: str | None
    after: str | None
    detail: str = ""
    declared: bool = True
    tolerated: bool = False


@dataclass(frozen=True, kw_only=True)
class _Side:
    """What a relation and a table's key have in common, on one side of a comparison."""

    words: str
    standing: _Standing
    reason: str
    counts: dict[str, int]
    faults: tuple[int, ...]
    whole: bool
    partitions: frozenset[str]
    declared: bool
    tolerated: bool = False
    tested_on: object = None
    """What else must be equal for a verdict to be about the same test."""


def changes(before: Report, after: Report) -> Iterator[Change]:
    earlier, later = _sides(before), _sides(after)
    for about, subject in later | earlier:
        old, new = earlier.get((about, subject)), later.get((about, subject))
        if difference := _difference(old, new):
            yield Change(
                kind=difference[0],
                about=about,
                subject=subject,
                before=old.words if old else None,
                after=new.words if new else None,
                detail=difference[1],
                declared=any(side.declared for side in (old, new) if side),
                tolerated=bool(new and new.tolerated),
            )


def _difference(old: _Side | None, new: _Side | None) -> tuple[ChangeKind, str] | None:
    if new is None:
        return "removed", ""
    if new.standing == "fails" and (old is None or old.standing != "fails"):
        return "newly_contradicted", new.reason
    if old is None:
        return "added", ""
    if (old.standing == "untested") != (new.standing == "untested"):
        return "no_longer_tested" if new.standing == "untested" else "newly_tested", new.reason
    if old.standing == "fails" and new.standing == "holds":
        if new.partitions >= old.partitions and new.tested_on == old.tested_on:
            return "repaired", _moved(old, new) if _comparable(old, new) else ""
        return "not_compared", "it holds now, but on other partitions or under another definition"
    if new.standing == "fails" and old.tolerated and not new.tolerated:
        return "worse", f"no longer within its tolerance: {new.reason}"
    return _count_difference(old, new)


def _count_difference(old: _Side, new: _Side) -> tuple[ChangeKind, str] | None:
    if not _comparable(old, new):
        # Two partial counts say nothing of the whole, even where they are equal.
        if new.standing == "untested" and old.words == new.words:
            return None
        if old.whole and new.whole:
            return "not_compared", "the partitions or the definition differ"
        return "not_compared", f"the {'later' if old.whole else 'earlier'} counts are partial"
    grew = any(later > earlier for earlier, later in zip(old.faults, new.faults, strict=True))
    if moved := _moved(old, new):
        return "worse" if grew and new.standing == "fails" else "counts_moved", moved
    return None


def _comparable(old: _Side, new: _Side) -> bool:
    same_test = (old.partitions, old.tested_on) == (new.partitions, new.tested_on)
    return old.whole and new.whole and same_test


def _moved(old: _Side, new: _Side) -> str:
    return ", ".join(
        f"{name} {old.counts[name]:,} -> {count:,}"
        for name, count in new.counts.items()
        if count != old.counts[name]
    )


def _sides(report: Report) -> dict[tuple[Literal["relation", "table"], str], _Side]:
    partitions = frozenset(report.partitions)
    return {
        **{("relation", r.id): _relation_side(r, partitions) for r in report.relations},
        **{("table", t.name): _table_side(t, partitions) for t in report.tables},
    }


def _relation_side(result: RelationResult, partitions: frozenset[str]) -> _Side:
    holds = result.verdict in ("confirmed", "holds_candidate", "counted")
    faults = {
        "orphans": result.orphans,
        "mismatches": result.mismatches,
        "repeated referenced values": result.ref_repeats if result.unique else 0,
    }
    return _Side(
        words=verdict_words(result),
        standing="fails" if result.verdict == "contradicted" else "holds" if holds else "untested",
        reason=result.reason,
        counts={"filled": result.filled, **faults},
        faults=tuple(faults.values()),
        whole=result.counts_complete,
        partitions=partitions,
        declared=result.declared,
        tolerated=result.tolerated,
        tested_on=result.unique,
    )


def _table_side(table: TableResult, partitions: frozenset[str]) -> _Side:
    fails = table.key_verdict in ("not_unique", "not_filled")
    faults = {"repeated keys": table.key_repeats, "unfilled keys": table.key_not_filled}
    return _Side(
        words=table_verdict_words(table),
        standing="fails" if fails else "holds" if table.key_verdict == "unique" else "untested",
        reason=table_reason(table),
        counts={"rows": table.rows, **faults},
        faults=tuple(faults.values()),
        whole=table.state == "complete" and table.key_verdict != "not_read",
        partitions=partitions,
        declared=table.key_origin in ("platform", "schema"),
        tested_on=frozenset(table.key),
    )
