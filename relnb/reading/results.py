"""What reading has established so far. The reader writes it; any thread may make a report of it."""

from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from typing import Any, get_args

from relnb.model.counts import Cardinality, Counts, Finding, Found
from relnb.model.declarations import Relation, Table
from relnb.model.plan import NO_PARTITION
from relnb.model.report import (
    Alike,
    KeyVerdict,
    Likeness,
    Outcome,
    PartitionOutcome,
    PartitionRead,
    RelationResult,
    Report,
    State,
    TableRead,
    TableResult,
    Verdict,
)
from relnb.model.verdicts import holding, is_tolerated
from relnb.model.wording import counted
from relnb.reading.scope import Scope

_VERDICT_ORDER = get_args(Verdict)
_STATE_ORDER = get_args(State)
_KEY_ORDER = get_args(KeyVerdict)
_PARTITIONS_NAMED = 3
_SHAPES = ("one_to_one", "one_to_many", "many_to_many")


class Results:
    """Outcomes and table reads, per partition."""

    def __init__(self) -> None:
        self._outcomes: dict[tuple[str, object], Outcome] = {}
        self._reads: dict[tuple[str, str], TableRead] = {}
        self._likeness: dict[tuple[str, str, str], Likeness] = {}
        self.revision = 0

    @classmethod
    def from_report(cls, report: Report) -> Results:
        results = cls()
        for relation in report.relations:
            if relation.verdict != "skipped":
                for outcome in relation.partitions:
                    results.set_outcome(outcome.partition, relation, _as(Outcome, outcome))
                if not report.partitions:
                    results.set_outcome(NO_PARTITION, relation, _as(Outcome, relation))
        for table in report.tables:
            for read in table.partitions:
                results._reads[read.partition, table.name] = _as(TableRead, read)
            if not report.partitions:
                results._reads[NO_PARTITION, table.name] = _as(TableRead, table)
        for alike in report.alike:
            for partition in (report.partitions or (NO_PARTITION,)) if alike.result else ():
                results.set_likeness(partition, alike, alike.result or "Overlapping")
        return results

    def outcome(self, partition: str, relation: Relation) -> Outcome:
        outcome = self._outcomes.get((partition, _test_of(relation)), _NOT_READ)
        if outcome.verdict in ("confirmed", "holds_candidate") and outcome.verdict != holding(
            relation
        ):
            return replace(outcome, verdict=holding(relation))  # A statement made it a key.
        return outcome

    def set_outcome(self, partition: str, relation: Relation, outcome: Outcome) -> None:
        self._outcomes[partition, _test_of(relation)] = outcome
        self.revision += 1

    def is_settled(self, partition: str, relation: Relation, *, whole_counts: bool) -> bool:
        """Whether reading again would be paying twice. A failed table deserves another try."""
        outcome = self.outcome(partition, relation)
        if whole_counts and outcome.verdict == "contradicted":
            return outcome.counts_complete
        return outcome.verdict != "open" and not outcome.unreadable

    def read(self, partition: str, table: str) -> TableRead:
        return self._reads.get((partition, table), _WAITING)

    def set_read(self, partition: str, table: str, read: TableRead) -> None:
        self._reads[partition, table] = read
        self.revision += 1

    def set_likeness(self, partition: str, pair: Alike, likeness: Likeness) -> None:
        self._likeness[partition, pair.first, pair.second] = likeness
        self.revision += 1

    def has_open(self, scope: Scope) -> bool:
        return any(
            any(self.outcome(partition, r).verdict == "open" for r in scope.relations)
            or any(self.read(partition, t).state in ("waiting", "reading") for t in scope.keyed)
            for partition in scope.partitions
        )

    def partition_reads(self, scope: Scope) -> tuple[tuple[str, PartitionRead], ...]:
        return tuple(
            (name, _as(PartitionRead, self.read(partition, name), partition=partition))
            for partition in scope.partitions
            for name in scope.needed
        )

    def relations(self, scope: Scope, examples: int) -> tuple[RelationResult, ...]:
        """Every relation over all partitions, the worst first."""
        results = [self._relation(scope, relation, examples) for relation in scope.relations]
        results += [
            _as(RelationResult, relation, verdict="skipped", reason="the source enforces it")
            for relation in scope.skipped
        ]
        return tuple(
            sorted(results, key=lambda r: (_VERDICT_ORDER.index(r.verdict), not r.declared))
        )

    def tables(self, scope: Scope, examples: int) -> tuple[TableResult, ...]:
        needed = set(scope.needed)
        return tuple(
            self._table(scope, table, table.name in needed, examples)
            for table in scope.tables.values()
        )

    def alike(self, scope: Scope) -> tuple[Alike, ...]:
        return tuple(
            replace(
                pair,
                result=_joint_likeness(
                    {self._likeness.get((p, pair.first, pair.second)) for p in scope.partitions}
                ),
            )
            for pair in scope.alike
        )

    def _relation(self, scope: Scope, relation: Relation, examples: int) -> RelationResult:
        parts = {partition: self.outcome(partition, relation) for partition in scope.partitions}
        whole = parts.get(NO_PARTITION) or _joint_outcome(parts, examples)
        return _as(
            RelationResult,
            relation,
            whole,
            tolerated=is_tolerated(relation, whole, complete=whole.counts_complete),
            partitions=tuple(
                _as(PartitionOutcome, outcome, partition=partition)
                for partition, outcome in parts.items()
                if partition != NO_PARTITION
            ),
        )

    def _table(self, scope: Scope, table: Table, needed: bool, examples: int) -> TableResult:
        parts = {
            partition: _shown(table, self.read(partition, table.name), needed)
            for partition in scope.partitions
        }
        whole = parts.get(NO_PARTITION) or _joint_read(list(parts.values()), examples)
        return _as(
            TableResult,
            table,
            whole,
            partitions=tuple(
                _as(PartitionRead, read, partition=partition)
                for partition, read in parts.items()
                if partition != NO_PARTITION
            ),
        )


