"""Counts in, verdict out: the only place where relnb judges."""

from relnb.model.counts import Counts, KeyCounts
from relnb.model.declarations import Relation
from relnb.model.report import KeyVerdict, Verdict
from relnb.model.wording import counted


def judge(relation: Relation, counts: Counts, *, complete: bool) -> tuple[Verdict, str]:
    """Give the verdict and its reason. Partial counts can contradict, and never confirm."""
    targets = " or ".join(dict.fromkeys(target.table for target in relation.targets))
    faults = [] if relation.kind == "textual" else _faults(relation, counts, targets)
    if faults and (counts.filled or not complete):
        partial = "" if complete else "; the test ended there, so the counts are partial"
        return "contradicted", "; ".join(faults) + partial
    if not complete:
        return "open", "not read completely yet"
    if not counts.filled:
        return "not_testable", f"{relation.table} has no filled value"
    values = counted(counts.filled, "filled value")
    if relation.kind == "textual":
        found = "".join(f"{found.rows:,} in {found.table}, " for found in counts.found_in)
        return "counted", f"{values}: {found}{counts.orphans:,} in none"
    if relation.must_not_match:
        return holding(relation), f"{values} tested, and none occurs in {targets}"
    return holding(relation), f"{values} tested, and each has its row in {targets}"


def holding(relation: Relation) -> Verdict:
    """The verdict of a relation that passed its test."""
    return "confirmed" if relation.declared else "holds_candidate"


def needs_unique_target(relation: Relation) -> bool:
    return relation.unique and not relation.must_not_match and relation.kind != "textual"


def is_tolerated(relation: Relation, counts: Counts, *, complete: bool) -> bool:
    """Whether the exceptions are within what the schema file accepts. Partial counts never are."""
    tolerance = relation.tolerance
    if not (tolerance and complete and counts.exceptions):
        return False
    if counts.ref_repeats and needs_unique_target(relation):
        return False
    return (tolerance.count is None or counts.exceptions <= tolerance.count) and (
        tolerance.fraction is None or counts.exceptions / counts.filled <= tolerance.fraction
    )


def judge_key(counts: KeyCounts) -> KeyVerdict:
    """The verdict on the primary key of a table that was read whole."""
    if counts.key_repeats:
        return "not_unique"
    if counts.key_not_filled:
        return "not_filled"
    return "doubtful" if counts.key_doubtful else "unique"


def _faults(relation: Relation, counts: Counts, targets: str) -> list[str]:
    faults = []
    if counts.orphans and relation.must_not_match:
        values = counted(counts.orphans, "filled value occurs", "filled values occur")
        faults.append(f"{values} in {targets}")
    elif counts.orphans:
        values = counted(counts.orphans, "filled value has", "filled values have")
        faults.append(f"{values} no row in {targets}")
    if counts.mismatches:
        rows = counted(counts.mismatches, "row differs", "rows differ")
        faults.append(f"{rows} from {targets} in {', '.join(relation.carried)}")
    if counts.ref_repeats and needs_unique_target(relation):
        rows = counted(counts.ref_repeats, "row repeats", "rows repeat")
        faults.append(f"the referenced key is not unique: {rows} a value in {targets}")
    return faults
