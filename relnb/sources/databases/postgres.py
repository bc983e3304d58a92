"""PostgreSQL: a URL is read as Arrow through ADBC, an engine through its own connections."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from relnb.errors import import_extra
from relnb.sources.databases.address import Address
from relnb.sources.databases.backend import GUID_PATTERN, LARGE_ROWS, Server
from relnb.sources.databases.catalogue import Column, Family, ForeignKey, Place, Stored, gather
from relnb.sources.databases.link import Link
lazy from relnb.sources.databases.adbc import ArrowLink
lazy from relnb.sources.databases.engines import EngineLink

if TYPE_CHECKING:
    from sqlalchemy import Engine

_FAMILIES: dict[str, Family] = {
    **dict.fromkeys(("int2", "int4", "int8"), "integer"),
    **dict.fromkeys(("float4", "float8"), "float"),
    **dict.fromkeys(("text", "varchar", "bpchar", "name", "citext", "enum"), "text"),
    **dict.fromkeys(("timestamp", "timestamptz"), "moment"),
    "numeric": "decimal",
    "uuid": "guid",
    "date": "date",
    "bool": "boolean",
}

_DISTANT_ROWS = 1_000_000
_SETTINGS = {
    # Rows that a policy hides would pass for missing: have the table refused instead.
    "row_security": "off",
    "idle_in_transaction_session_timeout": "0",
    "standard_conforming_strings": "on",
    "cursor_tuple_fraction": "1",
    "DateStyle": "ISO",
    "jit": "off",
}

_IN_SCHEMAS = "pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace AND n.nspname IN ({})"
_COLUMNS = f"""
WITH RECURSIVE base(type, name, cast_name) AS (
  SELECT oid, CASE typtype WHEN 'e' THEN 'enum' ELSE typname::text END, oid::regtype::text
  FROM pg_type WHERE typtype <> 'd'
  UNION ALL
  SELECT t.oid, base.name, base.cast_name FROM pg_type t JOIN base ON t.typbasetype = base.type)
SELECT n.nspname::text, c.relname::text, c.reltuples::float8, a.attname::text, base.name,
  CASE base.name WHEN 'bpchar' THEN 'bpchar' ELSE base.cast_name END,
  CASE WHEN a.attcollation <> 0 THEN a.attcollation::regcollation::text END
FROM {_IN_SCHEMAS}
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
JOIN base ON base.type = a.atttypid
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
  AND NOT EXISTS (SELECT FROM pg_depend d
    WHERE d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.deptype = 'e')
ORDER BY 1, 2, a.attnum"""
_UNIQUE_INDEXES = f"""
SELECT n.nspname::text, c.relname::text, i.indexrelid::int8, i.indisprimary, a.attname::text
FROM {_IN_SCHEMAS}
JOIN pg_index i ON i.indrelid = c.oid
CROSS JOIN unnest(i.indkey::int2[]) WITH ORDINALITY k(attnum, at)
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.attnum
WHERE i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL
  AND k.at <= i.indnkeyatts
ORDER BY 3, k.at"""
_FOREIGN_KEYS = f"""
SELECT n.nspname::text, c.relname::text, f.oid::int8,
  pn.nspname::text AS parent_schema, p.relname::text AS parent,
  f.convalidated AND f.oid NOT IN (
    SELECT coalesce(nullif(part.conparentid, 0), part.oid)
    FROM pg_trigger g JOIN pg_constraint part ON part.oid = g.tgconstraint
    WHERE g.tgenabled IN ('D', 'R')),
  a.attname::text, pa.attname::text AS parent_column
