"""The database that a URL, an engine or a file stands for."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from relnb.errors import SourceError, suggestion
from relnb.sources.connection import describe_source
from relnb.sources.databases.address import Address, is_url, parse_address
from relnb.sources.databases.backend import Backend
from relnb.sources.databases.connection import SqlConnection
from relnb.sources.databases.link import PAGE_ROWS
from relnb.sources.databases.snapshot import Snapshot
lazy from relnb.sources.databases.duckdb import Duckdb
lazy from relnb.sources.databases.engines import address_of
lazy from relnb.sources.databases.mysql import Mysql
lazy from relnb.sources.databases.postgres import Postgres
lazy from relnb.sources.databases.reflected import Reflected
lazy from relnb.sources.databases.sqlite import Sqlite
lazy from relnb.sources.databases.user_sql import checked_query

if TYPE_CHECKING:
    from sqlalchemy import Engine

_SUFFIXES = {
    **dict.fromkeys((".sqlite", ".sqlite3", ".db", ".db3"), "sqlite"),
    **dict.fromkeys((".duckdb", ".ddb"), "duckdb"),
}


class Database(SqlConnection):
    """A database as a source, opened read-only.

    Args:
        source: A URL, a SQLAlchemy engine, or the path of a SQLite or DuckDB file.
        schemas: The schemas to analyse. A URL can name them too, as `?schemas=sales,stock`.
    """

    def __init__(
        self,
        source: str | os.PathLike[str] | Engine,
        schemas: str | Sequence[str] | None = None,
    ) -> None:
        if isinstance(source, str) and is_url(source):
            address = parse_address(source)
            super().__init__(_backend(address), schemas or address.schemas)
        elif isinstance(source, str | os.PathLike):
            super().__init__(_file_backend(Path(source)), schemas)
        else:
            super().__init__(_backend(address_of(source), source), schemas)

    def query(
        self, sql: str, parameters: Sequence[object] = (), fetch_size: int = PAGE_ROWS
    ) -> Iterator[pl.DataFrame]:
        """Stream the answer to one SELECT, read-only, with `?` for each parameter.

        An empty answer is one frame without rows. A column's type may differ from frame to frame.
        """
        sql = checked_query(sql, self.dialect)
        with closing(self._own_snapshot()) as snapshot, snapshot.link() as link:
            yield from link.frames(sql, parameters, fetch_size)

    def now(self) -> datetime:
        """The database's own clock, as it would fill a column with it."""
        with closing(self._own_snapshot()) as snapshot, snapshot.link() as link:
            moment = link.rows(self._backend.now_sql)[0][0]
        return moment if isinstance(moment, datetime) else datetime.fromisoformat(moment)

    def _own_snapshot(self) -> Snapshot:
        return Snapshot(self._backend, self.session, self._backend.connect_for_values)


def is_database(source: object) -> bool:
    """Whether `Database` is what opens this source."""
    if isinstance(source, str) and is_url(source):
        return not source.lower().startswith(("http://", "https://", "file://"))
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        return not path.is_dir() and _file_dialect(path) is not None
    alchemy = sys.modules.get("sqlalchemy")
    return alchemy is not None and isinstance(source, alchemy.Engine)


def _file_dialect(path: Path) -> str | None:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                header = file.read(16)
            if header == b"SQLite format 3\0":
                return "sqlite"
            if header[8:12] == b"DUCK" and b"\0" in header:
                return "duckdb"
    return _SUFFIXES.get(path.suffix.lower())


def _file_backend(path: Path, dialect: str | None = None) -> Backend:
    path = path.expanduser().resolve()
    if not path.is_file():
        beside = [other.name for other in path.parent.glob("*") if other.suffix in _SUFFIXES]
        raise SourceError(f"There is no database file {path}.{suggestion(path.name, beside)}")
    dialect = dialect or _file_dialect(path) or "sqlite"
    return _embedded(dialect, path.name, str(path), path)


def _embedded(dialect: str, name: str, identity: str, target: Path | Engine) -> Backend:
    source = describe_source(dialect, name, identity)
    if dialect == "duckdb":
        return Duckdb(source, target)
    return Sqlite(source, target)


def _backend(address: Address, engine: Engine | None = None) -> Backend:
    match address.dialect:
        case "sqlite" | "duckdb":
            file = (address.database or ":memory:").removeprefix("file:")
            if engine is None and (address.host or file == ":memory:"):
                raise SourceError(f"The URL names no file. Write {address.dialect}:///file.db.")
            if engine is None:
                return _file_backend(Path(file), address.dialect)
            if not file.startswith(":memory:") and ("mode", "memory") not in address.options:
                file = str(Path(file).resolve())
                _file_backend(Path(file), address.dialect)
            return _embedded(address.dialect, Path(file).name, file, engine)
        case "postgresql":
            return Postgres(address, engine)
        case "mysql" | "mariadb":
            return Mysql(address, engine)
    return Reflected(address, engine)
