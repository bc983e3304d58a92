"""The open relations of one partition: feed them pages, and close each with its verdict."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from relnb.errors import TableError
from relnb.model.counts import Counts, Example
from relnb.model.declarations import Relation
from relnb.model.page import Page
from relnb.model.report import Outcome, Strategy
from relnb.model.verdicts import judge, needs_unique_target
from relnb.model.wording import counted
from relnb.reading.live import LiveCheck, Missing
from relnb.reading.results import Results
from relnb.reading.scope import Scope
from relnb.reading.strategies import Planner
from relnb.sources.connection import Connection
from relnb.verify import Verifier

_REPEATS_ASKED = 100


@dataclass(frozen=True)
class Delivery:
    """How all the rows under one label arrived."""

    strategy: Strategy
    table_rows: int
    reproduction: str | None


@dataclass
class _Test:
    relation: Relation
    labelled: Relation
    """The relation as the verifier knows it."""
    live: LiveCheck | None
    cleared: int = 0
    confirmed: bool = False
    repeats_confirmed: bool = False
    live_examples: tuple[Example, ...] = ()
    missing: Missing = field(default_factory=Missing)
    labels: tuple[str, ...] = field(init=False)

    def __post_init__(self) -> None:
        self.labels = self.labelled.tables


class RelationTests:
    """The verifier knows rows by label. A label is the table's name, unless a relation's rows
    come by a request of their own: grouped by the platform, or through a security filter.
    """

    def __init__(
        self,
        connection: Connection,
        scope: Scope,
        results: Results,
        planner: Planner,
        relations: Iterable[Relation],
        *,
        keep_offenders: bool,
    ) -> None:
        self._connection, self._scope, self._results = connection, scope, results
        self._planner, self._partition = planner, planner.partition
        self._session = connection.session
        self._all = {relation.id: self._test_of(relation) for relation in relations}
        self._open = dict(self._all)
        self._witnesses: dict[str, pl.DataFrame] = {}
        self.delivered: dict[str, Delivery] = {}
        owners = {self.rows_label(name): name for name in scope.needed}
        owners |= {name: name for name in scope.needed}
        owners |= {test.labelled.table: test.relation.table for test in self._all.values()}
        self.verifier = Verifier(
            [test.labelled for test in self._all.values()],
            {label: replace(scope.tables[name], name=label) for label, name in owners.items()},
            examples=self._session.settings.examples,
            rows_shift=connection.metered,
            keep_offenders=keep_offenders or connection.metered,
            select={label: scope.select.get(name, ()) for label, name in owners.items()},
            keep_keys={name for pair in scope.alike for name in (pair.first, pair.second)}
            & owners.keys(),
            memory_mb=self._session.settings.memory_mb,
        )

    def rows_label(self, table: str) -> str:
        """The label of the rows that the user may see."""
        return f"{table}\0visible" if self._scope.tables[table].filter else table

    def label(self, relation: Relation) -> str:
        return self._all[relation.id].labelled.table

    def referring(self, table: str) -> list[Relation]:
        """Open relations from the table that still wait for its rows."""
        tests = self._open_on(table)
        return [
            test.relation
            for test in tests
            if test.relation.table == table and test.labelled.table not in self.delivered
        ]

    def referenced(self, table: str) -> list[Relation]:
        """Open relations to the table that still wait for its rows."""
        tests = () if table in self.delivered else self._open_on(table)
        return [t.relation for t in tests if any(x.table == table for x in t.relation.targets)]

    def values(self, relation: Relation) -> pl.DataFrame:
        return self.verifier.waiting_values(self._all[relation.id].labelled)

    def offenders(self, relation: Relation) -> pl.DataFrame:
        return self.verifier.offenders(self._all[relation.id].labelled)

    def add(self, table: str, labels: Iterable[str], page: Page) -> None:
        for label in labels:
            self.verifier.add(label, page)
        if self._connection.metered and page.frame.height:
            self._witnesses[table] = page.frame

    def deliver(self, table: str, labels: Iterable[str], delivery: Delivery) -> None:
        for label in labels:
            self.verifier.finish(label)
            self.delivered[label] = delivery
        for test in self._open_on(table) if self._connection.metered else ():
            own, *targets = (label in self.delivered for label in test.labels)
            if own and not all(targets):
                self._planner.distinct_values[test.relation.id] = self.values(test.relation).height

    def fail(self, table: str, reason: str) -> None:
        for relation in (*self.referring(table), *self.referenced(table)):
            if test := self._open.get(relation.id):
                self._give_up(test, f"{table} failed: {reason}", unreadable=True)

    def review(self, table: str | None = None) -> None:
        """Close every relation, of one table or of all, that can be closed by now."""
        for test in list(self._open.values()) if table is None else self._open_on(table):
            try:
                self._review(test)
            except TableError as error:
                self._give_up(test, f"the live check failed: {error}", unreadable=True)

    def review_page(self, table: str) -> None:
        """As `review`, but cheap enough for every page."""
        tests = (t for t in self._open_on(table) if self._stops_at_first(t))
        if any(self.verifier.exceptions_seen(test.labelled) for test in tests):
            self.review(table)

    def publish_open(self) -> None:
        """Show how far the open relations have come."""
        for test in self._open.values():
            counts = self.verifier.counts(test.labelled)
            tested = Counts(filled=counts.filled - counts.exceptions)
            verdict, reason = judge(test.relation, tested, complete=False)
            outcome = Outcome(filled=counts.filled, verdict=verdict, reason=reason)
            self._results.set_outcome(self._partition, test.relation, outcome)

    def diagnose_against(self, others: Mapping[str, Verifier]) -> None:
        """Look for orphans in the other partitions, now that those are read too."""
        for test in self._all.values():
            outcome = self._results.outcome(self._partition, test.relation)
            if outcome.verdict == "contradicted" and outcome.orphans:
                diagnosis = self.verifier.counts(test.labelled, others).diagnosis
                outcome = replace(outcome, diagnosis=diagnosis)
                self._results.set_outcome(self._partition, test.relation, outcome)

    def _test_of(self, relation: Relation) -> _Test:
        label = self.rows_label(relation.table)
        if self._planner.may_group(relation):
            label = "\0".join([relation.table, *relation.columns, "grouped"])
        live = None
        if any(map(self._planner.is_metered, relation.tables)):
            live = LiveCheck(self._connection, self._scope, self._partition, relation)
        return _Test(relation, replace(relation, table=label), live)

    def _open_on(self, table: str) -> list[_Test]:
        return [self._open[r.id] for r in self._scope.by_table[table] if r.id in self._open]

    def _stops_at_first(self, test: _Test) -> bool:
        setting = self._session.settings.stop_at_first
        stops = test.live is not None if setting is None else setting
        stops = stops and not test.missing.undecided
        return stops and test.relation.kind != "textual" and not test.relation.tolerance

    def _review(self, test: _Test) -> None:
        relation = test.relation
        if problem := self.verifier.problem(test.labelled):
            return self._give_up(test, problem, unreadable=True)
        complete = all(label in self.delivered for label in test.labels)
        judged = relation.kind != "textual"
        suspect = judged and self.verifier.exceptions_seen(test.labelled) > 0
        unseen = [t.table for t in relation.targets if self._shows_no_rows(t.table)]
        if unseen and (suspect or len(unseen) == len(relation.targets)):
            reason = f"{unseen[0]} shows this account no rows"
            has_rows = self._planner.access(relation.table).rows != 0
            return self._give_up(test, reason, unreadable=has_rows)
        ends = suspect and (complete or self._stops_at_first(test)) and self._confirm(test)
        if ends and test.live:
            test.missing = test.live.explain(self.verifier.offenders(test.labelled))
            ends = not test.missing.undecided
        if complete and test.live and needs_unique_target(relation):
            self._confirm_repeats(test, test.live)
        if complete or ends:
            self._close(test, self._outcome(test, complete=complete))
        return None

    def _shows_no_rows(self, table: str) -> bool:
        delivery = self.delivered.get(table)
        return bool(delivery and not delivery.table_rows and self._planner.is_metered(table))

    def _confirm(self, test: _Test) -> bool:
        """Whether an exception stands when the platform is asked again."""
        while test.live and not test.confirmed:
            offenders = self.verifier.offenders(test.labelled)
            if offenders.is_empty():
                return False
            answer = test.live.check(offenders, self._witnesses.get(test.relation.table))
            self.verifier.excuse(test.labelled, answer.cleared)
            test.cleared += len(answer.cleared)
            test.confirmed, test.live_examples = answer.confirmed, answer.examples
            found = "confirmed an exception" if answer.confirmed else "found no exception"
            self._note("live_check", test, found, cleared=len(answer.cleared))
        return True

    def _confirm_repeats(self, test: _Test, live: LiveCheck) -> None:
        counts = self.verifier.counts(test.labelled)
        if counts.ref_doubtful and not counts.ref_repeats:
            limit = max(_REPEATS_ASKED, counts.ref_doubtful)
            values = self.verifier.repeated_values(test.labelled, limit)
            certain = not any(self._planner.is_metered(t.table) for t in test.relation.targets)
            test.repeats_confirmed = certain or live.repeats(values)
            found = "repeats" if test.repeats_confirmed else "does not repeat"
            self._note("live_check", test, f"the referenced key {found}")

    def _outcome(self, test: _Test, *, complete: bool) -> Outcome:
        relation = test.relation
        own, *targets = (
            self.delivered.get(label)
            for label in (test.labelled.table, *(target.table for target in relation.targets))
        )
        deliveries = [delivery for delivery in (*targets, own) if delivery]
        counts = self._as_if_read_whole(test, own, [target for target in targets if target])
        verdict, reason = judge(relation, counts, complete=complete)
        if undecided := test.missing.undecided and not counts.ref_repeats:
            verdict, reason = "not_testable", f"{reason} that this account may see"
        notes = list(_notes(test, deliveries))
        if security_filter := self._scope.tables[relation.table].filter:
            reason += ", under a security filter"
            notes.insert(0, f"Holds under the filter {security_filter}.")
        strategy = next((d.strategy for d in deliveries if d.strategy != "read"), None)
        reproductions = dict.fromkeys(d.reproduction for d in deliveries if d.reproduction)
        return Outcome(
            **vars(counts),
            verdict=verdict,
            reason=reason,
            unreadable=undecided,
            counts_complete=complete,
            strategy=strategy or self._planner.under_way.get(relation.table, "read"),
            notes=tuple(notes),
            reproduce="\n".join(reproductions) or None,
        )

    def _as_if_read_whole(
        self, test: _Test, own: Delivery | None, targets: list[Delivery]
    ) -> Counts:
        """The counts, with what a cheaper strategy left unread put back from the tables' sizes."""
        relation, counts = test.relation, self.verifier.counts(test.labelled)
        if test.repeats_confirmed:
            counts = replace(counts, ref_repeats=counts.ref_doubtful, ref_doubtful=0)
        hides = any(self._scope.tables[target.table].filter for target in relation.targets)
        if hides or not counts.ref_repeats:
            examples = tuple(e for e in counts.examples if e.problem != "repeated")
            counts = replace(counts, examples=examples)
        strategy = own.strategy if own else self._planner.under_way.get(relation.table, "read")
        if strategy != "read":
            counts = replace(counts, examples=_without_order(test, counts.examples))
        if own and own.strategy == "filled_only":
            empty = max(0, own.table_rows - counts.filled - counts.partly_filled)
            shape = counts.cardinality and replace(counts.cardinality, optional=empty > 0)
            counts = replace(counts, empty=empty, cardinality=shape)
        looked_up = any(target.strategy == "look_up" for target in targets)
        if looked_up and not relation.ref_where:
            counts = replace(counts, ref_rows=sum(target.table_rows for target in targets))
        if (looked_up or hides) and counts.cardinality:
            counts = replace(counts, cardinality=replace(counts.cardinality, childless=None))
        return counts

    def _give_up(self, test: _Test, reason: str, *, unreadable: bool) -> None:
        self._close(test, Outcome(verdict="not_testable", reason=reason, unreadable=unreadable))

    def _close(self, test: _Test, outcome: Outcome) -> None:
        del self._open[test.relation.id]
        self.verifier.drop(test.labelled)
        self._results.set_outcome(self._partition, test.relation, outcome)
        self._note("verdict", test, f"{outcome.verdict}: {outcome.reason}", verdict=outcome.verdict)

    def _note(self, event: str, test: _Test, text: str, **details: object) -> None:
        name = test.relation.id
        self._session.note(
            event, f"{name}: {text}", relation=name, partition=self._partition, **details
        )


def _without_order(test: _Test, examples: Iterable[Example]) -> tuple[Example, ...]:
    """Positions mean nothing in a grouped or filtered answer, and groups have no key."""
    keyed = {tuple(example.value.items()): example for example in reversed(test.live_examples)}
    grouped = test.labelled.table != test.relation.table
    return tuple(
        keyed.get(tuple(example.value.items()), replace(example, position=None, key={}))
        if grouped and example.problem != "repeated"
        else replace(example, position=None)
        for example in examples
    )


def _notes(test: _Test, deliveries: Iterable[Delivery]) -> Iterable[str]:
    if any(delivery.strategy == "look_up" for delivery in deliveries):
        yield "That the referenced key is unique rests on the platform's declaration."
    if test.confirmed:
        yield "The platform was asked again live, and confirmed an exception."
    yield from test.missing.notes
    if test.cleared:
        gone = counted(test.cleared, "apparent exception was", "apparent exceptions were")
        yield f"{gone} gone when the platform was asked again live."
