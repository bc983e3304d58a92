"""What one read is about: its tables, relations and partitions, and the columns they need."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from relnb.model.declarations import Columns, Relation, Table
from relnb.model.report import Alike
from relnb.reading.declaring import columns_in


@dataclass(frozen=True, kw_only=True)
class Scope:
    tables: dict[str, Table]
    relations: tuple[Relation, ...]
    """The relations to test."""
    skipped: tuple[Relation, ...] = ()
    """Enforced keys whose test was not asked for."""
    keyed: frozenset[str] = frozenset()
    """Tables that are read whole for their key, whether or not a relation needs them."""
    partitions: tuple[str, ...]
    alike: tuple[Alike, ...] = ()
    select: Mapping[str, Columns] = field(default_factory=dict)
    """Columns to read besides those that the tests need."""

    @cached_property
    def by_table(self) -> Mapping[str, list[Relation]]:
        """For each table, the relations that read it."""
        relations = defaultdict(list)
        for relation in self.relations:
            for table in relation.tables:
                relations[table].append(relation)
        return {name: relations[name] for name in self.tables}

    @cached_property
    def needed(self) -> tuple[str, ...]:
        return tuple(name for name in self.tables if self.by_table[name] or name in self.keyed)

    def columns(self, name: str, relations: Iterable[Relation] | None = None) -> Columns:
        """The columns to ask for. Their order is fixed, so a resumed read finds its pages."""
        table = self.tables[name]
        columns = {*table.key, *self.select.get(name, ())}
        for relation in self.by_table[name] if relations is None else relations:
            if relation.table == name:
                columns.update(
                    relation.columns, relation.carried, columns_in(table, relation.where)
                )
            for target in relation.targets:
                if target.table == name:
                    columns.update(target.columns)
            if relation.ref_table == name:
                columns.update(relation.carried.values(), columns_in(table, relation.ref_where))
        return tuple(sorted(columns))

    def referenced_first(self, names: Iterable[str]) -> list[str]:
        """Order tables so that few referring values have to wait for their index."""
        parents = {
            name: {t for r in self.by_table[name] if r.table == name for t in r.tables} - {name}
            for name in names
        }
        order: list[str] = []
        while parents:
            ready = [name for name, waits in parents.items() if parents.keys().isdisjoint(waits)]
            for name in ready or [max(parents, key=lambda name: len(self.by_table[name]))]:
                order.append(name)
                del parents[name]
        return order
