"""PostgreSQL's answers as Arrow: ADBC reads a binary `COPY` outside Python."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import adbc_driver_postgresql
import polars as pl
import pyarrow as pa
from adbc_driver_manager import AdbcConnection, AdbcStatement

from relnb.sources.databases.address import CONNECT_SECONDS, Address
from relnb.sources.databases.link import PAGE_ROWS, Link, Row, frames_of_batches

_BATCH_BYTES = 8 << 20


class ArrowLink(Link):
    def __init__(self, address: Address) -> None:
        self._database = adbc_driver_postgresql.connect(connection_string(address))
        self._connection = AdbcConnection(self._database)
        self._connection.set_autocommit(False)

    def run(self, sql: str) -> None:
        with AdbcStatement(self._connection) as statement:
            statement.set_sql_query(sql)
            statement.execute_update()

    def rows(self, sql: str) -> list[Row]:
        with self._answer(sql) as batches:
            columns = batches.read_all().columns
        return list(zip(*(column.to_pylist() for column in columns), strict=True))

    def frames(
        self, sql: str, parameters: Sequence[object] = (), size: int = PAGE_ROWS
    ) -> Iterator[pl.DataFrame]:
        with self._answer(sql) as batches:
            yield from frames_of_batches(batches)

    def interrupt(self) -> None:
        self._connection.cancel()

    def close(self) -> None:
        self._connection.close()
        self._database.close()

    @contextmanager
    def _answer(self, sql: str) -> Iterator[pa.RecordBatchReader]:
        with AdbcStatement(self._connection) as statement:
            statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": str(_BATCH_BYTES)})
            statement.set_sql_query(sql)
            with pa.RecordBatchReader.from_stream(statement.execute_query()[0]) as batches:
                yield batches


def connection_string(address: Address) -> str:
    """The address as libpq takes it."""
    given = {
        "user": address.user,
        "password": address.password,
        "host": address.host,
        "port": address.port,
        "dbname": address.database,
    }
    options = {
        "connect_timeout": CONNECT_SECONDS,
        "fallback_application_name": "relnb",
        **{name: value for name, value in given.items() if value},
        **dict(address.options),
        "client_encoding": "UTF8",
    }
    escapes = str.maketrans({"\\": "\\\\", "'": "\\'"})
    return " ".join(f"{name}='{str(value).translate(escapes)}'" for name, value in options.items())