FROM {_IN_SCHEMAS}
JOIN pg_constraint f ON f.conrelid = c.oid AND f.contype = 'f' AND f.conparentid = 0
JOIN pg_class p ON p.oid = f.confrelid
JOIN pg_namespace pn ON pn.oid = p.relnamespace
CROSS JOIN unnest(f.conkey, f.confkey) WITH ORDINALITY k(own, ref, at)
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.own
JOIN pg_attribute pa ON pa.attrelid = p.oid AND pa.attnum = k.ref
ORDER BY 3, k.at"""
_VIEWS = f"""
SELECT n.nspname::text, c.relname::text, pg_get_viewdef(c.oid)
FROM {_IN_SCHEMAS} WHERE c.relkind IN ('v', 'm') ORDER BY 1, 2"""


class Postgres(Server):
    dialect = "postgres"
    parallel = 2
    rejoins = True
    packs_pairs = True
    counting_setup = (
        "SET LOCAL work_mem = '256MB'",
        "SET LOCAL enable_nestloop = off",
        "SET LOCAL enable_hashagg = off",
        "SET LOCAL max_parallel_workers_per_gather = 0",
    )

    def __init__(self, address: Address, engine: Engine | None) -> None:
        super().__init__(address, engine)
        if engine is None:
            import_extra("adbc_driver_postgresql", "postgres")

    def connect(self) -> Link:
        if self._engine:
            return self.connect_for_values()
        return ArrowLink(self.address)

    def connect_for_values(self) -> Link:
        return EngineLink(self.engine, "REPEATABLE READ")

    def start(self, link: Link, snapshot: str | None, timeout: float) -> None:
        link.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        if snapshot:
            link.run(f"SET TRANSACTION SNAPSHOT {self.literal(snapshot)}")
        # The server's own limit ends a statement even if this process is killed.
        settings = {**_SETTINGS, "statement_timeout": f"{min(timeout + 5, 2e6):.0f}s"}
        calls = (f"set_config({self.literals(setting)}, true)" for setting in settings.items())
        link.run(f"SELECT concat({', '.join(calls)})")

    def share(self, link: Link) -> str | None:
        return str(link.rows("SELECT pg_export_snapshot()")[0][0])

    def schemas(self, link: Link) -> tuple[str, list[str]]:
        existing = link.rows("SELECT nspname::text FROM pg_namespace ORDER BY 1")
        current = link.rows("SELECT current_schema()::text")[0][0]
        return current or "public", [name for (name,) in existing]

    def usual_schemas(self, link: Link, current: str, existing: list[str]) -> list[str]:
        """The search path if this connection sets one, else all that the account may use."""
        usable = link.rows(
            "SELECT nspname::text FROM pg_namespace, pg_settings s WHERE s.name = 'search_path' "
            "AND nspname !~ '^(pg_|information_schema$)' AND has_schema_privilege(oid, 'USAGE') "
            "AND (s.source NOT IN ('client', 'session') OR nspname = ANY (current_schemas(false)))"
        )
        return [name for (name,) in usable] or [current]

    def tables(self, link: Link, schemas: Collection[str]) -> list[Stored]:
        names = self.literals(schemas)
        tables = {}
        for (schema, name, rows), listed in gather(link.rows(_COLUMNS.format(names)), 3).items():
            columns = {
                column: Column(column, _FAMILIES.get(base, "other"), type_, collation)
                for column, base, type_, collation in zip(*listed, strict=True)
            }
            tables[schema, name] = Stored((schema, name), int(rows) if rows > 0 else None, columns)
        for head, (indexed,) in gather(link.rows(_UNIQUE_INDEXES.format(names)), 4).items():
            if table := tables.get(head[:2]):
                table.add_unique(indexed, primary=head[3])
        for head, (own, ref) in gather(link.rows(_FOREIGN_KEYS.format(names)), 6).items():
            if table := tables.get(head[:2]):
                table.foreign_keys.append(ForeignKey(own, head[3:5], ref, enforced=head[5]))
        return list(tables.values())

    def views(self, link: Link, schemas: Collection[str]) -> dict[Place, str]:
        rows = link.rows(_VIEWS.format(self.literals(schemas)))
        return {(schema, name): sql for schema, name, sql in rows}

    def is_worth_streaming(self, rows: int | None) -> bool:
        if self._engine:
            return False
        if self.address.is_local:
            return (rows or 0) <= LARGE_ROWS
        return rows is not None and rows <= _DISTANT_ROWS

    def as_text(self, sql: str, column: Column) -> str:
        return f'({sql}::text COLLATE "C")'

    def is_guid(self, text: str) -> str:
        return f"{text} ~ '{GUID_PATTERN}$'"

    def like_parent(self, sql: str, column: Column, parent: Column) -> str:
        if parent.family == "text" and column.type != parent.type:
            sql = f"{sql}::{parent.type}"
        if parent.collation and column.collation != parent.collation:
            sql = f"({sql} COLLATE {parent.collation})"
        return sql

    def fetched(self, sql: str, column: Column) -> str:
        if column.family == "decimal":
            return f"trim_scale({sql})::text"
        if column.type == "timestamp with time zone":
            return f"({sql} AT TIME ZONE 'UTC')::text"
        is_native = column.family in ("integer", "float", "boolean") or column.type == "bytea"
        return sql if is_native else f"{sql}::text"
