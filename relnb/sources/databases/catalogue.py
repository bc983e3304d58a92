"""What a database says about itself, and the declarations that follow from it."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from relnb.errors import SourceError, TableError, suggestion
from relnb.model.declarations import Columns, ColumnType, Declarations, Relation, Table

Family = Literal[
    "integer", "decimal", "float", "text", "guid", "date", "moment", "boolean", "other"
]
"""Types that compare alike."""
Place = tuple[str, str]
"""A schema, and a table's name in it."""

_REPORTED_TYPES: dict[Family, ColumnType] = {
    "integer": "integer",
    "decimal": "number",
    "float": "number",
    "text": "text",
    "guid": "guid",
    "date": "date",
    "moment": "date",
    "boolean": "boolean",
    "other": "other",
}


@dataclass(frozen=True)
class Column:
    name: str
    family: Family
    type: str
    """The database's own name for the type."""
    collation: str | None = None


@dataclass(frozen=True)
class ForeignKey:
    columns: Columns
    parent: Place
    parent_columns: Columns
    enforced: bool


@dataclass
class Stored:
    """A table or view, as the catalogue has it."""

    place: Place
    rows: int | None = None
    """The database's estimate."""
    columns: dict[str, Column] = field(default_factory=dict)
    key: Columns = ()
    unique: list[Columns] = field(default_factory=list)
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    problem: str | None = None

    def add_unique(self, columns: Columns, *, primary: bool) -> None:
        if primary:
            self.key = columns
        else:
            self.unique.append(columns)

    def pick(self, names: Sequence[str]) -> tuple[Column, ...]:
        if missing := [name for name in names if name not in self.columns]:
            hint = suggestion(missing[0], self.columns)
            raise TableError(f"{self.place[1]} has no column {missing[0]!r}.{hint}")
        return tuple(self.columns[name] for name in names)


def family_of(type_: str, patterns: Mapping[str, Family]) -> Family:
    """The family of the first pattern that a type's name fits."""
    fits = (family for p, family in patterns.items() if re.fullmatch(p, type_, re.I | re.S))
    return next(fits, "other")


def gather(rows: Iterable[Sequence[Any]], width: int) -> dict[tuple[Any, ...], list[Any]]:
    """Group catalogue rows by their first `width` values, and turn the rest into columns."""
    groups: dict[tuple[Any, ...], list[Sequence[Any]]] = {}
    for row in rows:
        groups.setdefault(tuple(row[:width]), []).append(row[width:])
    return {head: list(zip(*tails, strict=True)) for head, tails in groups.items()}


class Catalogue:
    """The tables of some schemas under their names in relnb: bare in `home`, else qualified."""

    def __init__(self, tables: Collection[Stored], home: str) -> None:
        self._home = home
        self.tables = {self.name_of(table.place): table for table in tables}
        if len(self.tables) < len(tables):
            raise SourceError(
                "A table with a dot in its name has the same name as a table of another schema. "
                "Choose one of the two schemas with ?schemas=NAME in the URL."
            )

    def table(self, name: str) -> Stored:
        if name not in self.tables:
            raise TableError(f"There is no table {name!r}.{suggestion(name, self.tables)}")
        return self.tables[name]

    def name_of(self, place: Place) -> str:
        schema, name = place
        return name if schema == self._home else f"{schema}.{name}"

    def declarations(self, notes: Iterable[str]) -> Declarations:
        relations = [
            self._relation(name, key)
            for name, table in self.tables.items()
            for key in table.foreign_keys
        ]
        return Declarations(
            tables={name: _table(name, table) for name, table in self.tables.items()},
            relations=tuple({relation.id: relation for relation in relations}.values()),
            notes=tuple(notes),
        )

    def _relation(self, table: str, key: ForeignKey) -> Relation:
        return Relation(
            table=table,
            columns=key.columns,
            ref_table=self.name_of(key.parent),
            ref_columns=key.parent_columns,
            kind="enforced" if key.enforced else "stated",
            origin="platform",
        )


def _table(name: str, stored: Stored) -> Table:
    return Table(
        name=name,
        columns=tuple(stored.columns),
        types={c.name: _REPORTED_TYPES[c.family] for c in stored.columns.values() if c.type},
        key=stored.key,
        key_origin="platform" if stored.key else None,
        unique_columns=tuple(dict.fromkeys(u for u in stored.unique if u != stored.key)),
        problem=stored.problem,
    )
