"""Decide what to test, from the declarations, discovery, the user's choices and the settings."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from relnb.discover import STRONG
from relnb.discover.alike import alike_pairs
from relnb.errors import SchemaError, SettingError, suggestion
from relnb.model.choices import Choices, Proposals
from relnb.model.declarations import Columns, Declarations, Relation, Schema, Table, spelled
from relnb.model.page import Page
from relnb.model.plan import NO_PARTITION
from relnb.model.settings import Settings
from relnb.model.wording import counted
from relnb.reading.declaring import declare, find_table, overlay, resolve
from relnb.reading.paging import table_pages
from relnb.reading.scope import Scope
from relnb.sources.connection import Connection, Request
lazy from relnb.discover.data import discover_from_data
lazy from relnb.discover.names import candidates_from_names


@dataclass(frozen=True, kw_only=True)
class Agenda:
    """Everything here is derived from the fields, so a change is a new agenda."""

    connection: Connection
    found: Declarations
    schema: Schema
    settings: Settings
    choices: Choices = field(default_factory=Choices)
    proposals: Proposals | None = None
    calls_before: int = 0
    """The calls that the connection had made before this analysis took it."""

    @cached_property
    def declared(self) -> Declarations:
        """What the source, the schema file and the user's statements say."""
        declared = declare(self.found, self.schema, self.settings)
        return replace(declared, relations=overlay(declared.relations, self.choices.statements))

    @cached_property
    def declarations(self) -> Declarations:
        """The tables that take part, and every relation between them that can be chosen."""
        choices = self.choices
        strong = [c for c in self.candidates if c.score is None or c.score >= STRONG]
        relations = overlay(overlay(strong, choices.accepted), self.declared.relations)
        return replace(
            self.declared,
            tables=self._tables,
            relations=tuple(
                relation
                for relation in sorted(relations, key=lambda relation: not relation.declared)
                if relation.declared or relation.id not in choices.dismissed
                if all(table in self._tables for table in relation.tables)
            ),
        )

    @cached_property
    def candidates(self) -> tuple[Relation, ...]:
        """Every candidate that nobody declares, the weak and the dismissed too."""
        declared = self.declared.relations
        if self.settings.declared_only:
            guessed: tuple[Relation, ...] = ()
        elif self.proposals:
            guessed = self.proposals.candidates
        else:
            guessed = tuple(candidates_from_names(self._readable, declared))
        candidates = overlay(overlay(guessed, self.choices.from_sql), self.choices.accepted)
        return tuple(r for r in overlay(candidates, declared) if not r.declared)

    @cached_property
    def scope(self) -> Scope:
        chosen = None if self.choices.chosen is None else set(self.choices.chosen)
        relations = [r for r in self.declarations.relations if chosen is None or r.id in chosen]
        asked = self.settings.test_enforced
        return Scope(
            tables=self._tables,
            relations=tuple(r for r in relations if asked or r.kind != "enforced"),
            skipped=tuple(r for r in relations if not asked and r.kind == "enforced"),
            keyed=frozenset(
                name
                for name, table in self._tables.items()
                if chosen is None and self._is_read_for_its_key(table, alone=not relations)
            ),
            partitions=self._partitions(),
            alike=tuple(alike_pairs(self._readable)),
        )

    @property
    def notes(self) -> tuple[str, ...]:
        notes = list(self.declared.notes)
        left_out = sum(
            not all(map(self.settings.covers, relation.tables))
            for relation in (*self.found.relations, *self.schema.relations)
        )
        if left_out:
            notes.append(f"include and exclude leave out {counted(left_out, 'declared relation')}.")
        if self.scope.skipped and not any(relation.declared for relation in self.scope.relations):
            notes.append(
                "The source enforces all its declared relations, so none was tested. "
                "To test them anyway, set test_enforced=True (--test-enforced)."
            )
        return tuple(notes)

    @property
    def discovers_from_data(self) -> bool:
        wanted = self.settings.discover_from_data
        wanted = self.connection.free_to_read if wanted is None else wanted
        return wanted and not self.settings.declared_only and self.proposals is None

    def discover(self) -> Proposals:
        """Read the data for keys and candidates; with partitions, that of the first."""

        def read(name: str, columns: Columns) -> Iterator[Page]:
            request = Request(table=name, columns=columns, partition=self.scope.partitions[0])
            return table_pages(self.connection, self._tables[name], request)

        discovery = discover_from_data(self._readable, self.declared.relations, read)
        return Proposals(
            tables=tuple(t for t in discovery.tables.values() if t != self._tables.get(t.name)),
            candidates=tuple(discovery.candidates),
        )

    def relation(self, relation_id: str) -> Relation:
        known = {r.id: r for r in (*self.candidates, *self.declarations.relations)}
        if relation_id not in known:
            hint = suggestion(relation_id, known)
            raise SchemaError(f"There is no relation {relation_id!r}.{hint}")
        return known[relation_id]

    def as_statement(
        self, given: Relation, link: str | None, quote: str | None, condition: str | None
    ) -> Relation:
        """A vendor's statement, which keeps what is known of the relation that it replaces."""
        stated, known = resolve(self.declarations, given), self.declarations.relations
        remaining = {relation.id for relation in overlay(known, [stated])} - {stated.id}
        base = next((relation for relation in known if relation.id not in remaining), stated)
        condition = condition or base.condition
        return replace(
            base,
            kind="textual" if condition or base.kind == "textual" else "stated",
            origin="statement",
            link=link or base.link,
            quote=quote or base.quote,
            condition=condition,
            score=None,
            reasons=(),
        )

    @cached_property
    def _tables(self) -> dict[str, Table]:
        tables = dict(self.declared.tables)
        for relation in self.found.relations:
            for name in relation.tables:
                if name not in tables:  # SQLite and MySQL let a foreign key name a missing table.
                    tables[name] = Table(name=name, problem=_why_missing(self.declared, name))
        if self.proposals and not self.settings.declared_only:
            tables |= {table.name: table for table in self.proposals.tables}
        return {name: table for name, table in tables.items() if self.settings.covers(name)}

    @cached_property
    def _readable(self) -> dict[str, Table]:
        return {name: table for name, table in self._tables.items() if not table.problem}

    def _is_read_for_its_key(self, table: Table, *, alone: bool) -> bool:
        owner = self.connection.owner(table.name)
        if not table.key:
            return False
        if owner.metered:
            named = spelled(table.name, self.schema.tables) if alone else None
            return bool(named and self.schema.tables[named].key)
        return owner.free_to_read or self.settings.test_enforced or table.key_origin != "platform"

    def _partitions(self) -> tuple[str, ...]:
        available, wanted = self.connection.partitions(), self.settings.partitions
        for name in wanted or ():
            if name not in available:
                hint = suggestion(name, available) if available else " It has no partitions."
                raise SettingError(f"The source has no partition {name!r}.{hint}")
        if not available:
            return (NO_PARTITION,)
        return self.connection.default_partitions() if wanted is None else wanted


def _why_missing(declarations: Declarations, name: str) -> str:
    try:
        return f"The source spells this table {find_table(declarations, name).name!r}."
    except SchemaError as error:
        return str(error)