_NOT_READ = Outcome(reason="not read yet")
_WAITING = TableRead()


def _test_of(relation: Relation) -> object:
    """What an outcome depends on; who states the relation is not part of it."""
    return relation.id, relation.unique, relation.kind == "textual"


def _as[T](cls: type[T], *values: object, **more: Any) -> T:
    """Build a dataclass from the fields that it shares with `values`."""
    names = cls.__dataclass_fields__  # type: ignore[attr-defined]
    given = {name: item for value in values for name, item in vars(value).items() if name in names}
    return cls(**given | more)


def _shown(table: Table, read: TableRead, needed: bool) -> TableRead:
    if table.problem:
        read = replace(read, state="failed", reason=table.problem)
    elif not needed and read.state in ("waiting", "reading"):
        read = replace(read, state="not_needed")
    return read if table.key else replace(read, key_verdict="no_key")


def _sums(values: Sequence[Any], cls: Any) -> dict[str, Any]:
    return {f.name: sum(getattr(v, f.name) for v in values) for f in fields(cls) if f.type is int}


def _joint_outcome(parts: dict[str, Outcome], examples: int) -> Outcome:
    """A relation holds only if it holds in every partition that has something to test."""
    if not parts:
        return Outcome(reason="no partition is chosen")
    outcomes = list(parts.values())
    telling = {name: o for name, o in parts.items() if o.verdict != "not_testable" or o.filled}
    telling |= {name: outcome for name, outcome in parts.items() if outcome.unreadable}
    telling = telling or parts
    worst = min(telling.values(), key=lambda outcome: _VERDICT_ORDER.index(outcome.verdict))
    if worst.verdict == "not_testable":  # What is still open may yet be contradicted.
        worst = next((outcome for outcome in outcomes if outcome.verdict == "open"), worst)
    return replace(
        worst,
        **_sums(outcomes, Counts),
        reason=_joint_reason({n: o for n, o in parts.items() if o.verdict == worst.verdict}),
        counts_complete=all(outcome.counts_complete for outcome in outcomes),
        unreadable=any(outcome.unreadable for outcome in outcomes),
        found_in=_joint_found(found for outcome in outcomes for found in outcome.found_in),
        taken_as_empty={
            spelling: sum(other.taken_as_empty.get(spelling, 0) for other in outcomes)
            for outcome in outcomes
            for spelling in outcome.taken_as_empty
        },
        examples=tuple(
            replace(example, partition=name)
            for name, outcome in parts.items()
            for example in outcome.examples
        )[:examples],
        diagnosis=tuple(
            Finding(cause=finding.cause, rows=finding.rows, text=f"In {name}: {finding.text}")
            for name, outcome in parts.items()
            for finding in outcome.diagnosis
        ),
        cardinality=_joint_cardinality([o.cardinality for o in outcomes if o.cardinality]),
        notes=tuple(dict.fromkeys(note for outcome in outcomes for note in outcome.notes)),
    )


def _joint_reason(parts: dict[str, Outcome]) -> str:
    places: dict[str, list[str]] = {}
    for name, outcome in list(parts.items())[:_PARTITIONS_NAMED]:
        places.setdefault(outcome.reason.removesuffix("."), []).append(name)
    reasons = [f"in {' and '.join(names)}, {reason}" for reason, names in places.items()]
    if len(parts) > _PARTITIONS_NAMED:
        reasons.append(f"likewise in {counted(len(parts) - _PARTITIONS_NAMED, 'other partition')}")
    return "; ".join(reasons)


def _joint_found(found: Iterable[Found]) -> tuple[Found, ...]:
    totals: dict[Found, int] = {}
    for one in found:
        target = replace(one, rows=0)
        totals[target] = totals.get(target, 0) + one.rows
    return tuple(replace(target, rows=rows) for target, rows in totals.items())


def _joint_cardinality(parts: Sequence[Cardinality]) -> Cardinality | None:
    if not parts:
        return None
    childless = [part.childless for part in parts]
    return Cardinality(
        shape=max((part.shape for part in parts), key=_SHAPES.index),
        optional=any(part.optional for part in parts),
        childless=None if None in childless else sum(filter(None, childless)),
    )


def _joint_read(reads: Sequence[TableRead], examples: int) -> TableRead:
    if not reads:
        return _WAITING
    expected = [read.expected_rows for read in reads]
    return replace(
        min(reads, key=lambda read: _STATE_ORDER.index(read.state)),
        **_sums(reads, TableRead),
        key_verdict=min((read.key_verdict for read in reads), key=_KEY_ORDER.index),
        key_examples=tuple(example for read in reads for example in read.key_examples)[:examples],
        expected_rows=None if None in expected else sum(filter(None, expected)),
        first_page_at=min(filter(None, (read.first_page_at for read in reads)), default=None),
        last_page_at=max(filter(None, (read.last_page_at for read in reads)), default=None),
    )


def _joint_likeness(found: set[Likeness | None]) -> Likeness | None:
    if None in found or not found:
        return None
    if len(found) == 1:
        return found.pop()
    differing = found - {"SameKeys"}
    contained = differing in ({"FirstInSecond"}, {"SecondInFirst"})
    return differing.pop() if contained else "Overlapping"
