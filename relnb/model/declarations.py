"""What a source, a schema file or discovery says about tables and relations."""

import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

Columns = tuple[str, ...]
Kind = Literal["enforced", "stated", "nesting", "textual", "candidate"]
Origin = Literal["platform", "schema", "statement", "names", "data", "sql"]
KeyOrigin = Literal["platform", "schema", "found"]
ColumnType = Literal["integer", "number", "text", "guid", "date", "boolean", "other"]


def spelled(name: str, known: Collection[str]) -> str | None:
    """The name as it is known: exactly, or as the only one that differs by case."""
    if name in known:
        return name
    alike = [option for option in known if folded(option) == folded(name)]
    return alike[0] if len(alike) == 1 else None


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


@dataclass(frozen=True)
class Target:
    """Columns of a referenced table."""

    table: str
    columns: Columns

    def __str__(self) -> str:
        return f"{self.table}({', '.join(self.columns)})"


@dataclass(frozen=True, kw_only=True)
class Tolerance:
    """Accepted exceptions. They change the exit code, never the verdict."""

    count: int | None = None
    fraction: float | None = None
    reason: str


@dataclass(frozen=True, kw_only=True)
class Relation:
    """Columns of one table whose filled values refer to another table."""

    table: str
    columns: Columns
    ref_table: str
    ref_columns: Columns
    kind: Kind = "stated"
    origin: Origin = "schema"
    carried: dict[str, str] = field(default_factory=dict)
    """Own column to referenced column; the two must be equal."""
    where: str | None = None
    ref_where: str | None = None
    unique: bool = True
    also_in: tuple[Target, ...] = ()
    """Further targets. A value that is found in any target is no orphan."""
    must_not_match: bool = False
    tolerance: Tolerance | None = None
    condition: str | None = None
    link: str | None = None
    quote: str | None = None
    score: float | None = None
    reasons: tuple[str, ...] = ()
    """Why a candidate was proposed, in plain words."""

    @property
    def targets(self) -> tuple[Target, ...]:
        return (Target(self.ref_table, self.ref_columns), *self.also_in)

    @property
    def tables(self) -> tuple[str, ...]:
        """Every table that a test of this relation reads."""
        return tuple(dict.fromkeys([self.table, *(target.table for target in self.targets)]))

    @property
    def declared(self) -> bool:
        return self.kind != "candidate"

    @cached_property
    def id(self) -> str:
        """A readable name that tells this relation from the others, whoever states it."""
        arrow = "not in" if self.must_not_match else "->"
        name = f"{Target(self.table, self.columns)} {arrow} {' or '.join(map(str, self.targets))}"
        if self.carried:
            name += " carrying " + ", ".join(f"{own}={ref}" for own, ref in self.carried.items())
        if self.where:
            name += f" where {self.where}"
        if self.ref_where:
            name += f" among {self.ref_where}"
        return f"{name} if {self.condition}" if self.condition else name


@dataclass(frozen=True, kw_only=True)
class Table:
    """A table as it is known before any row is tested."""

    name: str
    columns: Columns = ()
    types: dict[str, ColumnType] = field(default_factory=dict)
    """Only for the columns whose type the source declares."""
    key: Columns = ()
    key_origin: KeyOrigin | None = None
    unique_columns: tuple[Columns, ...] = ()
    null_values: tuple[str, ...] | None = None
    """The schema file's spellings of empty, in place of the source's own."""
    record_ids: Columns = ()
    """Columns of Salesforce ids, whose short form is read as the long one."""
    equivalents: tuple[str, ...] = ()
    """Tables with the same rows, which may be cheaper to read."""
    parts: tuple[str, ...] = ()
    """Set on a proposed table, which is these tables of the source taken together."""
    filter: str | None = None
    """The security filter that verdicts on this table hold under."""
    problem: str | None = None
    """Why the table cannot be read, where that shows before reading."""


@dataclass(frozen=True)
class Skipped:
    """Something in the source that is no table."""

    name: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Declarations:
    """The tables of a source, and the relations between them."""

    tables: dict[str, Table]
    relations: tuple[Relation, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class TableEntry:
    """What a schema file says about one table."""

    key: Columns = ()
    null_values: tuple[str, ...] | None = None
    read_through: tuple[str, ...] = ()
    definition: dict[str, Any] = field(default_factory=dict)
    """The entries of a defined table, which the catalog checks."""
    endpoint: dict[str, Any] = field(default_factory=dict)
    """Where a REST platform serves the table, which the REST connection checks."""

    @property
    def needs_catalog(self) -> bool:
        return bool(self.definition.keys() - {"parts"})


@dataclass(frozen=True, kw_only=True)
class Schema:
    """The user's declarations, from whichever format they came in."""

    tables: dict[str, TableEntry] = field(default_factory=dict)
    relations: tuple[Relation, ...] = ()
    connection: dict[str, Any] = field(default_factory=dict)
    """How to reach a web platform, which the web connections check."""
    notes: tuple[str, ...] = ()
    """What the document held that relnb cannot test."""
    path: Path | None = None

    @property
    def mentioned_tables(self) -> tuple[str, ...]:
        named = (name for relation in self.relations for name in relation.tables)
        return tuple(dict.fromkeys([*self.tables, *named]))
