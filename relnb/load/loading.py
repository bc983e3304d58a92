"""`load_table`: the modes of the relational load."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import polars as pl
import sqlalchemy as sa

from relnb.errors import LoadError, SchemaError, SettingError, suggestion
from relnb.load.aggregating import aggregated, checked_functions
from relnb.load.dialects import TARGETS
from relnb.load.fitting import SqlType, inferred
from relnb.load.guarding import guarding
from relnb.load.matching import delete_matching, merge
from relnb.load.rows import Rows, gather
from relnb.load.target import Progress, Target
from relnb.load.tree import TreeFormat, as_tree
from relnb.model.declarations import Table
from relnb.reading.declaring import find_columns
from relnb.sources.databases.address import is_url
from relnb.sources.databases.engines import address_of, open_engine
from relnb.sources.databases.failures import describe_failure, describe_refusal

Mode = Literal["add", "insert", "create", "update", "delete"]


@dataclass(frozen=True)
class LoadResult:
    """Numbers of rows."""

    inserted: int = 0
    updated: int = 0
    deleted: int = 0


def load_table(
    source: Any,
    url: str | sa.Engine,
    table: str,
    *,
    mode: Mode = "add",
    aggregate: Mapping[str, str] | None = None,
    schema: str | None = None,
    source_table: str | None = None,
    tree: tuple[str, str] | None = None,
    tree_format: TreeFormat = "parent_child",
    check: bool | str | os.PathLike[str] | Mapping[str, Any] = False,
    progress: Progress | None = None,
) -> LoadResult:
    """Write rows into a database table, which is created if it is absent. All or nothing.

    Args:
        source: A frame, a file, any source with `source_table`, or an analysis for its results.
        url: A database URL or SQLAlchemy engine.
        table: The table to write.
        mode: `add` and `insert` append. The others REMOVE ROWS: `create` drops the table first,
            `update` empties it first, and `delete` removes the rows that match the source's.
        aggregate: For each column, `key` or one of `avg`, `count`, `first`, `last`, `max`, `min`
            and `sum`. Other numbers get `sum`, or `last` in the mode `insert`; the rest `last`.
        schema: The database schema of the table.
        source_table: Which table to load, where the source has several.
        tree: The child column and the parent column, to write the rows as a tree.
        tree_format: `parent_child`, or `levels` for one column per level.
        check: Refuse a load that would add orphans: True for the database's foreign keys, or a
            schema file for its relations.
        progress: Called with the rows written so far, and the rows in all.
    """
    _require_one_of("mode", mode, get_args(Mode))
    _require_one_of("tree format", tree_format, get_args(TreeFormat))
    if aggregate and mode == "delete":
        raise SettingError("The mode delete takes no aggregation.")
    engine = _engine(url, mode)
    rows = gather(source, source_table)
    rows = as_tree(rows, *tree, tree_format) if tree else rows
    functions = checked_functions(aggregate, rows.names) if aggregate else {}
    target = TARGETS.get(engine.dialect.name, Target)(engine, schema, table, progress)
    address = address_of(engine)
    try:
        with target.transaction():
            return _Load(target, mode, check).write(rows, functions)
    except SchemaError as error:
        raise LoadError(f"{error} Nothing was loaded.") from None
    except (sa.exc.SQLAlchemyError, engine.dialect.loaded_dbapi.Error) as error:
        if not hasattr(target, "connection"):
            reason = describe_refusal(error, address.secrets)
            raise LoadError(f"Cannot connect to {address.name}: {reason}") from None
        reason = describe_failure(error, address.secrets)
        raise LoadError(f"The load of {table} failed, and is undone. {reason}") from None


@dataclass(frozen=True)
class _Load:
    target: Target
    mode: Mode
    check: Any

    @property
    def _numbers(self) -> str:
        return "last" if self.mode == "insert" else "sum"

    def write(self, rows: Rows, functions: Mapping[str, str]) -> LoadResult:
        exists = self.target.exists()
        if not exists and self.mode == "delete":
            raise LoadError(f"There is no table {self.target.name!r} to delete from.")
        guard = nullcontext() if self.check is False else self._guard(rows, exists=exists)
        with guard:
            if exists and self.mode != "create":
                return self._into_existing(rows, functions)
            return self._into_new(rows, functions, replacing=exists)

    def _guard(self, rows: Rows, *, exists: bool) -> Any:
        return guarding(
            self.target,
            self.check,
            () if self.mode == "delete" else rows.columns,
            keeps_rows=exists and self.mode not in ("create", "update"),
            removes=exists and self.mode not in ("add", "insert"),
        )

    def _into_new(self, rows: Rows, functions: Mapping[str, str], *, replacing: bool) -> LoadResult:
        target = self.target
        columns = [inferred(c) if c.name in rows.untyped else c for c in rows.columns]
        if functions:
            _, columns = aggregated(columns, functions, self._numbers)
        types = {column.name: target.type_for(column) for column in columns}
        columns = self._fitted(columns, types)
        count = sa.select(sa.func.count()).select_from(target.table(()))
        dropped = target.connection.execute(count).scalar_one() if replacing else 0
        target.create(types, replacing=replacing)
        return LoadResult(inserted=target.insert(columns), deleted=dropped)

    def _into_existing(self, rows: Rows, functions: Mapping[str, str]) -> LoadResult:
        target, types = self.target, self.target.types()
        names = find_columns(Table(name=target.name, columns=tuple(types)), rows.names)
        spelled = dict(zip(rows.names, names, strict=True))
        functions = {spelled[name]: function for name, function in functions.items()}
        columns = [
            column.alias(name)
            if functions.get(name) == "count"
            else target.fit(column.alias(name), types[name])
            for column, name in zip(rows.columns, names, strict=True)
        ]
        if self.mode == "delete":
            return LoadResult(deleted=delete_matching(target, columns))
        if functions and self.mode != "update":
            return LoadResult(*merge(target, columns, types, functions, self._numbers))
        if functions:
            columns = self._fitted(aggregated(columns, functions, self._numbers)[1], types)
        deleted = target.change(target.table(()).delete()) if self.mode == "update" else 0
        return LoadResult(inserted=target.insert(columns), deleted=deleted)

    def _fitted(
        self, columns: Sequence[pl.Series], types: Mapping[str, SqlType]
    ) -> list[pl.Series]:
        return [self.target.fit(column, types[column.name]) for column in columns]


def _engine(url: str | sa.Engine, mode: Mode) -> sa.Engine:
    if not isinstance(url, sa.Engine) and not (isinstance(url, str) and is_url(url)):
        raise SettingError("Give the database as a URL, such as sqlite:///shop.db, or an engine.")
    engine = open_engine(url)
    if isinstance(url, str) and engine.dialect.name in ("sqlite", "duckdb"):
        file = engine.url.database or ":memory:"
        if file == ":memory:" or (mode == "delete" and not Path(file).is_file()):
            raise LoadError(f"There is no database file {file}.")
    return engine


def _require_one_of(what: str, given: str, options: Sequence[str]) -> None:
    if given not in options:
        raise SettingError(
            f"There is no {what} {given!r}.{suggestion(str(given), options)} "
            f"Choose from: {', '.join(options)}."
        )
