"""SQLite, through the standard library."""

import os
import re
import sqlite3
import string
import threading
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

lazy from sqlalchemy import SingletonThreadPool

from relnb.model.declarations import Columns
from relnb.model.report import Source
from relnb.sources.databases.backend import Backend
from relnb.sources.databases.catalogue import (
    Column,
    Family,
    ForeignKey,
    Place,
    Stored,
    family_of,
    gather,
)
from relnb.sources.databases.failures import describe_failure
from relnb.sources.databases.link import CursorLink, Link
lazy from relnb.sources.databases.engines import EngineLink

if TYPE_CHECKING:
    from sqlalchemy import Engine

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_FAMILIES: dict[str, Family] = {
    ".*INT.*": "integer",
    ".*(CHAR|CLOB|TEXT).*": "text",
    ".*(REAL|FLOA|DOUB).*": "float",
    "(DEC|NUM).*": "decimal",
    "(DATE|TIMESTAMP).*": "moment",
    "BOOL.*": "boolean",
}
"""In the order in which SQLite looks for these words in a declared type."""
_SHADOW_SUFFIXES = (
    *("config", "content", "data", "docsize", "idx", "segdir", "segments", "stat"),
    *("node", "parent", "rowid"),
)
"""The tables in which full-text and R*Tree indexes keep their insides."""


