"""SQLAlchemy engines: made from a URL, and read through."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl
import sqlalchemy as sa

from relnb.errors import MissingExtraError, SourceError, import_extra, suggestion
from relnb.sources.databases.address import CONNECT_SECONDS, Address, parse_address
from relnb.sources.databases.failures import describe_refusal
from relnb.sources.databases.link import PAGE_ROWS, Link, Row, frames_of_rows
lazy from relnb.sources.databases.user_sql import split_at_placeholders

_EXTRAS = {
    "postgresql": ("psycopg", "postgres"),
    "mysql": ("pymysql", "mysql"),
    "mariadb": ("pymysql", "mysql"),
}
"""The driver that relnb installs for a database, and the extra that brings it."""
_DIALECTS = (*_EXTRAS, "sqlite", "duckdb", "mssql", "oracle")


def open_engine(source: str | Address | sa.Engine) -> sa.Engine:
    """Make an engine without connecting. It pools nothing, so it needs no disposing."""
    if isinstance(source, sa.Engine):
        return source
    address = parse_address(source) if isinstance(source, str) else source
    driver, extra = _EXTRAS.get(address.dialect, (None, None))
    if driver and extra and address.driver in (None, driver):
        import_extra(driver, extra)
        options = {"connect_timeout": str(CONNECT_SECONDS), **dict(address.options)}
        address = replace(address, driver=driver, options=tuple(options.items()))
    elif address.dialect == "duckdb":
        import_extra("duckdb_engine", "duckdb")
    try:
        return sa.create_engine(_url(address), poolclass=sa.NullPool, hide_parameters=True)
    except sa.exc.NoSuchModuleError:
        scheme = _url(address).drivername
        raise SourceError(
            f"No SQLAlchemy dialect for {scheme}:// is installed.{suggestion(scheme, _DIALECTS)}"
        ) from None
    except ImportError as error:
        raise MissingExtraError(
            f"This URL needs the driver {error.name}. Install it, or name another in the URL."
        ) from None
    except (sa.exc.ArgumentError, ValueError, TypeError) as error:
        reason = describe_refusal(error, address.secrets)
        raise SourceError(f"The URL of {address.name} is not valid: {reason}") from None


def address_of(engine: sa.Engine) -> Address:
    url = engine.url
    return Address(
        dialect=engine.dialect.name,
        driver=engine.driver,
        user=url.username,
        password=url.password,
        host=url.host,
        port=url.port,
        database=url.database,
        options=tuple((k, v) for k, values in url.normalized_query.items() for v in values),
    )


def _url(address: Address) -> sa.URL:
    return sa.URL.create(
        "+".join(filter(None, [address.dialect, address.driver])),
        address.user,
        address.password,
        address.host,
        address.port,
        address.database,
    ).update_query_pairs(address.options)


class EngineLink(Link):
    """A connection of an engine, with whatever the engine's owner set up on it."""

    def __init__(
        self, engine: sa.Engine, isolation: str | None = None, last_words: str | None = None
    ) -> None:
        """`last_words` undoes a setting before the connection returns to the engine's pool."""
        self.connection = engine.connect()
        self.driver: Any = self.connection.connection.driver_connection
        self._last_words = last_words
        if isolation:
            self.connection.execution_options(isolation_level=isolation)

    def run(self, sql: str) -> None:
        self._send(sql).close()

    def rows(self, sql: str) -> list[Row]:
        return list(self._send(sql))

    def frames(
        self, sql: str, parameters: Sequence[object] = (), size: int = PAGE_ROWS
    ) -> Iterator[pl.DataFrame]:
        with self._send(sql, parameters, stream_results=True) as result:
            try:
                yield from frames_of_rows(list(result.keys()), lambda: result.fetchmany(size))
            except GeneratorExit:
                self._abandon(result)
                raise

    def interrupt(self) -> None:
        cancel: Callable[[], None] | None = getattr(self.driver, "cancel", None)
        if cancel := cancel or getattr(self.driver, "interrupt", None):
            cancel()

    def close(self) -> None:
        with self.connection:
            if self._last_words:
                self.connection.rollback()
                self.run(self._last_words)

    def _abandon(self, result: sa.CursorResult[Any]) -> None:
        """The rest of an answer is not wanted."""
        result.close()

    def _send(
        self, sql: str, parameters: Sequence[object] = (), **options: Any
    ) -> sa.CursorResult[Any]:
        if not parameters:
            options["no_parameters"] = True
            return self.connection.exec_driver_sql(sql, execution_options=options)
        first, *rest = (
            piece.replace(":", r"\:")
            for piece in split_at_placeholders(sql, self.connection.dialect.name, len(parameters))
        )
        text = first + "".join(f" :p{at} {piece}" for at, piece in enumerate(rest))
        values = {f"p{at}": value for at, value in enumerate(parameters)}
        return self.connection.execute(sa.text(text), values, execution_options=options)
