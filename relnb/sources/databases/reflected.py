"""Any other database, as far as its SQLAlchemy dialect describes it."""

from collections.abc import Collection
from contextlib import suppress
from typing import TYPE_CHECKING, cast

import sqlalchemy as sa
from sqlalchemy.engine import ObjectKind
from sqlglot import exp

from relnb.sources.databases.address import Address
from relnb.sources.databases.backend import GUID_PATTERN, Server
from relnb.sources.databases.catalogue import Column, Family, ForeignKey, Place, Stored
from relnb.sources.databases.engines import EngineLink
from relnb.sources.databases.link import Link
from relnb.sources.databases.user_sql import sqlglot_name

if TYPE_CHECKING:
    from sqlalchemy.types import TypeEngine

_FAMILIES: dict[type, Family] = {
    sa.Boolean: "boolean",
    sa.Integer: "integer",
    sa.Float: "float",
    sa.Numeric: "decimal",
    sa.Uuid: "guid",
    sa.String: "text",
    sa.DateTime: "moment",
    sa.Date: "date",
}
_ENFORCED_KEYS = {
    "mssql": "SELECT SCHEMA_NAME(schema_id), name FROM sys.foreign_keys "
    "WHERE is_disabled = 0 AND is_not_trusted = 0",
    "oracle": "SELECT owner, constraint_name FROM all_constraints "
    "WHERE constraint_type = 'R' AND status = 'ENABLED' AND validated = 'VALIDATED'",
}
"""Warehouses only record their keys, so a key that no query here vouches for is tested."""
_COMPARE_TEXT_EXACTLY = ("snowflake", "bigquery", "databricks", "trino", "presto", "athena")
_MSSQL_SNAPSHOTS = "SELECT snapshot_isolation_state FROM sys.databases WHERE database_id = DB_ID()"


class Reflected(Server):
    def __init__(self, address: Address, engine: sa.Engine | None) -> None:
        super().__init__(address, engine)
        self._name = self.engine.dialect.name
        self.dialect = sqlglot_name(self._name)
        self.now_sql = str(sa.select(sa.func.current_timestamp()).compile(self.engine))
        self._has_snapshot = self._name == "oracle"

    def connect(self) -> Link:
        if self._name == "mssql":
            with self.engine.connect() as connection:
                self._has_snapshot = connection.exec_driver_sql(_MSSQL_SNAPSHOTS).scalar() == 1
            return EngineLink(self.engine, "SNAPSHOT" if self._has_snapshot else None)
        return EngineLink(self.engine)

    def start(self, link: Link, snapshot: str | None, timeout: float) -> None:
        if self._name == "oracle":
            link.run("SET TRANSACTION READ ONLY")

    def schemas(self, link: Link) -> tuple[str, list[str]]:
        inspector = _inspector(link)
        return inspector.default_schema_name or "", inspector.get_schema_names()

    def tables(self, link: Link, schemas: Collection[str]) -> list[Stored]:
        listed = link.rows(_ENFORCED_KEYS[self._name]) if self._name in _ENFORCED_KEYS else []
        enforced = {(schema.casefold(), name.casefold()) for schema, name in listed}
        return [table for name in schemas for table in _tables(_inspector(link), name, enforced)]

    def views(self, link: Link, schemas: Collection[str]) -> dict[Place, str]:
        inspector = _inspector(link)
        return {
            (schema, name): inspector.get_view_definition(name, schema or None)
            for schema in schemas
            for name in inspector.get_view_names(schema or None)
        }

    def notes(self, tables: Collection[Stored]) -> list[str]:
        if self._has_snapshot:
            return []
        return ["relnb can take no snapshot here: rows that change during the read can mislead it."]

    def quote(self, name: str) -> str:
        quoted = self.engine.dialect.identifier_preparer.quote(name)
        doubles_percents = self.engine.dialect.paramstyle in ("format", "pyformat")
        return quoted.replace("%%", "%") if doubles_percents else quoted

    def literal(self, text: str) -> str:
        return exp.Literal.string(text).sql(self.dialect)

    def limited(self, select: str, rows: int) -> str:
        if self._name == "mssql":
            return select.replace("SELECT", f"SELECT TOP {rows}", 1)
        if self._name == "oracle":
            return f"{select} FETCH FIRST {rows} ROWS ONLY"
        return super().limited(select, rows)

    def as_text(self, sql: str, column: Column) -> str | None:
        if self.dialect not in _COMPARE_TEXT_EXACTLY or column.collation:
            return None
        return exp.cast(exp.var(sql), "text").sql(self.dialect)

    def is_guid(self, text: str) -> str:
        pattern = exp.Literal.string(f"{GUID_PATTERN}$")
        return exp.RegexpLike(this=exp.var(text), expression=pattern).sql(self.dialect)


def _inspector(link: Link) -> sa.Inspector:
    return sa.inspect(cast(EngineLink, link).connection)


def _tables(inspector: sa.Inspector, schema: str, enforced: set[Place]) -> list[Stored]:
    asked = schema or None
    tables = {
        name: Stored(
            (schema, name),
            columns={c["name"]: _column(c["name"], c["type"]) for c in columns},
        )
        for (_, name), columns in inspector.get_multi_columns(asked, kind=ObjectKind.ANY).items()
    }
    for (_, name), primary in inspector.get_multi_pk_constraint(asked).items():
        tables[name].key = tuple(primary["constrained_columns"])
    with suppress(NotImplementedError):
        for (_, name), constraints in inspector.get_multi_unique_constraints(asked).items():
            tables[name].unique = [tuple(unique["column_names"]) for unique in constraints]
    for (_, name), keys in inspector.get_multi_foreign_keys(asked).items():
        tables[name].foreign_keys = [
            ForeignKey(
                tuple(key["constrained_columns"]),
                (key["referred_schema"] or schema, key["referred_table"]),
                tuple(key["referred_columns"]),
                enforced=(schema.casefold(), (key["name"] or "").casefold()) in enforced,
            )
            for key in keys
        ]
    return list(tables.values())


def _column(name: str, type_: TypeEngine[object]) -> Column:
    families = (family for base, family in _FAMILIES.items() if isinstance(type_, base))
    collation = getattr(type_, "collation", None)
    return Column(name, next(families, "other"), type(type_).__name__, collation)