class Sqlite(Backend):
    dialect = "sqlite"
    is_file = True
    inexact_values = "typeof(held) IN ('real', 'blob')"

    def __init__(self, source: Source, target: Path | Engine) -> None:
        self.source, self._target = source, target
        self._thread = threading.current_thread()
        self._copy = b""

    def connect(self) -> Link:
        if isinstance(self._target, Path):
            uri = _read_only_uri(self._target)
            return CursorLink(sqlite3.connect(uri, uri=True, check_same_thread=False))
        if isinstance(self._target.pool, SingletonThreadPool):
            return self._connect_to_copy(self._target)
        return EngineLink(self._target, last_words="PRAGMA query_only = OFF")

    def _connect_to_copy(self, engine: Engine) -> Link:
        """A database in memory can only be used by the thread that made it."""
        if threading.current_thread() is self._thread:
            with engine.connect() as connection:
                is_empty = not connection.exec_driver_sql("PRAGMA page_count").scalar()
                self._copy = b"" if is_empty else connection.connection.serialize()
        copy = sqlite3.connect(":memory:", check_same_thread=False)
        if self._copy:
            copy.deserialize(self._copy)
        return CursorLink(copy)

    def start(self, link: Link, snapshot: str | None, timeout: float) -> None:
        link.run("PRAGMA query_only = ON")
        link.run("SAVEPOINT relnb")
        link.rows("SELECT count(*) FROM sqlite_master")  # The snapshot dates from the first read.

    def schemas(self, link: Link) -> tuple[str, list[str]]:
        return "main", [row[1] for row in link.rows("PRAGMA database_list")]

    def tables(self, link: Link, schemas: Collection[str]) -> list[Stored]:
        return [table for schema in schemas for table in self._tables_of(link, schema)]

    def views(self, link: Link, schemas: Collection[str]) -> dict[Place, str]:
        return {
            (schema, name): sql
            for schema in schemas
            for name, kind, sql in self._objects(link, schema)
            if kind == "view"
        }

    def is_worth_streaming(self, rows: int | None) -> bool:
        return True

    def literal(self, text: str) -> str:
        return f"CAST(X'{text.encode().hex()}' AS TEXT)" if "\0" in text else super().literal(text)

    def as_text(self, sql: str, column: Column) -> str:
        """Joining drops the collation. A `COLLATE` would spread to the expression around it."""
        return f"({sql} || '')"

    def is_guid(self, text: str) -> str:
        digits = "-".join("[0-9a-fA-F]" * length for length in (8, 4, 4, 4, 12))
        shapes = (f"'{start}{digits}{end}'" for start in ("", "{") for end in ("", "}"))
        return f"({' OR '.join(f'{text} GLOB {shape}' for shape in shapes)})"

    def as_parent(self, sql: str) -> str:
        """The plus keeps the collation, and drops the affinity that `like_parent` applies."""
        return f"+{sql}"

    def like_parent(self, sql: str, column: Column, parent: Column) -> str:
        if parent.family == "text":
            return f"CASE typeof({sql}) WHEN 'blob' THEN {sql} ELSE CAST({sql} AS TEXT) END"
        if parent.family == "other" and re.fullmatch("|ANY|.*BLOB.*", parent.type.upper()):
            return f"coalesce({sql}, NULL)"
        number = f"CAST({sql} AS NUMERIC)"
        return f"CASE WHEN {number} = {sql} THEN {number} ELSE {sql} END"

    def _objects(self, link: Link, schema: str) -> list[tuple[str, str, str]]:
        rows = link.rows(
            f"SELECT name, type, sql FROM {self.quote(schema)}.sqlite_master "
            "WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite!_%' ESCAPE '!' ORDER BY name"
        )
        virtual = [name for name, _, sql in rows if sql.startswith("CREATE VIRTUAL")]
        shadows = {f"{name}_{suffix}" for name in virtual for suffix in _SHADOW_SUFFIXES}
        return [(name, kind, sql) for name, kind, sql in rows if name not in shadows]

    def _tables_of(self, link: Link, schema: str) -> list[Stored]:
        objects = self._objects(link, schema)
        tables = {_fold(name): self._table(link, (schema, name), kind) for name, kind, _ in objects}
        for table in tables.values():
            listed = link.rows(
                'SELECT id, "table", "from", "to" '
                f"FROM pragma_foreign_key_list({self._arguments(table.place)}) ORDER BY -id, seq"
            )
            for (_, parent_name), (columns, named) in gather(listed, 2).items():
                parent = tables.get(_fold(parent_name)) or Stored((schema, parent_name))
                table.foreign_keys.append(
                    ForeignKey(
                        columns=_as_declared(columns, table),
                        parent=parent.place,
                        parent_columns=_parent_columns(named, parent),
                        enforced=False,
                    )
                )
        return list(tables.values())

    def _table(self, link: Link, place: Place, kind: str) -> Stored:
        try:
            columns = link.rows(
                f"SELECT name, type, pk FROM pragma_table_xinfo({self._arguments(place)}) "
                "WHERE hidden <> 1 ORDER BY cid"
            )
        except Exception as error:  # A view of a dropped table, or a module that is not loaded.
            return Stored(place, problem=describe_failure(error))
        indexed = link.rows(
            f"SELECT l.name, i.name FROM pragma_index_list({self._arguments(place)}) l, "
            f"pragma_index_info(l.name, {self.literal(place[0])}) i "
            'WHERE l."unique" AND NOT l.partial ORDER BY l.seq, i.seqno'
        )
        return Stored(
            place,
            rows=self._rows(link, place) if kind == "table" else None,
            columns={
                name: Column(name, family_of(type_, _FAMILIES), type_) for name, type_, _ in columns
            },
            key=tuple(name for name, _, at in sorted(columns, key=lambda row: row[2]) if at),
            unique=[names for (names,) in gather(indexed, 1).values() if None not in names],
        )

    def _rows(self, link: Link, place: Place) -> int | None:
        """A damaged table has no size; reading it says why."""
        with suppress(Exception):
            return int(link.rows(f"SELECT count(*) FROM {self.table_sql(place)}")[0][0])
        return None

    def _arguments(self, place: Place) -> str:
        return self.literals(place[::-1])


def _read_only_uri(path: Path) -> str:
    """A file in WAL mode needs helper files, which a read-only folder has no room for."""
    frozen = not os.access(path.parent, os.W_OK) and not os.access(path, os.W_OK)
    settled = not any(Path(f"{path}-{kind}").exists() for kind in ("wal", "journal"))
    return f"{path.as_uri()}?mode=ro{'&immutable=1' if frozen and settled else ''}"


def _fold(name: str) -> str:
    """SQLite ignores the case of ASCII letters in names, and of no others."""
    return name.translate(_ASCII_LOWER)


def _as_declared(names: Iterable[str], table: Stored) -> Columns:
    declared = {_fold(name): name for name in table.columns}
    return tuple(declared.get(_fold(name), name) for name in names)


def _parent_columns(named: Columns, parent: Stored) -> Columns:
    """A foreign key that names no parent columns means the parent's primary key."""
    if all(named):
        return _as_declared(named, parent)
    return parent.key if len(parent.key) == len(named) else ("(primary key)",) * len(named)
