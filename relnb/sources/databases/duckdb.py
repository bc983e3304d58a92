"""DuckDB, through its own client, which answers in Arrow."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from relnb.errors import import_extra
from relnb.model.report import Source
from relnb.sources.databases.backend import GUID_PATTERN, LARGE_ROWS, Backend
from relnb.sources.databases.catalogue import Column, Family, ForeignKey, Place, Stored, family_of
from relnb.sources.databases.link import PAGE_ROWS, CursorLink, Link, frames_of_batches

if TYPE_CHECKING:
    from sqlalchemy import Engine

_FAMILIES: dict[str, Family] = {
    r"U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)": "integer",
    r"DECIMAL\(.*\)": "decimal",
    r"FLOAT|DOUBLE": "float",
    r"VARCHAR|ENUM\(.*\)": "text",
    r"UUID": "guid",
    r"DATE": "date",
    r"TIMESTAMP[A-Z_ ]*": "moment",
    r"BOOLEAN": "boolean",
}
_HERE = "database_name = current_database() AND schema_name IN ({})"


class Duckdb(Backend):
    dialect = "duckdb"
    is_file = True
    rejoins = True
    now_sql = "SELECT CAST(current_localtimestamp() AS VARCHAR)"

    def __init__(self, source: Source, target: Path | Engine) -> None:
        self.source, self._target = source, target
        self._duckdb = import_extra("duckdb", "duckdb")
        self._in_memory: Any = None
        if not isinstance(target, Path) and source.name.startswith(":memory:"):
            # The engine gives each thread a database of its own; this one is the caller's.
            with target.connect() as connection:
                self._in_memory = connection.connection.driver_connection

    def connect(self) -> Link:
        if self._in_memory:
            return DuckdbLink(self._in_memory.duplicate())
        if not isinstance(self._target, Path):
            pooled = self._target.raw_connection()
            return DuckdbLink(pooled.duplicate(), pooled)
        try:
            return DuckdbLink(self._duckdb.connect(self._target, read_only=True))
        except self._duckdb.ConnectionException:
            # This process has the file open for writing. The transaction is still read-only.
            return DuckdbLink(self._duckdb.connect(self._target))

    def start(self, link: Link, snapshot: str | None, timeout: float) -> None:
        link.run("SET enable_progress_bar = false")
        link.run("BEGIN TRANSACTION READ ONLY")
        link.rows("SELECT count(*) FROM duckdb_tables()")  # The snapshot dates from the first read.

    def schemas(self, link: Link) -> tuple[str, list[str]]:
        existing = link.rows(
            "SELECT schema_name FROM duckdb_schemas() WHERE database_name = current_database()"
        )
        return "main", [name for (name,) in existing]

    def usual_schemas(self, link: Link, current: str, existing: list[str]) -> list[str]:
        return existing

    def tables(self, link: Link, schemas: Collection[str]) -> list[Stored]:
        here = _HERE.format(self.literals(schemas))
        tables: dict[Place, Stored] = {}
        for schema, name, column, type_, rows in link.rows(
            "SELECT schema_name, table_name, column_name, data_type, estimated_size "
            "FROM duckdb_columns() c LEFT JOIN duckdb_tables() "
            f"USING (database_name, schema_name, table_name) WHERE {here} AND NOT c.internal "
            "ORDER BY 1, 2, column_index"
        ):
            table = tables.setdefault((schema, name), Stored((schema, name), rows))
            table.columns[column] = Column(column, family_of(type_, _FAMILIES), type_)
        for schema, name, kind, own, parent, ref in link.rows(
            "SELECT schema_name, table_name, constraint_type, constraint_column_names, "
            f"referenced_table, referenced_column_names FROM duckdb_constraints() WHERE {here}"
        ):
            table = tables[schema, name]
            if kind == "FOREIGN KEY":
                key = ForeignKey(tuple(own), (schema, parent), tuple(ref), enforced=True)
                table.foreign_keys.append(key)
            elif kind in ("PRIMARY KEY", "UNIQUE"):
                table.add_unique(tuple(own), primary=kind == "PRIMARY KEY")
        return list(tables.values())

    def views(self, link: Link, schemas: Collection[str]) -> dict[Place, str]:
        here = _HERE.format(self.literals(schemas))
        rows = link.rows(
            f"SELECT schema_name, view_name, sql FROM duckdb_views() WHERE {here} AND NOT internal"
        )
        return {(schema, name): sql for schema, name, sql in rows}

    def is_worth_streaming(self, rows: int | None) -> bool:
        return (rows or 0) <= LARGE_ROWS

    def as_text(self, sql: str, column: Column) -> str:
        return f'(CAST({sql} AS VARCHAR) COLLATE "binary")'

    def is_guid(self, text: str) -> str:
        return f"regexp_matches({text}, '{GUID_PATTERN}$')"

    def fetched(self, sql: str, column: Column) -> str:
        if column.type == "TIMESTAMP WITH TIME ZONE":
            sql = f"timezone('UTC', {sql})"
        is_native = column.family in ("integer", "decimal", "float", "boolean")
        if column.type == "BLOB" or (is_native and "HUGEINT" not in column.type):
            return sql
        return f"CAST({sql} AS VARCHAR)"


class DuckdbLink(CursorLink):
    def __init__(self, connection: Any, parent: Any = None) -> None:
        """A duplicate works only while its `parent` is open."""
        super().__init__(connection)
        self._parent = parent

    def close(self) -> None:
        super().close()
        if self._parent:
            self._parent.close()

    def frames(
        self, sql: str, parameters: Sequence[object] = (), size: int = PAGE_ROWS
    ) -> Iterator[pl.DataFrame]:
        answer = self.connection.sql(sql, params=list(parameters) or None)
        with closing(answer.to_arrow_reader(size)) as batches:
            yield from frames_of_batches(batches)
