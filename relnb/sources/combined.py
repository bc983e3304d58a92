"""Several sources as one, whose tables are named `alias.table`."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace

import polars as pl

from relnb.errors import SourceError
from relnb.model.counts import KeyCounts
from relnb.model.declarations import Columns, Declarations, Relation, Skipped, Table, Target
from relnb.model.page import Page
from relnb.model.plan import NO_PARTITION, Window
from relnb.sources.connection import Absence, Access, Connection, Counted, Request, describe_source
from relnb.sources.session import Session


class Combined(Connection):
    """Tables under the empty alias keep their own names."""

    def __init__(self, members: Mapping[str, Connection]) -> None:
        self._members = dict(members)
        self._homes: dict[str, tuple[Connection, str]] = {}
        self.metered = any(member.metered for member in members.values())
        self.free_to_read = all(member.free_to_read for member in members.values())
        self.parallel = min(member.parallel for member in members.values())
        self.source = describe_source(
            "several",
            ", ".join(
                f"{alias}: {member.source.name}" if alias else member.source.name
                for alias, member in members.items()
            ),
            *sorted(f"{alias}={member.source.identity}" for alias, member in members.items()),
        )

    def attach(self, session: Session) -> None:
        super().attach(session)
        for member in self._members.values():
            member.attach(session)

    def declare(self) -> Declarations:
        whole = Declarations(tables={})
        for alias, member in self._members.items():
            own = member.declare()
            named = _prefixed(own, f"{alias}." if alias else "")
            if shared := named.tables.keys() & whole.tables.keys():
                raise SourceError(f"Two sources both give a table {min(shared)!r}; rename one.")
            homes = ((member, name) for name in own.tables)
            self._homes |= zip(named.tables, homes, strict=True)
            whole = Declarations(
                tables=whole.tables | named.tables,
                relations=whole.relations + named.relations,
                skipped=whole.skipped + named.skipped,
                notes=whole.notes + named.notes,
            )
        return whole

    def pages(self, request: Request) -> Iterator[Page]:
        member, own = self._own_request(request)
        return member.pages(own)

    def reproduction(self, request: Request) -> str | None:
        if request.table not in self._homes:
            return None
        member, own = self._own_request(request)
        return member.reproduction(own)

    def owner(self, table: str) -> Connection:
        member, name = self._homes.get(table, (None, table))
        return member.owner(name) if member else self

    def partitions(self) -> tuple[str, ...]:
        return self._partitioned().partitions()

    def default_partitions(self) -> tuple[str, ...]:
        return self._partitioned().default_partitions()

    def expect(self, needs: Mapping[str, Columns]) -> None:
        homes = [(*self._homes[table], needs[table]) for table in needs if table in self._homes]
        for member in self._members.values():
            member.expect({name: columns for home, name, columns in homes if home is member})

    def access(self, table: str, partition: str) -> Access:
        if table not in self._homes:
            return Access()
        member, name = self._homes[table]
        return member.access(name, _in(member, partition))

    def count_rows(self, table: str, partition: str) -> None:
        if table in self._homes:
            member, name = self._homes[table]
            member.count_rows(name, _in(member, partition))

    def count_filled(self, table: str, partition: str, columns: Columns) -> None:
        member, name = self._homes[table]
        member.count_filled(name, _in(member, partition), columns)

    def explain_absence(self, table: str, partition: str, keys: pl.DataFrame) -> Absence:
        if table not in self._homes:
            return Absence()
        member, name = self._homes[table]
        return member.explain_absence(name, _in(member, partition), keys)

    def begin(self) -> None:
        for member in self._members.values():
            member.begin()

    def end(self, *, finished: bool) -> None:
        with ExitStack() as endings:
            for member in self._members.values():
                endings.callback(member.end, finished=finished)

    def cancel(self) -> None:
        for member in self._members.values():
            member.cancel()

    def clear_cache(self) -> None:
        for member in self._members.values():
            member.clear_cache()

    def calls(self, partition: str | None = None) -> int:
        return sum(m.calls(partition and _in(m, partition)) for m in self._members.values())

    def windows(self) -> tuple[Window, ...]:
        return tuple(window for member in self._members.values() for window in member.windows())

    def counts_at_source(self, relation: Relation, tables: Mapping[str, Table]) -> bool:
        members = [self._homes.get(table, (None, table))[0] for table in relation.tables]
        if members[0] is None or any(member is not members[0] for member in members):
            return False
        own = (replace(tables[name], name=self._homes[name][1]) for name in relation.tables)
        return members[0].counts_at_source(self._own_relation(relation), {t.name: t for t in own})

    def offenders(self, relation: Relation, table: Table, select: Columns) -> pl.DataFrame:
        member, name = self._homes[table.name]
        return member.offenders(self._own_relation(relation), replace(table, name=name), select)

    def count_relation(self, relation: Relation, table: Table) -> Counted:
        member, name = self._homes[table.name]
        counted = member.count_relation(self._own_relation(relation), replace(table, name=name))
        prefix = table.name.removesuffix(name)
        found_in = tuple(replace(f, table=prefix + f.table) for f in counted.counts.found_in)
        return replace(counted, counts=replace(counted.counts, found_in=found_in))

    def counts_key_at_source(self, table: Table) -> bool:
        member, name = self._homes.get(table.name, (None, table.name))
        return member is not None and member.counts_key_at_source(replace(table, name=name))

    def count_key(self, table: Table) -> KeyCounts:
        member, name = self._homes[table.name]
        return member.count_key(replace(table, name=name))

    def _own_request(self, request: Request) -> tuple[Connection, Request]:
        member, name = self._homes[request.table]
        return member, replace(request, table=name, partition=_in(member, request.partition))

    def _own_relation(self, relation: Relation) -> Relation:
        return _renamed(relation, lambda table: self._homes[table][1])

    def _partitioned(self) -> Connection:
        members = [member for member in self._members.values() if member.partitions()]
        if len(members) > 1:
            raise SourceError("Only one of several sources can have partitions.")
        return (members or list(self._members.values()))[0]


def _in(member: Connection, partition: str) -> str:
    return partition if member.partitions() else NO_PARTITION


def _renamed(relation: Relation, rename: Callable[[str], str]) -> Relation:
    return replace(
        relation,
        table=rename(relation.table),
        ref_table=rename(relation.ref_table),
        also_in=tuple(Target(rename(target.table), target.columns) for target in relation.also_in),
    )


def _prefixed(declarations: Declarations, prefix: str) -> Declarations:
    tables = (
        replace(t, name=prefix + t.name, equivalents=tuple(prefix + e for e in t.equivalents))
        for t in declarations.tables.values()
    )
    return replace(
        declarations,
        tables={table.name: table for table in tables},
        relations=tuple(_renamed(r, lambda name: prefix + name) for r in declarations.relations),
        skipped=tuple(Skipped(prefix + s.name, s.reason) for s in declarations.skipped),
    )
