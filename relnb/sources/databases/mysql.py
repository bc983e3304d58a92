"""MySQL and MariaDB, where a schema is a database."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from relnb.errors import SourceError
from relnb.sources.databases.backend import Server
from relnb.sources.databases.catalogue import Column, Family, ForeignKey, Place, Stored, gather
from relnb.sources.databases.engines import EngineLink
from relnb.sources.databases.link import Link

_FAMILIES: dict[str, Family] = {
    **dict.fromkeys(("tinyint", "smallint", "mediumint", "int", "bigint", "year"), "integer"),
    **dict.fromkeys(("float", "double"), "float"),
    **dict.fromkeys(("char", "varchar", "enum", "set"), "text"),
    **dict.fromkeys(("tinytext", "text", "mediumtext", "longtext"), "text"),
    **dict.fromkeys(("datetime", "timestamp"), "moment"),
    "decimal": "decimal",
    "uuid": "guid",
    "date": "date",
}
_TABLES = """
SELECT table_schema, table_name, table_rows, engine FROM information_schema.tables
WHERE table_schema IN ({}) AND table_type <> 'SEQUENCE' ORDER BY 1, 2"""
_COLUMNS = """
SELECT table_schema, table_name, column_name, data_type, collation_name
FROM information_schema.columns WHERE table_schema IN ({}) ORDER BY ordinal_position"""
_UNIQUE_INDEXES = """
SELECT table_schema, table_name, index_name, column_name FROM information_schema.statistics
WHERE table_schema IN ({}) AND non_unique = 0 ORDER BY seq_in_index"""
_FOREIGN_KEYS = """
SELECT table_schema, table_name, constraint_name, referenced_table_schema, referenced_table_name,
  column_name, referenced_column_name
FROM information_schema.key_column_usage
WHERE table_schema IN ({}) AND referenced_table_name IS NOT NULL
ORDER BY constraint_name, ordinal_position"""
_VIEWS = """
SELECT table_schema, table_name, view_definition FROM information_schema.views
WHERE table_schema IN ({}) AND view_definition <> '' ORDER BY 1, 2"""


class Mysql(Server):
    dialect = "mysql"
    quote_mark = "`"
    now_sql = "SELECT NOW(6)"
    keeps_subqueries = False
    _exact_collation = "utf8mb4_0900_bin"
    _without_snapshot: tuple[str, ...] = ()

    def connect(self) -> Link:
        return KillableLink(self.engine)

    def start(self, link: Link, snapshot: str | None, timeout: float) -> None:
        link.run("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
        if "MariaDB" in link.rows("SELECT VERSION()")[0][0]:
            self._exact_collation = "utf8mb4_nopad_bin"

    def schemas(self, link: Link) -> tuple[str, list[str]]:
        existing = [name for (name,) in link.rows("SHOW DATABASES")]
        return link.rows("SELECT DATABASE()")[0][0] or "", existing

    def usual_schemas(self, link: Link, current: str, existing: list[str]) -> list[str]:
        if not current:
            raise SourceError(f"Name a database in the URL, as in {self.source.name}shop.")
        return [current]

    def tables(self, link: Link, schemas: Collection[str]) -> list[Stored]:
        names = self.literals(schemas)
        listed = link.rows(_TABLES.format(names))
        tables = {(schema, name): Stored((schema, name), rows) for schema, name, rows, _ in listed}
        self._without_snapshot += tuple(r[1] for r in listed if r[3] not in (None, "InnoDB"))
        for schema, name, column, type_, collation in link.rows(_COLUMNS.format(names)):
            if table := tables.get((schema, name)):
                family = _FAMILIES.get(type_, "other")
                table.columns[column] = Column(column, family, type_, collation)
        for head, (indexed,) in gather(link.rows(_UNIQUE_INDEXES.format(names)), 3).items():
            if head[:2] in tables and all(indexed):
                tables[head[:2]].add_unique(indexed, primary=head[2] == "PRIMARY")
        checked = bool(link.rows("SELECT @@global.foreign_key_checks")[0][0])
        for head, (own, ref) in gather(link.rows(_FOREIGN_KEYS.format(names)), 5).items():
            if table := tables.get(head[:2]):
                table.foreign_keys.append(ForeignKey(own, head[3:], ref, enforced=checked))
        for table in tables.values():
            if not table.columns:
                table.problem = "It is a view of a table or column that is gone, or is refused."
        return list(tables.values())

    def views(self, link: Link, schemas: Collection[str]) -> dict[Place, str]:
        rows = link.rows(_VIEWS.format(self.literals(schemas)))
        return {(schema, name): sql for schema, name, sql in rows}

    def notes(self, tables: Collection[Stored]) -> list[str]:
        notes = []
        if any(key.enforced for table in tables for key in table.foreign_keys):
            notes.append(
                "This database does not check rows that were loaded with foreign_key_checks = 0, "
                "so its enforced keys can still have orphans."
            )
        if self._without_snapshot:
            notes.append(
                "Only InnoDB keeps a snapshot. These tables can change while they are read: "
                f"{', '.join(sorted(set(self._without_snapshot)))}."
            )
        return notes

    def as_text(self, sql: str, column: Column) -> str:
        return f"(CONVERT({sql} USING utf8mb4) COLLATE {self._exact_collation})"

    def literal(self, text: str) -> str:
        """In hexadecimal where it holds a backslash, whose meaning depends on `sql_mode`."""
        return f"_utf8mb4 X'{text.encode().hex()}'" if "\\" in text else super().literal(text)


class KillableLink(EngineLink):
    """The protocol has no cancel message: a second connection kills the statement."""

    def __init__(self, engine: sa.Engine) -> None:
        super().__init__(engine, "REPEATABLE READ")
        self._id = int(self.rows("SELECT CONNECTION_ID()")[0][0])

    def interrupt(self) -> None:
        with self.connection.engine.connect() as other:
            other.exec_driver_sql(f"KILL QUERY {self._id}")

    def _abandon(self, result: sa.CursorResult[Any]) -> None:
        """Closing reads the answer to its end, so have the server end it first."""
        with suppress(Exception):
            self.interrupt()
            result.close()
